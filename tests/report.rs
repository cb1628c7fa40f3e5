//! The report and the five formats.

use std::fs;
use std::process::Command;

use crate::support::*;

fn page(desk: &Desk, run: &str) -> String {
    fs::read_to_string(desk.path(run).join("report.html")).unwrap()
}

/// The cells of the table row that starts with these, after the given caption.
fn row(page: &str, caption: &str, first: &str) -> Vec<String> {
    let table = page.split_once(caption).unwrap().1;
    let row = table.split("<tr>").find(|row| row.split(['<', '>']).nth(2) == Some(first)).unwrap();
    row.split("</td>").map(|cell| cell.rsplit('>').next().unwrap().to_owned()).collect()
}

/// The chances were computed apart, from the exact law of the sum of squares.
#[test]
fn the_papers_cells_have_their_known_chances() {
    let desk = Desk::new();
    desk.ok("run paper --trials 2000 --out paper");
    let page = page(&desk, "paper");
    for (caption, first, expected) in [
        ("Table 14", "all 150 runs", ["17.60", "0.29"]),
        ("Table 14", "uniform", ["18.08", "0.53"]),
        ("Table 14", "normal", ["18.88", "0.76"]),
        ("Table 14", "lognormal", ["18.02", "0.52"]),
        ("Table 14", "weibull", ["11.11", "0.00014"]),
        ("Table 9", "weibull", ["6.56", "2.8e-5"]),
    ] {
        assert_eq!(row(&page, caption, first)[6..8], expected, "{first}");
    }
    let claim = row(&page, "The paper's claims", "Voting is fairer than the minimum timeout");
    assert!(claim[2..4] == ["-4.51", "0.0021"] && claim[5].starts_with("not reproduced"), "{claim:?}");
    assert_eq!(row(&page, "The paper's claims", "The minimum timeout is the most responsive")[5], "supported");
    let weibull = &desk.json("show paper --paper 14")[3];
    assert_eq!([&weibull["MSE published"], &weibull["MSE by run"]], [11.1, 11.11]);
    assert!(
        desk.ok("show paper --paper 9 --format latex").contains(r"\multicolumn{4}{c}{MAE} & \multicolumn{4}{c}{MSE}")
    );
    assert!(page.find("is not reproduced") < page.find("Contents"));
    assert!(page.contains("raw uniform draws") && desk.path("paper/figures/paper-figure-4.svg").exists());
}

#[test]
fn users_text_stays_text_in_every_format() {
    let desk = Desk::new();
    desk.write("<i>.csv", "name\n=cmd\n\\input{x}\n[a]|*b*\n");
    desk.write("b.csv", "name,stake\nx,1\ny,2\n");
    desk.ok("run --name '<b>&_%' --roster '<i>.csv,b.csv' --trials 50 --out a");
    desk.ok("run --name =1+1 --trials 50 --out b");
    let figures: String =
        desk.files("a/figures", ".svg").iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    assert!(
        [page(&desk, "a"), figures]
            .iter()
            .all(|text| !text.contains("<b>") && !text.contains("<i>") && text.contains("&lt;i&gt;"))
    );
    assert!(desk.ok("show a --format markdown").starts_with(r"\<b\>\&\_%"));
    assert!(
        desk.ok("show b --format csv").contains(",'=1+1,")
            && desk.ok("show a --table nodes --format csv").contains(",'=cmd,")
    );
    assert_eq!(desk.json("show b")[0]["name"], "=1+1");

    let commands = [
        "show a",
        "show b",
        "show a --table nodes",
        "show a --pivot roster",
        "compare a --by roster",
        "trace b --rounds 0..3",
    ];
    let tables: String = commands.iter().map(|command| desk.ok(&format!("{command} --format latex")) + "\n").collect();
    assert!(tables.contains(r"\textbackslash{}input\{x\}") && tables.contains(r"\toprule"));
    if has_program("pdflatex") {
        desk.ok("plot a --x roster --y mse --out figure.pdf");
        desk.write(
            "tables.tex",
            &format!(
                "\\documentclass{{article}}\\usepackage{{booktabs,graphicx}}\\begin{{document}}\n\\includegraphics{{figure}}\n{tables}\\end{{document}}\n"
            ),
        );
        let output = Command::new("pdflatex")
            .args(["-halt-on-error", "-interaction=nonstopmode", "tables.tex"])
            .current_dir(desk.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
}

#[test]
fn show_filters_groups_and_pivots() {
    let desk = Desk::new();
    desk.ok("run -q --selection min,quorum --pool 2,3 --distribution constant --mean-ms 10,30 --trials 100 --out a");
    let pivot = "selection,scenarios,pool 2,pool 2_ci_low,pool 2_ci_high,pool 3,pool 3_ci_low,pool 3_ci_high,no pool,no pool_ci_low,no pool_ci_high\nmin,2,,,,,,,20,20,20\nquorum,4,20,20,20,20,20,20,,,\n";
    assert_eq!(desk.ok("show a --by selection --pivot pool --metric timeout_ms --format csv"), pivot);
    assert_eq!(
        desk.json("show a --where pool=20% --where mean_ms=30 --metric timeout_ms").as_array().unwrap().len(),
        1
    );
    assert!(desk.exits(2, "show a --where nodes=4").1.contains("no scenario is left"));
}

/// Among 10 nodes, a pool of 2 and one of 20% are the same scenario.
#[test]
fn a_scenario_at_two_levels_counts_at_both() {
    let desk = Desk::new();
    desk.ok("run -q --nodes 10,1000 --selection plurality --pool 2,20% --trials 200 --out run");
    // The leader's rank is even over the pool, and the r-th of n timeouts has the mean 25 + 50 r / (n + 1).
    let mean = |nodes: f64, pool: f64| 25.0 + 25.0 * (pool + 1.0) / (nodes + 1.0);
    let (small, narrow, wide) = (mean(10.0, 2.0), mean(1000.0, 2.0), mean(1000.0, 200.0));
    for (by, expected) in [("pool", (narrow - wide) / 2.0), ("nodes", small - (narrow + wide) / 2.0)] {
        let row = &desk.json(&format!("compare run --by {by} --metric timeout_ms"))[0];
        let [found, low, high] = ["difference", "ci_low", "ci_high"].map(|name| row[name].as_f64().unwrap());
        assert!((found - expected).abs() < high - low, "{row}");
    }
    let cells = &desk.json("show run --by nodes --pivot pool --metric timeout_ms")[0];
    assert!(cells["pool 2"].is_number() && cells["pool 2"] == cells["pool 20%"], "{cells}");
    let all = &desk.json("show run --by selection --metric timeout_ms")[0];
    let [found, low, high] =
        ["timeout_ms", "timeout_ms_ci_low", "timeout_ms_ci_high"].map(|name| all[name].as_f64().unwrap());
    assert!((found - (2.0 * small + narrow + wide) / 4.0).abs() < high - low, "{all}");
}

#[test]
fn fairness_has_an_interval_where_no_node_led_twice() {
    let desk = Desk::new();
    desk.ok("run -q --nodes 100000 --rounds 5 --trials 50 --out run");
    for row in desk.json("show run --metric mae,mse,dispersion").as_array().unwrap() {
        let [sd, exact, low, high] = ["sd", "exact", "ci_low", "ci_high"].map(|name| row[name].as_f64().unwrap());
        assert!(sd == 0.0 && low < high && exact <= high, "{row}");
    }
}

#[test]
fn a_repeated_run_draws_the_same_figures() {
    let desk = Desk::new();
    for run in ["a", "b"] {
        desk.ok(&format!("run -q faults --trials 20 --out {run}"));
        desk.ok(&format!("report {run}"));
    }
    let figures = |run: &str| {
        let paths = desk.files(&format!("{run}/figures"), ".svg");
        paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect::<Vec<_>>()
    };
    assert!(figures("a").len() > 4 && figures("a") == figures("b"));
}

#[test]
fn latex_has_grouped_headings_and_a_caption() {
    let desk = Desk::new();
    desk.ok("run -q --nodes 4,7 --spread 1,2 --trials 10 --out run");
    let command = "show run --by nodes --pivot spread --metric mse,mae --format latex";
    let table = desk.ok(&format!("{command} --caption 'At 50%'"));
    for line in [
        r"\caption{At 50\%}",
        r"\cmidrule(lr){3-4}\cmidrule(lr){5-6}",
        "nodes & scenarios & spread 1 & spread 2 & spread 1",
    ] {
        assert!(table.contains(line), "{table}");
    }
    assert!(desk.ok(command).contains(r"\caption{run: 4 scenarios"));
    assert!(!desk.ok(&format!("{command} --caption ''")).contains("{table}"));
}

#[test]
fn an_option_that_has_no_effect_is_refused() {
    let desk = Desk::new();
    desk.ok("run -q --nodes 4,7 --trials 10 --out run");
    for (command, option) in [
        ("report run --format latex", "--format"),
        ("show run --caption x", "--caption"),
        ("show run --table nodes --metric mse", "--metric"),
        ("show run --table histograms --metric mse,mae", "one metric"),
        ("show run --paper 13 --by nodes", "--paper"),
        ("plot run --x nodes --y mse --trial 1 --out a.svg", "--trial"),
        ("plot run --x nodes --y mse --color spread --out a.svg", "--color"),
        ("plot run --kind timeline --x nodes --out a.svg", "--x"),
    ] {
        assert!(desk.exits(2, command).1.contains(option), "{command}");
    }
}

#[test]
fn the_commands_on_a_page_work_from_its_folder() {
    let desk = Desk::new();
    desk.write("roster.csv", "name\nana\nbo\ncy\ndi\n");
    desk.ok("run --protocol qbft --roster roster.csv --view-timeout-ms 200,400,800 --trials 20 --out 'my run'");
    desk.ok("report 'my run' --out elsewhere");
    for (folder, repeated) in [("my run", "again"), ("elsewhere", "again-1")] {
        let page = page(&desk, folder);
        let commands: Vec<_> = page.split(">hustings ").skip(1).map(|rest| rest.split('<').next().unwrap()).collect();
        assert!(commands.len() > 5 && page.contains(">ana<") && page.contains("<h1>The protocol qbft among 4 nodes"));
        for command in commands {
            let output = desk.command(command).current_dir(desk.path(folder)).output().unwrap();
            assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        }
        desk.assert_same_tables("my run", &format!("{folder}/{repeated}"));
    }
}
