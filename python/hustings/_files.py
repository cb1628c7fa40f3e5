"""DataFrames, arrays and dictionaries as the files that they stand for."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

Rows = list[list[Any]]

MATRIX_KEYS = frozenset(["rtt_matrix", "delay_matrix"])
# The heading of a lone column that has none.
LONE_COLUMN = {"log": "proposer", "roster": "name"}


def is_table(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "__arrow_c_stream__") or len(getattr(value, "shape", ())) > 0


def is_column(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def file_text(key: str, data: Any) -> str:
    """A table or an array as a CSV file, or a genesis as JSON."""
    if not isinstance(data, Iterable) and not is_table(data):
        raise ValueError(f"{key} takes a path, a DataFrame or an array, not {data!r}")
    if key == "genesis":
        return json.dumps(data)
    text = io.StringIO()
    rows = _with_header(key, _rows(key, data))
    csv.writer(text, lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A span of time is in ms, as every file has it."""
    if getattr(getattr(value, "dtype", None), "kind", "") == "m":
        value = value.astype("timedelta64[us]").item()
    return value / timedelta(milliseconds=1) if isinstance(value, timedelta) else value


def _with_header(key: str, rows: Rows) -> Rows:
    """A first row without a word in it only numbers the columns."""
    if key in MATRIX_KEYS or not rows or any(isinstance(name, str) and name for name in rows[0]):
        return rows
    if len(rows[0]) > 1:
        raise ValueError(f"{key} has several columns and no names for them; name the columns, as a DataFrame does")
    # A missing value is written out, so that it is refused and not skipped as an empty line.
    return [[LONE_COLUMN.get(key, "ms")], *(["nan" if value is None else value] for (value,) in rows[1:])]


def _rows(key: str, data: Any) -> Rows:
    """The first row names the columns, or else numbers them."""
    if hasattr(data, "itertuples"):
        return _rows_of_pandas(key, data)
    if hasattr(data, "iloc"):
        return _rows_of_series(key, data)
    if hasattr(data, "to_pydict"):
        return _rows_of_columns(data.to_pydict())
    if hasattr(data, "iter_rows"):
        return [list(data.columns), *map(list, data.iter_rows())]
    if isinstance(data, Mapping):
        return _rows_of_mapping(key, data)
    values = data.to_pylist() if hasattr(data, "to_pylist") else list(data)
    if values and isinstance(values[0], Mapping):
        return _rows_of_records(values)
    if not values or not is_column(values[0]):
        return [[_heading(key, getattr(data, "name", None))], *([value] for value in values)]
    if key in MATRIX_KEYS:
        regions = [f"r{place}" for place in range(len(values))]
        return [["", *regions], *([region, *row] for region, row in zip(regions, values))]
    rows = [list(row) for row in values]
    has_header = all(isinstance(name, str) for name in rows[0])
    return rows if has_header else [list(range(len(rows[0]))), *rows]


def _heading(key: str, name: object) -> object:
    """A lone column of delays keeps its name, which may give their unit."""
    return 0 if key in LONE_COLUMN else name


def _rows_of_columns(columns: Mapping[Any, Any]) -> Rows:
    lists = [list(column) for column in columns.values()]
    if len({len(column) for column in lists}) > 1:
        raise ValueError("the columns of a table must be equally long")
    return [list(columns), *map(list, zip(*lists))]


def _rows_of_records(records: list[Mapping[Any, Any]]) -> Rows:
    names = list(dict.fromkeys(name for record in records for name in record))
    return [names, *([record.get(name) for name in names] for record in records)]


def _rows_of_mapping(key: str, data: Mapping[Any, Any]) -> Rows:
    """Columns by name, as lists or as `DataFrame.to_dict` gives them; rows by number; or a log's counts by name."""
    if not any(is_column(value) for value in data.values()):
        if key != "log":
            raise ValueError(f"{key} as a dictionary must map the name of each column to its values")
        return [["validator", "count"], *map(list, data.items())]
    if not all(isinstance(value, Mapping) for value in data.values()):
        return _rows_of_columns(data)
    if all(isinstance(name, int) for name in data):
        return _rows_of_records(list(data.values()))
    labels = list(dict.fromkeys(label for column in data.values() for label in column))
    rows = [list(data), *([column.get(label) for column in data.values()] for label in labels)]
    return _with_labels(key, rows, labels) if all(isinstance(label, str) for label in labels) else rows


def _rows_of_series(key: str, series: Any) -> Rows:
    """Of pandas. Whole numbers by name, as `value_counts` gives them, are a log's counts."""
    is_by_name = series.index.dtype.kind not in "iumM" or series.name == "count"
    if key == "log" and series.dtype.kind in "iu" and is_by_name:
        return _rows_of_mapping(key, series.to_dict())
    if key == "roster" and is_by_name:
        return _rows_of_pandas(key, series.to_frame())
    return [[_heading(key, series.name)], *([value] for value in series)]


def _rows_of_pandas(key: str, frame: Any) -> Rows:
    """The index is a column if it holds labels, and not just the numbers of the rows."""
    if frame.index.nlevels > 1:
        frame = frame.reset_index()
    rows = [list(frame.columns), *map(list, frame.astype(object).where(frame.notna(), None).itertuples(index=False))]
    is_square = key in MATRIX_KEYS and frame.shape[0] == frame.shape[1] and frame.shape[0] > 0
    is_of_pairs = is_square and any(isinstance(value, str) for value in rows[1])
    if frame.index.name is None and frame.index.dtype.kind in "iu" and (is_of_pairs or not is_square):
        return rows
    return _with_labels(key, _with_header(key, rows), list(frame.index), frame.index.name)


def _with_labels(key: str, rows: Rows, labels: list[Any], heading: str | None = None) -> Rows:
    heading = heading or ("" if key in MATRIX_KEYS else "name")
    if heading in rows[0]:
        return rows
    return [[label, *row] for label, row in zip([heading, *labels], rows)]
