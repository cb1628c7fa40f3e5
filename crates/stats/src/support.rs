//! What the model says of a metric before any trial is run: whether it can vary at all, and by what steps.

use hustings_model::{Basis, FaultKind, Metric, Network, Placement, Range, Role, Scenario};
use hustings_odds::ballot::Vote;
use hustings_odds::timing::timers_hold;

/// The values that a quantity can take in one trial. None is below zero.
#[derive(Debug, Clone, Copy)]
pub struct Support {
    /// Whether it is the same in every trial, by construction. If unsure, this says no.
    pub is_fixed: bool,
    /// Whether it moves in steps, so that most trials may share one value and rare events decide the mean.
    pub is_discrete: bool,
    /// The highest value that it can take.
    pub most: f64,
    /// How far one event that no trial has shown could move a trial. Nothing means as far as its whole value.
    pub event: Option<f64>,
}

impl Default for Support {
    /// That of a time.
    fn default() -> Self {
        Self { is_fixed: false, is_discrete: false, most: f64::INFINITY, event: None }
    }
}

impl Support {
    /// That of a metric in a scenario.
    pub fn of(scenario: &Scenario, network: &Network, metric: Metric) -> Self {
        let is_rounded_to_ticks = metric == Metric::TimeoutMs && scenario.tick_ms() > 0.0;
        let is_election_ballots = metric == Metric::Ballots && scenario.consensus.is_none();
        let most = match metric.range() {
            Range::Share | Range::Pooled => 1.0,
            _ if is_election_ballots => scenario.election.max_ballots.into(),
            Range::Count | Range::Amount | Range::BlockTime => f64::INFINITY,
        };
        Self {
            is_fixed: is_fixed(scenario, network, metric),
            is_discrete: metric.is_discrete() || is_rounded_to_ticks,
            most,
            event: unseen_event(scenario, network, metric),
        }
    }

    /// That of the rounds which a node leads in a trial, if it is not crashed or silent.
    pub fn of_wins(scenario: &Scenario, network: &Network) -> Self {
        let rounds = f64::from(scenario.rounds);
        Self {
            is_fixed: has_fixed_leaders(scenario, network),
            is_discrete: true,
            most: rounds,
            event: Some(if scenario.rounds_are_independent() { 1.0 } else { rounds }),
        }
    }
}

/// How far one event that no trial has shown could move a trial. A metric that is not named here gets a safe size.
fn unseen_event(scenario: &Scenario, network: &Network, metric: Metric) -> Option<f64> {
    let rounds = f64::from(scenario.rounds);
    // Where rounds depend on each other, one event may last the whole trial.
    let share_of_trial = if scenario.rounds_are_independent() { 1.0 / rounds } else { 1.0 };
    match metric {
        // One round that goes to another node changes two counts by one.
        Metric::Mae | Metric::Mse | Metric::Gini => Some(2.0 / scenario.live_nodes() as f64),
        Metric::Dispersion => Some(2.0 / rounds),
        Metric::StallRate | Metric::Ballots => Some(share_of_trial),
        // These are shares of the elected rounds. Those are all the rounds, unless ballots can fail.
        Metric::RepeatRate | Metric::ByzantineShare if scenario.election.max_ballots == 1 => Some(share_of_trial),
        Metric::TimeoutMs => Some(share_of_trial * network.laws[0].at_score(1.0).max(scenario.tick_ms())),
        Metric::Messages | Metric::Bytes | Metric::RecoveryMs => None,
        _ => metric.is_discrete().then_some(1.0),
    }
}

/// How far one rare mishap could move a trial's mean time per block: two timers that run out, and an outage to wait for.
///
/// It is 0 where no timer can run out under a live leader.
pub fn unseen_delay_ms(scenario: &Scenario, network: &Network) -> f64 {
    let Some(consensus) = &scenario.consensus else { return 0.0 };
    // The bound on timers knows nothing of these.
    let has_usual_timers =
        consensus.max_timeout_ms.is_none() && consensus.adaptive_timeout.is_none() && !consensus.costs.any();
    let is_sound = !varies_its_faults(scenario) && has_usual_timers && scenario.election.rule.basis == Basis::Protocol;
    // Where any signer may stand in, no timer ends a view.
    if is_sound && (consensus.protocol.can_fork() || timers_hold(scenario, consensus, network)) {
        return 0.0;
    }
    let timer_ms =
        if consensus.protocol.makes_blocks() { consensus.view_timeout_ms } else { network.laws[0].at_score(0.0) };
    let outage_ms = consensus.disruptions.outage.map_or(0.0, |outage| outage.mean_ms);
    2.0 * (timer_ms + outage_ms) / f64::from(scenario.rounds)
}

/// Whether a node with this role can never lead.
pub fn never_leads(scenario: &Scenario, role: Role) -> bool {
    role == Role::Crashed || (role == Role::Byzantine && scenario.faults.attack.silent)
}

/// A metric that is not named here is taken to vary.
fn is_fixed(scenario: &Scenario, network: &Network, metric: Metric) -> bool {
    let fixed_leaders = has_fixed_leaders(scenario, network);
    let lone_node = scenario.live_nodes() == 1;
    let consensus = scenario.consensus.as_ref();
    match metric {
        Metric::Mae | Metric::Mse | Metric::Gini | Metric::Dispersion => {
            fixed_leaders || lone_node || (scenario.rounds == 1 && scenario.has_equal_stakes())
        }
        Metric::RepeatRate => {
            fixed_leaders || lone_node || (scenario.memory.cooldown > 0 && has_certain_elections(scenario))
        }
        Metric::ByzantineShare => {
            let is_all_or_none = [0, scenario.live_nodes()].contains(&scenario.faults.byzantine.count);
            fixed_leaders || is_all_or_none || never_leads(scenario, Role::Byzantine)
        }
        Metric::TimeoutMs => has_fixed_timeouts(scenario, network),
        Metric::Ballots => fixed_leaders || has_one_ballot(scenario),
        Metric::StallRate => fixed_leaders || has_certain_elections(scenario),
        Metric::Views | Metric::ViewChangeRate => {
            let allows_one_view = consensus.is_some_and(|consensus| {
                consensus.max_views == 1 && !consensus.protocol.can_fork() && !consensus.protocol.is_pipelined
            });
            fixed_leaders || allows_one_view
        }
        Metric::CommitMs | Metric::BlockMs | Metric::Messages | Metric::Bytes | Metric::ThroughputTps => fixed_leaders,
        Metric::ForkRate => lone_node || !consensus.is_some_and(|consensus| consensus.protocol.can_fork()),
        // A node that starts again may have forgotten its votes.
        Metric::SafetyViolations => {
            let mut schedule = consensus.iter().flat_map(|consensus| consensus.disruptions.schedule.iter());
            !scenario.faults.attack.equivocate && schedule.all(|fault| fault.kind != FaultKind::Restart)
        }
        #[allow(unreachable_patterns, reason = "a new metric needs no change here")]
        _ => false,
    }
}

/// Whether two trials can differ in which nodes or messages fail.
fn varies_its_faults(scenario: &Scenario) -> bool {
    scenario.is_disrupted() || scenario.faults.placement == Placement::Random
}

/// Whether no draw has a say in who leads each round or, under a protocol, in anything that happens.
fn has_fixed_leaders(scenario: &Scenario, network: &Network) -> bool {
    if varies_its_faults(scenario) {
        return false;
    }
    let rotates = scenario.rotation().is_some();
    if let Some(consensus) = &scenario.consensus {
        let has_constant_delays = consensus.links.jitter().constant().is_some() || scenario.nodes() == 1;
        // Messages that arrive together are checked in an order that is drawn.
        let has_fixed_work =
            consensus.costs.load_tps.is_none() && !consensus.costs.has_processors() && !consensus.costs.relay;
        return rotates && consensus.protocol.has_views() && has_constant_delays && has_fixed_work;
    }
    let cannot_tie_with_a_rusher = || network.laws.iter().all(|law| law.cdf(0.0) == 0.0);
    rotates || (rusher_always_wins(scenario) && scenario.faults.byzantine.count == 1 && cannot_tie_with_a_rusher())
}

/// Whether the node with the lowest timeout always leads.
fn lowest_always_wins(scenario: &Scenario) -> bool {
    let is_by_messages = Metric::SplitRate.is_measured_in(scenario);
    let ranks_timeouts = scenario.election.score.is_none();
    Vote::of(scenario.election.rule) == Some(Vote::Unopposed)
        && ranks_timeouts
        && !varies_its_faults(scenario)
        && !is_by_messages
}

fn rusher_always_wins(scenario: &Scenario) -> bool {
    lowest_always_wins(scenario) && scenario.faults.attack.rush && scenario.memory.cooldown == 0
}

fn has_fixed_timeouts(scenario: &Scenario, network: &Network) -> bool {
    if scenario.faults.attack.rush {
        return rusher_always_wins(scenario) || scenario.faults.byzantine.count == scenario.live_nodes();
    }
    let all_constant = network.laws.iter().all(|law| law.constant().is_some());
    all_constant && (network.has_one_law() || lowest_always_wins(scenario) || has_fixed_leaders(scenario, network))
}

/// Whether chance cannot decide if a round has a leader: either all have one, or none has.
fn has_certain_elections(scenario: &Scenario) -> bool {
    let all_can_rest = scenario.memory.cooldown as usize >= scenario.live_nodes();
    if scenario.consensus.is_some() || scenario.is_disrupted() || all_can_rest {
        return false;
    }
    let election = &scenario.election;
    if election.rule.always_chooses {
        // A pick can fall on a crashed node.
        return election.rule.basis != Basis::Pick || scenario.faults.crashed.count == 0;
    }
    // A lone candidate gets every vote, unless a bloc abstains.
    let reaches_a_lone_candidate = match Vote::of(election.rule) {
        Some(Vote::Runoff) => election.pool.next_power_of_two().ilog2() < election.max_ballots,
        Some(Vote::Quorum) => election.pool == 1,
        _ => false,
    };
    reaches_a_lone_candidate && !scenario.votes_as_bloc()
}

fn has_one_ballot(scenario: &Scenario) -> bool {
    let holds_no_more = scenario.consensus.is_none() && scenario.election.max_ballots == 1;
    holds_no_more || (has_certain_elections(scenario) && scenario.election.pool == 1)
}
