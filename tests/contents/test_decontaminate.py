"""`decontaminate` and `split` write each format, and never change their input."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import heldout
from tests.contents.helpers import (
    count_duplicates,
    format_json_lines,
    list_files,
    make_image,
    make_text,
    make_vector,
    write_images,
    write_saved_dataset,
)


def test_image_directory(cli):
    write_images("train", [*range(10), 3])
    write_images("test", [3, 100, 101])
    before = list_files("train")
    result = cli("decontaminate", "train", "--test", "test", "--out", "clean")
    assert result.stdout.splitlines()[0] == "Removed 2 of 11 training rows."
    assert sorted({*before} - {*list_files("clean")}) == ["dog/10.png", "dog/3.png"]
    assert Path("clean/cat/4.png").read_bytes() == make_image(4)
    assert list_files("train") == before
    assert count_duplicates("clean", test="test") == []


def test_root_with_splits_gives_its_training_images():
    write_images("data/train", range(4))
    write_images("data/val", [1, 100])
    write_images("data/test", [2, 101])
    heldout.decontaminate("data", out="clean")
    assert list_files("clean") == ["cat/0.png", "dog/3.png"]


def test_shards_keep_their_names_and_lines():
    questions = [make_text(seed) for seed in range(100, 104)]
    documents = [make_text(seed, 60) for seed in range(12)]
    documents[1] = questions[0]
    documents[4] += f" {questions[0]} {make_text(50)}"
    documents[9] += f" {questions[1]}"
    records = [{"text": text, "score": 1.50} for text in documents]
    Path("corpus").mkdir()
    Path("corpus/a.jsonl.gz").write_bytes(gzip.compress(format_json_lines(records[:6])))
    Path("corpus/b.jsonl").write_bytes(b"\n" + format_json_lines(records[6:]))
    pd.DataFrame({"question": questions, "answer": range(4)}).to_csv("test.csv", index=False)
    assert heldout.decontaminate("corpus", "test.csv", "clean").removed_count == 3
    first = gzip.decompress(Path("clean/a.jsonl.gz").read_bytes())
    assert first == format_json_lines(records[index] for index in (0, 2, 3, 5))
    second = Path("clean/b.jsonl").read_bytes()
    assert second == format_json_lines(records[index] for index in (6, 7, 8, 10, 11))
    heldout.decontaminate("corpus", "test.csv", "clean.jsonl.zst")
    assert len(heldout.read("clean.jsonl.zst")) == 9


def test_parquet_and_saved_dataset_keep_their_schema():
    images = [{"bytes": make_image(seed), "path": f"{seed}.png"} for seed in range(10)]
    table = pa.table({"image": images}, metadata={"huggingface": "{}"})
    expected = table.take([0, 1, *range(3, 10)])
    pq.write_table(table, "train.parquet")
    write_saved_dataset("saved", table)
    heldout.decontaminate("train.parquet", table[2:3], "clean.parquet")
    assert pq.read_table("clean.parquet").equals(expected)
    heldout.decontaminate("saved", table[2:3], "clean")
    (entry,) = json.loads(Path("clean/state.json").read_text())["_data_files"]
    assert pa.ipc.open_stream(f"clean/{entry['filename']}").read_all().equals(expected, True)


def test_numpy_file():
    vectors = np.array([*map(make_vector, range(10))], np.float16)
    np.save("train.npy", vectors)
    np.save("test.npy", vectors[8:])
    heldout.decontaminate("train.npy", "test.npy", "clean.npy")
    np.testing.assert_array_equal(np.load("clean.npy"), vectors[:8], strict=True)


def test_a_table_in_memory_is_returned_whatever_the_labels():
    train = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 4)), columns=[*"abcy"])
    test = train.iloc[[4, 9]].assign(y=0.0)
    clean = heldout.decontaminate(train, test, target="y")
    pd.testing.assert_frame_equal(clean, train.drop([4, 9]))


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("train", "never overwritten"),
        ("train/clean", "is input"),
        ("test/cat/0.png", "is input"),
        ("clean.csv", "give a directory name"),
    ],
)
def test_invalid_output(cli, out, message):
    write_images("train", range(4))
    write_images("test", [2])
    before = list_files(".")
    result = cli("decontaminate", "train", "--test", "test", "--out", out)
    assert (result.exit_code, list_files(".")) == (2, before)
    assert message in result.stderr


def test_split_keeps_image_copies_together(cli):
    write_images("photos", [*range(20), *range(20)])
    assert cli("split", "photos", "--out", "parts").exit_code == 0
    train, test = list_files("parts/train"), list_files("parts/test")
    assert sorted(train + test) == list_files("photos")
    assert [name[:3] for name in test] == ["cat"] * 4 + ["dog"] * 4
    assert count_duplicates("parts") == []
    assert "inside the input" in cli("split", "photos", "--out", "photos/parts").stderr
