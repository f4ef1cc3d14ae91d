"""Analyze files in this process or in several worker processes."""

import gc
import signal
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from heldout.code.catalogue.entries import Entries
from heldout.code.catalogue.registry import add_entries, get_user_entries
from heldout.code.graph.sources import read_source
from heldout.code.static.analysis import analyze_source
from heldout.code.static.coverage import CallOutcome
from heldout.code.static.modules import ModuleResolver
from heldout.code.suppression import Directive, list_directives
from heldout.core.report import Finding, Unchecked

# With fewer files for each worker, starting it takes longer than it saves.
_MIN_FILES_PER_WORKER = 16
_FILES_PER_TASK = 4


class FileResult(NamedTuple):
    findings: list[Finding]
    unchecked: list[Unchecked]
    outcomes: list[CallOutcome]
    has_evaluations: bool
    directives: list[Directive]


def analyze_files(
    files: Sequence[Path], jobs: int, content: bytes | None = None
) -> Iterator[FileResult]:
    """Yield the result of each file, in order, using at most `jobs` processes."""
    worker_count = min(jobs, len(files) // _MIN_FILES_PER_WORKER)
    if worker_count < 2:
        resolver = ModuleResolver()
        yield from (_analyze_file(file, resolver, content) for file in files)
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        worker_count, initializer=_initialize_worker, initargs=(get_user_entries(),)
    )
    try:
        yield from pool.map(_analyze_file_in_worker, files, chunksize=_FILES_PER_TASK)
    finally:
        pool.shutdown(cancel_futures=True)


def _initialize_worker(user_entries: Entries) -> None:
    add_entries(user_entries)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process handles Ctrl-C.
    gc.set_threshold(1_000_000)


@cache
def _get_worker_resolver() -> ModuleResolver:
    return ModuleResolver()


def _analyze_file_in_worker(file: Path) -> FileResult:
    return _analyze_file(file, _get_worker_resolver())


def _analyze_file(file: Path, resolver: ModuleResolver, content: bytes | None = None) -> FileResult:
    source = resolver.read_input(file) if content is None else read_source(file, content)
    analysis = analyze_source(source, resolver)
    return FileResult(
        analysis.findings,
        analysis.unchecked,
        analysis.outcomes,
        analysis.has_evaluations,
        list(list_directives(source)),
    )
