"""Detects whether a program used a file, whichever library or subprocess opened it."""

import os
from contextlib import suppress
from pathlib import Path

_TWO_SECONDS_NS = 2 * 10**9
_REPORT_HEADER_BYTES = 4096


class FileAccessMonitor:
    """Compares the timestamps of `path` before and after the run of `program`.

    Native readers (Polars, Arrow, DuckDB) bypass Python's `open`, but every read updates the access
    time. If the file system does not record it, any file but a report on `program` counts as read.
    """

    def __init__(self, path: Path, program: Path) -> None:
        self.path = path.absolute()
        self._may_be_input = False
        # /dev/stdout can resolve to a regular file, which changes whenever the program prints.
        self._is_stream = self.path.is_relative_to("/dev") or self.path.is_relative_to("/proc")
        if self.path.is_file() and not self._is_stream:
            self._reset_access_time()
            timestamps = self._get_timestamps()
            with self.path.open("rb") as file:
                header = file.read(_REPORT_HEADER_BYTES)
            if header and timestamps == self._get_timestamps():
                self._may_be_input = os.fsencode(program.name) not in header
            self._reset_access_time()
        self._timestamps = self._get_timestamps()

    def is_accessed(self) -> bool:
        """Return whether the program may have read or written the file."""
        if self._is_stream or not self.path.is_file():
            return False
        return self._may_be_input or self._timestamps != self._get_timestamps()

    def _get_timestamps(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_atime_ns, status.st_mtime_ns)

    def _reset_access_time(self) -> None:
        """Under `relatime`, a read is recorded only if the access time precedes the last write."""
        modified_ns = self.path.stat().st_mtime_ns
        with suppress(PermissionError):
            os.utime(self.path, ns=(modified_ns - _TWO_SECONDS_NS, modified_ns))
