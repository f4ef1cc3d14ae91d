"""Generated texts, images and vectors, and the files that hold them."""

import io
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

import heldout


def make_image(seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).resize((32, 32), Image.Resampling.BICUBIC).save(buffer, "PNG")
    return buffer.getvalue()


def make_text(seed, word_count=16):
    letters = np.random.default_rng(seed).choice(list("abcdefghiklmnoprstu"), (word_count, 5))
    return " ".join(map("".join, letters))


def make_vector(seed):
    return np.random.default_rng(seed).normal(size=16).astype(np.float32)


def make_messages(seed):
    return [
        {"role": "user", "content": make_text(seed)},
        {"role": "assistant", "content": make_text(seed + 1000)},
    ]


def write_images(directory, seeds):
    """Write one file per seed. Odd seeds are dogs, and files are numbered from 0."""
    for index, seed in enumerate(seeds):
        path = Path(directory, ("cat", "dog")[seed % 2], f"{index}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(make_image(seed))


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def write_saved_dataset(directory, table):
    Path(directory).mkdir(parents=True)
    with pa.ipc.new_stream(f"{directory}/data.arrow", table.schema) as writer:
        writer.write_table(table, 7)
    state = {"_data_files": [{"filename": "data.arrow"}], "_fingerprint": "0"}
    Path(directory, "state.json").write_text(json.dumps(state))
    Path(directory, "dataset_info.json").write_text("{}")


def list_files(directory):
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return sorted(path.relative_to(directory).as_posix() for path in files)


def count_duplicates(*arguments, **options):
    report = heldout.audit(*arguments, score=False, select="duplicate-rows", **options)
    return [(finding.severity, finding.rows) for finding in report.findings]
