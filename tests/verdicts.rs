//! Comparisons, averages and findings say only what the trials show.

use hustings::{Comparison, Metric, Results};

use crate::support::*;

fn verdict(desk: &Desk, comparison: &str) -> String {
    desk.json(&format!("compare {comparison}"))[0]["verdict"].as_str().unwrap().to_owned()
}

fn report(desk: &Desk, run: &str) -> String {
    std::fs::read_to_string(desk.path(run).join("report.html")).unwrap()
}

#[test]
fn compare_finds_true_differences_and_few_false_ones() {
    let desk = Desk::new();
    let seeds = 400;
    let differences = |results: &Results, metric| {
        let comparison = Comparison { by: vec!["distribution".into()], metric: Some(metric), ..Default::default() };
        let table = hustings::compare(&[results], &comparison).unwrap();
        table.rows.iter().filter(|row| row.last().unwrap().words().starts_with("first is")).count()
    };
    let mut false_runs = 0.0;
    for seed in 0..seeds {
        let keys = format!(
            "seed={seed} trials=64 selection=min,quorum pool=2,3 distribution=uniform,normal,lognormal,weibull sigma_ratio=0.5,0.125"
        );
        let results = results(&desk, &seed.to_string(), &keys);
        false_runs += f64::from(differences(&results, Metric::Mse) > 0);
        assert_eq!(differences(&results, Metric::TimeoutMs), 6);
    }
    println!("compare: {false_runs} of {seeds} runs had a false difference");
    assert!(false_runs <= 0.05 * f64::from(seeds) + 2.0 * (0.0475 * f64::from(seeds)).sqrt(), "{false_runs}");
}

#[test]
fn compare_balances_nulls_and_joins_runs() {
    let desk = Desk::new();
    for engine in ["kernel", "reference"] {
        desk.ok(&format!("run -q --trials 500 --selection min,plurality --pool 2,3 --distribution uniform,weibull --sigma-ratio 0.5,0.25 --engine {engine} --out {engine}"));
    }
    // `min` fills both cells of the pool's axis, and Weibull both of sigma's.
    let weights = desk.json("compare kernel --by distribution --weights");
    let weight_of = |scenario: &str| {
        weights.as_array().unwrap().iter().find(|row| row["scenario"] == scenario).unwrap()["weight"].as_f64()
    };
    assert_eq!(weight_of("selection=min distribution=weibull"), Some(0.5));
    assert_eq!(weight_of("selection=plurality pool=2 distribution=uniform sigma_ratio=0.5"), Some(0.125));
    assert!(verdict(&desk, "kernel reference --by engine").starts_with("equal to within"));
    assert_eq!(desk.json("compare kernel kernel --by selection,pool"), desk.json("compare kernel --by selection,pool"));
}

#[test]
fn too_few_trials_are_inconclusive_and_the_trials_named_would_tell() {
    let desk = Desk::new();
    desk.ok("run -q --mean-ms 10,20 --trials 20 --out run");
    let pair = &desk.json("compare run --by mean_ms")[0];
    assert!(pair["verdict"].as_str().unwrap().starts_with("inconclusive"), "{pair}");
    // 2 × (8.464 × 2.8 / 0.9)² is 1,388, and 20 trials know the variance to about a third.
    let trials = pair["trials_to_see"].as_u64().unwrap();
    assert!((600..3000).contains(&trials), "{trials}");
    desk.ok(&format!("run -q --mean-ms 10,20 --trials {} --out run", 3 * trials));
    assert!(verdict(&desk, "run --by mean_ms").starts_with("equal to within"));

    desk.ok("run --protocol qbft --byzantine 0,4 --attack equivocate --trials 5 --rounds 50 --out liars");
    let pair = &desk.json("compare liars --by byzantine --metric byzantine_share")[0];
    assert!((10..100).contains(&pair["trials_to_see"].as_u64().unwrap()), "{pair}");
    let page = report(&desk, "liars");
    let (_, section) = page.split_once(r#"<section id="safety_violations">"#).unwrap();
    let finding = section.split("<li>").nth(1).unwrap();
    assert!(finding.starts_with("It is lowest") || finding.starts_with("The trials cannot tell"), "{finding}");
}

#[test]
fn a_side_that_stalls_more_never_wins() {
    let desk = Desk::new();
    desk.ok("run --protocol qbft --nodes 4 --crashed 1 --max-views 1,20 --trials 1000 --out views");
    assert_eq!(verdict(&desk, "views --by max_views --metric block_ms"), "no winner: first stalls more");
    assert_eq!(verdict(&desk, "views --by max_views --metric stall_rate"), "first is higher");
    assert!(report(&desk, "views").contains("But max_views 1 is no winner, since it stalls more"));

    desk.ok("run -q --selection min,quorum --pool 2,5 --trials 100 --out pools");
    let pair = &desk.json("compare pools --by selection")[0];
    assert_eq!([pair["first_stall_rate"].as_f64(), pair["second_stall_rate"].as_f64()], [Some(0.0), Some(0.5)]);
    assert!(pair["verdict"].as_str().unwrap().ends_with("without 1 scenario where a side has no value"));
    assert!(desk.ok("show pools --by selection").contains("Averages leave out the 1 scenario"));
    desk.ok("run -q --selection plurality,quorum --pool 2,5 --trials 100 --out gaps");
    let row = &desk.json("show gaps --by selection")[0];
    assert_eq!([row["scenarios"].as_u64(), row["averaged"].as_u64()], [Some(2), Some(1)]);
}

#[test]
fn a_timeout_that_forks_more_is_not_the_best() {
    let summary = Desk::new().ok(
        "run -q --protocol clique --nodes 5 --crashed 1 --block-period-ms 1000 --view-timeout-ms 5,500 --rounds 1000 --trials 10",
    );
    assert!(summary.contains("The best view_timeout_ms is 500,"), "{summary}");
    let summary = Desk::new().ok(
        "run -q --protocol clique --nodes 5 --crashed 1 --block-period-ms 1000 --view-timeout-ms 300,500,2000 --trials 30",
    );
    assert!(summary.contains("No view_timeout_ms is best") && summary.contains("forks more: 300, 500."), "{summary}");
}

#[test]
fn a_row_averages_only_the_cells_that_its_rivals_have_too() {
    let desk = Desk::new();
    let study =
        "protocol = 'qbft'\ntrials = 20\nrounds = 20\n[[sweep]]\ncrashed = [0, 1]\n[[sweep]]\nloss = ['1%', '20%']\n";
    desk.write("sweeps.toml", study);
    desk.ok("run -q sweeps.toml --out run");
    let rows = desk.json("show run --by crashed --metric block_ms");
    let sound = desk.json("show run --where crashed=0 --where loss=0 --metric block_ms");
    assert_eq!((&rows[0]["block_ms"], &rows[0]["only_with"]), (&sound[0]["mean"], &"loss 0".into()));
    assert!(rows[0]["block_ms"].as_f64() < rows[1]["block_ms"].as_f64());
}

/// The words of each cell of each row of the page's tables.
fn table_rows(page: &str) -> Vec<Vec<&str>> {
    let cells = |row| str::split(row, "</td>").map(|cell: &str| cell.rsplit('>').next().unwrap()).collect();
    page.split("<tr>").map(cells).collect()
}

#[test]
fn findings_quote_the_table_below_them() {
    let desk = Desk::new();
    for study in ["rules --trials 200", "protocols --nodes 4,7,10 --rounds 30 --trials 16"] {
        desk.ok(&format!("run {study} --out '{study}'"));
        let page = report(&desk, study);
        let rows = table_rows(&page);
        let mut ranges = 0;
        for finding in page.split("<li>").skip(1).map(|rest| rest.split("</li>").next().unwrap()) {
            let Some((low, high)) =
                finding.split_once(" lowest, at ").and_then(|(_, range)| range.split_once(", and highest, at "))
            else {
                continue;
            };
            let (low, setting) = low.split_once(", when ").unwrap();
            let (axis, at_low) = setting.split_once(" is ").unwrap();
            let (high, at_high) = high.split_once(", when it is ").unwrap();
            for (value, level) in [(low, at_low), (high, at_high.split(". ").next().unwrap().trim_end_matches('.'))] {
                let is_its_row = |row: &&Vec<&str>| row.len() > 2 && row[..2] == [axis, level];
                assert!(
                    rows.iter()
                        .find(is_its_row)
                        .unwrap()
                        .contains(&value.trim_end_matches(" ms").trim_end_matches(" rounds")),
                    "{study}: {finding}"
                );
            }
            ranges += 1;
        }
        assert!(ranges >= 6, "{study}");
    }
}

#[test]
fn sentences_name_keys_and_tables_as_they_are() {
    let desk = Desk::new();
    let summary = desk.ok(
        "run -q --protocol chained-hotstuff --nodes 4 --crashed 1 --selection native,reputation --trials 10 --out run",
    );
    assert!(summary.contains("With selection=native, the chain stalls in every round"), "{summary}");
    assert!(desk.ok("show run --table histograms --metric commit_ms").contains("one trial's mean of commit_ms"));

    // Two shards of fifty leave some scenarios without a trial.
    for shard in 0..2 {
        desk.ok(&format!("run -q --nodes 4..40 --trials 32 --shard {shard}/50 --out partial"));
    }
    desk.ok("report partial");
    let page = report(&desk, "partial");
    assert!(page.contains("not run yet") && !page.contains("every round stalled"), "{page}");
}

#[test]
fn a_finding_says_when_it_leaves_scenarios_out() {
    let desk = Desk::new();
    // Blocks of 100 carry about 650 transactions a second, so they have no latency at the higher load.
    desk.ok("run --protocol qbft --block-txs 100,1000 --load-tps 100,2000 --trials 10 --out run");
    assert!(report(&desk, "run").contains("This covers only 1 of a level's 2 scenarios."));
}
