"""The result of converting an input that the engines cannot read to one Parquet file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heldout.tables.content.column import Modality
from heldout.tables.table import InputFormat


@dataclass(frozen=True)
class ConvertedInput:
    """`files` are the original files. The other fields go to `TableSource` and `Table`."""

    input_format: InputFormat
    files: Sequence[Path]
    split_column: str | None = None
    default_target: str | None = None
    modalities: Mapping[str, Modality] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def write_parquet_batches(batches: Iterable[Any], schema: Any, path: Path) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for batch in batches:
            writer.write(batch)
