//! Whose turn each block of a log was, and who missed it.

use hustings_inputs::Log;
use hustings_leaders::Priorities;
use hustings_model::{Network, Rotation, Scenario};
use hustings_stats::{Estimate, Series};
use hustings_text::{Invalid, require};

/// The failed views in one round past which a log is taken not to follow the priorities at all.
const MOST_VIEWS: usize = 10_000;

/// The turns that were missed.
#[derive(Debug, Default)]
pub struct MissedTurns {
    /// By node. Empty for a file of counts, which has no order.
    pub missed: Vec<u64>,
    /// The seconds before blocks that came in turn, and before those that followed a missed turn.
    pub gaps: [Option<Estimate>; 2],
    /// Places where the log leaves out blocks.
    pub breaks: u64,
}

pub fn follow(scenario: &Scenario, network: &Network, proposers: &[u32], log: &Log) -> Result<MissedTurns, Invalid> {
    let (nodes, native) = (network.nodes(), scenario.rotation());
    let by_priority = native == Some(Rotation::ByPriority);
    require!(
        native != Some(Rotation::ByHeight) || log.heights.len() == proposers.len(),
        "clique's turns go by height; add a height column to the log"
    );
    let mut rotation =
        MissedTurns { missed: vec![0; if proposers.is_empty() { 0 } else { nodes }], ..MissedTurns::default() };
    let (mut priorities, mut gaps) = (Priorities::of(&scenario.validators), [Vec::new(), Vec::new()]);
    for (block, proposer) in proposers.iter().map(|node| *node as usize).enumerate() {
        let follows = block > 0 && log.heights.get(block).is_none_or(|height| *height == log.heights[block - 1] + 1);
        rotation.breaks += u64::from(block > 0 && !follows);
        let mut late = false;
        let mut miss = |node: usize| {
            rotation.missed[node] += 1;
            late = true;
        };
        if by_priority {
            require!(
                block == 0 || follows,
                "the log skips from height {} to {}, and priorities need every block; audit an unbroken part",
                log.heights[block - 1],
                log.heights[block]
            );
            let due = priorities.increment();
            if due != proposer {
                let mut copy = priorities.clone();
                let passed: Vec<_> = [due]
                    .into_iter()
                    .chain(std::iter::repeat_with(|| copy.increment()))
                    .take_while(|node| *node != proposer)
                    .take(MOST_VIEWS)
                    .collect();
                require!(
                    passed.len() < MOST_VIEWS,
                    "block {} of the log does not follow from the roster's priorities; give the /validators reply of the height before its first",
                    block + 1
                );
                passed.into_iter().for_each(miss);
            }
        } else if native == Some(Rotation::ByHeight) {
            Some((log.heights[block] % nodes as u64) as usize)
                .into_iter()
                .filter(|due| *due != proposer)
                .for_each(miss);
        } else if follows {
            // PBFT's primary keeps its place until it fails.
            let due = proposers[block - 1] as usize + usize::from(native != Some(Rotation::SameLeader));
            (due..).map(|turn| turn % nodes).take_while(|node| *node != proposer).for_each(&mut miss);
        }
        if let (true, Some(seconds)) = (follows, log.seconds.get(block)) {
            require!(
                *seconds >= log.seconds[block - 1],
                "block {} of the log is earlier than the one before; put the rows in order, or add a height column",
                block + 1
            );
            gaps[usize::from(late)].push(seconds - log.seconds[block - 1]);
        }
    }
    Ok(MissedTurns { gaps: gaps.map(|gaps| Series::of(&gaps).estimate()), ..rotation })
}
