//! Whose turn each block of a log was, and who missed it.
//!
//! For each block, the rotation says which node was due. If another proposed it, the one that was due missed a turn, as did
//! any that came between the two. With four nodes taking turns, a block from node 0 followed by one from node 3 means that
//! nodes 1 and 2 each missed one.

use std::ops::Range;

use hustings_inputs::Log;
use hustings_leaders::Priorities;
use hustings_model::{Client, Rotation};
use hustings_stats::{Estimate, Series};
use hustings_study::{Key, KeyedScenario, Value};
use hustings_text::{Invalid, require};

use super::members::Members;

/// The failed views in one round past which a log is taken not to follow the priorities at all.
const MOST_VIEWS: usize = 10_000;
/// The heights that priorities are moved on by, over blocks that a log leaves out.
const MOST_SKIPPED_HEIGHTS: u64 = 1_000_000;
/// In a log this long, a chain that is live cannot have most of its blocks out of turn.
const ENOUGH_BLOCKS: usize = 20;
const GIVE_PRIORITIES: &str =
    "give the /validators reply of the height before the log's first, and audit blocks of one validator set";

const GIVE_ORDER: &str =
    "put the roster in the order of the turns, which on most chains is that of the addresses, or give the genesis";

/// The turns that were missed.
#[derive(Debug, Default)]
pub struct MissedTurns {
    /// By node. Empty if the log has no order.
    pub missed: Vec<u64>,
    /// By node: the turns that it did not take, but may not have had.
    pub unsure: Vec<u64>,
    /// The seconds that blocks took which came in turn, and those that followed a missed turn.
    pub gaps: [Option<Estimate>; 2],
    /// Whether a block's time was taken from the gap after its timestamp, and not from the gap before.
    pub uses_next_timestamp: bool,
    /// Places where the log leaves out blocks.
    pub breaks: u64,
    /// The blocks for which the log cannot say who was due.
    pub unjudged: u64,
    /// The height from which the proposers no longer follow the priorities, if there is one.
    pub departs_at: Option<u64>,
}

/// A log's blocks, as the rotation sees them.
struct Replay<'a> {
    log: &'a Log,
    /// By block: its node.
    proposers: &'a [u32],
    /// By node: the blocks during which it was surely a validator.
    tenures: Vec<Range<usize>>,
    /// Those during which all were.
    settled: Range<usize>,
}

/// Replays the scenario's rotation along the log. `proposers` has each block's node.
pub fn follow(
    scenario: &KeyedScenario,
    members: &Members,
    proposers: &[u32],
    log: &Log,
) -> Result<MissedTurns, Invalid> {
    let Some(rotation) = scenario.rotation().filter(|_| !proposers.is_empty()) else {
        return Ok(MissedTurns::default());
    };
    require!(
        rotation != Rotation::ByHeight || !log.heights.is_empty(),
        "clique's turns go by height; add a height column to the log"
    );
    let nodes = members.all.len();
    let mut tenures = members.tenures(proposers);
    let mut priorities = None;
    if rotation == Rotation::ByPriority {
        priorities = Some(PrioritiesAt::start(scenario, log)?);
        // Priorities hold for one set of validators only.
        tenures.fill(0..proposers.len());
    }
    if rotation == Rotation::ByHeight {
        members.excuse_absent_signers(&mut tenures, proposers, &log.heights);
    }
    let settled = tenures.iter().fold(0..usize::MAX, |all, own| all.start.max(own.start)..all.end.min(own.end));
    let replay = Replay { log, proposers, tenures, settled };
    let mut turns = MissedTurns {
        missed: vec![0; nodes],
        unsure: vec![0; nodes],
        uses_next_timestamp: stamps_before_consensus(scenario),
        ..MissedTurns::default()
    };
    let mut judged = Vec::new();
    for (block, proposer) in proposers.iter().map(|node| *node as usize).enumerate() {
        if block > 0 && !replay.has_parent(block) {
            turns.breaks += 1;
        }
        let skipped = match (&mut priorities, rotation) {
            (Some(priorities), _) => priorities.skipped(log.heights.get(block).copied(), proposer)?,
            (None, Rotation::ByHeight) => replay.skipped_under_clique(block),
            // Without the block before, nothing says who was due.
            _ if !replay.has_parent(block) => None,
            // PBFT's primary keeps its place until it fails.
            (None, Rotation::SameLeader) => Some(skipped_in_order(proposers[block - 1] as usize, proposer, nodes)),
            _ => Some(skipped_in_order(proposers[block - 1] as usize + 1, proposer, nodes)),
        };
        match skipped {
            Some(skipped) => {
                let seconds = replay.seconds_before(block + usize::from(turns.uses_next_timestamp))?;
                judged.push(Judged { block, skipped, seconds });
            }
            None => turns.unjudged += u64::from(replay.has_parent(block)),
        }
    }

    // A Clique block that is out of turn need not be late, and a rule alone has no timers.
    let costs_time = scenario.consensus.is_some() && rotation != Rotation::ByHeight;
    let usual_seconds = usual_seconds(&judged).filter(|_| costs_time);
    let is_prompt = |block: &Judged| block.seconds.zip(usual_seconds).is_some_and(|(own, usual)| own <= usual);
    if priorities.is_some()
        && let Some(place) = first_departure(&judged, is_prompt)
    {
        turns.departs_at = log.heights.get(judged[place].block).copied();
        turns.unjudged += (judged.len() - place) as u64;
        judged.truncate(place);
    }
    let is_blamed = |block: &&Judged| block.skipped.iter().any(|node| replay.tenures[*node].contains(&block.block));
    if (costs_time || priorities.is_some()) && judged.len() >= ENOUGH_BLOCKS {
        let remedy = if priorities.is_some() { GIVE_PRIORITIES } else { GIVE_ORDER };
        require!(
            2 * judged.iter().filter(is_blamed).count() <= judged.len(),
            "most of the log's blocks are out of turn; {remedy}"
        );
    }

    let mut gaps = [Vec::new(), Vec::new()];
    for block in &judged {
        let is_guilty = |node: &&usize| replay.tenures[**node].contains(&block.block) && !is_prompt(block);
        let (guilty, doubtful): (Vec<&usize>, Vec<_>) = block.skipped.iter().partition(is_guilty);
        guilty.iter().for_each(|node| turns.missed[**node] += 1);
        doubtful.iter().for_each(|node| turns.unsure[**node] += 1);
        if doubtful.is_empty() || !guilty.is_empty() {
            gaps[usize::from(!guilty.is_empty())].extend(block.seconds);
        }
    }
    Ok(MissedTurns { gaps: gaps.map(|gaps| Series::of(&gaps).estimate()), ..turns })
}

/// A block for which the rotation says who was due.
struct Judged {
    block: usize,
    /// The nodes whose turns came first.
    skipped: Vec<usize>,
    /// How long it took, if the log says.
    seconds: Option<f64>,
}

/// The time within which 99% of the blocks in turn came. A missed turn costs a timeout, so its block takes longer than that.
fn usual_seconds(judged: &[Judged]) -> Option<f64> {
    let mut seconds: Vec<_> =
        judged.iter().filter(|block| block.skipped.is_empty()).filter_map(|block| block.seconds).collect();
    let place = seconds.len().checked_sub(1)? * 99 / 100;
    Some(*seconds.select_nth_unstable_by(place, f64::total_cmp).1)
}

/// Where the chain leaves the priorities, as it does once a power changes. Most blocks out of turn are then not late.
fn first_departure(judged: &[Judged], is_prompt: impl Fn(&Judged) -> bool) -> Option<usize> {
    let out_of_turn = || judged.iter().enumerate().filter(|(_, block)| !block.skipped.is_empty());
    let prompt: Vec<_> = out_of_turn().filter(|(_, block)| is_prompt(block)).map(|(place, _)| place).collect();
    // About one true miss in a hundred looks prompt by chance.
    (prompt.len() >= 3 && 10 * prompt.len() > out_of_turn().count()).then(|| prompt[0])
}

/// Whether a block's timestamp is fixed before its views begin, so that a failed view shows in the next block's.
///
/// CometBFT takes it from the votes on the block before. GoQuorum stamps a block as its height starts.
fn stamps_before_consensus(scenario: &KeyedScenario) -> bool {
    let is_goquorum = scenario
        .consensus
        .as_ref()
        .is_some_and(|consensus| consensus.client == Client::GoQuorum || consensus.protocol.name == "ibft1");
    is_goquorum || scenario.rotation() == Some(Rotation::ByPriority)
}

impl Replay<'_> {
    /// Whether the block comes straight after the log's previous one. A log that has only times is taken to be unbroken.
    fn has_parent(&self, block: usize) -> bool {
        let heights = &self.log.heights;
        block > 0 && heights.get(block).is_none_or(|height| *height == heights[block - 1] + 1)
    }

    /// The signer in turn, if it could have signed and did not. Nothing if the log cannot tell.
    ///
    /// A signer is barred while it has one of the last n/2 blocks. So after one is missed, others lose their turns blamelessly.
    fn skipped_under_clique(&self, block: usize) -> Option<Vec<usize>> {
        let nodes = self.tenures.len();
        let height = self.log.heights[block];
        let due = (height % nodes as u64) as usize;
        if due == self.proposers[block] as usize {
            return Some(Vec::new());
        }
        // Whose turn it is depends on how many signers there are.
        if !self.settled.contains(&block) {
            return None;
        }
        for back in 1..=(nodes as u64 / 2).min(height - 1) {
            let earlier =
                block.checked_sub(back as usize).filter(|earlier| self.log.heights[*earlier] == height - back)?;
            if self.proposers[earlier] as usize == due {
                return Some(Vec::new());
            }
        }
        Some(vec![due])
    }

    /// The time from the previous block's timestamp to this one's, if the log has both.
    fn seconds_before(&self, block: usize) -> Result<Option<f64>, Invalid> {
        let seconds = &self.log.seconds;
        if block >= seconds.len() || !self.has_parent(block) {
            return Ok(None);
        }
        require!(
            seconds[block] >= seconds[block - 1],
            "the block at height {} is earlier than the one before; check the log's times, and their time zone",
            self.log.heights[block]
        );
        Ok(Some(seconds[block] - seconds[block - 1]))
    }
}

/// The nodes from the one that was due up to the proposer, in a rotation by index.
fn skipped_in_order(due: usize, proposer: usize, nodes: usize) -> Vec<usize> {
    (due..).map(|turn| turn % nodes).take_while(|node| *node != proposer).collect()
}

/// CometBFT's priorities, as they stood after one height's first pick.
struct PrioritiesAt {
    priorities: Priorities,
    height: u64,
}

impl PrioritiesAt {
    /// A roster that does not say which height it is of is taken as the chain's genesis.
    fn start(scenario: &KeyedScenario, log: &Log) -> Result<Self, Invalid> {
        let roster = if let Value::File(input) = scenario.get(Key::Roster) { input.roster() } else { None };
        let height = roster.and_then(|roster| roster.priorities_at).unwrap_or(0);
        require!(
            log.heights.last().is_none_or(|last| *last > height),
            "the roster's priorities are of height {height}, which is not before the log's blocks; {GIVE_PRIORITIES}"
        );
        Ok(Self { priorities: Priorities::of(&scenario.validators), height })
    }

    /// The leaders of the views that failed before the proposer's. Nothing for a block from before the priorities.
    fn skipped(&mut self, height: Option<u64>, proposer: usize) -> Result<Option<Vec<usize>>, Invalid> {
        let height = height.unwrap_or(self.height + 1);
        if height <= self.height {
            return Ok(None);
        }
        require!(
            height - self.height <= MOST_SKIPPED_HEIGHTS,
            "height {height} is too far past the priorities of height {}; {GIVE_PRIORITIES}",
            self.height
        );
        let mut due = 0;
        while self.height < height {
            due = self.priorities.increment();
            self.height += 1;
        }
        let mut skipped = Vec::new();
        if due == proposer {
            return Ok(Some(skipped));
        }
        // Failed views move only a copy: the next height starts from the same priorities however many there were.
        let mut within_height = self.priorities.clone();
        while due != proposer {
            skipped.push(due);
            require!(
                skipped.len() < MOST_VIEWS,
                "height {height} does not follow from the roster's priorities; {GIVE_PRIORITIES}"
            );
            due = within_height.increment();
        }
        Ok(Some(skipped))
    }
}
