//! `hustings plot`, checked through the points that it draws.

use std::fs;

use crate::support::*;

/// Each point's cells, under the names of the columns.
fn points(desk: &Desk, options: &str) -> Vec<std::collections::HashMap<String, String>> {
    desk.ok(&format!("plot run {options} --out points.csv"));
    let text = fs::read_to_string(desk.path("points.csv")).unwrap();
    let cells = |line: &str| line.split(',').map(str::to_owned).collect::<Vec<_>>();
    let header = cells(text.lines().next().unwrap());
    text.lines().skip(1).map(|line| header.iter().cloned().zip(cells(line)).collect()).collect()
}

fn numbers(desk: &Desk, options: &str, series: &str, column: &str) -> Vec<f64> {
    let own = points(desk, options).into_iter().filter(|point| point.get("series").is_none_or(|own| own == series));
    own.map(|point| point[column].parse().unwrap()).collect()
}

#[test]
fn a_point_is_its_scenarios_mean_and_overlapping_lines_are_named() {
    let desk = Desk::new();
    // A constant timeout is its own mean under every rule, and a tick of 25 ms rounds it up.
    desk.ok("run -q --distribution constant --mean-ms 10,20,40 --tick-ms 0,25 --selection min,plurality --trials 10 --out run");
    let options = "--x mean_ms --y timeout_ms --color selection --facet tick_ms";
    for rule in ["min", "plurality"] {
        assert_eq!(numbers(&desk, options, rule, "y"), [10.0, 20.0, 40.0, 25.0, 25.0, 50.0]);
    }
    let by_rule = points(&desk, "--x selection --y timeout_ms --where mean_ms=10 --where tick_ms=25");
    assert_eq!([&by_rule[1]["row"], &by_rule[1]["x"]], ["plurality", "25"]);

    for (file, start) in [("a.svg", &b"<svg"[..]), ("a.PDF", b"%PDF"), ("new/a.png", b"\x89PNG")] {
        desk.ok(&format!("plot run {options} --out {file}"));
        assert!(fs::read(desk.path(file)).unwrap().starts_with(start), "{file}");
    }
    let picture = fs::read_to_string(desk.path("a.svg")).unwrap();
    for words in ["timeout (ms) against mean_ms", "among 10 nodes", "min; plurality (they overlap)"] {
        assert!(picture.contains(words), "{words}");
    }
    assert!(desk.exits(2, &format!("plot run {options} --out a.jpg")).1.contains(".svg, .pdf or .png"));
}

#[test]
fn an_axis_without_a_part_is_averaged_over_and_the_caption_says_so() {
    let desk = Desk::new();
    desk.ok(
        "run -q --distribution constant --mean-ms 10,30 --nodes 4,5,6 --rounds 5,6 --crashed 0,1 --trials 4 --out run",
    );
    let options = "--x nodes --y timeout_ms --color rounds --facet crashed";
    assert!(points(&desk, options).iter().all(|point| point["y"] == "20"));
    assert!(
        desk.exits(0, &format!("plot run {options} --out a.svg")).1.contains("averaged over the levels of mean_ms")
    );
}

#[test]
fn a_metric_can_run_along_x() {
    let desk = Desk::new();
    desk.ok("run -q --protocol qbft --load-tps 100,200,400 --trials 20 --out run");
    let carried = numbers(&desk, "--x throughput_tps --y tx_latency_ms", "", "x");
    assert!(
        carried.iter().zip([100.0, 200.0, 400.0]).all(|(carried, load)| (carried / load - 1.0).abs() < 0.02),
        "{carried:?}"
    );
}

#[test]
fn single_blocks_and_messages_are_drawn_at_their_times() {
    let desk = Desk::new();
    // Each of three hops takes 50 ms, and one block in three first waits 1 s for the crashed leader.
    desk.ok(
        "run -q --protocol qbft --nodes 4 --crashed 0,1 --link-distribution constant --rounds 300 --trials 2 --out run",
    );
    let times = numbers(&desk, "--kind block-times", "crashed 1", "x");
    let [median, slow] = [times[100], times[140]];
    assert!((median - 150.0).abs() < 1.0 && slow > 1150.0, "{median} {slow}");

    let diagram = "--kind space-time --where crashed=0";
    assert_eq!(numbers(&desk, diagram, "proposal", "x"), [0.0, 50.0].repeat(3));
    assert_eq!(numbers(&desk, diagram, "commits the block", "x"), [150.0; 4]);
    assert!(desk.exits(2, "plot run --kind space-time --out a.svg").1.contains("pick one with --where"));
}

#[test]
fn a_timeline_stands_still_while_the_quorum_is_lost() {
    let desk = Desk::new();
    desk.write("faults.csv", "at_ms,event,nodes\n1000,crash,2+3\n9000,restart,all\n");
    desk.ok("run --protocol qbft --nodes 4 --schedule faults.csv --rounds 20 --trials 2 --out run");
    let seconds = numbers(&desk, "--kind timeline", "blocks", "x");
    assert!(seconds.len() == 41 && seconds.iter().all(|time| !(1.2..9.0).contains(time)), "{seconds:?}");
    assert_eq!(numbers(&desk, "--kind timeline", "restart", "x"), [9.0, 9.0]);
    assert!(desk.path("run/figures/timeline.svg").exists());
}

#[test]
fn what_stalls_or_is_saturated_never_looks_sound() {
    let desk = Desk::new();
    desk.write("faults.csv", "at_ms,event,nodes\n1000,crash,2+3\n");
    desk.ok("run -q --protocol qbft --nodes 4,7 --schedule faults.csv --rounds 20 --trials 2 --out run");
    let by_size = points(&desk, "--x nodes --y block_ms");
    assert_eq!([&by_size[0]["stalls"], &by_size[1]["stalls"]], ["yes", ""]);
    desk.ok("plot run --kind timeline --where nodes=4 --out a.svg");
    assert!(fs::read_to_string(desk.path("a.svg")).unwrap().contains("stalls for good"));
    assert!(desk.exits(2, "plot run --kind timeline --rounds 10..30 --out a.svg").1.contains("0 to 19"));

    desk.ok("run -q --protocol qbft --block-txs 10 --load-tps 1000 --trials 2 --out full");
    assert!(desk.exits(2, "plot full --kind block-times --y tx_latency_ms --out a.svg").1.contains("saturated"));
}
