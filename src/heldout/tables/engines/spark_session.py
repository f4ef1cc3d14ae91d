"""Creation of a local or cluster Spark session."""

import logging
import os
import signal
import sys
import threading
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from heldout.core.errors import HeldoutError
from heldout.tables.limits import parse_byte_size


def get_active_session() -> Any:
    if not all(map(find_spec, ("pyspark", "pandas"))):
        raise HeldoutError("The Spark engine needs pyspark and pandas: install the `spark` extra.")
    from pyspark.sql import SparkSession

    return SparkSession.getActiveSession()


def start_session(master: str | None, memory_limit: str | None, temporary_directory: Path) -> Any:
    from pyspark.sql import SparkSession

    master = master or "local[*]"
    settings: dict[str, Any] = {
        "spark.app.name": "heldout",
        "spark.log.level": "OFF",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.caseSensitive": "true",
        "spark.sql.warehouse.dir": str(temporary_directory / "warehouse"),
        # Otherwise PySpark walks the Python stack, and calls Java, for every expression.
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }
    if memory_limit:
        size = f"{parse_byte_size(memory_limit) >> 20}m"
        settings[
            "spark.driver.memory" if _is_single_process(master) else "spark.executor.memory"
        ] = size
    if master.startswith("local"):
        settings |= _configure_local_master(temporary_directory)
    # On Ctrl-C, which also reaches Java, PySpark's handler and Py4J's log print tracebacks.
    logging.getLogger().addFilter(lambda record: "py4j" not in record.pathname)
    sigint_handler = signal.getsignal(signal.SIGINT)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pyspark")
            return SparkSession.builder.master(master).config(map=settings).getOrCreate()
    except Exception as error:
        if "JAVA_GATEWAY_EXITED" in str(error):
            raise HeldoutError(
                f"Spark did not start: it needs Java 17 or later, and a valid master ({master})."
            ) from error
        cause = str(getattr(error, "java_exception", error)).partition("\n")[0]
        raise HeldoutError(f"Spark did not start on {master}: {cause}") from error
    finally:
        if sigint_handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, sigint_handler)


def _is_single_process(master: str) -> bool:
    return master.startswith("local") and not master.startswith("local-cluster")


def _configure_local_master(temporary_directory: Path) -> dict[str, str]:
    import pyspark

    # The launcher and the executors of a local cluster learn these from the environment alone.
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
    os.environ.setdefault("SPARK_SCALA_VERSION", "2.13")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.local.dir": str(temporary_directory),
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    }
