from tests.run.conftest import run, run_file, trace_findings  # noqa: F401
