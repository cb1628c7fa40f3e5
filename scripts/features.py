#!/usr/bin/env python3
"""Times each feature through the command and through Python, at a usual size and at ten times that.

Usage: features.py PATH/TO/hustings, with the Python package of the same source installed.
"""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hustings

EXAMPLES = Path(__file__).resolve().parents[1] / "docs/examples"
SCALES = (1, 10)
FOLDERS = itertools.count()


@dataclass
class Call:
    """A command and a function have the same name, and take the same options."""

    about: str
    name: str
    subject: str | None
    options: dict[str, Any]

    def with_a_folder(self) -> dict[str, Any]:
        return self.options | ({"out": f"run-{next(FOLDERS)}", "quiet": True} if self.name == "run" else {})

    def by_command(self, program: str) -> float:
        words = [program, self.name, *([self.subject] if self.subject else [])]
        for key, value in self.with_a_folder().items():
            words += [f"--{key.replace('_', '-')}", *([] if value is True else [str(value)])]
        start = time.perf_counter()
        subprocess.run(words, check=True, capture_output=True)
        return time.perf_counter() - start

    def by_python(self) -> float:
        start = time.perf_counter()
        getattr(hustings, self.name)(self.subject, **self.with_a_folder())
        return time.perf_counter() - start


def runs(scale: int) -> Iterator[Call]:
    chain = {"protocol": "qbft", "nodes": 13, "trials": 100 * scale}
    costs = {"bandwidth_mbps": 300, "verify_ms": 0.07, "tx_bytes": 180, "block_txs": 900, "load_tps": 2500}
    score = {"nodes": 13, "score": "timeout + 3 * sqrt(wins) - idle", "trials": 100_000 * scale}
    for about, options in {
        "100 trials of 13 QBFT nodes, losing 3% of messages": chain | {"loss": 0.03},
        "The same, electing by messages": chain | {"selection": "min"},
        "The same, through a schedule": chain | {"schedule": str(EXAMPLES / "outage.csv")},
        "The same, with costs and a load": chain | costs,
        "The same under Jolteon, with Carousel": chain | {"protocol": "jolteon", "selection": "carousel", "crashed": 2},
        "100,000 trials of 13 nodes, with a score": score,
        "Keeping 2 million rounds": {"nodes": 13, "trials": 10_000 * scale, "keep": "rounds"},
    }.items():
        yield Call(about, "run", None, options)


def readings(scale: int) -> Iterator[Call]:
    grid, chain, log = f"grid-{scale}", f"chain-{scale}", f"log-{scale}.json"
    hustings.run(
        nodes=range(4, 4 + 10 * scale), spread=range(1, 11), tick_ms=range(10), trials=32, out=grid, quiet=True
    )
    hustings.run(
        protocol="qbft", schedule=EXAMPLES / "outage.csv", nodes=7, rounds=1000 * scale, trials=4, out=chain, quiet=True
    )
    with open(log, "w") as file:
        for height in range(1, 100_000 * scale + 1):
            miner = "0x" + str(height % 7 + 1) * 40
            file.write(f'{{"number": "{height:#x}", "timestamp": "{1_700_000_000 + height:#x}", "miner": "{miner}"}}\n')
    yield Call("`show` on 1,000 scenarios, filtered and sorted", "show", grid, {"where": "mse<=900", "sort": "mse"})
    yield Call("`compare --shares` on them", "compare", grid, {"shares": True})
    yield Call("`report` on them", "report", grid, {})
    for ending in ("svg", "pdf", "png"):
        options = {"x": "nodes", "y": "dispersion", "out": f"figure.{ending}"}
        yield Call(f"`plot` of them, as {ending.upper()}", "plot", grid, options)
    yield Call("A timeline of 1,000 blocks", "plot", chain, {"kind": "timeline", "out": "timeline.svg"})
    yield Call("`trace` of those blocks' first", "trace", chain, {"rounds": 0})
    yield Call("`audit` of 100,000 blocks as JSON", "audit", log, {"protocol": "qbft"})


def main() -> None:
    program = os.path.abspath(sys.argv[1])
    times: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for scale in SCALES:
            for call in itertools.chain(runs(scale), readings(scale)):
                times.setdefault(call.about, []).extend([call.by_command(program), call.by_python()])
    print("| seconds | command | Python | command, at 10 times the size | Python, at 10 times |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for about, seconds in times.items():
        print(f"| {about} | {' | '.join(f'{each:.2g}' for each in seconds)} |")


if __name__ == "__main__":
    main()
