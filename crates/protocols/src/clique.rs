//! Clique: signers take turns, stand in after a random wait, and follow the heaviest chain.

use std::cmp::Ordering;

use hustings_model::Client;
use hustings_model::protocol::timestamp_ms;
use hustings_sim::{Block, Blueprint, Kind, Leader, Message, Node, Replica, Settings, retry_after_ms};
use rand::RngExt;

use crate::checks::Checks;

const BLOCK: Kind = Kind::new("block");

const SEAL_TIMER: usize = 0;
const CHECK_TIMER: usize = 1;
/// Stands in for block sync: a node whose chain stands still announces it again.
const ANNOUNCE_TIMER: usize = 2;

#[derive(Default)]
pub struct Signer {
    head: Option<Block>,
    /// The height of its own latest block in that chain, if that is recent.
    signed: Option<u32>,
    /// When the next block is due, and when it first was.
    due_ms: f64,
    stands_since_ms: f64,
    checks: Checks,
}

/// The turns since this signer's, for the block at this height. Clique numbers blocks from 1.
#[inline]
fn turns_since(signer: usize, height: u32, nodes: usize) -> u32 {
    (height + 1 + (nodes - signer) as u32) % nodes as u32
}

/// A signer may sign one of any ⌊n/2⌋ + 1 blocks in a row.
#[inline]
fn may_sign(height: u32, signed: Option<u32>, nodes: usize) -> bool {
    signed.is_none_or(|signed| (height - signed) as usize > nodes / 2)
}

/// How long a chain stands still before it is announced again, if every signer would have sealed within this time.
fn patience_ms(longest_ms: f64) -> f64 {
    retry_after_ms(0.0).max(2.0 * longest_ms)
}

impl Signer {
    /// The heavier chain wins, and then the shorter. Each client has its own way with a tie.
    #[inline]
    fn prefers(&self, block: &Block, is_new: bool, node: &mut Node) -> bool {
        let Some(head) = &self.head else { return true };
        match block.chain_weight().cmp(&head.chain_weight()).then(head.height().cmp(&block.height())) {
            Ordering::Equal if block == head => false,
            Ordering::Equal if node.settings().consensus.client == Client::Besu => {
                let nodes = node.settings().nodes;
                let rank = |block: &Block| (turns_since(block.proposer(), block.height(), nodes), block.id());
                rank(block) > rank(head)
            }
            Ordering::Equal if head.proposer() == node.id() || !is_new => false,
            Ordering::Equal => block.proposer() == node.id() || node.rng().random(),
            order => order == Ordering::Greater,
        }
    }

    #[inline]
    fn import(&mut self, message: &Message, node: &mut Node) {
        let Some(block) = &message.block else { return };
        if !self.prefers(block, message.is_counted, node) {
            return;
        }
        node.adopt(self.head.as_ref(), block);
        if block.proposer() == node.id() {
            self.signed = Some(block.height());
        } else if !block.follows(self.head.as_ref()) {
            let mut recent = std::iter::successors(block.parent(), Block::parent).take(node.settings().nodes / 2);
            self.signed = recent.find(|block| block.proposer() == node.id()).map(|block| block.height());
        }
        self.head = Some(block.clone());
        self.start(node);
    }

    /// Sets the timer for its own block. Returns the longest that any signer takes.
    #[inline]
    fn wait_to_seal(&mut self, node: &mut Node) -> f64 {
        let Settings { consensus, nodes, .. } = *node.settings();
        let height = Block::height_after(self.head.as_ref());
        let parent_ms = self.head.as_ref().map_or(0.0, Block::timestamp_ms);
        self.due_ms = node.now_ms().max(node.period_ends_ms(self.head.as_ref(), parent_ms));
        let half = if consensus.client == Client::Besu { nodes as f64 / 2.0 } else { (nodes / 2) as f64 };
        let longest_wait_ms = (half + 1.0) * consensus.view_timeout_ms;
        let is_in_turn = turns_since(node.id(), height, nodes) == 0;
        if is_in_turn {
            node.take_turn();
        }
        if node.is_silent() || !may_sign(height, self.signed, nodes) {
            node.stop_timer(SEAL_TIMER);
        } else {
            let wait_ms = if is_in_turn { 0.0 } else { longest_wait_ms * node.rng().random::<f64>() };
            let seals_ms = match consensus.client {
                Client::Besu => self.due_ms + wait_ms + node.processing_ms(),
                Client::GoQuorum => (self.due_ms + wait_ms).max(node.now_ms() + node.processing_ms()),
            };
            node.set_timer(SEAL_TIMER, seals_ms);
        }
        longest_wait_ms + consensus.processing_ms
    }

    fn seal(&mut self, node: &mut Node) {
        let Settings { consensus, nodes, .. } = *node.settings();
        let is_in_turn = turns_since(node.id(), Block::height_after(self.head.as_ref()), nodes) == 0;
        let view = u32::from(!is_in_turn);
        let stamp_ms = timestamp_ms(self.due_ms, consensus.block_period_ms, 1);
        let mut blueprint = Blueprint::new(self.head.clone(), view, stamp_ms, Leader::unelected(node.id()));
        blueprint.weight = if is_in_turn { 2 } else { 1 };
        let block = node.seal(&blueprint, self.due_ms);
        node.broadcast(Message::about(BLOCK, &block, view).with_transactions());
    }

    fn announce(&mut self, node: &mut Node) {
        if let Some(head) = &self.head {
            node.broadcast(Message::about(BLOCK, head, head.view()).with_transactions().uncounted());
        }
        let patience_ms = patience_ms(self.wait_to_seal(node));
        let waited_ms = node.now_ms() - self.stands_since_ms;
        // It gives up when a timer that doubled with each of `max_views` views would.
        if waited_ms < patience_ms * (2f64.powi(node.settings().consensus.max_views as i32) - 1.0) {
            node.set_timer(ANNOUNCE_TIMER, self.due_ms + patience_ms.max(retry_after_ms(waited_ms)));
        }
    }
}

impl Replica for Signer {
    const TIMERS: &[&str] = &["seal", "check", "announce"];

    fn new(_: &Settings) -> Self {
        Self::default()
    }

    #[inline]
    fn start(&mut self, node: &mut Node) {
        let longest_ms = self.wait_to_seal(node);
        self.stands_since_ms = self.due_ms;
        if node.settings().may_miss_messages {
            node.set_timer(ANNOUNCE_TIMER, self.due_ms + patience_ms(longest_ms));
        }
    }

    fn restart(&mut self, node: &mut Node) {
        self.checks.clear();
        self.start(node);
    }

    #[inline]
    fn on_message(&mut self, from: usize, message: &Message, node: &mut Node) {
        if self.checks.passes_at_once(from, message, CHECK_TIMER, node) {
            self.import(message, node);
        }
    }

    fn on_timer(&mut self, timer: usize, node: &mut Node) {
        match timer {
            SEAL_TIMER if node.is_cut_off() => {}
            SEAL_TIMER => self.seal(node),
            CHECK_TIMER => {
                if let Some(check) = self.checks.finish(CHECK_TIMER, node) {
                    self.import(&check.message, node);
                }
            }
            _ => self.announce(node),
        }
    }
}

/// The cases of EIP-225, with signers A, B and C as 0, 1 and 2.
#[test]
fn recent_signers_are_barred() {
    let first_failure = |nodes: usize, signers: &[usize]| {
        let signed = |height: usize| signers[..height].iter().rposition(|signer| *signer == signers[height]);
        (0..signers.len()).find(|&height| !may_sign(height as u32, signed(height).map(|at| at as u32), nodes))
    };
    assert_eq!(first_failure(2, &[0, 1, 0, 1]), None);
    assert_eq!(first_failure(2, &[0, 0]), Some(1));
    assert_eq!(first_failure(3, &[0, 1, 0, 0]), Some(3));
}
