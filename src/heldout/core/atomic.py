"""Output files: validated against the inputs, and written completely or not at all."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from heldout.core.errors import HeldoutError

StrPath = str | os.PathLike[str]

_SCRIPT_SUFFIXES = {".py", ".pyw", ".pyi", ".pyx", ".ipynb", ".r", ".rmd", ".qmd", ".sh", ".sql"}


def check_output_path(output: StrPath | None, inputs: Iterable[object] = ()) -> None:
    """Raise `HeldoutError` unless `output` can be written without loss of an input or a script.

    `inputs` are files, directories or glob patterns. Other values, such as tables, are ignored.
    """
    if output is None:
        return
    path, name = Path(output), os.fspath(output)
    if path.is_dir():
        raise HeldoutError(f"{name} is a directory: give a file name.")
    if _is_pipe_or_device(path):
        return
    if not path.absolute().parent.is_dir():
        raise HeldoutError(f"There is no directory {path.parent} to write {path.name} in.")
    if any(_is_part_of_input(path, Path(source)) for source in get_absolute_paths(inputs)):
        raise HeldoutError(f"{name} is input to this command: write to another file.")
    if path.is_file() and _is_script(path):
        raise HeldoutError(f"{name} is a script or notebook: write to another file.")


def get_absolute_paths(values: Iterable[object]) -> tuple[str, ...]:
    """Return the paths and glob patterns among `values`, independent of the working directory."""
    paths = [os.path.expanduser(v) for v in values if isinstance(v, str | os.PathLike) and v]
    directory = os.getcwd()
    return tuple(
        os.path.join(directory if os.path.exists(path) else glob.escape(directory), path)
        for path in paths
    )


@contextmanager
def write_atomically(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path, whose content goes to `path` if the block succeeds.

    A regular file is replaced. A pipe, device or redirected standard stream is written to.
    """
    descriptor = _find_standard_stream(path)
    if descriptor or _is_pipe_or_device(Path(path)):
        with tempfile.TemporaryDirectory(prefix="heldout-") as directory:
            yield (temporary_path := Path(directory, Path(path).name))
            with (
                temporary_path.open("rb") as source,
                open(os.dup(descriptor) if descriptor else path, "wb") as stream,
            ):
                shutil.copyfileobj(source, stream)
        return
    final_path = Path(path).resolve()
    # The name is fixed, so the next run removes what a killed process left.
    temporary_path = final_path.with_name(f".heldout-draft-{final_path.name}")
    _remove_path(temporary_path)
    try:
        yield temporary_path
        if final_path.exists():
            shutil.copymode(final_path, temporary_path)
        temporary_path.replace(final_path)
    except OSError as error:
        if error.filename in (None, str(temporary_path)):
            error.filename = os.fspath(path)
        raise
    finally:
        _remove_path(temporary_path)


def write_text_atomically(path: StrPath, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def _is_pipe_or_device(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def _find_standard_stream(path: StrPath) -> int | None:
    """Return 1 or 2 if `path` is the file that stdout or stderr writes to."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def _is_part_of_input(output: Path, source: Path) -> bool:
    if os.path.isdir(source):
        # A new file in an input directory would become part of the data set.
        if output.resolve().is_relative_to(source.resolve()):
            return True
        files: Iterable[StrPath] = source.rglob("*")
    else:
        files = [source] if os.path.exists(source) else glob.iglob(str(source), recursive=True)
    return output.exists() and any(os.path.isfile(file) and output.samefile(file) for file in files)


def _is_script(path: Path) -> bool:
    if {path.suffix.lower(), path.resolve().suffix.lower()} & _SCRIPT_SUFFIXES:
        return True
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
