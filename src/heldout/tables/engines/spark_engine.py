"""The Spark engine, for data on a cluster."""

import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlparse

import narwhals as nw

from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.tables.engines import spark_types
from heldout.tables.engines.base import (
    MINHASH_WORDS,
    Array,
    BatchKernel,
    ColumnKind,
    Engine,
    Frame,
    GroupKernel,
    MalformedTextError,
    is_gzip,
    translate_errors,
)
from heldout.tables.engines.duckdb_engine import DuckDBEngine
from heldout.tables.engines.spark_session import get_active_session, start_session
from heldout.tables.limits import MAX_COLUMNS
from heldout.tables.table import ROW

_SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_TYPES = {
    "integer": "bigint",
    "float": "double",
    "boolean": "boolean",
    "text": "string",
    "time": "timestamp_ntz",
}


class SparkEngine(Engine):
    """Uses the given or the active session, and otherwise starts its own."""

    def __init__(
        self, session: Any = None, master: str | None = None, memory_limit: str | None = None
    ) -> None:
        super().__init__()
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        self.session = session or get_active_session()
        self._owns_session = self.session is None
        if self._owns_session:
            self.session = start_session(master, memory_limit, self.temporary_directory)

    def close(self) -> None:
        if self._owns_session:
            # After Ctrl-C, the JVM may have exited already.
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                self.session.stop()
        super().close()

    def translate_error(self, error: BaseException) -> BaseException | None:
        if not type(error).__module__.startswith(("py4j", "pyspark")):
            return None
        message = str(error)
        if re.search(r"MALFORMED_(CSV_)?RECORD|TextParsingException", message):
            return MalformedTextError()
        if "OutOfMemoryError" in message:
            return HeldoutError("Spark ran out of memory: raise --memory-limit.")
        lines = re.findall(r"\[[A-Z_.]+\] .*|No space left.*", message) or message.splitlines()
        return HeldoutError(f"Spark failed: {lines[0][:500] if lines else type(error).__name__}")

    def with_hashes(self, frame: Frame, hashes: Mapping[str, Sequence[str]]) -> Frame:
        # The hash skips nulls, so that (1, null) would equal (null, 1) without the flags.
        added = (
            f"xxhash64({', '.join(f'isnull(`{c}`), `{c}`' for c in columns)}) AS `{alias}`"
            for alias, columns in hashes.items()
        )
        return self.select(frame, ["*", *added])

    @translate_errors
    def cache(self, frame: Frame) -> Frame:
        return nw.from_native(frame.to_native().localCheckpoint())

    @translate_errors
    def fetch_rows(self, frame: Frame) -> list[tuple[Any, ...]]:
        return list(map(tuple, frame.to_native().collect()))

    @translate_errors
    def to_numpy(self, frame: Frame) -> dict[str, Array]:
        table = frame.to_native().toArrow()
        return dict(zip(table.column_names, map(spark_types.to_numpy, table.columns), strict=True))

    def with_minhashes(self, frame: Frame, column: str, aliases: Sequence[str]) -> Frame:
        prefix = f"lower(left(`{column}`, {20 * MINHASH_WORDS}))"
        separator = self.quote_literal(r"[^\p{L}\p{N}]+")
        words = f"slice(filter(split({prefix}, {separator}), w -> w <> ''), 1, {MINHASH_WORDS})"
        pairs = "zip_with(words_, slice(words_, 2, 1000), (a, b) -> nvl2(b, xxhash64(a, b), null))"
        for step in f"{words} AS words_", f"array_compact({pairs}) AS pairs_":
            frame = self.select(frame, ["*", step])
        minhashes = (
            f"array_min(transform(pairs_, h -> xxhash64(h, {index}))) AS `{alias}`"
            for index, alias in enumerate(aliases)
        )
        return self.select(frame, ["*", *minhashes]).drop("words_", "pairs_")

    def map_groups(
        self, frame: Frame, by: Sequence[str], function: GroupKernel, floats: Sequence[str]
    ) -> Frame:
        names = [ROW, *floats]

        def run(batches: Iterator[Any]) -> Iterator[Any]:
            import pyarrow as pa

            if all_batches := list(batches):
                table = pa.Table.from_batches(all_batches)
                out = function({name: table[name].to_numpy() for name in table.column_names})
                result = pa.table({name: pa.array(out[name], from_pandas=True) for name in names})
                yield from result.to_batches(65536)

        native = frame.to_native()
        parts = native.repartition(*by) if by else native.repartition(1)
        schema = ", ".join([f"`{ROW}` long", *(f"`{name}` double" for name in floats)])
        return self._map_in_arrow(parts, run, schema)

    def map_batches(
        self, frame: Frame, function: BatchKernel, integers: Sequence[str], task: str
    ) -> Frame:
        def run(batches: Iterator[Any]) -> Iterator[Any]:
            import pyarrow as pa

            for batch in batches:
                for result in function(batch.to_pydict()):
                    yield pa.record_batch({n: pa.array(result[n], pa.int64()) for n in integers})

        report_progress(task)
        schema = ", ".join(f"`{name}` long" for name in integers)
        return self.cache(self._map_in_arrow(frame.to_native(), run, schema))

    def _map_in_arrow(self, parts: Any, run: Any, schema: str) -> Frame:
        cloudpickle = import_module("pyspark.cloudpickle")
        # Pickle by value, so that executors do not need heldout installed.
        cloudpickle.register_pickle_by_value(sys.modules["heldout"])
        try:
            return nw.from_native(parts.mapInArrow(run, schema))
        finally:
            cloudpickle.unregister_pickle_by_value(sys.modules["heldout"])

    def cast_to_microseconds(self, frame: Frame, fields: Sequence[str]) -> Frame:
        values = {
            field: spark_types.build_to_epoch_sql(self.quote_identifier(field)) for field in fields
        }
        return self.replace_columns(frame, values)

    def build_explode_sql(self, values: Sequence[str]) -> str:
        return f"explode(array({', '.join(values)}))"

    def quote_identifier(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def select(self, frame: Frame, columns: Sequence[str], where: str | None = None) -> Frame:
        native = frame.to_native().where(where) if where else frame.to_native()
        # Aggregates have no alias, and Narwhals rejects duplicate column names.
        named = (
            sql if re.search(r"^[\w*]+$| AS `?\w+`?$", sql) else f"{sql} AS s{index}"
            for index, sql in enumerate(columns)
        )
        return nw.from_native(native.selectExpr(*named))

    def quote_literal(self, text: str) -> str:
        return "'" + re.sub(r"[\\'$\x00-\x1f]", lambda m: f"\\u{ord(m[0]):04x}", text) + "'"

    def build_trim_sql(self, sql: str) -> str:
        return f"trim(BOTH '{_SPACES}' FROM {sql})"

    def build_match_sql(self, sql: str, pattern: str) -> str:
        anchored = rf"^(?:{pattern})\z"
        return f"regexp_like({sql}, {self.quote_literal(anchored)})"

    def build_strptime_sql(self, sql: str, date_format: str) -> str:
        return spark_types.build_strptime_sql(sql, date_format, self.quote_literal)

    def get_stored_kinds(self, frame: Frame) -> dict[str, tuple[ColumnKind | Literal["long"], str]]:
        return {
            name: spark_types.get_stored_kind(name, kind) for name, kind in frame.to_native().dtypes
        }

    def find_nested_fields(self, frame: Frame) -> frozenset[str]:
        nested = ("array", "struct", "map", "binary")
        return frozenset(name for name, kind in frame.to_native().dtypes if kind.startswith(nested))

    def with_row_index(self, frame: Frame) -> Frame:
        # This id holds the partition in its high bits, and the row index within it in the low 33.
        cached = self.cache(self.select(frame, ["*", f"monotonically_increasing_id() AS {ROW}"]))
        parts = self.select(cached, [f"shiftright({ROW}, 33) AS part"])
        row_count_by_partition = dict(self.fetch_rows(parts.group_by("part").agg(nw.len())))
        sizes = (
            row_count_by_partition.get(part, 0)
            for part in range(max(row_count_by_partition, default=0))
        )
        offsets = ", ".join(f"{prefix}L" for prefix in accumulate(sizes, initial=0))
        row = f"array({offsets})[CAST(shiftright({ROW}, 33) AS INT)] + ({ROW} & {2**33 - 1})"
        return self.select(cached, [*frame.collect_schema().names(), f"{row} AS {ROW}"])

    @translate_errors
    def read_delimited(self, path: Path, width: int, delimiter: str, header: bool) -> Frame:
        uri = self._get_uri(path, ".csv")
        lines = self.session.read.text(uri)
        # Spark can split a file between executors only if no record spans lines.
        open_quotes = lines.where("(length(value) - length(replace(value, '\"'))) % 2 = 1")
        reader = self.session.read.schema(", ".join(f"c{i} string" for i in range(width))).options(
            sep=delimiter,
            header=header,
            escape='"',
            mode="FAILFAST",
            unescapedQuoteHandling="RAISE_ERROR",
            maxColumns=MAX_COLUMNS,
            multiLine=not open_quotes.isEmpty(),
        )
        return nw.from_native(reader.csv(uri))

    @translate_errors
    def read_json(self, path: Path) -> tuple[list[str], Frame]:
        lines = self.session.read.text(self._get_uri(path, ".json"))
        objects = lines.selectExpr("trim(BOTH ' \t\ufeff' FROM value) AS line").where("line <> ''")
        if not objects.where("json_object_keys(line) IS NULL").isEmpty():
            raise HeldoutError(f"On Spark, every line of {path.name} must be one JSON object.")
        keys = objects.selectExpr("posexplode(json_object_keys(line)) AS (row_index, key)")
        ordered = keys.groupBy("key").max("row_index").sort("max(row_index)", "key")
        names = [row["key"] for row in ordered.head(MAX_COLUMNS + 1)]
        cells = [
            f"cells[{self.quote_literal(name)}] AS c{index}" for index, name in enumerate(names)
        ]
        parsed = objects.selectExpr("line", "from_json(line, 'map<string, string>') AS cells")
        return names, nw.from_native(parsed.selectExpr(*cells, "line"))

    @translate_errors
    def read_parquet(self, paths: Sequence[Path], root: Path | None) -> tuple[list[str], Frame]:
        reader = self.session.read.option("mergeSchema", len(paths) > 1)
        if root:
            reader = reader.option("basePath", f"file:{root}")
        uris = [_escape_uri(path) if root else self._get_uri(path, ".parquet") for path in paths]
        nanoseconds = spark_types.find_nanosecond_columns(paths[0])
        if nanoseconds:
            # Spark refuses a file with such times unless it may read them as integers.
            self.session.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
        stored = reader.parquet(*uris)
        names = stored.columns
        fields = [f"c{index}" for index in range(len(names))]
        with_position = stored.select("*", "_metadata.file_path", "_metadata.row_index")
        with_position = with_position.toDF(*fields, "file", "row_index")
        values = [
            f"{spark_types.build_from_epoch_sql(f'{field} div 1000')} AS {field}"
            if name in nanoseconds
            else field
            for name, field in zip(names, fields, strict=True)
        ]
        position = "row_index"
        if len(paths) > 1:
            order = {path.resolve(): index for index, path in enumerate(paths)}
            sizes = sorted(
                with_position.groupBy("file").count().collect(),
                key=lambda row: order[Path(unquote(urlparse(row[0]).path)).resolve()],
            )
            offsets = accumulate((size for _, size in sizes), initial=0)
            pairs = (
                f"{self.quote_literal(f)}, {s}L" for (f, _), s in zip(sizes, offsets, strict=False)
            )
            position += f" + map({', '.join(pairs)})[file]" if sizes else ""
        return names, nw.from_native(with_position.selectExpr(*values, f"{position} AS {ROW}"))

    @translate_errors
    def read_native(self, data: Any) -> Frame:
        with DuckDBEngine() as duck:
            stored = duck.read_native(data)
            normal = duck.build_normalisation_sql(stored, stored.collect_schema().names())
            typed = duck.select(stored, [f'{sql} AS "{n}"' for n, (_, sql) in normal.items()])
            table = typed.to_native().to_arrow_table()
        schema = ", ".join(f"`{name}` {_TYPES[kind]}" for name, (kind, _) in normal.items())
        return nw.from_native(self.session.createDataFrame(table, schema))

    def read_query(self, data: Any) -> Frame:
        if not hasattr(data, "sparkSession"):
            raise HeldoutError("A DuckDB relation cannot be read on Spark: pass its .arrow().")
        return self.with_row_index(
            nw.from_native(data.toDF(*(f"c{i}" for i in range(len(data.columns)))))
        )

    def detach_frame(self, frame: Frame, names: Sequence[str], like: Any) -> Any:
        return frame.to_native().toDF(*names)

    def uncache(self, frame: Frame) -> None:
        """Do nothing: Spark frees a checkpoint when it is no longer referenced."""

    @translate_errors
    def write_delimited(
        self, frame: Frame, directory: Path, delimiter: str | None, newline: str = "\n"
    ) -> list[Path]:
        names = frame.collect_schema().names()
        text = self.select(frame, [f"CAST({name} AS STRING) AS {name}" for name in names])
        writer = text.to_native().write.option("lineSep", newline)
        if delimiter:
            writer.options(
                sep=delimiter,
                escape='"',
                emptyValue="",
                ignoreLeadingWhiteSpace=False,
                ignoreTrailingWhiteSpace=False,
            )
        writer.format("csv" if delimiter else "text").save(f"file:{directory / 'rows'}")
        return _list_parts(directory / "rows")

    @translate_errors
    def write_parquet(self, frame: Frame, directory: Path) -> list[Path]:
        frame.to_native().write.parquet(f"file:{directory}")
        return _list_parts(directory)

    @translate_errors
    def write_json(self, frame: Frame, names: Sequence[str], path: Path) -> None:
        named = frame.to_native().toDF(*names)
        lines = nw.from_native(named.selectExpr("to_json(struct(*)) AS line"))
        with path.open("wb") as file:
            for part in self.write_delimited(lines, self.new_temporary_path(), None):
                file.write(part.read_bytes())

    def _get_uri(self, path: Path, suffix: str) -> str:
        """Return a URI that Spark can read: it filters and decompresses files by their names."""
        is_compressed = is_gzip(path)
        is_safe_name = (
            re.fullmatch(r"[A-Za-z0-9][^:]*", path.name) and ":" not in str(path.parent)[2:]
        )
        if not is_safe_name or is_compressed != (path.suffix == ".gz"):
            link = self.new_temporary_path(suffix + ".gz" * is_compressed)
            link.symlink_to(path)
            path = link
        return _escape_uri(path)


def _list_parts(directory: Path) -> list[Path]:
    return sorted(directory.glob("part-*"), key=lambda path: int(path.name.split("-")[1]))


def _escape_uri(path: Path) -> str:
    return "file:" + re.sub(r"[\\*?{}\[\]]", r"\\\g<0>", path.as_posix())
