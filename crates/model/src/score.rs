//! A user's formula for what nodes are ranked on, in place of their timeouts.

use std::sync::Arc;

use hustings_formula::Formula;
use hustings_text::{Invalid, invalid};

use crate::per_node::PerNode;

/// A formula, and what each of its names stands for. The lowest score ranks first.
#[derive(Debug, Clone)]
pub struct Score {
    /// The formula.
    pub formula: Arc<Formula>,
    /// One for each of its names.
    pub meanings: Vec<Meaning>,
}

/// What a name in a score stands for.
#[derive(Debug, Clone, PartialEq)]
pub enum Meaning {
    /// A value that changes in the course of a trial.
    Varying(Variable),
    /// One that does not, such as a parameter or a roster's column.
    Fixed(PerNode<f64>),
}

/// A value of a node that changes in the course of a trial.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variable {
    /// The timeout that it drew for this ballot, in ms.
    Timeout,
    /// Another draw for this ballot, between 0 and 1.
    Uniform,
    /// The rounds before this one.
    Round,
    /// Those of them that it led.
    Wins,
    /// Those that came after the last one that it led.
    Idle,
    /// Its score in the round before, or 0 in the first.
    Previous,
}

impl Variable {
    /// Each with its name.
    pub const ALL: [(&str, Self); 6] = [
        ("timeout", Self::Timeout),
        ("uniform", Self::Uniform),
        ("round", Self::Round),
        ("wins", Self::Wins),
        ("idle", Self::Idle),
        ("previous", Self::Previous),
    ];
}

impl Score {
    /// Whether the formula has this variable in it.
    pub fn uses(&self, variable: Variable) -> bool {
        self.meanings.contains(&Meaning::Varying(variable))
    }

    /// Whether it depends on earlier rounds.
    pub fn has_history(&self) -> bool {
        [Variable::Round, Variable::Wins, Variable::Idle, Variable::Previous].into_iter().any(|past| self.uses(past))
    }

    /// One node's score, given its variables.
    pub fn of(&self, node: usize, variables: &impl Fn(Variable) -> f64) -> f64 {
        self.formula.evaluate(&|place| self.meanings[place].value(node, variables))
    }

    /// The error for a node whose score is not a number.
    pub fn not_a_number(&self, node: usize, variables: &impl Fn(Variable) -> f64) -> Invalid {
        let mut values = String::new();
        for (name, meaning) in self.formula.names.iter().zip(&self.meanings) {
            values += &format!(", {} = {}", name.text, meaning.value(node, variables));
        }
        invalid!(
            "score: `{}` is not a number for node {node}{values}. That comes of 0/0, 0 times infinity, or the root or logarithm \
             of a negative number. Guard against it, as in wins / max(round, 1), and run it in a new folder",
            self.formula.text
        )
    }
}

impl Meaning {
    /// Its value for one node, given that node's variables.
    pub fn value(&self, node: usize, variables: &impl Fn(Variable) -> f64) -> f64 {
        match self {
            Self::Varying(variable) => variables(*variable),
            Self::Fixed(values) => values.of(node),
        }
    }
}
