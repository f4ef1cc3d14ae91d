"""Compressed files, and JSON Lines in several shards."""

import gzip
import lzma
import re
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.tables.engines.base import Array
from heldout.tables.limits import MAX_LINE_BYTES, make_line_length_error

_SIGNATURES = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh[1-9]1AY",
    ".xz": rb"\xfd7zXZ",
    ".zst": rb"\x28\xb5\x2f\xfd",
}
COMPRESSION_SUFFIXES = tuple(_SIGNATURES)


def detect_compression(path: Path) -> str:
    """Return the usual suffix of the file's compression, or "" if it has none."""
    with path.open("rb") as file:
        head = file.read(16)
    return next((suffix for suffix, magic in _SIGNATURES.items() if re.match(magic, head)), "")


def strip_compression_suffix(name: str) -> str:
    return re.sub(r"\.(gz|bz2|xz|zstd?)$", "", name, flags=re.IGNORECASE)


def open_compressed(path: Path, mode: str, suffix: str) -> Any:
    """Open `path` in the binary `mode`, with the compression that `suffix` names, if any."""
    if suffix == ".zst":
        import io

        import pyarrow as pa

        if mode == "wb":
            return pa.CompressedOutputStream(str(path), "zstd")
        return io.BufferedReader(pa.CompressedInputStream(str(path), "zstd"))
    if suffix == ".gz":
        return gzip.open(path, mode, 3)
    module = {".bz2": "bz2", ".xz": "lzma"}.get(suffix)
    return import_module(module).open(path, mode) if module else path.open(mode)


def decompress_file(path: Path, directory: Path) -> Path:
    """Return a decompressed copy of `path` in the new `directory`."""
    directory.mkdir()
    copy = directory / (strip_compression_suffix(path.name) or "data")
    with _open_input(path) as source, copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy


def is_json_lines(path: Path) -> bool:
    with _open_input(path) as file:
        head = file.read(4096)
    return not head.strip() or bool(re.match(rb'(\xef\xbb\xbf)?\s*\{[ \t]*["}]', head))


def concatenate_shards(paths: Sequence[Path], output_path: Path) -> None:
    with output_path.open("wb") as target:
        for number, path in enumerate(paths, 1):
            report_progress(f"Reading shard {number:,} of {len(paths):,}")
            target.writelines(_iter_records(path))


def write_shards(paths: Sequence[Path], root: Path, is_kept: Array, directory: Path) -> None:
    """Copy each shard under `root` to `directory`, with only the records that `is_kept` marks."""
    flags = map(bool, is_kept)
    for path in paths:
        target = directory / path.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        with open_compressed(target, "wb", detect_compression(path)) as file:
            for line in _iter_records(path):
                if next(flags):
                    file.write(line)


def _iter_records(path: Path) -> Iterator[bytes]:
    with _open_input(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise make_line_length_error(str(path))
            if not (record := line.removeprefix(b"\xef\xbb\xbf").strip()):
                continue
            if not (record.startswith(b"{") and record.endswith(b"}")):
                raise HeldoutError(f"Line {number:,} of {path} is not one JSON object.")
            yield record + b"\n"


@contextmanager
def _open_input(path: Path) -> Iterator[Any]:
    with open_compressed(path, "rb", detect_compression(path)) as file:
        try:
            yield file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            if getattr(error, "errno", None):
                raise
            raise HeldoutError(f"{path} cannot be decompressed: {error}.") from error
