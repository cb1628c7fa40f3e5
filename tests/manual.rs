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
        "docs/tutorial.md",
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

/// A `text` block that comes straight after a command is all that the command prints.
#[test]
fn the_output_in_the_tutorial_and_the_readme_is_real() {
    for name in ["README.md", "docs/tutorial.md"] {
        let desk = Desk::new();
        let text = page(name);
        let blocks = text.split("```sh\nhustings ").skip(1);
        let shown: Vec<_> = blocks.filter_map(|block| block.split_once("\n```\n\n```text\n")).collect();
        assert!(!shown.is_empty(), "{name}");
        for (command, rest) in shown {
            assert_eq!(desk.ok(command), rest.split("```").next().unwrap(), "{name}");
        }
    }
}

#[test]
fn the_reference_is_what_help_prints() {
    let desk = Desk::new();
    let reference = desk.ok("help reference --format markdown");
    assert!(
        reference == page("docs/reference.md"),
        "write `hustings help reference --format markdown` to docs/reference.md"
    );
    for name in Key::ALL.iter().map(|key| key.name()).chain(Metric::NAMES.iter().copied()) {
        assert!(reference.contains(&format!("| {} |", name.replace('_', "\\_"))), "{name}");
    }
    assert!(desk.ok("help Block-MS").contains("better: lower") && desk.ok("help plot").contains("--facet"));
    assert!(desk.exits(2, "help blok_ms").1.contains("did you mean `block_ms`"));
}

#[test]
fn every_rule_is_described() {
    for name in hustings::Registry::default().catalog().rule_names() {
        assert!(page("docs/model.md").contains(&format!("`{name}`")), "{name}");
    }
    assert!(page("docs/extending.md").contains(&page("examples/outside/src/second_fastest.rs")));
}
