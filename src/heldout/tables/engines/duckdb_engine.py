"""The default engine: in-process DuckDB."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, count
from pathlib import Path
from typing import Any, Literal

import duckdb
import narwhals as nw
import numpy as np

from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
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
from heldout.tables.engines.buckets import BUCKET, BUCKET_COUNT, ROWS_PER_BATCH, map_buckets
from heldout.tables.engines.duckdb_cache import MAX_CLIENT_CELLS, ClientCache, build_literal_query
from heldout.tables.engines.duckdb_types import build_strptime_sql, fill_masked, get_stored_kind
from heldout.tables.engines.interruption import run_interruptibly
from heldout.tables.limits import MAX_COLUMNS, MAX_LINE_BYTES, parse_byte_size
from heldout.tables.table import ROW

_DEFAULT_MEMORY_BYTES = 1300 * 10**6
_BYTES_PER_THREAD = 300 * 10**6
_STREAMED_BATCH_ROWS = 2048
_WIDE_COLUMN_COUNT = 500
_BYTES_PER_COLUMN = 800_000


class DuckDBEngine(Engine):
    max_aggregation_rows = 1_000_000

    def __init__(self, memory_limit: str | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        threads = cores or 1
        limit = parse_byte_size(
            memory_limit or f"{max(_DEFAULT_MEMORY_BYTES, threads * _BYTES_PER_THREAD)}B"
        )
        super().__init__()
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "memory_limit": f"{limit}B",
                "threads": max(1, min(threads, limit // _BYTES_PER_THREAD)),
                "temp_directory": str(self.new_temporary_path()),
            }
        )
        self.connection.execute(
            "SET TimeZone = 'UTC'; SET parquet_metadata_cache = true;"
            "SET enable_external_file_cache = false"
        )
        # In a notebook without widgets DuckDB has no progress bar, and rejects this setting.
        with suppress(duckdb.InvalidInputException):
            self.connection.execute("SET enable_progress_bar = false")
        self._memory_limit, self._is_limit_explicit = limit, bool(memory_limit)
        self._counter = count()
        self._client_cache = ClientCache()
        self._disabled_optimizers: set[str] = set()

    def close(self) -> None:
        self.connection.close()
        super().close()

    def translate_error(self, error: BaseException) -> BaseException | None:
        message = str(error)
        if isinstance(error, duckdb.InterruptException) or message == "Query interrupted":
            return KeyboardInterrupt()
        if isinstance(error, duckdb.OutOfMemoryException):
            if "max_temp_directory_size" in message:
                return HeldoutError(
                    "The temporary directory is full: point TMPDIR to a larger disk."
                )
            return HeldoutError(
                f"Out of memory, with a limit of {self._memory_limit / 10**6:,.0f} MB: "
                "raise --memory-limit."
            )
        if not isinstance(error, duckdb.Error):
            return None
        if "CSV" in message:
            return MalformedTextError(message)
        cause = re.sub(r"^[\w ]+ Error: ", "", message.partition("\n")[0]).rstrip(". ")
        if "No space left" in message:
            return HeldoutError(f"The disk is full: {cause}.")
        unreadable = duckdb.IOException | duckdb.InvalidInputException
        if isinstance(error, unreadable) or type(error) is duckdb.Error:
            return HeldoutError(f"The data could not be read or written: {cause}.")
        return None

    def with_hashes(self, frame: Frame, hashes: Mapping[str, Sequence[str]]) -> Frame:
        relation = frame.to_native()
        arguments = {name: _quote_identifier(name) for name in relation.columns}
        for name, dtype in zip(relation.columns, relation.types, strict=True):
            if str(dtype) == "VARCHAR":
                # In DuckDB's string hash, differences in only the last bytes of 8-byte blocks
                # cancel about once in 256. A second hash, shifted by half a block, separates them.
                arguments[name] += f", 'half' || {arguments[name]}"
        added = (
            f"hash({', '.join(arguments[name] for name in columns)}) AS {_quote_identifier(alias)}"
            for alias, columns in hashes.items()
        )
        return self.select(frame, ["*", *added])

    @translate_errors
    def cache(self, frame: Frame) -> Frame:
        materialise = partial(self._client_cache.try_materialise, frame.to_native())
        if result := run_interruptibly(materialise, self.connection.interrupt):
            frame = nw.from_native(result.relation)
            if result.cell_count <= MAX_CLIENT_CELLS:
                return frame
        return self._query(f"FROM {self._materialise(frame)}")

    def from_numpy(self, columns: Mapping[str, Array]) -> Frame:
        query = build_literal_query({_quote_identifier(n): v for n, v in columns.items()})
        return self._query(query) if query else super().from_numpy(columns)

    @translate_errors
    def fetch_rows(self, frame: Frame) -> list[tuple[Any, ...]]:
        return run_interruptibly(frame.to_native().fetchall, self.connection.interrupt)

    @translate_errors
    def to_numpy(self, frame: Frame) -> dict[str, Array]:
        arrays = run_interruptibly(frame.to_native().fetchnumpy, self.connection.interrupt)
        return {name: fill_masked(values) for name, values in arrays.items()}

    def with_minhashes(self, frame: Frame, column: str, aliases: Sequence[str]) -> Frame:
        prefix = f"lower(left({_quote_identifier(column)}, {20 * MINHASH_WORDS}))"
        words = rf"list_filter(regexp_split_to_array({prefix}, '[^\pL\pN]+'), lambda w: w <> '')"
        steps = [
            f"list_transform({words}[:{MINHASH_WORDS}], lambda w: hash(w)) AS words_",
            "list_transform(words_[2:], lambda w, i: hash(words_[i], w)) AS pairs_",
        ]
        for step in steps:
            frame = self.select(frame, ["*", step])
        minhashes = (
            f"list_min(list_transform(pairs_, lambda h: hash(xor(h, hash({index}))))) "
            f"AS {_quote_identifier(alias)}"
            for index, alias in enumerate(aliases)
        )
        return self.select(frame, ["* EXCLUDE (words_, pairs_)", *minhashes])

    @translate_errors
    def map_groups(
        self, frame: Frame, by: Sequence[str], function: GroupKernel, floats: Sequence[str]
    ) -> Frame:
        if by:
            ((thread_count,),) = self.connection.sql("SELECT current_setting('threads')").fetchall()
            computed = map_buckets(function, self._iter_bucketed_batches(frame, by), thread_count)
        else:
            computed = function(self.to_numpy(frame))
        return self.from_numpy({name: computed[name] for name in (ROW, *floats)})

    def _iter_bucketed_batches(self, frame: Frame, by: Sequence[str]) -> Iterator[dict[str, Array]]:
        """Stream the rows with BUCKET, in one batch or more. Collecting them at once is slower."""
        keys = ", ".join(map(_quote_identifier, by))
        bucket = f"CAST(hash({keys}) & {BUCKET_COUNT - 1} AS UTINYINT) AS {BUCKET}"
        bucketed = self.select(frame, ["*", bucket])
        yield self.to_numpy(bucketed.head(0))
        for batch in bucketed.to_native().to_arrow_reader(ROWS_PER_BATCH):
            yield {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.column_names}

    @translate_errors
    def map_batches(
        self, frame: Frame, function: BatchKernel, integers: Sequence[str], task: str
    ) -> Frame:
        row_count = 0
        outputs = {name: [np.zeros(0, np.int64)] for name in integers}
        for batch in frame.to_native().to_arrow_reader(_STREAMED_BATCH_ROWS):
            report_progress(f"{task}: {row_count:,} rows done")
            row_count += len(batch)
            for result in function(batch.to_pydict()):
                for name in integers if len(result[integers[0]]) else ():
                    outputs[name].append(result[name])
        return self.from_numpy({name: np.concatenate(arrays) for name, arrays in outputs.items()})

    def cast_to_microseconds(self, frame: Frame, fields: Sequence[str]) -> Frame:
        return self.replace_columns(
            frame, {field: f"epoch_us({_quote_identifier(field)})" for field in fields}
        )

    def select(self, frame: Frame, columns: Sequence[str], where: str | None = None) -> Frame:
        relation = frame.to_native().filter(where) if where else frame.to_native()
        return nw.from_native(relation.project(", ".join(columns)))

    def replace_columns(self, frame: Frame, values: Mapping[str, str]) -> Frame:
        # Naming the unchanged columns of a wide table would slow the parsing of every query.
        replaced = ", ".join(f"{sql} AS {_quote_identifier(name)}" for name, sql in values.items())
        return self.select(frame, [f"* REPLACE ({replaced})"]) if values else frame

    def build_explode_sql(self, values: Sequence[str]) -> str:
        return f"unnest([{', '.join(values)}])"

    def quote_identifier(self, name: str) -> str:
        return _quote_identifier(name)

    def quote_literal(self, text: str) -> str:
        return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"

    def build_trim_sql(self, sql: str) -> str:
        return f"trim({sql})"

    def build_match_sql(self, sql: str, pattern: str) -> str:
        return f"regexp_full_match({sql}, {self.quote_literal(pattern)})"

    def build_strptime_sql(self, sql: str, date_format: str) -> str:
        return build_strptime_sql(sql, date_format, self.quote_literal)

    def get_stored_kinds(self, frame: Frame) -> dict[str, tuple[ColumnKind | Literal["long"], str]]:
        relation = frame.to_native()
        types = zip(relation.columns, relation.types, strict=True)
        return {name: get_stored_kind(_quote_identifier(name), stored) for name, stored in types}

    def find_nested_fields(self, frame: Frame) -> frozenset[str]:
        types = zip(frame.to_native().columns, frame.to_native().types, strict=True)
        return frozenset(n for n, t in types if t.id in ("list", "array", "struct", "map", "blob"))

    def with_row_index(self, frame: Frame) -> Frame:
        return self._query(f"SELECT *, rowid AS {ROW} FROM {self._materialise(frame)}")

    def read_delimited(self, path: Path, width: int, delimiter: str, header: bool) -> Frame:
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
        return self._query(
            f"FROM read_csv({self._quote_path(path)}, columns = {{{columns}}}, header = {header}, "
            f"delim = {self.quote_literal(delimiter)}, quote = '\"', escape = '\"', "
            "auto_detect = false, "
            f"hive_partitioning = false, compression = '{_detect_compression(path)}', "
            f"max_line_size = {MAX_LINE_BYTES}, buffer_size = {2 * MAX_LINE_BYTES})"
        )

    def read_json(self, path: Path) -> tuple[list[str], Frame]:
        objects = (
            f"read_json_objects({self._quote_path(path)}, format = 'auto', "
            "hive_partitioning = false, "
            f"compression = '{_detect_compression(path)}', maximum_object_size = {MAX_LINE_BYTES})"
        )
        # Order keys by their maximum index in any object, since objects may omit keys.
        keys = self._query(
            "SELECT key FROM (SELECT unnest(keys) AS key, "
            "generate_subscripts(keys, 1) AS key_index "
            f"FROM (SELECT DISTINCT json_keys(json) AS keys FROM {objects})) "
            f"GROUP BY key ORDER BY max(key_index), key LIMIT {MAX_COLUMNS + 1}"
        )
        names = [name for (name,) in self.fetch_rows(keys)]
        pointers = (
            self.quote_literal("/" + n.replace("~", "~0").replace("/", "~1")) for n in names
        )
        cells = "".join(f"cells[{index + 1}] AS c{index}, " for index in range(len(names)))
        return names, self._query(
            f"SELECT {cells} line FROM (SELECT json(json)::VARCHAR AS line, "
            f"json_extract_string(json, [{', '.join(pointers)}]::VARCHAR[]) AS cells "
            f"FROM {objects})"
        )

    def read_parquet(self, paths: Sequence[Path], root: Path | None) -> tuple[list[str], Frame]:
        files = f"[{', '.join(map(self._quote_path, paths))}]"
        is_multi_file = len(paths) > 1
        scan = (
            f"read_parquet({files}, hive_partitioning = {bool(root)}, "
            f"union_by_name = {is_multi_file}, can_have_nan = true)"
        )
        names = self._query(f"FROM {scan}").to_native().columns
        if any(re.search(r"_\d+$|^C\d+$", name) for name in names):
            # DuckDB renames a column that has no name, or differs from another only in case.
            from pyarrow.parquet import read_schema

            stored = read_schema(paths[0]).names
            names[: len(stored)] = stored
        position = "file_row_number"
        if is_multi_file:
            sizes = self._query(f"SELECT file_name, num_rows FROM parquet_file_metadata({files})")
            row_count_by_file = dict(self.fetch_rows(sizes))
            offsets = list(accumulate((row_count_by_file[str(path)] for path in paths), initial=0))
            position += f" + {offsets}[file_index::BIGINT + 1]"
        fields = ", ".join(f"c{index}" for index in range(len(names)))
        return names, self._query(f"SELECT {fields}, {position} AS {ROW} FROM {scan} t({fields})")

    @translate_errors
    def read_native(self, data: Any) -> Frame:
        name = f"given{next(self._counter)}"
        self.connection.register(name, data)
        return self._query(f"FROM {name}")

    @translate_errors
    def read_query(self, data: Any) -> Frame:
        if not isinstance(data, duckdb.DuckDBPyRelation):
            raise HeldoutError("One table is on Spark and the other is not: pass two of a kind.")
        renamed = data.project(", ".join(f"#{i + 1} AS c{i}" for i in range(len(data.columns))))
        return self.with_row_index(
            nw.from_native(self.connection.from_arrow(renamed.__arrow_c_stream__()))
        )

    @translate_errors
    def detach_frame(self, frame: Frame, names: Sequence[str], like: Any) -> Any:
        # Arrow has fewer types than DuckDB, so the user's own are restored.
        types = [f"::{kind}" for kind in like.types] + [""] * (len(names) - len(like.types))
        columns = [
            f"#{i + 1}{types[i]} AS {_quote_identifier(name)}" for i, name in enumerate(names)
        ]
        # DuckDB finds this variable by name. The result can be joined to the user's tables.
        heldout_rows = frame.to_native().to_arrow_table()  # noqa: F841
        with suppress(duckdb.CatalogException):
            return like.query("heldout_input", f"SELECT {', '.join(columns)} FROM heldout_rows")
        other = duckdb.connect()
        other.from_arrow(frame.to_native().__arrow_c_stream__()).create("rows")
        return other.table("rows").project(", ".join(columns))

    def uncache(self, frame: Frame) -> None:
        # A result in client memory has no table, and is freed with its frame.
        for name in re.findall(r"cached\d+", frame.to_native().sql_query()):
            self.connection.execute(f"DROP TABLE {name}")

    def write_delimited(
        self, frame: Frame, directory: Path, delimiter: str | None, newline: str = "\n"
    ) -> list[Path]:
        quoting = (
            f"DELIMITER {self.quote_literal(delimiter)}" if delimiter else "QUOTE '', ESCAPE ''"
        )
        line_end = newline.encode("unicode_escape").decode()
        self._copy(
            frame, directory / "rows", f"FORMAT csv, HEADER false, NEW_LINE '{line_end}', {quoting}"
        )
        return [directory / "rows"]

    def write_parquet(self, frame: Frame, directory: Path) -> list[Path]:
        directory.mkdir()
        self._copy(frame, directory / "rows", "FORMAT parquet")
        return [directory / "rows"]

    def write_json(self, frame: Frame, names: Sequence[str], path: Path) -> None:
        columns = [f"#{i + 1} AS {self.quote_identifier(n or ' ')}" for i, n in enumerate(names)]
        self._copy(self.select(frame, columns), path, "FORMAT json")

    @translate_errors
    def _query(self, sql: str) -> Frame:
        return nw.from_native(self.connection.sql(sql))

    @translate_errors
    def _materialise(self, frame: Frame) -> str:
        name = f"cached{next(self._counter)}"
        self._configure_for_width(len(frame.to_native().columns))
        run_interruptibly(lambda: frame.to_native().create(name), self.connection.interrupt)
        return name

    @translate_errors
    def _copy(self, frame: Frame, path: Path, options: str) -> None:
        self.connection.register("outgoing", frame.to_native())
        target = self.quote_literal(str(path))
        copy = f"COPY outgoing TO {target} ({options}, USE_TMP_FILE false)"
        run_interruptibly(lambda: self.connection.execute(copy), self.connection.interrupt)

    def _configure_for_width(self, width: int) -> None:
        if width > _WIDE_COLUMN_COUNT:
            # This optimiser takes time that grows with the square of a query's size.
            self._disable_optimizer("common_subexpressions")
        # Every column has buffers of its own, which cannot spill.
        if not self._is_limit_explicit and width * _BYTES_PER_COLUMN > self._memory_limit:
            self._memory_limit = width * _BYTES_PER_COLUMN
            self.connection.execute(f"SET memory_limit = '{self._memory_limit}B'")

    def _disable_optimizer(self, optimiser: str) -> None:
        self._disabled_optimizers.add(optimiser)
        self.connection.execute(
            f"SET disabled_optimizers = '{','.join(self._disabled_optimizers)}'"
        )

    def _quote_path(self, path: Path) -> str:
        return self.quote_literal(glob.escape(str(path.absolute())))


def _detect_compression(path: Path) -> str:
    return "gzip" if is_gzip(path) else "none"


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
