//! Tendermint among live nodes of equal stake: a proposal to all, then prevotes and precommits from all to all.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_leaders::Priorities;
use hustings_model::engine::{Job, Stopped};

use super::chain::{Chain, Commit};
use super::settings::Settings;
use super::transport::Transport;
use crate::lanes::{floats, ints};

#[simd]
pub fn run<S: Simd>(
    simd: S,
    job: &Job,
    settings: &Settings,
    transport: &mut Transport<S>,
    chain: &mut Chain<S>,
) -> Result<(), Stopped> {
    let [mut entered, mut prevoted, mut precommitted, mut heard] = [(); 4].map(|()| transport.times(simd, 0.0));
    let mut priorities = Priorities::of(&job.scenario.validators);
    let nodes = settings.nodes;
    while chain.goes_on() {
        let proposer = priorities.increment();
        let mut block = Commit::led_by(ints(simd, proposer as i32));
        // Each node waits `timeout_commit` from its own commit, so the origin moves on and their times stay.
        chain.move_origin(floats(simd, settings.period_ms));
        chain.due = entered[proposer];
        chain.begin_view(0, block.leader, chain.due, transport)?;
        transport.broadcast(block.leader, chain.due + settings.processing_ms, &mut prevoted);
        for node in (0..nodes).filter(|node| *node != proposer) {
            prevoted[node] = prevoted[node].max(entered[node]) + settings.processing_ms;
        }
        transport.exchange(simd, &prevoted, &prevoted, settings.quorum, &mut heard);
        for node in 0..nodes {
            precommitted[node] = heard[node].max(prevoted[node]);
        }
        transport.exchange(simd, &precommitted, &precommitted, settings.quorum, &mut heard);
        for node in 0..nodes {
            entered[node] = heard[node].max(prevoted[node]);
        }
        block.time = transport.quorum_of(simd, &entered, settings.quorum);
        block.messages += ((nodes - 1) * (2 * nodes + 1)) as i32;
        chain.add(simd, &block)?;
        chain.move_origin_to_earliest(&mut entered);
    }
    Ok(())
}
