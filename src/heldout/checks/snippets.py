"""Fixes as runnable Python. Column names are inserted only as quoted literals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from heldout.keys.coordinates import CoordinateKey
from heldout.keys.horizon import LabelHorizon


@dataclass(frozen=True)
class SnippetBuilder:
    """`sources` are the arguments of `heldout.read`; `group` and `time` are declared columns."""

    sources: Sequence[str]
    group: Sequence[str] = ()
    time: str | None = None
    horizon: LabelHorizon = LabelHorizon()  # noqa: RUF009
    coordinates: CoordinateKey | None = None

    def drop_columns(self, columns: Sequence[str]) -> str:
        return self._format_program(f"data = data.drop(columns={list(columns)!r})")

    def drop_duplicates(self, columns: Sequence[str], others: Sequence[str]) -> str:
        compared = repr(list(columns))
        if len(others) < len(columns):
            compared = f"data.columns.difference({list(others)!r})"
        return self._format_program(
            f"data = data.drop_duplicates({compared})", self._format_split_call()
        )

    def split_by_near_duplicates(self) -> str:
        return self._format_program(self._format_split_call(copies="near"))

    def split_by_group(self, columns: Sequence[str], strip_patterns: Sequence[str]) -> str:
        if not (strip_patterns or len(columns) > 1):
            return self._format_program(self._format_split_call(group=columns[0]))
        if strip_patterns:
            replacements = "".join(
                f".str.replace({pattern!r}, '', regex=True)" for pattern in strip_patterns
            )
            value = f"data[{columns[0]!r}]{replacements}"
        else:
            value = f"data.groupby({list(columns)!r}, dropna=False).ngroup()"
        return self._format_program(
            f"data['group_key'] = {value}", self._format_split_call(group="group_key")
        )

    def split_by_time(self, columns: Sequence[str], month_name_columns: Sequence[str] = ()) -> str:
        if len(columns) == 1:
            return self._format_program(self._format_split_call(time=columns[0]))
        conversions = (
            f"data[{name!r}] = pd.to_datetime(data[{name!r}].str[:3], format='%b').dt.month"
            for name in month_name_columns
        )
        order = f"data['time_key'] = data.groupby({list(columns)!r}).ngroup()"
        return self._format_program(*conversions, order, self._format_split_call(time="time_key"))

    def split_by_coordinates(self, key: CoordinateKey) -> str:
        return self._format_program(replace(self, coordinates=key)._format_split_call())

    def _format_split_call(
        self, group: str | None = None, time: str | None = None, **extra_options: str
    ) -> str:
        groups = list(dict.fromkeys([*self.group, *filter(None, [group])]))
        options = {
            "group": groups if len(groups) > 1 else "".join(groups),
            "time": time or self.time,
            **self.horizon.options,
            "coordinates": self.coordinates and self.coordinates.columns,
            "buffer": self.coordinates and self.coordinates.buffer,
        }
        arguments = "".join(
            f", {key}={value!r}" for key, value in (options | extra_options).items() if value
        )
        return f"train, test = heldout.split(data{arguments})"

    def _format_program(self, *lines: str) -> str:
        reads = [f"heldout.read({source})" for source in self.sources]
        expression = (
            f"pd.concat([{', '.join(reads)}], ignore_index=True)" if len(reads) > 1 else reads[0]
        )
        body = [f"data = {expression}  # as a pandas table", *lines]
        needs_pandas = bool(reads[1:]) or any("= pd." in line for line in lines)
        return "\n".join(["import heldout", *["import pandas as pd"] * needs_pandas, *body])
