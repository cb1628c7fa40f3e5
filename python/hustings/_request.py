"""Python's values as the text that flags and files would hold."""

from __future__ import annotations

import csv
import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Union

from . import _native

Texts = Union[str, list[str]]
Rows = list[list[Any]]

FILE_KEYS = frozenset(name for name, is_file in _native.study_keys() if is_file)
MATRIX_KEYS = frozenset(["rtt_matrix", "delay_matrix"])


def texts(levels: Any) -> Texts:
    """A text is read as a flag is, and anything else as a list of levels or as one."""
    if isinstance(levels, str):
        return levels
    if hasattr(levels, "tolist"):
        levels = levels.tolist()
    return [_text(level) for level in levels] if isinstance(levels, Iterable) else [_text(levels)]


def _text(level: object) -> str:
    return "none" if level is None else str(level)


def _is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def _is_table(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "__arrow_c_stream__") or len(getattr(value, "shape", ())) > 0


def _files_in(key: str, value: Any) -> list[Any]:
    """A list of paths or tables is an axis. A list of numbers, of rows or of records is one file."""
    if not isinstance(value, (list, tuple)) or not value:
        return [value]
    is_record = isinstance(value[0], Mapping) and key != "genesis"
    if is_record and not any(_is_column(cell) for cell in value[0].values()):
        return [value]
    if key in MATRIX_KEYS and all(len(getattr(row, "shape", ())) == 1 for row in value):
        return [value]
    return list(value) if all(_is_path(each) or _is_table(each) or each is None for each in value) else [value]


def _is_column(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _rows_of_columns(columns: Mapping[Any, Any]) -> Rows:
    lists = [column.tolist() if hasattr(column, "tolist") else list(column) for column in columns.values()]
    if len({len(column) for column in lists}) > 1:
        raise ValueError("the columns of a table must be equally long")
    return [list(columns), *map(list, zip(*lists))]


def _rows_of_pandas(key: str, frame: Any) -> Rows:
    """The index is a column if it holds labels, and not just the numbers of the rows."""
    rows = [list(frame.columns), *map(list, frame.astype(object).where(frame.notna(), None).itertuples(index=False))]
    is_square = key in MATRIX_KEYS and frame.shape[0] == frame.shape[1]
    if frame.index.name is None and frame.index.dtype.kind in "iu" and not is_square:
        return rows
    default_name = "" if key in MATRIX_KEYS else "name"
    labels = [frame.index.name or default_name, *frame.index]
    return rows if labels[0] in rows[0] else [[label, *row] for label, row in zip(labels, rows)]


def _rows(key: str, data: Any) -> Rows:
    if hasattr(data, "itertuples"):
        return _rows_of_pandas(key, data)
    if hasattr(data, "to_pydict"):
        return _rows_of_columns(data.to_pydict())
    if hasattr(data, "iter_rows"):
        return [list(data.columns), *map(list, data.iter_rows())]
    if isinstance(data, Mapping):
        return _rows_of_columns(data)
    values = data.to_pylist() if hasattr(data, "to_pylist") else list(data)
    if values and isinstance(values[0], Mapping):
        names = list(dict.fromkeys(name for record in values for name in record))
        return [names, *([record.get(name) for name in names] for record in values)]
    if not values or not _is_column(values[0]):
        # A missing value is written out, so that it is refused and not skipped as an empty line.
        return [["proposer" if key == "log" else "ms"], *(["nan" if value is None else value] for value in values)]
    if key in MATRIX_KEYS:
        regions = [f"r{place}" for place in range(len(values))]
        return [["", *regions], *([region, *row] for region, row in zip(regions, values))]
    return [list(row) for row in values]


def file_text(key: str, data: Any) -> str:
    """A table or an array as a CSV file, or a genesis as JSON."""
    if not isinstance(data, Iterable) and not _is_table(data):
        raise ValueError(f"{key} takes a path, a DataFrame or an array, not {data!r}")
    if key == "genesis":
        return json.dumps(data)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(_rows(key, data))
    return text.getvalue()


@dataclass
class Request:
    """A study, as the native module takes it."""

    study: str | None
    keys: list[tuple[str, Texts]] = field(default_factory=list)
    params: list[tuple[str, Texts]] = field(default_factory=list)
    files: list[tuple[str, str]] = field(default_factory=list)

    def add(self, key: str, value: Any) -> None:
        levels = value if isinstance(value, (list, tuple)) else [value]
        if any(callable(level) for level in levels):
            raise ValueError(
                f"{key} cannot be a Python function, which would be far too slow. Write the rule as a formula, "
                'as in score="timeout * (1 + w * wins)", params={"w": [0, 0.1]}'
            )
        if key == "params":
            if not isinstance(value, Mapping):
                raise ValueError('params maps each name to its values, as in params={"w": [0, 0.1]}')
            self.params += [(name, texts(levels)) for name, levels in value.items()]
        elif key in FILE_KEYS and not isinstance(value, str):
            self.keys.append((key, self._paths(key, _files_in(key, value))))
        else:
            self.keys.append((key, texts(value)))

    def _paths(self, key: str, files: Sequence[Any]) -> list[str]:
        paths = []
        for number, file in enumerate(files, 1):
            if file is None or _is_path(file):
                paths.append("none" if file is None else os.fspath(file))
                continue
            stem = key if len(files) == 1 else f"{key}-{number}"
            paths.append(stem + (".json" if key == "genesis" else ".csv"))
            self.files.append((paths[-1], file_text(key, file)))
        return paths


def request(study: str | os.PathLike[str] | None, keys: Mapping[str, object]) -> dict[str, Any]:
    made = Request(None if study is None else os.fspath(study))
    for key, value in keys.items():
        if value is not None:
            made.add(key, value)
    return vars(made)


def filters(where: Mapping[str, Any] | str | Sequence[str] | None) -> list[str]:
    """Each as `--where` takes it."""
    if isinstance(where, str):
        return [where]
    if not isinstance(where, Mapping):
        return list(where or [])
    tests = []
    for name, levels in where.items():
        text = texts(levels)
        joined = text if isinstance(text, str) else ",".join(text)
        tests.append(name + joined if joined.startswith(("<", ">")) else f"{name}={joined}")
    return tests


def names(given: str | Sequence[str] | None) -> list[str]:
    return given.split(",") if isinstance(given, str) else list(given or [])
