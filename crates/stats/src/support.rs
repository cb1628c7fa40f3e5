//! What the model says of a metric before any trial is run: whether it can vary at all, and by what steps.

use hustings_model::rule::RuleKind;
use hustings_model::timing::Timing;
use hustings_model::{Key, Links, Metric, Network, Protocol, Role, Scenario};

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
    pub fn of(scenario: &Scenario, network: &Network, metric: Metric) -> Self {
        let rounds = f64::from(scenario.rounds());
        let max_ballots = f64::from(scenario.max_ballots());
        // Where rounds depend on each other, one event may last the whole trial.
        let share_of_trial = if scenario.rounds_are_independent() { 1.0 / rounds } else { 1.0 };
        let stepped = |event: f64, most: f64| Self { is_fixed: false, is_discrete: true, most, event: Some(event) };
        let support = match metric {
            // One round that goes to another node changes two counts by one.
            Metric::Mae | Metric::Mse | Metric::Gini => stepped(2.0 / scenario.live_nodes() as f64, f64::INFINITY),
            Metric::Dispersion => stepped(2.0 / rounds, f64::INFINITY),
            Metric::StallRate | Metric::ViewChangeRate => stepped(share_of_trial, 1.0),
            // These are shares of the elected rounds, which may be few.
            Metric::RepeatRate | Metric::ByzantineShare => {
                stepped(if max_ballots > 1.0 { 1.0 } else { share_of_trial }, 1.0)
            }
            Metric::Ballots if scenario.protocol().is_none() => stepped(share_of_trial, max_ballots),
            Metric::Ballots | Metric::Views | Metric::ForkRate | Metric::SafetyViolations => {
                stepped(1.0, f64::INFINITY)
            }
            Metric::Messages => Self { is_discrete: true, ..Self::default() },
            Metric::TimeoutMs => Self {
                is_discrete: scenario.real(Key::TickMs) > 0.0,
                event: Some(share_of_trial * network.laws[0].at_score(1.0).max(scenario.real(Key::TickMs))),
                ..Self::default()
            },
            Metric::CommitMs | Metric::BlockMs => Self::default(),
        };
        Self { is_fixed: is_fixed(scenario, network, metric), ..support }
    }

    /// That of the rounds which a node leads in a trial, if it is not crashed or silent.
    pub fn of_wins(scenario: &Scenario, network: &Network) -> Self {
        let rounds = f64::from(scenario.rounds());
        Self {
            is_fixed: has_fixed_leaders(scenario, network),
            is_discrete: true,
            most: rounds,
            event: Some(if scenario.rounds_are_independent() { 1.0 } else { rounds }),
        }
    }
}

/// How far one rare mishap could move a trial's mean time per block: two timers that run out, and an outage to wait for.
///
/// It is 0 where no timer can run out under a live leader.
pub fn unseen_delay_ms(scenario: &Scenario, network: &Network) -> f64 {
    let Some(protocol) = scenario.protocol() else { return 0.0 };
    let is_sound = !scenario.drops_messages() && scenario.rule().kind == RuleKind::Native;
    // Clique has no timer that ends a view.
    if is_sound && (protocol == Protocol::Clique || Timing::new(scenario, network, protocol).timers_hold(network)) {
        return 0.0;
    }
    let timer_ms = match protocol {
        Protocol::Raft => network.laws[0].at_score(0.0),
        _ => scenario.real(Key::ViewTimeoutMs),
    };
    2.0 * (timer_ms + scenario.real(Key::OutageMs)) / f64::from(scenario.rounds())
}

/// Whether the node can never lead.
pub fn never_leads(scenario: &Scenario, role: Role) -> bool {
    role == Role::Crashed || (role == Role::Byzantine && scenario.is(Key::Attack, "silent"))
}

fn is_fixed(scenario: &Scenario, network: &Network, metric: Metric) -> bool {
    let fixed_leaders = has_fixed_leaders(scenario, network);
    let lone_node = scenario.live_nodes() == 1;
    let byzantine = scenario.count(Key::Byzantine);
    match metric {
        Metric::Mae | Metric::Mse | Metric::Gini | Metric::Dispersion => {
            fixed_leaders || lone_node || (scenario.rounds() == 1 && scenario.has_equal_stakes())
        }
        Metric::RepeatRate => {
            fixed_leaders || lone_node || (scenario.count(Key::Cooldown) > 0 && has_certain_elections(scenario))
        }
        Metric::ByzantineShare => {
            let is_all_or_none = byzantine == 0 || byzantine == scenario.live_nodes();
            fixed_leaders || is_all_or_none || never_leads(scenario, Role::Byzantine)
        }
        Metric::TimeoutMs => has_fixed_timeouts(scenario, network),
        Metric::Ballots => fixed_leaders || has_one_ballot(scenario),
        Metric::StallRate => fixed_leaders || has_certain_elections(scenario),
        Metric::Views | Metric::ViewChangeRate => {
            let counts_views_by_height =
                !matches!(scenario.protocol(), Some(Protocol::Clique | Protocol::ChainedHotstuff));
            fixed_leaders || (scenario.count(Key::MaxViews) == 1 && counts_views_by_height)
        }
        Metric::CommitMs | Metric::BlockMs | Metric::Messages => fixed_leaders,
        Metric::ForkRate => scenario.protocol() != Some(Protocol::Clique) || lone_node,
        Metric::SafetyViolations => !scenario.is(Key::Attack, "equivocate"),
    }
}

/// Whether no draw has a say in who leads each round or, under a protocol, in anything that happens.
fn has_fixed_leaders(scenario: &Scenario, network: &Network) -> bool {
    if scenario.drops_messages() {
        return false;
    }
    let kind = scenario.rule().kind;
    let rotates = matches!(kind, RuleKind::RoundRobin | RuleKind::Priority | RuleKind::Native);
    match scenario.protocol() {
        Some(Protocol::Clique | Protocol::Raft) => false,
        Some(_) => {
            let has_constant_links = Links::of(scenario).is_ok_and(|links| links.jitter.constant().is_some());
            rotates && (has_constant_links || scenario.nodes() == 1)
        }
        None => {
            let cannot_tie = || network.laws.iter().all(|law| law.cdf(0.0) == 0.0);
            rotates || (rusher_always_wins(scenario) && scenario.count(Key::Byzantine) == 1 && cannot_tie())
        }
    }
}

fn rusher_always_wins(scenario: &Scenario) -> bool {
    scenario.rule().kind == RuleKind::Min
        && scenario.rushes()
        && !scenario.drops_messages()
        && scenario.count(Key::Cooldown) == 0
}

fn has_fixed_timeouts(scenario: &Scenario, network: &Network) -> bool {
    if scenario.rushes() {
        return rusher_always_wins(scenario) || scenario.count(Key::Byzantine) == scenario.live_nodes();
    }
    let all_constant = network.laws.iter().all(|law| law.constant().is_some());
    let lowest_always_wins = scenario.rule().kind == RuleKind::Min && !scenario.drops_messages();
    all_constant && (network.has_one_law() || lowest_always_wins || has_fixed_leaders(scenario, network))
}

/// Whether chance cannot decide if a round has a leader: either all have one, or none has.
fn has_certain_elections(scenario: &Scenario) -> bool {
    if scenario.protocol().is_some()
        || scenario.drops_messages()
        || scenario.count(Key::Cooldown) >= scenario.live_nodes()
    {
        return false;
    }
    let pool = scenario.pool_size();
    match scenario.rule().kind {
        RuleKind::Min | RuleKind::Plurality | RuleKind::RoundRobin | RuleKind::Priority => true,
        RuleKind::Lottery | RuleKind::Reputation => scenario.count(Key::Crashed) == 0,
        // A lone candidate gets every vote, unless a bloc abstains.
        RuleKind::Quorum => pool == 1 && !scenario.votes_as_bloc(),
        RuleKind::Runoff => pool.next_power_of_two().ilog2() < scenario.max_ballots() && !scenario.votes_as_bloc(),
        RuleKind::Native | RuleKind::Custom => false,
    }
}

fn has_one_ballot(scenario: &Scenario) -> bool {
    let holds_no_more = scenario.protocol().is_none() && scenario.max_ballots() == 1;
    holds_no_more || (has_certain_elections(scenario) && scenario.pool_size() == 1)
}
