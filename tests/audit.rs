//! Audits of logs whose truth is known.

use hustings::{Engine, Finding, Log, Options, SimdLevel};

use crate::support::*;

fn audit(counts: &[i32], seed: usize) -> (f64, Vec<f64>) {
    let log = Log {
        names: (0..counts.len()).map(|node| node.to_string()).collect(),
        counts: counts.iter().map(|count| *count as u64).collect(),
        ..Log::default()
    };
    let options = Options { threads: Some(1), ..Options::default() };
    match hustings::audit(&log, draft(&format!("trials=199 seed={seed}")).unwrap(), &options, &mut ()).unwrap().finding
    {
        Finding::Chance(test, _) => (test.p_value, test.node_p_values),
        Finding::Rotation(_) => panic!("a lottery is not a rotation"),
    }
}

fn logs(keys: &str, count: u64) -> Vec<i32> {
    simulate_at(&scenario(keys), Engine::Reference, SimdLevel::default(), 77, 0..count).counts.unwrap()
}

#[test]
fn one_fair_log_in_twenty_is_rejected() {
    let rejected = logs("selection=lottery rounds=1000", 2000)
        .chunks(10)
        .enumerate()
        .filter(|(seed, counts)| audit(counts, *seed).0 <= 0.05)
        .count();
    println!("audit: {rejected} of 2,000 fair logs were rejected");
    assert!((rejected as f64 - 100.0).abs() < 4.0 * 95f64.sqrt(), "{rejected}");
}

#[test]
fn a_validator_that_leads_a_fifth_too_often_is_caught() {
    let desk = Desk::new();
    desk.write(
        "true.csv",
        &(0..10).fold("name,stake\n".into(), |text: String, node| {
            text + &format!("{node},{}\n", if node == 3 { 108 } else { 88 })
        }),
    );
    for (seed, counts) in
        logs(&format!("selection=lottery rounds=10000 roster={}", desk.path("true.csv").display()), 20)
            .chunks(10)
            .enumerate()
    {
        let (overall, by_node) = audit(counts, seed);
        assert!(overall <= 0.05 && by_node[3] <= 0.05, "{counts:?}");
    }
}

#[test]
fn a_validator_that_never_proposed_counts_as_zero() {
    let desk = Desk::new();
    desk.write("roster.csv", "name\nana\nbo\ncy\n");
    desk.write("counts.csv", "validator,blocks\nBo,52\nana,48\n");
    let found = desk.json("audit counts.csv --roster roster.csv");
    assert_eq!(
        (&found[2]["blocks"], &found[2]["leads"], found[2]["overall_p_value"].as_f64()),
        (&0.into(), &"too seldom".into(), Some(1e-4))
    );
    desk.write("counts.csv", "validator,blocks\ndi,52\n");
    assert!(desk.exits(2, "audit counts.csv --roster roster.csv").1.contains("`di` is not in the roster"));
}

#[test]
fn a_rotation_gives_missed_turns_and_gaps() {
    let desk = Desk::new();
    desk.write("roster.csv", "name\na\nb\nc\nd\n");
    desk.write("log.csv", "height,timestamp,proposer\n6,45,a\n5,40,d\n1,0,a\n2,5,b\n3,20,d\n4,30,b\n");
    let missed = |model: &str| {
        desk.json(&format!("audit log.csv --roster roster.csv {model}"))
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["missed_turns"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!([missed("--protocol qbft"), missed("--protocol clique")], [[1, 0, 2, 0], [1, 0, 1, 0]]);
    assert!(
        desk.ok("audit log.csv --roster roster.csv --protocol qbft")
            .contains("The 3 blocks after a missed turn took: mean 11.7 s, median 10 s, longest 15 s")
    );
    // Priorities give a, b, c, d, a: the stand-in for c keeps its own turn too.
    desk.write("log.csv", "height,proposer\n1,a\n2,b\n3,d\n4,d\n5,a\n");
    assert_eq!(missed("--selection priority"), [0, 0, 1, 0]);
}
