"""Results, in a folder or in memory, and their tables."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from . import _native


class Table:
    """An Arrow table. pyarrow, Polars and DuckDB take it as it is, and share its memory."""

    def __init__(self, batches: _native.Batches) -> None:
        self._batches = batches

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._batches.stream()

    def __len__(self) -> int:
        return len(self._batches)

    def __repr__(self) -> str:
        return self._batches.text()

    def _repr_html_(self) -> str:
        return self._batches.html()

    def to_arrow(self) -> Any:
        import pyarrow

        return pyarrow.table(self)

    def to_pandas(self) -> Any:
        """Needs pyarrow as well as pandas."""
        return self.to_arrow().to_pandas()

    def to_polars(self) -> Any:
        import polars

        return polars.DataFrame(self)


class Figure:
    """A figure, which displays in Jupyter."""

    def __init__(self, drawn: _native.Drawn) -> None:
        self._drawn = drawn

    def __repr__(self) -> str:
        return f"Figure: {self._drawn.title()}"

    def _repr_svg_(self) -> str:
        return self._drawn.svg()

    @property
    def data(self) -> Table:
        """A row for each point."""
        return Table(self._drawn.data())

    def save(self, path: str | os.PathLike[str]) -> None:
        """The name ends in .svg, .pdf or .png, or in .csv for the points."""
        self._drawn.save(Path(path))


class _Results(ABC):
    @abstractmethod
    def _table(self, name: str) -> _native.Batches: ...

    @cached_property
    def summary(self) -> Table:
        """A row per scenario and metric."""
        return Table(self._table("summary"))

    @cached_property
    def nodes(self) -> Table:
        """A row per scenario and node."""
        return Table(self._table("nodes"))

    @cached_property
    def histograms(self) -> Table:
        """A row per scenario, metric and bucket."""
        return Table(self._table("histograms"))

    @cached_property
    def blocks(self) -> Table:
        """Quantiles over single blocks, under a protocol."""
        return Table(self._table("blocks"))

    @cached_property
    def trials(self) -> Table:
        """A row per trial, if they were kept. They are all read into memory."""
        return Table(self._table("trials"))

    @cached_property
    def rounds(self) -> Table:
        """A row per round, if they were kept. They are all read into memory."""
        return Table(self._table("rounds"))

    def mean(self, metric: str) -> float:
        """The mean of a metric, where there is one scenario. It is NaN if no trial has a value."""
        means = self.summary._batches.means(metric)
        if len(means) != 1:
            raise ValueError(f"{len(means)} scenarios measure {metric}, and mean needs one; summary has them all")
        return means[0]


class Run(_Results):
    """The results in a run's folder, as they stood when they were first asked for."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return self._loaded.overview().text()

    def _repr_html_(self) -> str:
        return self._loaded.overview().html()

    @cached_property
    def _loaded(self) -> _native.Loaded:
        return _native.Loaded([self.path])

    def _table(self, name: str) -> _native.Batches:
        return self._loaded.table(name)

    @property
    def partial(self) -> bool:
        """Whether trials are missing, as after a shard or `max_time`."""
        return self._loaded.partial


class Simulation(_Results):
    """The results of `simulate`, which are held in memory."""

    def __init__(self, tables: Mapping[str, _native.Batches]) -> None:
        self._tables = tables

    def __fspath__(self) -> str:
        raise ValueError("a simulation has no folder; use its tables, such as .summary, or call hustings.run")

    def __repr__(self) -> str:
        return f"Simulation with the tables {', '.join(sorted(self._tables))}"

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

    def _table(self, name: str) -> _native.Batches:
        if name not in self._tables:
            needs = "a protocol" if name == "blocks" else f'keep="{name}"'
            raise ValueError(f"this simulation has no table of {name}; that needs {needs}")
        return self._tables[name]
