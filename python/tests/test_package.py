import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import hustings
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("hustings")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tables(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.parquet")}


def test_python_and_the_command_write_the_same_tables():
    run = hustings.run(nodes=np.array([10, 100]), spread=1.5, selection=("min", "runoff"), trials=1e3, pool=None)
    flags = ["--nodes", "10,100", "--spread", "1.5", "--selection", "min,runoff", "--trials", "1000"]
    subprocess.run([COMMAND, "run", *flags, "--out", "command"], check=True)
    assert len(tables(run)) == 3
    assert tables(run) == tables("command")
    assert (run.path / "report.html").exists()
    assert subprocess.run([COMMAND, "run", "--nodes", "0"]).returncode == 2


def test_every_table_reads_in_pyarrow_pandas_polars_and_duckdb():
    run = hustings.run(protocol=["none", "qbft"], crashed=[0, 4], rounds=20, trials=50, keep="counts", quiet=True)
    for name in ["summary", "nodes", "histograms", "blocks", "trials"]:
        table = getattr(run, name)
        path = run.path / (name if name == "trials" else f"{name}.parquet")
        files = f"{path}/*.parquet" if name == "trials" else str(path)
        assert table.to_arrow().to_pylist() == pq.read_table(path).to_pylist()
        assert table.to_polars().equals(pl.read_parquet(files))
        assert len(table.to_pandas()) == len(pd.read_parquet(path)) == len(table) > 0
        assert duckdb.from_arrow(table).fetchall() == duckdb.read_parquet(files).fetchall()
    stalled = run.summary.to_polars().filter(protocol="qbft", crashed=4, metric="mse")
    assert stalled.select("trials", "mean").row(0) == (0, None)
    metadata = pq.read_metadata(run.path / "summary.parquet").metadata
    assert (metadata[b"format_version"], metadata[b"stream_version"], metadata[b"seed"]) == (b"2", b"3", b"1")


def test_tables_cross_without_a_copy():
    summary = hustings.run(trials=10, quiet=True).summary
    first, second = (summary.to_arrow()["mean"].chunk(0).buffers()[1] for _ in range(2))
    assert first.address == second.address


def test_kept_trials_give_the_summary():
    run = hustings.run(trials=5000, keep="counts", quiet=True)
    counts = np.stack(run.trials.to_pandas()["counts"])
    mse = run.summary.to_pandas().set_index("metric").loc["mse"]
    values = ((counts - 20.0) ** 2).mean(axis=1)
    assert (mse["mean"], mse["sd"]) == pytest.approx((values.mean(), values.std(ddof=1)), rel=1e-12)


def test_shards_merge_and_compare():
    study = {"selection": ["min", "quorum"], "trials": 2000, "quiet": True}
    shards = [hustings.run(**study, shard=(index, 2), out=f"shard{index}") for index in range(2)]
    assert shards[0].partial
    merged = hustings.merge(*shards, out="merged")
    assert not merged.partial
    assert tables(merged) == tables(hustings.run(**study))
    row = hustings.compare(merged, by="selection", metric="timeout_ms", where={"nodes": 10}).to_polars()
    assert row["verdict"][0] == "first is lower"
    assert row["ci_low"][0] - 0.02 < -25 / 11 < row["ci_high"][0] + 0.02
    assert "Contents" in hustings.report("merged").read_text()


def test_mistakes_raise_ordinary_exceptions():
    with pytest.raises(ValueError, match="did you mean `nodes`"):
        hustings.run(node=4)
    with pytest.raises(ValueError, match="holds no run"):
        hustings.load("nowhere")
    with pytest.raises(ValueError, match="kept no trials"):
        _ = hustings.run(trials=1, quiet=True).trials


def test_ctrl_c_from_another_thread_stops_a_run_and_keeps_its_work():
    # The timer can only fire if the run has released the GIL.
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        hustings.run(trials=10**12, out="long", quiet=True)
    run = hustings.load("long")
    assert run.partial
    assert run.summary.to_polars()["trials"][0] > 0


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/results.md"])
def test_the_manuals_python_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    assert blocks
    exec("\n".join(blocks), {})
