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

/// Replays the scenario's rotation along the log. `proposers` has each block's node.
///
/// For each block, the rotation says which node was due. If another proposed it, the one that was due missed a
/// turn, as did any that came between the two. With four nodes taking turns, a block from node 0 followed by one
/// from node 3 means that nodes 1 and 2 each missed one.
pub fn follow(scenario: &Scenario, network: &Network, proposers: &[u32], log: &Log) -> Result<MissedTurns, Invalid> {
    let nodes = network.nodes();
    let rotation = scenario.rotation();
    require!(
        rotation != Some(Rotation::ByHeight) || log.heights.len() == proposers.len(),
        "clique's turns go by height; add a height column to the log"
    );
    if proposers.is_empty() {
        return Ok(MissedTurns::default());
    }
    let mut priorities = Priorities::of(&scenario.validators);
    let mut missed = vec![0; nodes];
    let mut breaks = 0;
    let mut gaps_in_turn = Vec::new();
    let mut gaps_after_miss = Vec::new();
    for (block, proposer) in proposers.iter().map(|node| *node as usize).enumerate() {
        let has_parent = follows_previous(log, block);
        let is_break = block > 0 && !has_parent;
        if is_break {
            breaks += 1;
        }
        let skipped = match rotation {
            Some(Rotation::ByPriority) => {
                require!(
                    !is_break,
                    "the log skips from height {} to {}, and priorities need every block; audit an unbroken part",
                    log.heights[block - 1],
                    log.heights[block]
                );
                skipped_by_priority(&mut priorities, proposer, block)?
            }
            Some(Rotation::ByHeight) => {
                let due = (log.heights[block] % nodes as u64) as usize;
                if due == proposer { Vec::new() } else { vec![due] }
            }
            // Without the block before, nothing says who was due.
            _ if !has_parent => Vec::new(),
            // PBFT's primary keeps its place until it fails.
            Some(Rotation::SameLeader) => skipped_in_order(proposers[block - 1] as usize, proposer, nodes),
            _ => skipped_in_order(proposers[block - 1] as usize + 1, proposer, nodes),
        };
        for node in &skipped {
            missed[*node] += 1;
        }
        if has_parent && let Some(gap) = seconds_before(log, block)? {
            if skipped.is_empty() {
                gaps_in_turn.push(gap);
            } else {
                gaps_after_miss.push(gap);
            }
        }
    }
    let gaps = [gaps_in_turn, gaps_after_miss].map(|gaps| Series::of(&gaps).estimate());
    Ok(MissedTurns { missed, gaps, breaks })
}

/// Whether the block comes straight after the log's previous one. A log without heights is taken to be unbroken.
fn follows_previous(log: &Log, block: usize) -> bool {
    block > 0 && log.heights.get(block).is_none_or(|height| *height == log.heights[block - 1] + 1)
}

/// The nodes from the one that was due up to the proposer, in a rotation by index.
fn skipped_in_order(due: usize, proposer: usize, nodes: usize) -> Vec<usize> {
    (due..).map(|turn| turn % nodes).take_while(|node| *node != proposer).collect()
}

/// Moves the priorities on by one height, and returns the leaders of the views that failed before the proposer's.
fn skipped_by_priority(priorities: &mut Priorities, proposer: usize, block: usize) -> Result<Vec<usize>, Invalid> {
    let mut skipped = Vec::new();
    let mut due = priorities.increment();
    if due == proposer {
        return Ok(skipped);
    }
    // Failed views move only a copy: the next height starts from the same priorities however many there were.
    let mut within_height = priorities.clone();
    while due != proposer {
        skipped.push(due);
        require!(
            skipped.len() < MOST_VIEWS,
            "block {} of the log does not follow from the roster's priorities; give the /validators reply of the height before its first",
            block + 1
        );
        due = within_height.increment();
    }
    Ok(skipped)
}

/// The time since the previous block, if the log has times.
fn seconds_before(log: &Log, block: usize) -> Result<Option<f64>, Invalid> {
    let Some(&seconds) = log.seconds.get(block) else { return Ok(None) };
    let previous = log.seconds[block - 1];
    require!(
        seconds >= previous,
        "block {} of the log is earlier than the one before; put the rows in order, or add a height column",
        block + 1
    );
    Ok(Some(seconds - previous))
}
