//! The manual's commands work, and its lists are whole.

use std::fs;
use std::path::Path;

use hustings::{Key, Metric};

use crate::support::*;

fn page(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// Each page's commands run in order in one folder. A run that gives no `--trials` gets a few.
#[test]
fn every_command_runs() {
    for name in [
        "README.md",
        "docs/how-to.md",
        "docs/studies.md",
        "docs/results.md",
        "docs/scores.md",
        "docs/network.md",
        "docs/costs.md",
        "docs/validation.md",
    ] {
        let (desk, text, mut count) = (Desk::new(), page(name).replace("\\\n", ""), 0);
        std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/docs"), desk.path("docs")).unwrap();
        for line in text.split("```sh\n").skip(1).flat_map(|block| block.split("```").next().unwrap().lines()) {
            let Some(command) = line.strip_prefix("hustings ").or(line.strip_prefix("cargo run --release -- ")) else {
                assert!(
                    page(".ci/run").contains(line) || page("scripts/check-installs").contains(line),
                    "{name}: nothing runs `{line}`"
                );
                continue;
            };
            let (command, file) =
                command.split_once(" > ").map_or((command, None), |(command, file)| (command, Some(file)));
            let output = desk.ok(&format!(
                "{command} {}",
                if command.starts_with("run ") && !command.contains("--trials") { "--trials 64" } else { "" }
            ));
            file.inspect(|file| desk.write(file, &output));
            count += 1;
        }
        assert!(count > 1, "{name}");
    }
}

#[test]
fn every_key_rule_and_metric_is_described() {
    let text = page("docs/studies.md")
        + &page("docs/model.md")
        + &page("docs/protocols.md")
        + &page("docs/network.md")
        + &page("docs/costs.md");
    let names = Key::ALL
        .iter()
        .map(|key| key.name())
        .chain(Metric::NAMES.iter().copied())
        .chain(hustings::Registry::default().catalog().rule_names());
    names.for_each(|name| assert!(text.contains(&format!("`{name}`")), "{name}"));
    assert!(page("docs/extending.md").contains(&page("examples/outside/src/second_fastest.rs")));
}
