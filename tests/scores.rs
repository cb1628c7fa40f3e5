//! Rules that are written as formulas.

use hustings::{Engine, Key, KeyedScenario, Meaning, Metric};
use proptest::prelude::*;
use proptest::sample::select;

use crate::engines::{assert_agreement, assert_reproducible, runs_on_kernel, scenarios};
use crate::support::*;

const ENGINES: [Engine; 2] = [Engine::Kernel, Engine::Reference];

/// By node: the rounds that it led in a trial, on average.
fn mean_wins(scenario: &KeyedScenario, engine: Engine, trials: u64) -> Vec<f64> {
    simulate(scenario, engine, trials).wins.iter().map(|wins| wins.sum as f64 / trials as f64).collect()
}

#[test]
fn the_timeout_as_a_score_has_the_exact_law_of_min() {
    let desk = Desk::new();
    let keys = "spread=2 distribution=lognormal";
    let exact = results(&desk, "min", &format!("{keys} trials=1")).rows.remove(0);
    for engine in ENGINES {
        let found = simulate(&scenario(&format!("{keys} score=timeout")), engine, 4000);
        for metric in [Metric::Mse, Metric::TimeoutMs, Metric::RepeatRate] {
            assert_mean(&found, metric, exact.metric(metric).exact.unwrap(), 0.0);
        }
    }
}

#[test]
fn an_exponential_over_the_stake_is_a_lottery() {
    let desk = Desk::new();
    desk.write("roster.csv", "name,stake\na,0.5\nb,1.25\nc,3.25\n");
    let scenario = scenario(&format!("roster={} score=-ln(uniform)/stake", desk.path("roster.csv").display()));
    for engine in ENGINES {
        assert_mean(&simulate(&scenario, engine, 4000), Metric::Dispersion, 1.0, 0.0);
        for (wins, share) in mean_wins(&scenario, engine, 4000).into_iter().zip([0.1f64, 0.25, 0.65]) {
            assert!((wins - 200.0 * share).abs() < 4.0 * (200.0 * share * (1.0 - share) / 4000.0).sqrt());
        }
    }
}

#[test]
fn scores_with_a_known_order_of_leaders_give_it() {
    for (score, expected) in [
        ("-idle", [3.0, 3.0, 3.0, 3.0]),
        ("wins", [3.0, 3.0, 3.0, 3.0]),
        ("abs(node-round/4)+node/100", [3.0, 4.0, 4.0, 1.0]),
        ("node+100*(idle<2)*(wins>0)", [4.0, 4.0, 4.0, 0.0]),
        ("previous+if(round<2,node,-node/2)+node/100", [6.0, 0.0, 0.0, 6.0]),
        ("-1/(nodes-1-node)", [0.0, 0.0, 0.0, 12.0]),
    ] {
        for engine in ENGINES {
            assert_eq!(
                mean_wins(&scenario(&format!("nodes=4 rounds=12 score={score}")), engine, 20),
                expected,
                "{score}"
            );
        }
    }
}

/// The first of 4 nodes is the lowest of 4 uniform draws, the next of 3, and so on: 25 + 50 × (1/5 + 1/4 + 1/3 + 1/2) / 4.
#[test]
fn a_huge_term_does_not_swallow_the_timeout() {
    for engine in ENGINES {
        let found = simulate(&scenario("nodes=4 score=timeout+1e10*(wins+1)"), engine, 1000);
        assert_mean(&found, Metric::TimeoutMs, 25.0 + 50.0 * 77.0 / 240.0, 0.0);
    }
}

/// Those of them that are always numbers.
fn formulas() -> impl Strategy<Value = String> {
    let names = ["timeout/50", "uniform", "node", "nodes", "round", "stake", "wins", "idle", "previous", "0.3", "2"];
    let forms = [
        "(A+B)",
        "(A-B)",
        "(A*B)",
        "(A/(1+abs(B)))",
        "min(A,B)",
        "max(A,B)",
        "(A<B)",
        "(A>=B)",
        "(A==B)",
        "(A!=B)",
        "-A",
        "A^2",
        "(1+abs(A))^min(B,3)",
        "sqrt(abs(A))",
        "ln(1+abs(A))",
        "exp(min(A,3))",
        "if(A>1,B,C)",
    ];
    let term = select(names.to_vec()).prop_map(|name| format!("({name})")).prop_recursive(3, 12, 3, move |term| {
        (select(forms.to_vec()), [term.clone(), term.clone(), term])
            .prop_map(|(form, [a, b, c])| format!("({})", form.replace('A', &a).replace('B', &b).replace('C', &c)))
    });
    // The bounds keep `previous` from growing without end.
    (term.clone(), term).prop_map(|(a, b)| format!("max(-1e3,min(1e3,{a}+{b}))"))
}

const SCORED: &[&[&str]] = &[
    &["nodes=1", "nodes=4", "nodes=7", "nodes=23", "roster=@stakes.csv", "roster=@stakes.csv"],
    &["rounds=23", "rounds=45"],
    &["", "", "selection=quorum", "selection=plurality", "selection=runoff"],
    &["pool=2", "pool=3", "pool=50%"],
    &["max_ballots=2", "max_ballots=12"],
    &["", "distribution=normal sigma_ratio=0.6", "distribution=lognormal", "distribution=weibull"],
    &["", "spread=1.8"],
    &["", "", "correlation=0.8"],
    &["", "", "cooldown=2"],
    &["", "crashed=1"],
    &["", "", "byzantine=1", "byzantine=30% attack=rush+bloc"],
    &["", "", "outage=0.15"],
];

#[test]
fn the_engines_agree_on_drawn_formulas() {
    let desk = Desk::new();
    let folder = desk.path("").display().to_string();
    proptest!(seeded(120), |((keys, _) in scenarios(SCORED, &desk), formula in formulas())| {
        let keys = format!("{keys} score={formula}");
        let scenario = scenario(&keys.replace('@', &folder));
        prop_assert!(runs_on_kernel(&scenario));
        assert_agreement(&keys, &scenario, 400);
        assert_reproducible(&keys, &scenario);
    });
}

#[test]
fn quorum_ms_is_the_link_that_completes_the_nearest_quorum() {
    let desk = Desk::new();
    desk.write("delays.csv", ",x,y,z\nx,2,80,150\ny,90,4,60\nz,140,70,1\n");
    desk.write("roster.csv", "name,region,stake\na,x,1\nb,x,1\nc,y,1\nd,z,9\n");
    let files =
        format!("roster={} delay_matrix={}", desk.path("roster.csv").display(), desk.path("delays.csv").display());
    for (keys, expected) in
        [("", [150.0, 150.0, 60.0, 0.0]), ("protocol=qbft selection=min", [80.0, 80.0, 90.0, 140.0])]
    {
        let scenario = scenario(&format!("{keys} {files} score=quorum_ms"));
        let Meaning::Fixed(times) = &scenario.election.score.as_ref().unwrap().meanings[0] else { panic!() };
        assert_eq!([0, 1, 2, 3].map(|node| times.of(node)), expected, "{keys}");
    }
}

#[test]
fn under_a_protocol_the_score_is_the_wait() {
    for election in ["election=instant", "claim_wait_ms=100"] {
        let commit_ms = |score: &str| {
            let keys =
                format!("protocol=qbft selection=min link_distribution=constant {election} rounds=20 score={score}");
            mean(&simulate(&scenario(&keys), Engine::Reference, 2), Metric::CommitMs)
        };
        assert!((commit_ms("300+node") - commit_ms("node") - 300.0).abs() < 1e-6, "{election}");
    }
}

#[test]
fn parameters_are_axes_and_columns_and_outlive_the_run() {
    let desk = Desk::new();
    desk.ok("run --score 'min(timeout, 60) * (1 + W * wins)' --score -idle --score none --param w=0,0.1 --trials 200 --out run");
    let rows = desk.json("show run --metric mse");
    let levels: Vec<_> = rows.as_array().unwrap().iter().map(|row| format!("{} {}", row["score"], row["w"])).collect();
    let formula = "\"min(timeout, 60) * (1 + W * wins)\"";
    assert_eq!(levels, ["\"none\" null", "\"-idle\" null", &format!("{formula} 0.0"), &format!("{formula} 0.1")]);
    assert!(desk.ok("compare run --by w --metric mse").contains("first is higher"));
    assert!(desk.ok("show run --where 'score=min(timeout,60)*(1+w*wins)' --by w").contains("0.1"));
    assert!(desk.ok("show run --format csv").contains(",'-idle,"));

    desk.ok("run run/study.toml --out again");
    desk.assert_same_tables("run", "again");
    desk.write("study.toml", "name = 'run'\ntrials = 200\nscore = ['none', '-idle', 'min(timeout, 60) * (1 + W * wins)']\n[params]\nw = [0, 0.1]\n");
    desk.ok("run study.toml --out file");
    desk.assert_same_tables("run", "file");
}

#[test]
fn a_scenarios_id_follows_what_its_score_means() {
    let desk = Desk::new();
    let id = |column: &str, score: &str| {
        desk.write("roster.csv", &format!("name,uptime\na,1\nb,{column}\n"));
        scenario(&format!("roster={} score={score}", desk.path("roster.csv").display())).id()
    };
    assert_eq!(id("2", "timeout*uptime"), id("2.0", "(Timeout)*uptime"));
    assert_ne!(id("2", "timeout*uptime"), id("3", "timeout*uptime"));
    assert_eq!(id("2", "timeout"), id("3", "timeout"));
    assert_eq!(scenario("score=none").id(), scenario("").id());
    assert!(Key::parameter("mean").is_err() && Key::parameter("nodes").is_err() && Key::parameter("wins").is_err());
}

#[test]
fn a_slip_is_refused_with_its_place_and_a_remedy() {
    let desk = Desk::new();
    desk.write("roster.csv", "name,uptime\na,1\nb,n/a\n");
    for (flags, words) in [
        ("--score 'timeout * wnis'", "did you mean `wins`?\n  timeout * wnis\n            ^"),
        ("--score 'timeout * w'", "--param w=1"),
        ("--score timeout --param w=1", "no score has that name"),
        ("--score uptime --roster roster.csv", "line 3"),
        ("--score timeout --selection lottery", "ranks timeouts"),
        ("--score 'wins / round'", "wins = 0, round = 0"),
        ("--score 'wins / round' --dry-run", "not a number"),
        ("--score 'ln(150 - round)' --engine reference", "round = 151"),
        ("--score 'ln(3 - round)' --protocol qbft --selection min", "round = 4"),
    ] {
        let (_, message) = desk.exits(2, &format!("run {flags} --trials 20"));
        assert!(message.contains(words), "{flags}: {message}");
    }
}

#[test]
fn a_trace_shows_the_scores_that_chose_the_leader() {
    let desk = Desk::new();
    for engine in ["kernel", "reference"] {
        desk.ok(&format!("run --nodes 4 --score 'previous + node + 1' --trials 1 --engine {engine} --out {engine}"));
        let rows = desk.json(&format!("trace {engine} --rounds 0..1"));
        assert_eq!([&rows[0]["scores"], &rows[1]["scores"]], ["1 2 3 4", "2 4 6 8"], "{engine}");
    }
}
