"""Resolution of a file name, a directory or a glob pattern to input files."""

import glob
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from heldout.core.errors import HeldoutError, suggest_name
from heldout.tables.engines.base import Engine
from heldout.tables.io.compression import strip_compression_suffix
from heldout.tables.io.image_directory import is_image_collection, list_files

# In a directory, the files with the first of these suffixes that occurs are the data.
_DATA_SUFFIXES = ((".parquet",), (".arrow", ".feather"), (".jsonl", ".ndjson"))


def is_saved_dataset(directory: Path) -> bool:
    """Return whether Hugging Face's `save_to_disk` wrote `directory`."""
    has_state = (directory / "state.json").is_file() and (directory / "dataset_info.json").is_file()
    return has_state or (directory / "dataset_dict.json").is_file()


def resolve_paths(source_name: str, engine: Engine) -> tuple[list[Path], Path | None]:
    """Return the files, and their common directory unless `source_name` is one file."""
    if re.match(r"\w\w+://", source_name):
        raise HeldoutError(
            f"{source_name} is a URL, and only local files are read: download it first."
        )
    path = Path(source_name).expanduser().absolute()
    if not source_name or "\0" in source_name:
        raise HeldoutError(f"{source_name!r} is not a file name.")
    if path.is_file():
        return [path], None
    if path.is_dir():
        if (path / "_delta_log").exists():
            raise HeldoutError(
                f"{source_name} is a Delta table: pass it as a DataFrame, in Python."
            )
        if not (paths := _select_data_files(list(list_files(path)), path)):
            raise HeldoutError(f"The directory {source_name} holds no data files.")
        return sorted(paths, key=_get_natural_sort_key), path
    if path.exists():
        # A pipe can be read only once.
        copy_path = engine.new_temporary_path()
        with path.open("rb") as pipe, copy_path.open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return [copy_path], None
    matches = map(Path, glob.glob(str(Path(source_name).expanduser()), recursive=True))
    if not (paths := [match.absolute() for match in matches if match.is_file()]):
        siblings = (sibling.name for sibling in path.parent.glob("*"))
        raise HeldoutError(f"There is no file {source_name}.{suggest_name(path.name, siblings)}")
    root = Path(os.path.commonpath([match.parent for match in paths]))
    return sorted(paths, key=_get_natural_sort_key), root


def _select_data_files(files: Sequence[Path], directory: Path) -> Sequence[Path]:
    if is_image_collection(files):
        return files
    files = [f for f in files if not any(p[0] == "_" for p in f.relative_to(directory).parts)]
    for suffixes in _DATA_SUFFIXES:
        if selected := [f for f in files if strip_compression_suffix(f.name).endswith(suffixes)]:
            return selected
    return files


def _get_natural_sort_key(path: Path) -> list[str | int]:
    """Return a key that sorts part-2 before part-10."""
    tokens = re.split(r"([0-9]+)", str(path))
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)]
