//! The least that Malachite needs to know of a chain: numbered nodes, named blocks, and no signatures.

use std::convert::Infallible;
use std::fmt;

use malachite_types::{self as types, LinearTimeouts, NilOrVal, Round, SignedExtension, VoteType};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chain;

/// A node or a height.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(pub usize);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block(pub String);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposal {
    pub round: Round,
    pub block: Block,
    pub pol_round: Round,
    pub proposer: Number,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Vote {
    pub kind: VoteType,
    pub round: Round,
    pub block: NilOrVal<String>,
    pub voter: Number,
}

/// Each has one vote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Validators(pub Vec<Number>);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl types::Context for Chain {
    type Address = Number;
    type Height = Number;
    type ProposalPart = Block;
    type Proposal = Proposal;
    type Validator = Number;
    type ValidatorSet = Validators;
    type Timeouts = LinearTimeouts;
    type Value = Block;
    type Vote = Vote;
    type Extension = ();
    type SigningScheme = Self;

    fn select_proposer<'a>(&self, validators: &'a Validators, _: Number, round: Round) -> &'a Number {
        &validators.0[round.as_i64() as usize % validators.0.len()]
    }

    fn new_proposal(&self, _: Number, round: Round, block: Block, pol_round: Round, proposer: Number) -> Proposal {
        Proposal { round, block, pol_round, proposer }
    }

    fn new_prevote(&self, _: Number, round: Round, block: NilOrVal<String>, voter: Number) -> Vote {
        Vote { kind: VoteType::Prevote, round, block, voter }
    }

    fn new_precommit(&self, _: Number, round: Round, block: NilOrVal<String>, voter: Number) -> Vote {
        Vote { kind: VoteType::Precommit, round, block, voter }
    }
}

impl types::SigningScheme for Chain {
    type DecodingError = Infallible;
    type Signature = ();
    type PublicKey = ();
    type PrivateKey = ();

    fn decode_signature(_: &[u8]) -> Result<(), Infallible> {
        Ok(())
    }

    fn encode_signature((): &()) -> Vec<u8> {
        Vec::new()
    }

    fn decode_public_key(_: &[u8]) -> Result<(), Infallible> {
        Ok(())
    }

    fn encode_public_key((): &()) -> Vec<u8> {
        Vec::new()
    }
}

impl types::Address for Number {}

impl types::Height for Number {
    const ZERO: Self = Self(0);
    const INITIAL: Self = Self(0);

    fn increment_by(&self, steps: u64) -> Self {
        Self(self.0 + steps as usize)
    }

    fn decrement_by(&self, steps: u64) -> Option<Self> {
        self.0.checked_sub(steps as usize).map(Self)
    }

    fn as_u64(&self) -> u64 {
        self.0 as u64
    }
}

impl types::Validator<Chain> for Number {
    fn address(&self) -> &Number {
        self
    }

    fn public_key(&self) -> &() {
        &()
    }

    fn voting_power(&self) -> u64 {
        1
    }
}

impl types::ValidatorSet<Chain> for Validators {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn total_voting_power(&self) -> u64 {
        self.0.len() as u64
    }

    fn get_by_address(&self, address: &Number) -> Option<&Number> {
        self.0.get(address.0)
    }

    fn get_by_index(&self, index: usize) -> Option<&Number> {
        self.0.get(index)
    }
}

impl types::Value for Block {
    type Id = String;

    fn id(&self) -> String {
        self.0.clone()
    }
}

impl types::ProposalPart<Chain> for Block {
    fn is_first(&self) -> bool {
        true
    }

    fn is_last(&self) -> bool {
        true
    }
}

impl types::Proposal<Chain> for Proposal {
    fn height(&self) -> Number {
        Number(0)
    }

    fn round(&self) -> Round {
        self.round
    }

    fn value(&self) -> &Block {
        &self.block
    }

    fn take_value(self) -> Block {
        self.block
    }

    fn pol_round(&self) -> Round {
        self.pol_round
    }

    fn validator_address(&self) -> &Number {
        &self.proposer
    }
}

impl types::Vote<Chain> for Vote {
    fn height(&self) -> Number {
        Number(0)
    }

    fn round(&self) -> Round {
        self.round
    }

    fn value(&self) -> &NilOrVal<String> {
        &self.block
    }

    fn take_value(self) -> NilOrVal<String> {
        self.block
    }

    fn vote_type(&self) -> VoteType {
        self.kind
    }

    fn validator_address(&self) -> &Number {
        &self.voter
    }

    fn extension(&self) -> Option<&SignedExtension<Chain>> {
        None
    }

    fn take_extension(&mut self) -> Option<SignedExtension<Chain>> {
        None
    }

    fn extend(self, _: SignedExtension<Chain>) -> Self {
        self
    }
}
