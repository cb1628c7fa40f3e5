//! The report in a real browser.

use std::fs;
use std::process::Command;

use crate::support::*;

/// Opens a run's report at a width, with `browser.js` in it, and gives what that found.
fn inspect(desk: &Desk, run: &str, width: u32) -> serde_json::Value {
    let page = fs::read_to_string(desk.path(run).join("report.html")).unwrap();
    desk.write(&format!("{run}/page.html"), &format!("{page}<script>{}</script>", include_str!("browser.js")));
    // A window cannot be as narrow as a phone, but a frame can.
    let listen = "<script>onmessage = event => document.title = JSON.stringify(event.data)</script>";
    desk.write("frame.html", &format!("{listen}<iframe src='{run}/page.html' width={width} height=800></iframe>"));
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --hide-scrollbars \
                 --disable-component-update --disable-sync --enable-logging=stderr --virtual-time-budget=5000 --dump-dom";
    let as_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
    let output = Command::new("chromium")
        .args(flags.split_whitespace())
        .args(as_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", desk.path("profile").display()))
        .arg(desk.path("frame.html"))
        .output()
        .unwrap();
    let (page, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(!log.contains(":CONSOLE"), "{log}");
    let title = page.split("title>").nth(1).unwrap_or_else(|| panic!("{page}\n{log}"));
    serde_json::from_str(title.trim_end_matches("</")).unwrap()
}

#[test]
fn a_report_is_readable_and_its_links_lead_somewhere() {
    if !has_program("chromium") {
        return;
    }
    let desk = Desk::new();
    let studies = [
        "paper --trials 200",
        "scaling --trials 16 --nodes 4,10,31,100",
        "--trials 1000",
        "rules --trials 200",
        "attacks --trials 50",
        "heterogeneous --trials 50",
        "timeouts --trials 4 --rounds 20",
        "protocols --nodes 4,7,10 --trials 4 --rounds 20",
        "recovery --trials 10",
    ];
    for (run, study) in studies.iter().enumerate() {
        let run = run.to_string();
        desk.ok(&format!("run {study} --out {run}"));
        for width in [1280, 390] {
            let found = inspect(&desk, &run, width);
            assert_eq!(found["faults"], serde_json::json!([]), "{study} at {width}");
            let files = found["files"].as_array().unwrap();
            assert!(
                files.len() > 4 && files.iter().all(|file| desk.path(&run).join(file.as_str().unwrap()).is_file()),
                "{files:?}"
            );
        }
    }
}

#[test]
fn the_table_of_scenarios_sorts_and_filters() {
    if !has_program("chromium") {
        return;
    }
    let desk = Desk::new();
    desk.ok("run --distribution constant --mean-ms 9,10,100 --selection min,lottery --trials 4 --out run");
    for width in [1280, 390] {
        let table = &inspect(&desk, "run", width)["table"];
        assert_eq!([&table["rising"], &table["falling"]], ["9 9 10 10 100 100", "100 100 10 10 9 9"]);
        assert_eq!([&table["byWord"], &table["byValue"], &table["byBoth"]], ["100 10 9", "10 10", "10"]);
    }
}
