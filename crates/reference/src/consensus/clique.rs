//! Clique: signers take turns, stand in after a random wait, and follow the heaviest chain.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;

use hustings_model::engine::{Reporter, Stopped};
use hustings_model::protocol::timestamp_ms;
use rand::RngExt;

use super::ledger::Ledger;
use super::{Block, Message, Node, Replica, Simulator};

const SEAL_TIMER: usize = 0;
const CHECK_TIMER: usize = 1;
/// Stands in for block sync: a node whose chain stands still announces it again.
const ANNOUNCE_TIMER: usize = 2;

pub struct Link {
    block: Block,
    /// From 1. The genesis block is at 0.
    height: u32,
    difficulty: u64,
    /// The heights since its signer's turn, then a random number in place of its hash.
    tie_break: (usize, u64),
    due_ms: f64,
    parent: RefCell<Option<Rc<Link>>>,
    /// By node: whether it has the block. And when a majority first did.
    holders: RefCell<Vec<bool>>,
    held_by: Cell<u64>,
    majority_ms: Cell<f64>,
}

#[derive(Clone)]
pub struct Head(Rc<Link>);

impl fmt::Debug for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "block {} by {}, total difficulty {}", self.0.height, self.0.block.proposer, self.0.difficulty)
    }
}

impl Message for Head {}

impl Head {
    fn ancestry(&self) -> impl Iterator<Item = Rc<Link>> + use<> {
        std::iter::successors(Some(self.0.clone()), |link| link.parent.borrow().clone())
            .take_while(|link| link.height > 0)
    }

    /// EIP-3436: the most difficulty wins, then the shorter chain, then the tie-break.
    fn beats(&self, other: &Self) -> bool {
        (self.0.difficulty, other.0.height, self.0.tie_break) > (other.0.difficulty, self.0.height, other.0.tie_break)
    }
}

/// A signer may sign one of any ⌊n/2⌋ + 1 blocks in a row. `recent` starts from the latest.
pub fn may_sign(signer: usize, recent: impl Iterator<Item = usize>, nodes: usize) -> bool {
    recent.take(nodes / 2).all(|other| other != signer)
}

/// What the onlooker sees. Clique has no finality, so a block counts once it is too deep to be undone.
struct Canon {
    best: Head,
    /// The blocks sealed at each height that does not count yet.
    sealed: VecDeque<u64>,
    last_ms: f64,
}

impl Canon {
    fn settle(&mut self, depth: usize, ledger: &mut Ledger, nodes: usize) {
        let settled = ledger.chain.blocks;
        let deep: Vec<_> = self.best.ancestry().take_while(|link| link.height > settled).skip(depth).collect();
        for link in deep.iter().rev().take_while(|link| link.majority_ms.get().is_finite()) {
            if !ledger.is_complete() {
                ledger.chain.forks += self.sealed.pop_front().map_or(0, |sealed| sealed - 1);
                ledger.mark_due(link.height - 1, link.due_ms);
                self.last_ms = self.last_ms.max(link.majority_ms.get());
                let in_turn = link.height as usize % nodes == usize::from(link.block.proposer);
                ledger.close(link.block, if in_turn { 1 } else { 2 }, self.last_ms);
            }
            if depth > 0 {
                link.parent.take();
            }
        }
    }
}

struct Signer {
    canon: Rc<RefCell<Canon>>,
    head: Head,
    due_ms: f64,
    offered: VecDeque<(f64, Head)>,
    announcements: u32,
}

/// A minority can seal at most ⌊n/2⌋ blocks, of difficulty 2 at most, so no rival chain undoes more than this.
fn depth(nodes: usize) -> usize {
    nodes + 8
}

pub fn run(mut world: Simulator<Head>, reporter: &mut Reporter) -> Result<Ledger, Stopped> {
    let nodes = world.rules.nodes;
    let genesis = Head(Rc::new(Link {
        block: Block::default(),
        height: 0,
        difficulty: 0,
        tie_break: (0, 0),
        due_ms: 0.0,
        parent: None.into(),
        holders: Vec::new().into(),
        held_by: 0.into(),
        majority_ms: 0.0.into(),
    }));
    let canon = Rc::new(RefCell::new(Canon { best: genesis.clone(), sealed: VecDeque::new(), last_ms: 0.0 }));
    let signer = |_| Signer {
        canon: canon.clone(),
        head: genesis.clone(),
        due_ms: 0.0,
        offered: VecDeque::new(),
        announcements: 0,
    };
    world.play(&mut (0..nodes).map(signer).collect::<Vec<_>>(), reporter)?;
    canon.borrow_mut().settle(0, &mut world.ledger, nodes);
    Ok(world.ledger)
}

impl Signer {
    fn import(&mut self, head: Head, node: &mut Node<Head>) {
        for link in head.ancestry().take_while(|link| !std::mem::replace(&mut link.holders.borrow_mut()[node.id], true))
        {
            link.held_by.set(link.held_by.get() + 1);
            if link.held_by.get() == node.rules().quorum {
                link.majority_ms.set(node.now_ms());
            }
        }
        if head.beats(&self.head) {
            (self.head, self.announcements) = (head, 0);
            self.start(node);
        }
    }

    fn seal(&mut self, node: &mut Node<Head>) {
        let (parent, nodes, mut canon) = (self.head.0.clone(), node.rules().nodes, self.canon.borrow_mut());
        let timestamp_ms = timestamp_ms(self.due_ms, node.rules().period_ms, 1);
        let head = Head(Rc::new(Link {
            block: Block {
                proposer: node.id as u16,
                timestamp_ms,
                timeout_ms: f64::NAN,
                ballots: f64::NAN,
                ..Block::default()
            },
            height: parent.height + 1,
            difficulty: parent.difficulty + 1 + u64::from((parent.height + 1) as usize % nodes == node.id),
            tie_break: (((parent.height + 1) as usize + nodes - node.id) % nodes, node.world.rng.random()),
            due_ms: self.due_ms,
            holders: vec![false; nodes].into(),
            held_by: 0.into(),
            majority_ms: f64::INFINITY.into(),
            parent: Some(parent).into(),
        }));
        if let Some(place) = (head.0.height - 1).checked_sub(node.world.ledger.chain.blocks).map(|place| place as usize)
        {
            let length = canon.sealed.len().max(place + 1);
            canon.sealed.resize(length, 0);
            canon.sealed[place] += 1;
        } else {
            node.world.ledger.chain.forks += u64::from(head.0.height <= node.rules().rounds);
        }
        if head.beats(&canon.best) {
            canon.best = head.clone();
            canon.settle(depth(nodes), &mut node.world.ledger, nodes);
            // A chain that no majority ever hears of must not grow for ever.
            node.world.winding_down = node.world.ledger.is_complete()
                || (head.0.height - node.world.ledger.chain.blocks) as usize > 4 * depth(nodes);
        }
        let height = head.0.height - 1;
        node.broadcast(head, Some(height));
    }
}

impl Replica for Signer {
    type Message = Head;

    fn start(&mut self, node: &mut Node<Head>) {
        let (rules, id) = (node.rules(), node.id);
        let (nodes, longest_wait_ms, processing_ms) =
            (rules.nodes, (rules.nodes / 2 + 1) as f64 * rules.timeout_ms, rules.processing_ms);
        self.due_ms = node.now_ms().max(self.head.0.block.timestamp_ms + rules.period_ms);
        let wait_ms = if (self.head.0.height + 1) as usize % nodes == id {
            0.0
        } else {
            longest_wait_ms * node.world.rng.random::<f64>()
        };
        let may_seal =
            !node.is_silent() && may_sign(id, self.head.ancestry().map(|link| link.block.proposer.into()), nodes);
        node.set_timer(SEAL_TIMER, if may_seal { self.due_ms + processing_ms + wait_ms } else { f64::INFINITY });
        let patience_ms = (2.0 * (longest_wait_ms + processing_ms)).max(1000.0) * 2f64.powi(self.announcements as i32);
        node.set_timer(
            ANNOUNCE_TIMER,
            if self.announcements < node.rules().max_views { self.due_ms + patience_ms } else { f64::INFINITY },
        );
    }

    fn receive(&mut self, from: usize, head: &Head, node: &mut Node<Head>) {
        if from == node.id || node.rules().processing_ms == 0.0 {
            return self.import(head.clone(), node);
        }
        self.offered.push_back((node.now_ms() + node.rules().processing_ms, head.clone()));
        node.set_timer(CHECK_TIMER, self.offered[0].0);
    }

    fn expire(&mut self, slot: usize, node: &mut Node<Head>) {
        match slot {
            SEAL_TIMER if node.is_down() => {}
            SEAL_TIMER => self.seal(node),
            CHECK_TIMER => {
                self.offered.pop_front().into_iter().for_each(|(_, head)| self.import(head, node));
                self.offered.front().inspect(|next| node.set_timer(CHECK_TIMER, next.0));
            }
            _ => {
                self.announcements += 1;
                node.broadcast(self.head.clone(), None);
                self.start(node);
            }
        }
    }
}

/// The cases of EIP-225, with signers A, B and C as 0, 1 and 2.
#[test]
fn clique_bars_recent_signers() {
    let first_failure = |nodes, blocks: &[usize]| {
        (0..blocks.len())
            .find(|height| !may_sign(blocks[*height], blocks[..*height].iter().rev().copied(), nodes))
            .map(|height| height + 1)
    };
    assert_eq!(
        [first_failure(2, &[0, 1, 0, 1]), first_failure(2, &[0, 0]), first_failure(3, &[0, 1, 0, 0])],
        [None, Some(2), Some(4)]
    );
}
