"""A Monte Carlo harness for leader election in BFT consensus.

Bad input raises ValueError, and a failure to read or write raises OSError.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Union

from . import _native
from ._files import file_text
from ._keys import Keys, Levels
from ._native import __version__
from ._request import filters, names, request
from ._results import Figure, Run, Simulation, Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "Figure",
    "Keys",
    "Run",
    "Simulation",
    "Table",
    "__version__",
    "audit",
    "compare",
    "dry_run",
    "load",
    "merge",
    "plot",
    "report",
    "run",
    "show",
    "simulate",
    "trace",
]

Folder = Union[str, "os.PathLike[str]"]
Names = Union[str, Sequence[str]]
Where = Union[Mapping[str, Levels], str, Sequence[str]]
Engine = Literal["auto", "kernel", "reference"]
Simd = Literal["auto", "avx512", "avx2", "baseline"]


def _settings(
    *,
    out: Folder | None = None,
    threads: int | None = None,
    engine: Engine = "auto",
    simd: Simd = "auto",
    keep: Names | None = None,
    shard: str | tuple[int, int] | None = None,
    max_time: str | float | None = None,
    fresh: bool = False,
    quiet: bool = True,
) -> dict[str, object]:
    return {
        "out": out,
        "threads": threads,
        "engine": engine,
        "simd": simd,
        "keep": ",".join(names(keep)) or None,
        "shard": "{}/{}".format(*shard) if isinstance(shard, tuple) else shard,
        "max_time": f"{round(1000 * max_time)}ms" if isinstance(max_time, (int, float)) else max_time,
        "fresh": fresh,
        "quiet": quiet,
    }


def run(
    study: Folder | None = None,
    *,
    out: Folder | None = None,
    threads: int | None = None,
    engine: Engine = "auto",
    simd: Simd = "auto",
    keep: Names | None = None,
    shard: str | tuple[int, int] | None = None,
    max_time: str | float | None = None,
    fresh: bool = False,
    quiet: bool = False,
    **keys: Unpack[Keys],
) -> Run:
    """Run a built-in study, a TOML file or keys alone, as `hustings run` does.

    Every study key is a keyword, and a list is an axis: `run(nodes=[10, 100], spread=1.5)`. `hustings run --help`
    lists them. `max_time` is in seconds, or text such as "50m". Ctrl-C saves the finished trials before it raises
    KeyboardInterrupt, and the same call goes on from there.
    """
    if "dry_run" in keys:
        raise ValueError("for a dry run, call hustings.dry_run with the same study and keys")
    settings = _settings(
        out=out,
        threads=threads,
        engine=engine,
        simd=simd,
        keep=keep,
        shard=shard,
        max_time=max_time,
        fresh=fresh,
        quiet=quiet,
    )
    return Run(_native.run(request(study, keys), settings))


def simulate(
    study: Folder | None = None,
    *,
    threads: int | None = None,
    engine: Engine = "auto",
    simd: Simd = "auto",
    keep: Names | None = None,
    **keys: Unpack[Keys],
) -> Simulation:
    """Give the tables that `run` would write, and leave no folder. It prints nothing, so an optimiser can call it."""
    for option in ("out", "shard", "max_time", "fresh"):
        if option in keys:
            raise ValueError(f"simulate leaves no folder, so it has no {option}; call hustings.run for that")
    if not keep:
        return Simulation(_native.simulate(request(study, keys), _settings(threads=threads, engine=engine, simd=simd)))
    with tempfile.TemporaryDirectory() as folder:
        done = run(study, out=folder, threads=threads, engine=engine, simd=simd, keep=keep, quiet=True, **keys)
        return Simulation(done._loaded.all_tables())


def dry_run(
    study: Folder | None = None,
    *,
    threads: int | None = None,
    engine: Engine = "auto",
    simd: Simd = "auto",
    keep: Names | None = None,
    shard: str | tuple[int, int] | None = None,
    **keys: Unpack[Keys],
) -> Table:
    """Say what `run` would do, and the time and disk that it would take."""
    settings = _settings(threads=threads, engine=engine, simd=simd, keep=keep, shard=shard)
    return Table(_native.dry_run(request(study, keys), settings))


def load(folder: Folder) -> Run:
    """Open a run, finished or not."""
    loaded = Run(folder)
    _ = loaded.partial  # A folder that holds no run raises here, and not at first use.
    return loaded


def show(
    *runs: Folder,
    where: Where | None = None,
    by: Names | None = None,
    pivot: str | None = None,
    metric: Names | None = None,
    sort: Names | None = None,
    table: Literal["summary", "nodes", "histograms", "blocks"] = "summary",
    paper: int | Literal["claims"] | None = None,
) -> Table:
    """Filter, group and sort the results of one run or several, as `hustings show` does."""
    query = {
        "filters": filters(where),
        "by": names(by),
        "pivot": pivot,
        "metrics": names(metric),
        "sort": names(sort),
        "table": table,
        "paper": None if paper is None else str(paper),
    }
    return Table(_native.Loaded([Path(each) for each in runs]).show(query))


def plot(
    *runs: Folder,
    x: str | None = None,
    y: str | None = None,
    color: str | None = None,
    facet: str | None = None,
    where: Where | None = None,
    kind: Literal["means", "block-times", "timeline", "space-time"] = "means",
    trial: int | None = None,
    rounds: int | range | None = None,
    out: Folder | None = None,
) -> Figure:
    """Draw the results of one run or several, as `hustings plot` does, and save the figure if `out` names a file."""
    if not all(name is None or isinstance(name, str) for name in (x, y, color, facet)):
        raise ValueError('x, y, color and facet each take one name, as in y="block_ms"')
    drawing = {
        "kind": kind,
        "x": x,
        "y": y,
        "color": color,
        "facet": facet,
        "filters": filters(where),
        "trial": trial,
        "rounds": _first_and_last(trial or 0, rounds),
    }
    figure = Figure(_native.Loaded([Path(each) for each in runs]).plot(drawing))
    if out is not None:
        figure.save(out)
    return figure


def compare(
    *runs: Folder,
    by: Names | None = None,
    metric: str | None = None,
    where: Where | None = None,
    weights: bool = False,
    shares: bool = False,
) -> Table:
    """Test the difference between every pair of levels of the keys `by`, in one run or several.

    With `shares`, say how much of the metric's variance each axis explains.
    """
    loaded = [Run(each)._loaded for each in runs]
    return Table(_native.compare(loaded, names(by), metric, filters(where), weights, shares))


def trace(folder: Folder, *, scenario: str = "", trial: int = 0, rounds: int | range | None = None) -> Table:
    """Replay one trial. `scenario` is an id or the start of one, and is not needed if the run has only one."""
    return Table(_native.trace(Path(folder), scenario, trial, _first_and_last(trial, rounds)))


def _first_and_last(trial: int, rounds: int | range | None) -> tuple[int, int] | None:
    """Of the rounds to replay, once they and the trial are known to make sense."""
    if isinstance(rounds, int):
        rounds = range(rounds, rounds + 1)
    is_a_span = isinstance(rounds, range) and len(rounds) > 0 and rounds.step == 1 and rounds.start >= 0
    if trial < 0 or (rounds is not None and not is_a_span):
        raise ValueError("trials and rounds count from 0; give rounds as one number, or as a range such as range(10)")
    return None if rounds is None else (rounds[0], rounds[-1])


def audit(log: Any, *, threads: int | None = None, **keys: Unpack[Keys]) -> list[Table]:
    """Test a real chain's proposers against a model. The log is a path, a DataFrame or a list of proposers."""
    if isinstance(log, (str, os.PathLike)):
        tables = _native.audit(Path(log), request(None, keys), _settings(threads=threads))
        return [Table(batches) for batches in tables]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        path.write_text(file_text("log", log), encoding="utf-8")
        return audit(path, threads=threads, **keys)


def report(folder: Folder, *others: Folder, out: Folder | None = None) -> Path:
    """Write report.html and its figures, and return the page's path. The report of several runs needs `out`."""
    if others and out is None:
        raise ValueError("give a folder for the report of these runs as out")
    return _native.Loaded([Path(each).absolute() for each in (folder, *others)]).report(
        None if out is None else Path(out)
    )


def merge(*folders: Folder, out: Folder, quiet: bool = False) -> Run:
    """Join shards, or runs of different grids, in `out`. If any shard is missing, the run is partial."""
    return Run(_native.merge([Path(folder) for folder in folders], Path(out), quiet))
