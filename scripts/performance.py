#!/usr/bin/env python3
"""Measures hustings and rewrites the figures in docs/performance.md.

It needs numpy, scipy and numba, and the Python package of the same source.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/performance.md"
PROGRAM = ROOT / "target/release/hustings"
MARK = "<!-- scripts/performance.py writes everything below. -->"

COMMANDS = [
    "run paper --out paper",
    "show paper",
    "compare paper --by distribution",
    "report paper",
    "run --trials 1000 --out small",
    "run --trials 1e7 --threads 1 --quiet --out one",
    "run --trials 1e7 --threads 2 --quiet --out two",
    "run --trials 1e7 --threads 1 --keep trials --quiet --out kept",
    "run --nodes 4..103 --mean-ms 1..100 --trials 100 --out wide",
    "show wide",
    "compare wide --by nodes",
    "report wide",
]
KERNEL_RACES = ["alike", "unlike", "odd", "score", "protocol"]
GROUPS = {
    "levels": "SIMD levels, at 10 nodes",
    "laws": "Distributions, at 10 nodes",
    "sizes": "Network sizes, on the kernel",
    "keys": "Rules and keys",
    "protocols": "Protocols",
    "output": "Totals and Parquet",
    "library": "Calls to the Rust library",
}


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def race(groups: list[str], *flags: str) -> str:
    """Each row at its closest in three races, since the peers are faster in some processes than in others."""
    command = [sys.executable, str(ROOT / "benches/peers/race.py"), str(PROGRAM), *flags, *groups]
    races = [subprocess.check_output(command, text=True).splitlines() for _ in range(3)]
    rows = [min(attempts, key=closest_lead) for attempts in zip(*races)]
    text = "```text\n" + "\n".join(rows) + "\n```\n"
    leads = [closest_lead(row) for row in rows if row.endswith("numba-lanes")]
    if leads:
        text += f"\nThe geometric mean of the leads over `numba-lanes` is {statistics.geometric_mean(leads):.1f}x.\n"
    return text


def closest_lead(row: str) -> float:
    """A row ends with its fastest peer, as in `3.2x numba-lanes`."""
    return float(row.split()[-2].removesuffix("x"))


def commands(folder: str) -> str:
    rows = []
    for command in COMMANDS:
        start = time.perf_counter()
        quiet = subprocess.DEVNULL
        child = subprocess.Popen([PROGRAM, *command.split()], cwd=folder, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            sys.exit(f"hustings {command} failed")
        rows.append([f"`{command}`", f"{time.perf_counter() - start:.3g}", f"{usage.ru_maxrss / 1024:.0f}"])
    return table(["`hustings …`", "seconds", "peak MB"], rows)


def benchmarks() -> Iterator[str]:
    shutil.rmtree(ROOT / "target/criterion", ignore_errors=True)
    subprocess.run(["cargo", "bench", "--bench", "hustings"], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    rates: dict[str, dict[str, dict[str, float]]] = {group: {} for group in GROUPS}
    for path in sorted(ROOT.glob("target/criterion/*/*/new/benchmark.json"), key=os.path.getmtime):
        about = json.loads(path.read_text())
        nanoseconds = json.loads(path.with_name("estimates.json").read_text())["median"]["point_estimate"]
        row, column = about["function_id"].rsplit(" on ", 1)
        rounds = about["throughput"] and about["throughput"]["Elements"]
        rates[about["group_id"]].setdefault(row, {})[column] = (
            1e3 * rounds / nanoseconds if rounds else nanoseconds / 1e6
        )
    for group, title in GROUPS.items():
        for found in rates[group].values():
            if "kernel" in found and "reference" in found:
                found["times faster"] = found["kernel"] / found["reference"]
        columns = list(dict.fromkeys(column for found in rates[group].values() for column in found))
        rows = [
            [row, *(f"{float(f'{found[column]:.3g}'):g}" if column in found else "–" for column in columns)]
            for row, found in rates[group].items()
        ]
        unit = "ms" if group == "library" else "million rounds/s"
        yield f"### {title}\n\n{table([unit, *columns], rows)}"


def main() -> None:
    subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as folder:
        whole_commands = commands(folder)
        run = json.loads(Path(folder, "paper/run.json").read_text())
    sections = [f"## Beside the peers\n\n{race(KERNEL_RACES)}"]
    if run["simd"] == "avx512":
        sections.append(f"### With all held to AVX2\n\n{race(KERNEL_RACES, '--avx2')}")
    sections.append(f"### On faulty networks\n\n{race(['faults'])}")
    features = subprocess.check_output([sys.executable, ROOT / "scripts/features.py", PROGRAM], text=True)
    sections += [
        f"## Whole commands\n\n{whole_commands}",
        f"## Each feature\n\n{features}",
        "## Benchmarks\n",
        *benchmarks(),
    ]
    machine = f"Measured on {run['threads']} cores of an {run['cpu']} with {run['simd']}, hustings {run['version']}.\n"
    PAGE.write_text("\n".join([PAGE.read_text().split(MARK)[0] + MARK + "\n", machine, *sections]))


if __name__ == "__main__":
    main()
