"""Each input format is read, and its planted copies are counted."""

import bz2
import gzip
import json
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import heldout
from heldout.tables.content.detection import detect_modality
from tests.contents.helpers import (
    count_duplicates,
    format_json_lines,
    make_image,
    make_messages,
    make_text,
    make_vector,
    write_images,
    write_saved_dataset,
)
from tests.engines import on_spark

TRAIN_SEEDS = list(range(20))
TEST_SEEDS = [100, 3, 101, 102, 8, 103]
TWO_LEAKS = [("leak", 2)]
CELL_MAKERS = {
    "bytes": make_image,
    "struct": lambda seed: {"bytes": make_image(seed), "path": None},
    "vector": lambda seed: make_vector(seed).tolist(),
    "chat": make_messages,
}


def make_tables(kind):
    return [
        pa.table({"value": [CELL_MAKERS[kind](seed) for seed in seeds]})
        for seeds in (TRAIN_SEEDS, TEST_SEEDS)
    ]


@pytest.mark.parametrize("kind", CELL_MAKERS)
@pytest.mark.parametrize("container", ["parquet", "feather", "saved", "pandas", "polars"])
def test_copies_in_nested_columns(kind, container):
    tables = make_tables(kind)
    writers = {
        "parquet": pq.write_table,
        "feather": pyarrow.feather.write_feather,
        "saved": lambda table, path: write_saved_dataset(path, table),
    }
    if container in writers:
        for table, name in zip(tables, ("train", "test"), strict=True):
            writers[container](table, name)
        train, test = "train", "test"
    else:
        train, test = map(pa.Table.to_pandas if container == "pandas" else pl.from_arrow, tables)
    assert count_duplicates(train, test=test) == TWO_LEAKS


@on_spark
@pytest.mark.usefixtures("spark")
@pytest.mark.parametrize("kind", CELL_MAKERS)
def test_copies_in_nested_columns_on_spark(kind):
    for table, name in zip(make_tables(kind), ("train.parquet", "test.parquet"), strict=True):
        pq.write_table(table, name)
    assert count_duplicates("train.parquet", test="test.parquet", engine="spark") == TWO_LEAKS


@on_spark
@pytest.mark.usefixtures("spark")
def test_image_directories_on_spark():
    write_images("train", TRAIN_SEEDS)
    write_images("test", TEST_SEEDS)
    assert count_duplicates("train", test="test", engine="spark", rows_out="rows.csv") == TWO_LEAKS
    assert pd.read_csv("rows.csv")["match_path"].tolist() == ["train/cat/8.png", "train/dog/3.png"]


def test_image_directories_with_their_rows():
    write_images("train", TRAIN_SEEDS)
    write_images("test", TEST_SEEDS)
    report = heldout.audit("train", test="test", rows_out="rows.csv")
    assert [(f.rule, f.rows) for f in report.findings] == [("duplicate-rows", 2)]
    assert "the target is label (binary)" in report.facts[0]
    assert report.fix_command == "heldout decontaminate train --test test --out clean"
    assert Path("rows.csv").read_text().splitlines() == [
        "rule,part,row,match_row,path,match_path,label",
        "duplicate-rows,test,3,5,test/cat/4.png,train/cat/8.png,cat",
        "duplicate-rows,test,4,12,test/dog/1.png,train/dog/3.png,dog",
    ]


def test_one_root_with_three_splits():
    write_images("data/train", TRAIN_SEEDS)
    write_images("data/val", [200, 201, 5])
    write_images("data/test", [*TEST_SEEDS, 200])
    assert count_duplicates("data") == [("leak", 4)]


def test_a_class_called_train_is_no_split():
    for index, name in enumerate(["train", "car", "ship"]):
        write_images(f"data/{name}", [index])
    assert heldout.read("data")["label"].tolist() == ["car", "ship", "train"]


def test_an_id_in_file_names_is_a_group():
    for patient in range(60):
        for scan in range(4):
            directory = Path("test" if scan == 0 else "train", "ab"[patient * 7 % 11 % 2])
            directory.mkdir(parents=True, exist_ok=True)
            (directory / f"p{patient}_{scan}.png").write_bytes(make_image(4 * patient + scan))
    report = heldout.audit("train", test="test", score=False, select="group-overlap")
    assert [(f.columns, f.rows) for f in report.findings] == [(("path",), 60)]


def test_an_id_in_the_path_of_a_struct_is_a_group():
    rows = [
        {"image": {"bytes": make_image(index), "path": f"p{index // 4}_{index % 4}.png"}}
        for index in range(40)
    ]
    train, test = (pa.Table.from_pylist(side) for side in (rows[2:], rows[:2]))
    report = heldout.audit(train, test=test, group="image", select="group-overlap")
    assert [(f.columns, f.rows) for f in report.findings] == [(("image",), 2)]


def test_manifest_paths_start_at_the_manifest():
    for name, seeds in (("train", TRAIN_SEEDS), ("test", TEST_SEEDS)):
        write_images(f"data/{name}", seeds)
        paths = [str(path.relative_to("data")) for path in Path("data", name).rglob("*.png")]
        pd.DataFrame({f"{name}_file": [*paths, f"{name}/missing.png"]}).to_csv(
            f"data/{name}.csv", index=False
        )
    assert count_duplicates("data/train.csv", test="data/test.csv") == TWO_LEAKS


def test_dataset_dict():
    for table, name in zip(make_tables("chat"), ("train", "test"), strict=True):
        write_saved_dataset(f"data/{name}", table)
    Path("data/dataset_dict.json").write_text(json.dumps({"splits": ["train", "test"]}))
    assert count_duplicates("data") == TWO_LEAKS


def test_shards_with_mixed_compression():
    records = [{"messages": make_messages(seed)} for seed in TRAIN_SEEDS]
    compressors = {
        "gz": gzip.compress,
        "bz2": bz2.compress,
        "xz": lzma.compress,
        "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    }
    Path("shards").mkdir()
    for index, (suffix, compress) in enumerate(compressors.items()):
        lines = format_json_lines(records[5 * index : 5 * index + 5])
        Path(f"shards/{index}.jsonl.{suffix}").write_bytes(compress(lines.rstrip()))
    test = [{"messages": make_messages(seed)} for seed in TEST_SEEDS]
    Path("test.jsonl.zst").write_bytes(compressors["zst"](format_json_lines(test)))
    assert count_duplicates("shards", test="test.jsonl.zst") == TWO_LEAKS


def test_numpy_files():
    train, test = (np.array([*map(make_vector, seeds)]) for seeds in (TRAIN_SEEDS, TEST_SEEDS))
    np.save("train.npy", train)
    np.save("test.npy", test.astype(float))
    assert count_duplicates("train.npy", test="test.npy") == TWO_LEAKS
    images = np.random.default_rng(0).integers(0, 256, (26, 12, 12), np.uint8)
    images[20:22] = images[:2]
    labels = np.arange(26) % 2
    np.savez(
        "digits", x_train=images[:20], y_train=labels[:20], x_test=images[20:], y_test=labels[20:]
    )
    assert count_duplicates("digits.npz", "y") == TWO_LEAKS


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npy", lambda path: np.save(path, np.array([{}, {}])), "pickled objects"),
        ("a.npz", lambda path: np.savez(path, a=np.zeros(2), b=np.zeros(3)), "a has 2, b has 3"),
        ("a.arrow", lambda path: path.write_bytes(b"ARROW1\0\0"), "cannot be read as Arrow"),
        ("a.xz", lambda path: path.write_bytes(lzma.compress(b"a,b")[:-9]), "decompressed"),
    ],
)
def test_invalid_files(name, write, message):
    write(Path(name))
    with pytest.raises(heldout.HeldoutError, match=message):
        heldout.audit(name)


def test_embeddings_of_two_dimensions():
    np.save("train.npy", np.eye(8))
    np.save("test.npy", np.eye(9))
    with pytest.raises(heldout.HeldoutError, match="8 numbers in one table and 9 in the other"):
        heldout.audit("train.npy", test="test.npy")


@pytest.mark.parametrize(
    ("make_cell", "description"),
    [
        (lambda seed: f"clips/{seed}.wav", "paths to files that are not images"),
        (lambda seed: f"photos/{seed}.jpg", "paths to images that were not found"),
        (lambda seed: np.random.default_rng(seed).bytes(200), "bytes that are not images"),
        (lambda seed: {"start": [seed], "end": [seed + 1]}, "nested values"),
        (lambda seed: list(range(seed, 2 * seed + 9)), "lists of numbers"),
    ],
)
def test_unopened_columns_keep_duplicate_rules_from_passing(make_cell, description):
    train, test = (
        pa.table({"item": [*map(make_cell, seeds)], "x": [seed / 7 for seed in seeds]})
        for seeds in (range(20), range(20, 30))
    )
    options = {"test": test, "select": ["duplicate-rows", "near-duplicate-rows"], "score": False}
    report = heldout.audit(train, **options)
    assert not report.passed
    rules = [
        entry.rule for entry in report.unchecked if f"item holds {description}" in entry.reason
    ]
    assert rules == options["select"]
    assert heldout.audit(train, drop="item", **options).passed


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([make_text(seed) for seed in range(3)], "text"),
        (["小明有十二个苹果他吃了三个还剩几个", "一列火车每小时行驶六十公里需要多久"], "text"),
        ([[make_text(1), make_text(2)], [make_text(3)]], "text"),
        (['[{"from": "human", "value": "Hi"}]'], "text"),
        ([str(make_vector(0)), str(make_vector(1).tolist())], "embedding"),
        (["red", "green", "New York"], None),
        ([["a", "b"], ["c"]], None),
        ([[0.1, 0.2, 0.3, 0.4]], None),
        ([bytes(range(200, 216))], None),
    ],
)
def test_modality_detection(values, expected):
    assert detect_modality(values, Path()) == (expected, None)


def test_an_embedding_of_a_category_is_no_duplicate():
    rows = pa.table({"category": [make_vector(i % 3) for i in range(60)], "x": np.arange(60) / 7})
    assert count_duplicates(rows[:40], test=rows[40:]) == []
