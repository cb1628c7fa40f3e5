//! Study files and flags become the scenarios that they mean.

use std::path::Path;

use hustings::{Draft, Engine, Invalid, Key, ScenarioId, Study};
use hustings_study::built_in::{BuiltIn, STUDIES};
use proptest::prelude::*;

use crate::support::seeded;

fn resolve(text: &str, flags: &[(Key, &str)]) -> Result<Study, Invalid> {
    let mut draft = Draft::parse(text, "test.toml", Path::new(""))?;
    flags.iter().try_for_each(|(key, text)| draft.set(*key, text))?;
    draft.resolve()
}

fn ids(study: &Study) -> Vec<(ScenarioId, u64)> {
    study.cases.iter().map(|case| (case.scenario.id(), case.trials)).collect()
}

#[test]
fn the_paper_has_its_150_scenarios_and_flags_narrow_it() {
    assert_eq!(resolve(STUDIES[0].text, &[]).unwrap().cases.len(), 150);
    assert_eq!(
        resolve(STUDIES[0].text, &[(Key::Selection, "MIN"), (Key::Distribution, "weibull")]).unwrap().cases.len(),
        5
    );
}

#[test]
fn every_built_in_study_resolves_to_a_file_that_repeats_it() {
    for BuiltIn { name, text } in STUDIES {
        let study = resolve(text, &[]).unwrap();
        let folder = tempfile::tempdir().unwrap();
        for input in &study.inputs {
            let path = folder.path().join(hustings_study::input_path(input));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, &input.bytes).unwrap();
        }
        let again = Draft::parse(&study.toml(), "study.toml", folder.path()).unwrap().resolve().unwrap();
        assert_eq!((study.name.as_str(), ids(&study)), (*name, ids(&again)));
    }
}

#[test]
fn levels_of_any_range_are_written_so_that_they_read_back() {
    for (key, range) in [(Key::Crashed, "3%..10%:x4/3"), (Key::MeanMs, "1..10:x4/3"), (Key::Quorum, "0.6..1:x10/9")] {
        let study = resolve("nodes = 100\nselection = 'quorum'", &[(key, range)]).unwrap();
        assert_eq!(ids(&study), ids(&resolve(&study.toml(), &[]).unwrap()), "{range}");
    }
}

#[test]
fn a_file_records_engines_and_trials_until_a_flag_replaces_them() {
    let mut study = resolve("nodes = [4, 7]\ntrials = 10", &[]).unwrap();
    study.hold_at_least(&[0, 25]);
    let text = study.toml_for(&[Engine::Reference, Engine::Kernel]);
    let found = |flags: &[(Key, &str)]| {
        resolve(&text, flags).unwrap().cases.iter().map(|case| (case.engine, case.trials)).collect::<Vec<_>>()
    };
    assert_eq!(found(&[]), [(Some(Engine::Reference), 10), (None, 25)]);
    assert_eq!(found(&[(Key::Engine, "auto"), (Key::Trials, "5")]), [(None, 5), (None, 5)]);
}

#[test]
fn ranges_and_shares_are_exact() {
    let nodes = |text| {
        resolve("rounds = 1", &[(Key::Nodes, text)])
            .unwrap()
            .cases
            .iter()
            .map(|case| case.scenario.nodes())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [nodes("4..7"), nodes("4..12:3,1e2"), nodes("4..40:x2")],
        [[4, 5, 6, 7], [4, 7, 10, 100], [4, 8, 16, 32]]
    );
    let study = resolve("nodes = 100\nselection = 'quorum'\npool = ['29%', 29]", &[]).unwrap();
    assert_eq!(study.cases.iter().map(|case| case.scenario.election.pool).collect::<Vec<_>>(), [29]);
}

#[test]
fn mistakes_are_named_with_their_place() {
    for (text, expected) in [
        ("nodes = 4\nmean_mss = 3", "test.toml, line 2: unknown key `mean_mss`; did you mean `mean_ms`?"),
        ("pool = 3", "line 1: pool, or a value of it, applies to no scenario"),
        ("protocol = 'raft'\nselection = ['native', 'min']", "clique and raft have their own rule"),
        ("[files]\nprotocol = 'qbft'", "line 2: a line of [files]"),
        ("protocol = 'raft'\nnodes = 5\nbehind = 3", "give at most 2"),
        ("protocol = 'raft'\nheartbeat_ms = 2000", "between two heartbeats"),
        ("nodes = []", "the list is empty"),
        ("mean_ms = nan", "not a finite number"),
        ("\npool = 20%", "line 2"),
        ("[[sweep]]\nseed = 2", "holds for the whole study"),
        ("nodes = '1..1000'\nrounds = '1..1000'", "limit of 100,000 scenarios"),
        ("protocol = 'raft'\nbyzantine = 1", "raft tolerates crashes only"),
    ] {
        let message = resolve(text, &[]).unwrap_err().0;
        assert!(message.contains(expected), "{message}");
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_damaged_study_is_read_or_refused_with_a_reason(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..6usize, "[-0-9a-fé,.\n\"\\[\\]=% ]{0,4}"), 1..6),
    ) {
        let mut bytes = STUDIES[1].text.as_bytes().to_vec();
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..(start + removed).min(bytes.len()), inserted.bytes());
        }
        if let Err(error) = Draft::parse(&String::from_utf8_lossy(&bytes), "damaged.toml", Path::new("")) {
            prop_assert!(error.0.starts_with("damaged.toml, line "), "{error}");
        }
    }
}
