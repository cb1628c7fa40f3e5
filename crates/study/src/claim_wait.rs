//! How long nodes wait for rival claims, unless the user says.

use hustings_model::{Consensus, Links, Scenario};

/// The chance that some claim of a pool reaches some node too late. Half of the 1% that may split leaves room for the rest.
const LATE_CHANCE: f64 = 0.005;

/// A wait with which under 1% of views split on a sound network, rounded up to two digits.
///
/// A better claim was sent no later than the one that started the wait, if their senders entered the view together. So the
/// wait must cover one slow delay, and the time by which nodes enter a view apart: about one mean delay. In a pipeline the
/// leader is also a check ahead of the rest. Scenario ids hold the result, so it must never change.
pub fn default_ms(scenario: &Scenario, consensus: &Consensus, links: &Links) -> f64 {
    let copies = scenario.nodes() * scenario.election.pool.max(1);
    let jitter = links.jitter();
    let is_rare = |factor: &f64| jitter.survival(*factor) <= LATE_CHANCE / copies as f64;
    let slow = (0..1000).map(|step| jitter.at_score(f64::from(step) / 100.0)).find(is_rare).unwrap_or(1.0);
    let longest_mean_ms = links.means_in_use().into_iter().fold(0.0, f64::max);
    let head_start_ms = if consensus.protocol.is_pipelined { consensus.processing_ms } else { 0.0 };
    rounded_up((slow + 1.0) * longest_mean_ms + head_start_ms).min(1e9)
}

/// To two digits, or to whole microseconds if that is coarser.
fn rounded_up(ms: f64) -> f64 {
    let micros = (1000.0 * ms).ceil() as u64;
    let unit = 10u64.pow(micros.max(10).ilog10() - 1);
    micros.next_multiple_of(unit) as f64 / 1000.0
}
