//! The draws of each path of both engines, pinned. If a hash changes, `STREAM_VERSION` must rise.
//!
//! `HUSTINGS_PIN=write cargo test pins` writes the file anew, once the version has risen. To pin another
//! scenario, add the line `new - - KEYS` first.

use std::fmt::Write;
use std::fs;

use hustings::{Engine, Metric};
use hustings_model::engine::STREAM_VERSION;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use crate::engines::{runs_on_kernel, write_inputs};
use crate::support::*;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pins.txt");
/// Enough to fill more than one group of the kernel's lanes. The reference engine runs one trial at a time.
const KERNEL_TRIALS: u64 = 70;
const REFERENCE_TRIALS: u64 = 8;

/// A hash of every metric of every trial, and of the rounds that each node led.
fn hash(keys: &str, engine: Engine) -> u64 {
    let scenario = scenario(keys);
    let results = simulate(&scenario, engine, if engine == Engine::Kernel { KERNEL_TRIALS } else { REFERENCE_TRIALS });
    let mut metrics: Vec<Metric> = scenario.metrics();
    metrics.sort_by_key(|metric| metric.name());
    let mut hasher = Xxh3::new();
    for metric in metrics {
        for value in results.column(metric) {
            // The reference engine draws through the platform's maths, whose last bits may differ.
            let value = if engine == Engine::Kernel { *value } else { f64::from(*value as f32) };
            hasher.update(&if value.is_nan() { u64::MAX } else { value.to_bits() }.to_le_bytes());
        }
    }
    for count in results.counts.iter().flatten() {
        hasher.update(&count.to_le_bytes());
    }
    hasher.digest()
}

/// A line of the file: the scenario's id, its hash on each engine, and its keys. `@` stands for the folder of its files.
fn line(keys: &str, folder: &str) -> String {
    let with_paths = keys.replace('@', folder);
    let scenario = scenario(&with_paths);
    let on_kernel =
        if runs_on_kernel(&scenario) { format!("{:016x}", hash(&with_paths, Engine::Kernel)) } else { "-".repeat(16) };
    format!("{} {on_kernel} {:016x} {keys}", scenario.id(), hash(&with_paths, Engine::Reference))
}

#[test]
fn no_draw_and_no_id_changes_within_a_stream_version() {
    let desk = Desk::new();
    write_inputs(&desk);
    let folder = desk.path("").display().to_string();
    let pinned = fs::read_to_string(FILE).unwrap();
    let mut found = format!("stream version {STREAM_VERSION}: scenario_id, kernel, reference engine, keys\n");
    let old_lines: Vec<_> = pinned.lines().skip(1).collect();
    let new_lines: Vec<_> = old_lines.par_iter().map(|old| line(old.splitn(4, ' ').last().unwrap(), &folder)).collect();
    for (old, new) in old_lines.into_iter().zip(new_lines) {
        assert!(old.starts_with("new ") || new[..16] == old[..16], "a scenario_id must never change: {old}");
        writeln!(found, "{new}").unwrap();
    }
    if std::env::var_os("HUSTINGS_PIN").is_some() {
        return fs::write(FILE, found).unwrap();
    }
    let changed: Vec<_> = found.lines().zip(pinned.lines()).filter(|(new, old)| new != old).collect();
    assert!(changed.is_empty(), "{changed:#?}");
}
