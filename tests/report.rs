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
    assert!(page.contains("raw uniform draws") && desk.path("paper/figures/paper-figure-4.svg").exists());
}

#[test]
fn users_text_stays_text_in_every_format() {
    let desk = Desk::new();
    desk.write("<i>.csv", "name\n=cmd\n\\input{x}\n[a]|*b*\n");
    desk.write("b.csv", "name,stake\nx,1\ny,2\n");
    desk.ok("run --name '<b>&_%' --roster '<i>.csv,b.csv' --trials 50 --out a");
    desk.ok("run --name =1+1 --trials 50 --out b");
    let figures: String = desk.files("a/figures", "").iter().map(|path| fs::read_to_string(path).unwrap()).collect();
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
        desk.write(
            "tables.tex",
            &format!(
                "\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{tables}\\end{{document}}\n"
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

/// Runs in the page, and writes what is wrong with it into its title.
const INSPECTION: &str = r#"<script>
const faults = [];
if (document.documentElement.scrollWidth > innerWidth) faults.push('the page is wider than the window');
if (performance.getEntriesByType('resource').length) faults.push('it loads other files');
for (const figure of document.querySelectorAll('figure')) {
  const name = figure.querySelector('figcaption').textContent.split('/').pop(), frame = figure.querySelector('svg').getBoundingClientRect();
  if (!figure.querySelector('svg path, svg circle, svg polygon')) faults.push(name + ' is empty');
  const boxes = [...figure.querySelectorAll('svg text')].map(text => [text.textContent, text.getBoundingClientRect()]);
  boxes.forEach(([words, a], place) => {
    if (a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 1 || a.bottom > frame.bottom + 1) faults.push(`${name} cuts off ${words}`);
    for (const [others, b] of boxes.slice(0, place))
      if (a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 2 && b.top < a.bottom - 2) faults.push(`${name} has ${words} over ${others}`);
  });
}
document.title = `${document.querySelectorAll('figure').length} figures, faults: [${faults}]`;
</script>"#;

#[test]
fn reports_open_in_a_browser_with_nothing_overlapping() {
    if !has_program("chromium") {
        return;
    }
    let desk = Desk::new();
    let as_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
    let studies = [
        "paper --trials 200",
        "scaling --trials 16 --nodes 4,10,31,100",
        "--trials 1000",
        "rules --trials 200",
        "attacks --trials 50",
        "heterogeneous --trials 50",
        "timeouts --trials 4 --rounds 20",
    ];
    for (run, study) in studies.iter().enumerate() {
        desk.ok(&format!("run {study} --out {run}"));
        desk.write("page.html", &(page(&desk, &run.to_string()) + INSPECTION));
        for size in ["1280,900", "390,800"] {
            let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --enable-logging=stderr --dump-dom";
            let mut browser = Command::new("chromium");
            browser
                .args(flags.split(' '))
                .args(as_root.then_some("--no-sandbox"))
                .arg(format!("--window-size={size}"))
                .arg(format!("--user-data-dir={}", desk.path("profile").display()));
            let output = browser.arg(desk.path("page.html")).output().unwrap();
            let (page, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
            let title = page.split("title>").nth(1).unwrap_or(&log);
            assert!(
                title.ends_with("faults: []</") && !title.starts_with('0') && !log.contains(":CONSOLE"),
                "{study} at {size}: {title}"
            );
        }
    }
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
    assert!(figures("a").len() > 5 && figures("a") == figures("b"));
    assert!(figures("a").iter().all(|svg| svg.matches("<clipPath").count() == 1));
}
