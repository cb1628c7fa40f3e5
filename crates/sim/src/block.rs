//! Blocks, as far as consensus cares.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;

use crate::costs::Payload;
use crate::leaders::Leader;

/// A block, which links to its parent. It is cheap to clone, and two are equal only if they are the same block.
#[derive(Clone)]
pub struct Block(Rc<Body>);

/// What a new block is made from.
#[derive(Debug, Clone)]
pub struct Blueprint {
    /// The block that it follows. Nothing for the first.
    pub parent: Option<Block>,
    /// An equivocator makes two blocks. If this is set, one follows each parent.
    pub other_parent: Option<Block>,
    /// The view in which it is first proposed.
    pub view: u32,
    /// Its timestamp.
    pub timestamp_ms: f64,
    /// Its proposer, and the election that chose it.
    pub leader: Leader,
    /// What it adds to the weight of its chain, where the heaviest chain wins.
    pub weight: u64,
}

impl Blueprint {
    /// For a block with one parent and no weight.
    pub fn new(parent: Option<Block>, view: u32, timestamp_ms: f64, leader: Leader) -> Self {
        Self { parent, other_parent: None, view, timestamp_ms, leader, weight: 0 }
    }
}

struct Body {
    id: u64,
    height: u32,
    view: u32,
    timestamp_ms: f64,
    chain_weight: u64,
    leader: Leader,
    parent_view: Option<u32>,
    /// The monitor cuts this link long after the block is committed, so that the chain does not stay in memory.
    parent: RefCell<Option<Block>>,
    payload: Payload,
    twin: Twin,
    adoption: Adoption,
}

/// An equivocator makes two blocks. It and the other equivocators hold the second, which leads to the first.
enum Twin {
    Single,
    First,
    Second(Block),
}

/// What the monitor notes of a block that may yet be undone.
pub(crate) struct Adoption {
    pub due_ms: Cell<f64>,
    /// The nodes that have it in their chain now, and when a majority first did.
    pub holders: Cell<u64>,
    pub majority_ms: Cell<f64>,
}

impl Block {
    /// It takes this id, and the next one too if it has a twin.
    pub(crate) fn new(id: u64, blueprint: &Blueprint, payload: Payload, has_twin: bool) -> Self {
        if !has_twin {
            return Self::with_parent(id, blueprint, payload, &blueprint.parent, Twin::Single);
        }
        let mut parents = [&blueprint.parent, &blueprint.parent];
        if let Some(other) = &blueprint.other_parent {
            parents[usize::from(other.first_twin().is_some())] = &blueprint.other_parent;
        }
        let first = Self::with_parent(id, blueprint, payload, parents[0], Twin::First);
        Self::with_parent(id + 1, blueprint, payload, parents[1], Twin::Second(first))
    }

    fn with_parent(id: u64, blueprint: &Blueprint, payload: Payload, parent: &Option<Block>, twin: Twin) -> Self {
        Self(Rc::new(Body {
            id,
            height: Self::height_after(parent.as_ref()),
            view: blueprint.view,
            timestamp_ms: blueprint.timestamp_ms,
            chain_weight: parent.as_ref().map_or(0, Self::chain_weight) + blueprint.weight,
            leader: blueprint.leader,
            parent_view: parent.as_ref().map(Self::view),
            parent: RefCell::new(parent.clone()),
            payload,
            twin,
            adoption: Adoption { due_ms: Cell::new(0.0), holders: Cell::new(0), majority_ms: Cell::new(f64::INFINITY) },
        }))
    }

    /// The height of a block that would follow this one, or of the first block.
    #[inline]
    pub fn height_after(parent: Option<&Self>) -> u32 {
        parent.map_or(0, |parent| parent.height() + 1)
    }

    /// A number that no other block of the trial has. It is never 0.
    #[inline]
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The blocks before it.
    #[inline]
    pub fn height(&self) -> u32 {
        self.0.height
    }

    /// The view in which it was first proposed.
    #[inline]
    pub fn view(&self) -> u32 {
        self.0.view
    }

    /// The node that made it.
    #[inline]
    pub fn proposer(&self) -> usize {
        self.0.leader.node
    }

    /// Its timestamp.
    #[inline]
    pub fn timestamp_ms(&self) -> f64 {
        self.0.timestamp_ms
    }

    /// The transactions in it.
    #[inline]
    pub fn txs(&self) -> u64 {
        self.0.payload.txs
    }

    /// Its weight and that of all blocks before it.
    #[inline]
    pub fn chain_weight(&self) -> u64 {
        self.0.chain_weight
    }

    /// The block before it. Nothing for the first block, or if that one was committed hundreds of blocks ago.
    #[inline]
    pub fn parent(&self) -> Option<Self> {
        self.0.parent.borrow().clone()
    }

    /// Whether it was built on this block, or is the first block and that is nothing.
    #[inline]
    pub fn follows(&self, parent: Option<&Self>) -> bool {
        self.height() == Self::height_after(parent) && self.0.parent.borrow().as_ref() == parent
    }

    /// The view of the block before it.
    #[inline]
    pub fn parent_view(&self) -> Option<u32> {
        self.0.parent_view
    }

    /// The views since its parent's, where views are numbered through the whole chain. It is 1 if none failed.
    #[inline]
    pub fn views_since_parent(&self) -> u32 {
        self.view() + 1 - self.0.parent_view.map_or(0, |view| view + 1)
    }

    /// Whether an equivocator made it, along with another.
    #[inline]
    pub fn has_twin(&self) -> bool {
        !matches!(self.0.twin, Twin::Single)
    }

    #[inline]
    pub(crate) fn first_twin(&self) -> Option<&Self> {
        if let Twin::Second(first) = &self.0.twin { Some(first) } else { None }
    }

    #[inline]
    pub(crate) fn payload(&self) -> &Payload {
        &self.0.payload
    }

    pub(crate) fn leader(&self) -> Leader {
        self.0.leader
    }

    #[inline]
    pub(crate) fn adoption(&self) -> &Adoption {
        &self.0.adoption
    }

    pub(crate) fn forget_parent(&self) {
        self.0.parent.take();
        if let Some(first) = self.first_twin() {
            first.forget_parent();
        }
    }
}

impl PartialEq for Block {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Block {}

/// `3@1` is the block that node 3 made in view 1. Twins end in `a` and `b`.
impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = match self.0.twin {
            Twin::Single => "",
            Twin::First => "a",
            Twin::Second(_) => "b",
        };
        write!(f, "{}@{}{letter}", self.proposer(), self.view())
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} at height {}", self.height())
    }
}
