//! Tendermint among live nodes of equal stake: a proposal to all, then prevotes and precommits from all to all.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::Stopped;
use hustings_simd::lanes::floats;

use super::chain::Chain;
use super::leaders::Leaders;
use super::settings::Settings;
use super::transport::Transport;

#[simd]
pub fn run<S: Simd>(
    simd: S,
    settings: &Settings,
    transport: &mut Transport<S>,
    leaders: &mut Leaders<S>,
    chain: &mut Chain<S>,
) -> Result<(), Stopped> {
    let [mut entered, mut prevoted, mut precommitted, mut heard] = [(); 4].map(|()| transport.times(simd, 0.0));
    let nodes = settings.nodes;
    while chain.goes_on() {
        let mut block = leaders.begin_block(settings, transport, chain.reporter)?;
        // Each node waits `timeout_commit` from its own commit, so the origin moves on and their times stay.
        chain.move_origin(floats(simd, settings.period_ms));
        chain.due = transport.time_of(block.leader, &entered);
        chain.begin_view(0, block.leader, chain.due, transport)?;
        transport.broadcast(block.leader, chain.due + block.election_ms + settings.processing_ms, &mut prevoted);
        for node in 0..nodes {
            let checked = prevoted[node].max(entered[node]) + settings.processing_ms;
            prevoted[node] = block.leader.simd_eq(node as i32).select(prevoted[node], checked);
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
