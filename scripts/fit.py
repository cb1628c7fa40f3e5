#!/usr/bin/env python3
"""Finds the free constants of the measured studies, from the smaller networks alone.

Usage: fit.py PATH/TO/hustings

It tries every point of a grid, and prints the three with the least mean squared relative error.
"""

import csv
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass


@dataclass
class Fit:
    study: str
    metric: str
    measured_by_nodes: dict[int, float]
    grid: dict[str, str]


FITS = [
    Fit(
        "measured-hotstuff",
        "throughput_tps",
        {4: 19_174, 8: 18_781, 16: 18_617, 32: 18_190},
        {"verify_ms": "0.005..0.06:0.0025", "processing_ms": "0..1:0.025"},
    ),
    Fit(
        "measured-besu",
        "commit_ms",
        {4: 250, 6: 310, 8: 310, 10: 370, 12: 430, 14: 450},
        {"execute_ms": "0.05..0.13:0.005", "verify_ms": "0.05,0.25,0.5,1", "bandwidth_mbps": "40..200:10"},
    ),
]


def simulate(binary: str, fit: Fit) -> list[dict[str, str]]:
    axes = fit.grid | {"nodes": ",".join(map(str, fit.measured_by_nodes))}
    flags = [word for key, levels in axes.items() for word in (f"--{key.replace('_', '-')}", levels)]
    with tempfile.TemporaryDirectory() as folder:
        run = [binary, "run", fit.study, "--quiet", "--trials", "1", "--rounds", "200", "--out", f"{folder}/run"]
        subprocess.run([*run, *flags], check=True, stdout=subprocess.DEVNULL)
        show = [binary, "show", f"{folder}/run", "--metric", fit.metric, "--format", "csv"]
        return list(csv.DictReader(subprocess.check_output(show, text=True).splitlines()))


def main() -> None:
    for fit in FITS:
        errors: dict[str, float] = defaultdict(float)
        for row in simulate(sys.argv[1], fit):
            error = float(row["mean"]) / fit.measured_by_nodes[int(row["nodes"])] - 1
            errors[" ".join(f"{key}={row[key]}" for key in fit.grid)] += error**2 / len(fit.measured_by_nodes)
        for point in sorted(errors, key=errors.__getitem__)[:3]:
            print(f"{fit.study}: {point} is off by {errors[point] ** 0.5:.2%}")


if __name__ == "__main__":
    main()
