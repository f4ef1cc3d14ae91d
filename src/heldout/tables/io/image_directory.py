"""A directory of images as a table with the columns path, label and split."""

import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.core.text import format_count
from heldout.tables.content.detection import IMAGE_SUFFIXES
from heldout.tables.engines.base import Array
from heldout.tables.io.converted import ConvertedInput, write_parquet_batches
from heldout.tables.io.split_names import SPLIT_COLUMN, parse_split_name

PATH_COLUMN = "path"
_LABEL_COLUMN = "label"
# Annotations and notes. A file of any other type is a row, so that it is reported if unreadable.
_METADATA_SUFFIXES = frozenset(
    ".txt .md .csv .tsv .json .jsonl .xml .yaml .yml .db .ini .cache .html .py .ipynb".split()  # noqa: SIM905
)


def list_files(directory: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files that are not hidden. Symbolic links are followed, except in a cycle."""
    if (resolved := directory.resolve()) in ancestors:
        return
    with os.scandir(directory) as entries:
        visible = [e for e in entries if not e.name.startswith((".", "__MACOSX"))]
    for entry in visible:
        if entry.is_dir():
            yield from list_files(Path(entry.path), (*ancestors, resolved))
        elif entry.is_file() or (entry.is_symlink() and not os.path.exists(entry.path)):
            yield Path(entry.path)


def is_image_collection(files: Sequence[Path]) -> bool:
    rows = [file for file in files if not _is_metadata(file)]
    image_count = sum(file.suffix.lower() in IMAGE_SUFFIXES for file in rows)
    return image_count > len(rows) / 4 and not any(file.suffix == ".parquet" for file in rows)


def convert_images(files: Sequence[Path], root: Path, output_path: Path) -> ConvertedInput:
    """Write the table of `files`. Paths are relative to the working directory if they are in it."""
    import pyarrow as pa

    images = [file for file in files if not _is_metadata(file)]
    splits, names = zip(*_split_paths(images, root), strict=True)
    labels = [name.parts[0] if len(name.parts) > 1 else None for name in names]
    prefix = os.path.join(os.getcwd(), "")
    columns: dict[str, Sequence[str | None]] = {
        PATH_COLUMN: [str(file).removeprefix(prefix) for file in images]
    }
    if any(labels):
        columns[_LABEL_COLUMN] = labels
    if any(splits):
        columns[SPLIT_COLUMN] = splits
    try:
        table = pa.table(columns)
    except UnicodeEncodeError as error:
        raise HeldoutError(f"The file name {error.object!r} is not UTF-8: rename it.") from error
    write_parquet_batches([table], table.schema, output_path)
    notes = []
    if skipped := [file for file in files if _is_metadata(file)]:
        notes.append(
            f"Left out {format_count(len(skipped), 'file')} of text or metadata in {root.name}, "
            f"such as {skipped[0].relative_to(root)}."
        )
    return ConvertedInput(
        "images",
        images,
        SPLIT_COLUMN if any(splits) else None,
        _LABEL_COLUMN if len(set(labels) - {None}) > 1 else None,
        {PATH_COLUMN: "image"},
        tuple(notes),
    )


def get_relative_paths(files: Sequence[Path], root: Path) -> list[Path]:
    """Return each path below `root` and below its split directory, such as cat/1.png."""
    return [name for _, name in _split_paths(files, root)]


def copy_images(files: Sequence[Path], root: Path, indices: Array, directory: Path) -> None:
    """Copy the `files` at `indices` into the new `directory`, each in its class directory."""
    names = get_relative_paths(files, root)
    directory.mkdir()
    for number, index in enumerate(indices.tolist(), 1):
        report_progress(f"Copying image {number:,} of {len(indices):,}")
        first = directory / names[index]
        # Files of two split directories can have one name.
        targets = (first.with_stem(f"{first.stem}-{n}") if n > 1 else first for n in count(1))
        first.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(files[index], next(path for path in targets if not path.exists()))


def _split_paths(files: Sequence[Path], root: Path) -> list[tuple[str | None, Path]]:
    names = [file.relative_to(root) for file in files]
    directories = {name.parts[0] for name in names if len(name.parts) > 1}
    splits = {directory: parse_split_name(directory)[0] for directory in directories}
    found = [split for split in splits.values() if split]
    # One class can be called "train".
    if len(set(found)) < 2 or len(found) < len(splits) / 2:
        return [(None, name) for name in names]
    return [
        (split, Path(*name.parts[1:])) if (split := splits.get(name.parts[0])) else (None, name)
        for name in names
    ]


def _is_metadata(file: Path) -> bool:
    return file.suffix.lower() in _METADATA_SUFFIXES or file.name in ("LICENSE", "README")
