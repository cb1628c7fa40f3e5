"""Python's values as the text that flags and files would hold."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Union

from . import _native
from ._files import MATRIX_KEYS, file_text, is_column, is_table

Texts = Union[str, list[str]]

FILE_KEYS = frozenset(name for name, is_file in _native.study_keys() if is_file)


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


def _files_in(key: str, value: Any) -> list[Any]:
    """A list of paths or tables is an axis. A list of numbers, of rows or of records is one file."""
    if not isinstance(value, (list, tuple)) or not value:
        return [value]
    is_record = isinstance(value[0], Mapping) and key != "genesis"
    if is_record and not any(is_column(cell) for cell in value[0].values()):
        return [value]
    if key in MATRIX_KEYS and all(len(getattr(row, "shape", ())) == 1 for row in value):
        return [value]
    return list(value) if all(_is_path(each) or is_table(each) or each is None for each in value) else [value]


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
            if len({name.lower() for name in value}) < len(value):
                raise ValueError("params has two names that differ only in letter case; give each its own")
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
            text = file_text(key, file)
            # The name labels the scenario, so tables that differ get different ones.
            mark = hashlib.sha256(text.encode()).hexdigest()[:6]
            stem = key if len(files) == 1 else f"{key}-{number}"
            paths.append(f"{stem}-{mark}" + (".json" if key == "genesis" else ".csv"))
            self.files.append((paths[-1], text))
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
        each = [text] if isinstance(text, str) else text
        if all(test.startswith(("<", ">")) for test in each):
            tests += [name + test for test in each]
        else:
            tests.append(f"{name}={','.join(each)}")
    return tests


def names(given: str | Sequence[str] | None) -> list[str]:
    return given.split(",") if isinstance(given, str) else list(given or [])
