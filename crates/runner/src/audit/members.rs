//! Who a log's validators are, in the order of their turns, and when each was surely a validator.
//!
//! Validators join and leave, and a log does not say when. One that is yet to join looks just like one that is down. So a turn
//! counts as missed only while its owner was surely a validator: between its first and last blocks, after its last if a roster
//! lists it now, and before its first if it founded the chain.

use std::collections::{BTreeSet, HashMap, HashSet};

use hustings_inputs::{Log, is_address, turn_key};
use hustings_model::Rotation;
use hustings_study::{Key, KeyedScenario, Value};
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid, require};

/// One validator of the model or of the log.
pub struct Member {
    pub name: String,
    address: Option<String>,
    /// Whether the roster lists it, and whether the genesis does.
    is_in_roster: bool,
    is_founder: bool,
}

pub struct Members {
    /// In the order of their turns.
    pub all: Vec<Member>,
    /// By validator of the log: its place among them.
    pub place_of: Vec<usize>,
    has_roster: bool,
}

impl Members {
    /// The model's nodes, and under a rotation by address any others that the log has.
    pub fn of(log: &Log, scenario: &KeyedScenario) -> Result<Self, Invalid> {
        let protocol = scenario.get(Key::Protocol).as_name();
        let mut all = listed(scenario);
        if all.is_empty() {
            all = from_log(log, scenario.nodes(), protocol)?;
        }
        let places = places_by_name(&all);
        let strangers: Vec<_> = log.names.iter().filter(|name| !places.contains_key(&fold_address(name))).collect();
        if let Some(stranger) = strangers.first() {
            let goes_by_address = scenario.rotation().is_some_and(|rotation| rotation != Rotation::ByPriority)
                && all.iter().all(|member| member.address.is_some())
                && strangers.iter().all(|name| is_address(name));
            require!(
                goes_by_address,
                "the log's proposer `{stranger}` is not in the roster or genesis; add it, or audit only the blocks of one validator set"
            );
            require!(
                strangers.len() < log.names.len(),
                "none of the log's proposers, such as `{stranger}`, is in the roster or genesis; give the present validators as a roster"
            );
            all.extend(strangers.into_iter().map(|name| Member::unlisted(name)));
            all.sort_by_cached_key(|member| turn_key(member.address.as_deref().unwrap_or_default(), protocol));
        }
        let places = places_by_name(&all);
        let place_of = log.names.iter().map(|name| places[&fold_address(name)]).collect();
        let members = Self { all, place_of, has_roster: !scenario.get(Key::Roster).is_null() };
        members.check_column(log, scenario)?;
        Ok(members)
    }

    /// A column that names one account for every block is who is paid, unless the chain has only one proposer.
    fn check_column(&self, log: &Log, scenario: &KeyedScenario) -> Result<(), Invalid> {
        let (Some(column), [name]) = (&log.payee_column, &log.names[..]) else { return Ok(()) };
        let is_alone = self.all.len() == 1 && (self.all[0].is_in_roster || self.all[0].is_founder);
        if is_alone || log.counts[0] == 1 || scenario.rotation() == Some(Rotation::SameLeader) {
            return Ok(());
        }
        Err(invalid!(
            "`{column}` is {name} in every block, so it may be who is paid and not the proposer. Give each block's signer in a \
             column `proposer`"
        ))
    }

    /// By member: the blocks of the log during which it was surely a validator. `proposers` has each block's member.
    pub fn tenures(&self, proposers: &[u32]) -> Vec<std::ops::Range<usize>> {
        let mut seen = vec![None; self.all.len()];
        for (block, member) in proposers.iter().enumerate() {
            seen[*member as usize].get_or_insert(block..block).end = block + 1;
        }
        // Once anyone has joined, the founders may have changed too.
        let has_only_founders = self.all.iter().all(|member| member.is_founder);
        let mut tenures = Vec::new();
        for (member, seen) in self.all.iter().zip(seen) {
            let stays = if self.has_roster { member.is_in_roster } else { has_only_founders };
            let was_there = stays && (member.is_founder || seen.is_none());
            let seen = seen.unwrap_or(0..0);
            tenures.push(if was_there { 0 } else { seen.start }..if stays { proposers.len() } else { seen.end });
        }
        tenures
    }

    /// Clique's turns go by the number of signers. If the log fits those in it alone, the others may have joined after it.
    pub fn excuse_absent_signers(&self, tenures: &mut [std::ops::Range<usize>], proposers: &[u32], heights: &[u64]) {
        let seen = Vec::from_iter(proposers.iter().copied().collect::<BTreeSet<_>>());
        let is_in_turn =
            |(proposer, height): &(&u32, &u64)| seen[(**height % seen.len() as u64) as usize] == **proposer;
        if 10 * proposers.iter().zip(heights).filter(is_in_turn).count() < 9 * proposers.len() {
            return;
        }
        for (member, place) in self.all.iter().zip(0..) {
            if !member.is_founder && seen.binary_search(&place).is_err() {
                tenures[place as usize] = 0..0;
            }
        }
    }
}

impl Member {
    fn unlisted(name: &str) -> Self {
        let address = is_address(name).then(|| name.to_owned());
        Self { name: name.to_owned(), address, is_in_roster: false, is_founder: false }
    }
}

/// Those of the roster, or else of the genesis.
fn listed(scenario: &KeyedScenario) -> Vec<Member> {
    let file = |key| if let Value::File(input) = scenario.get(key) { Some(input) } else { None };
    let roster = file(Key::Roster).and_then(|input| input.roster());
    let genesis = file(Key::Genesis).and_then(|input| input.genesis()).filter(|genesis| genesis.lists_founders());
    let founders: HashSet<_> =
        genesis.iter().flat_map(|genesis| &genesis.validators).map(|own| fold_address(own)).collect();
    let mut members = Vec::new();
    for (node, name) in scenario.validators.names.iter().enumerate() {
        let mut member = Member::unlisted(name);
        member.address = roster.and_then(|roster| roster.addresses.get(node).cloned()).or(member.address);
        member.is_in_roster = roster.is_some();
        member.is_founder = member.address.as_ref().is_some_and(|address| founders.contains(&fold_address(address)));
        members.push(member);
    }
    members
}

fn from_log(log: &Log, nodes: usize, protocol: Option<&str>) -> Result<Vec<Member>, Invalid> {
    require!(log.names.len() <= nodes, "nodes: the log has {} validators; give at least that many", log.names.len());
    // Chains take turns in the order of their addresses. Other names say nothing of it, and go as they first lead.
    let mut first_blocks = vec![usize::MAX; log.names.len()];
    for (block, validator) in log.proposers.iter().enumerate().rev() {
        first_blocks[*validator as usize] = block;
    }
    let mut names: Vec<_> = log.names.iter().zip(first_blocks).collect();
    if names.iter().all(|(name, _)| name.parse::<u64>().is_ok() || is_address(name)) {
        names.sort_by_cached_key(|(name, _)| {
            (name.parse::<u64>().ok().filter(|_| !is_address(name)), turn_key(name, protocol))
        });
    } else {
        names.sort_by_key(|(_, first_block)| *first_block);
    }
    let mut members: Vec<_> = names.into_iter().map(|(name, _)| Member::unlisted(name)).collect();
    members.extend((members.len()..nodes).map(|node| Member::unlisted(&format!("unnamed {node}"))));
    Ok(members)
}

/// A log may call a validator by its name or by its address.
fn places_by_name(members: &[Member]) -> HashMap<String, usize> {
    let addresses = members.iter().zip(0..).filter_map(|(member, place)| Some((member.address.as_ref()?, place)));
    // Names go in last, so that one validator's name outranks another's address.
    let names = members.iter().map(|member| &member.name).zip(0..);
    addresses.chain(names).map(|(name, place)| (fold_address(name), place)).collect()
}
