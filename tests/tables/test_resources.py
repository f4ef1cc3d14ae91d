"""Signals, memory limits and write failures."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

from heldout.core.errors import HeldoutError
from heldout.tables.loading import create_engine, open_table
from heldout.tables.table import ROW

LONG_QUERY_SCRIPT = """
import narwhals as nw, signal, sys
from heldout.tables.loading import create_engine
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
with create_engine(None) as engine:
    endless = engine.connection.sql("SELECT sum(hash(i)) FROM range(1e15::BIGINT) t(i)")
    print(flush=True)
    engine.fetch_rows(nw.from_native(endless))
"""


@contextmanager
def start_script(script, directory):
    process = subprocess.Popen(
        [sys.executable, "-B", "-c", script],
        env=os.environ | {"TMPDIR": str(directory)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_interrupts_a_query_and_removes_temporary_files(tmp_path, signal_number):
    with start_script(LONG_QUERY_SCRIPT, tmp_path) as process:
        process.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 1
        time.sleep(0.3)
        process.send_signal(signal_number)
        last_line = process.communicate(timeout=60)[1].splitlines()[-1]
    assert last_line == ("KeyboardInterrupt" if signal_number == signal.SIGINT else "terminated")
    assert list(tmp_path.iterdir()) == []


def test_failed_write_leaves_no_files(tmp_path):
    script = f"""
import numpy, resource, signal
from heldout.tables.loading import create_engine, open_table
from heldout.tables.io.writing import write_rows
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
with create_engine(None) as engine:
    table = open_table({{"x": numpy.arange(50_000)}}, engine=engine)
    write_rows(table, table.frame.select("row"), {str(tmp_path / "rows.parquet")!r})
"""
    with start_script(script, tmp_path) as process:
        assert "HeldoutError" in process.communicate()[1].splitlines()[-1]
    assert list(tmp_path.iterdir()) == []


def test_a_table_larger_than_the_memory_limit_spills():
    values = np.random.default_rng(0).random(1_000_000)
    with create_engine(None, memory_limit="64MB") as engine:
        table = open_table(dict.fromkeys("abcdefghijkl", values), engine=engine)
        assert any(path.stat().st_size > 10**6 for path in engine.temporary_directory.rglob("*"))
        assert engine.count_rows(table.frame.unique(ROW).select(ROW)) == len(values)
    assert not engine.temporary_directory.exists()


def test_out_of_memory_error_names_the_option():
    with pytest.raises(HeldoutError, match="raise --memory-limit"):
        open_table({"a": np.arange(10**6)}, engine=create_engine(None, memory_limit="100kB"))
    with pytest.raises(HeldoutError, match="such as 500MB"):
        create_engine(None, memory_limit="lots")
