import os

import hustings
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

ROSTER = {"name": ["a", "b", "c", "d"], "stake": [1, 2, 3, 4], "uptime": [0.5, 0.25, 1.0, 2.0]}
DELAYS = [[1.0, 20.0, 30.0], [20.0, 1.0, 50.0], [30.0, 50.0, 1.0]]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def means(**keys):
    return hustings.simulate(trials=50, rounds=20, **keys).summary.to_arrow()["mean"].to_pylist()


@pytest.mark.parametrize("keys", [{"trials": 300}, {"trials": 10**6, "precision": "2%"}])
def test_simulate_gives_the_tables_of_run_and_leaves_no_folder(keys):
    study = {"protocol": ["none", "ibft1"], "selection": "min", "rounds": 20, **keys}
    simulation = hustings.simulate(**study)
    assert os.listdir() == []
    run = hustings.run(**study, quiet=True)
    for name in ["summary", "nodes", "histograms", "blocks"]:
        assert getattr(simulation, name).to_arrow().equals(getattr(run, name).to_arrow())


def test_simulate_keeps_rounds():
    simulation = hustings.simulate(trials=30, keep=["counts", "rounds"], score="wins * w", params={"w": 2})
    assert os.listdir() == []
    assert simulation.rounds.to_pandas()["timeout_ms"].mean() == pytest.approx(simulation.mean("timeout_ms"))
    assert simulation.mean("mse") == 0
    with pytest.raises(ValueError, match="mean needs one"):
        hustings.simulate(nodes=[4, 7], trials=1).mean("mse")


def test_a_roster_may_be_any_table():
    frame = pd.DataFrame(ROSTER)
    frame.to_csv("roster.csv", index=False)
    expected = means(roster="roster.csv", score="timeout * uptime")
    indexed = frame.set_index("name")
    records = frame.to_dict("records")
    for roster in [frame, indexed, indexed.rename_axis(None), pl.DataFrame(ROSTER), pa.table(ROSTER), ROSTER, records]:
        assert means(roster=roster, score="timeout * uptime") == expected
    assert len(means(roster=[frame, frame.head(3)])) == 2 * len(expected)


def test_samples_and_matrices_may_be_arrays():
    values = [10.5, 20.0, 80.0]
    np.savetxt("samples.txt", values)
    for samples in [values, np.array(values), pd.Series(values), pl.Series(values), pa.array(values)]:
        assert means(samples=samples) == means(samples="samples.txt")
    with pytest.raises(ValueError, match="samples-.*csv"):
        means(samples=[1.0, None, 2.0])

    frame = pd.DataFrame(DELAYS, index=["r0", "r1", "r2"], columns=["r0", "r1", "r2"])
    frame.to_csv("delays.csv")
    for matrix in [frame, DELAYS, np.array(DELAYS)]:
        assert means(protocol="qbft", delay_matrix=matrix) == means(protocol="qbft", delay_matrix="delays.csv")


def test_a_table_in_any_shape_is_read_rightly_or_refused():
    values = np.array([100.0, 200.0, 300.0])
    named = pd.DataFrame({"delay_ms": values})
    spans = pd.to_timedelta(values, unit="ms")
    for samples in [pd.DataFrame(values), named.to_dict(), {"delay_ms": spans.to_numpy()}, spans.to_series()]:
        assert means(samples=samples) == means(samples=values)
    with pytest.raises(ValueError, match="name the columns"):
        means(samples=np.array([[100, 5], [200, 7]]))
    with pytest.raises(ValueError, match="not in ms"):
        means(samples=pd.Series(values / 1000, name="delay_s"))

    frame = pd.DataFrame({"name": ["a", "b", "c"], "stake": [10, 30, 60]}, index=[1, 2, 3])
    for roster in [frame.to_dict(), frame.to_dict("index"), frame.set_index(["name", "stake"])]:
        assert hustings.simulate(roster=roster, trials=2).nodes.to_polars()["fair_share"].to_list() == [0.1, 0.3, 0.6]

    proposers = pd.Series(list("aaaab") * 20)
    for log in [
        proposers,
        proposers.value_counts(),
        pd.DataFrame({"proposer": proposers}).to_dict(),
        {"a": 80, "b": 20},
    ]:
        assert hustings.audit(log)[0].to_polars()["blocks"].to_list() == [80, 20]


def test_a_run_keeps_a_copy_of_a_table():
    run = hustings.run(roster=pd.DataFrame(ROSTER), trials=10, quiet=True)
    again = hustings.run(run.path / "study.toml", out="again", quiet=True)
    assert again.summary.to_arrow().equals(run.summary.to_arrow())


def test_show_trace_audit_and_a_dry_run():
    run = hustings.run(score="timeout * (1 + w * wins)", params={"w": [0, 0.1, 1]}, spread=2, trials=200, quiet=True)
    best = hustings.show(run, where={"dispersion": "<1"}, sort="-w").to_pandas()
    assert list(best["w"]) == [1]
    assert len(hustings.compare(run, shares=True)) == 1
    assert len(hustings.trace(run, scenario=best["scenario_id"][0], rounds=range(3))) == 3
    assert "a" in hustings.audit(["a", "b", "c"] * 30, trials=200)[0].to_pandas().iloc[0].tolist()
    assert len(hustings.dry_run("paper")) == 150


def test_a_formula_stays_text_in_a_notebook():
    run = hustings.run(score=["timeout<wins", "wins"], trials=2, quiet=True)
    for shown in [run, run.summary, hustings.show(run)]:
        assert "</table>" in shown._repr_html_()
        assert "timeout&lt;wins" in shown._repr_html_()


def test_every_key_is_a_typed_keyword():
    keys = {name for name, _ in hustings._native.study_keys()}
    assert set(hustings.Keys.__annotations__) == keys - {"engine"} | {"params"}


def test_a_function_as_a_rule_points_to_score():
    with pytest.raises(ValueError, match="score="):
        hustings.simulate(selection=lambda timeouts: 0)


def test_a_plot_displays_saves_and_gives_its_points():
    run = hustings.run(nodes=[4, 7, 10], spread=[1, 2], trials=50, quiet=True)
    figure = hustings.plot(run, x="nodes", y="timeout_ms", where={"spread": 2}, out="figure.pdf")
    shown = hustings.show(run, where={"spread": 2}, metric="timeout_ms").to_polars()
    assert figure.data.to_polars()["y"].to_list() == pytest.approx(shown["timeout_ms"].to_list())
    assert figure._repr_svg_().startswith("<svg")
    with open("figure.pdf", "rb") as file:
        assert file.read(4) == b"%PDF"
    with pytest.raises(ValueError, match="did you mean `nodes`"):
        hustings.plot(run, x="node", y="mse")
