//! A score's formula as a list of steps, each of which fills a table for some nodes of sixteen trials.
//!
//! The parts of the formula that never change are worked out once. Each other operation is a pass over its tables, so the cost
//! of choosing what to do is shared by many nodes and lanes. A term such as `1 + 0.1 * wins` needs no pass of its own, since a
//! step can scale and shift what it reads. That rounds just as the two operations would.
//!
//! The numbers have 64 bits, as in the reference engine. With 32, a formula such as `timeout + 1e9 * wins` would lose its timeout.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_formula::{Operation, Term};
use hustings_model::{Meaning, PerNode, Score, Variable};
use hustings_simd::doubles::Doubles;
use hustings_simd::lanes::LANES;

/// The rows that go through all steps together. Their tables then stay in the nearest cache.
const BLOCK: usize = 24;
/// Adding this changes no number, not even the sign of a zero.
const NO_SHIFT: f64 = -0.0;

#[derive(Clone, Copy)]
enum Table {
    Variable(Variable),
    /// One that holds a step's results for a block of rows.
    Scratch(usize),
}

/// What a step reads: a table, times `scale`, plus `shift`.
#[derive(Clone, Copy)]
struct Operand {
    table: Table,
    scale: f64,
    shift: f64,
}

impl Operand {
    fn of(table: Table) -> Self {
        Self { table, scale: 1.0, shift: NO_SHIFT }
    }

    fn is_shifted(self) -> bool {
        self.shift.to_bits() != NO_SHIFT.to_bits()
    }
}

enum Work {
    /// Gives each row its own value in all lanes.
    Fill(PerNode<f64>),
    Apply(Operation, Vec<Operand>),
}

struct Step {
    work: Work,
    /// The scratch table that it fills, which is none of those that it reads.
    target: usize,
}

struct Compiler<'a> {
    score: &'a Score,
    /// By row.
    nodes: &'a [usize],
    steps: Vec<Step>,
    scratch_tables: usize,
    /// Those of them whose values no later step needs.
    spare: Vec<usize>,
}

impl Compiler<'_> {
    /// By row: the term's value, if that never changes.
    fn fixed(&self, term: &Term) -> Option<PerNode<f64>> {
        let meanings = &self.score.meanings;
        let value_for = |node: &usize| term.evaluate(&|place| meanings[place].value(*node, &|_| f64::NAN));
        if term.has_only(&|place| matches!(meanings[place], Meaning::Fixed(PerNode::Same(_)))) {
            return Some(PerNode::Same(value_for(&0)));
        }
        let is_fixed = term.has_only(&|place| matches!(meanings[place], Meaning::Fixed(_)));
        is_fixed.then(|| PerNode::Each(self.nodes.iter().map(value_for).collect()))
    }

    fn operand(&mut self, term: &Term) -> Operand {
        if let Some(values) = self.fixed(term) {
            return self.step(Work::Fill(values));
        }
        match term {
            Term::Name(place) if let Meaning::Varying(variable) = self.score.meanings[*place] => {
                Operand::of(Table::Variable(variable))
            }
            Term::Apply(operation, terms) => self.scaled_or_shifted(*operation, terms).unwrap_or_else(|| {
                let operands = terms.iter().map(|term| self.operand(term)).collect();
                self.step(Work::Apply(*operation, operands))
            }),
            Term::Name(_) | Term::Number(_) => unreachable!("it is fixed"),
        }
    }

    /// The operation as an operand, if it only multiplies a term by a constant or adds one to it.
    fn scaled_or_shifted(&mut self, operation: Operation, terms: &[Term]) -> Option<Operand> {
        let first = terms.first()?;
        let second = terms.last()?;
        let (term, scale, shift) = match (operation, self.fixed(first), self.fixed(second)) {
            (Operation::Negate, ..) => (first, -1.0, 0.0),
            (Operation::Multiply, Some(PerNode::Same(factor)), _) => (second, factor, NO_SHIFT),
            (Operation::Multiply, _, Some(PerNode::Same(factor))) => (first, factor, NO_SHIFT),
            (Operation::Add, Some(PerNode::Same(constant)), _) => (second, 1.0, constant),
            (Operation::Add, _, Some(PerNode::Same(constant))) => (first, 1.0, constant),
            (Operation::Subtract, _, Some(PerNode::Same(constant))) => (first, 1.0, -constant),
            _ => return None,
        };
        let mut inner = self.operand(term);
        // An operand is scaled once and then shifted once. Anything more takes a step.
        if inner.is_shifted() || (inner.scale != 1.0 && scale != 1.0) {
            inner = self.step(Work::Apply(Operation::Identity, vec![inner]));
        }
        Some(Operand { table: inner.table, scale: inner.scale * scale, shift })
    }

    fn step(&mut self, work: Work) -> Operand {
        let target = self.spare.pop().unwrap_or(self.scratch_tables);
        self.scratch_tables = self.scratch_tables.max(target + 1);
        if let Work::Apply(_, operands) = &work {
            for operand in operands {
                if let Table::Scratch(table) = operand.table {
                    self.spare.push(table);
                }
            }
        }
        self.steps.push(Step { work, target });
        Operand::of(Table::Scratch(target))
    }
}

/// The tables that steps read.
struct Tables<S: Simd> {
    /// By variable and row. One that the formula lacks is empty.
    variables: [Vec<Doubles<S>>; Variable::ALL.len()],
    scratch: Vec<Vec<Doubles<S>>>,
}

/// An operand's rows in one block.
#[derive(Clone, Copy)]
struct Reader<'a, S: Simd> {
    rows: &'a [Doubles<S>],
    scale: Doubles<S>,
    shift: Doubles<S>,
}

impl<S: Simd> Reader<'_, S> {
    #[inline(always)]
    fn at(&self, row: usize) -> Doubles<S> {
        self.rows[row] * self.scale + self.shift
    }
}

impl<S: Simd> Tables<S> {
    #[inline(always)]
    fn read(&self, simd: S, operand: Operand, block: &Range<usize>) -> Reader<'_, S> {
        let rows = match operand.table {
            Table::Variable(variable) => &self.variables[variable as usize][block.clone()],
            Table::Scratch(table) => &self.scratch[table][..block.len()],
        };
        Reader { rows, scale: Doubles::splat(simd, operand.scale), shift: Doubles::splat(simd, operand.shift) }
    }
}

pub struct Program<S: Simd> {
    steps: Vec<Step>,
    result: Operand,
    tables: Tables<S>,
}

impl<S: Simd> Program<S> {
    /// With a row for each of these nodes, and every variable at 0.
    pub fn new(simd: S, score: &Score, nodes: &[usize]) -> Self {
        let mut compiler = Compiler { score, nodes, steps: Vec::new(), scratch_tables: 0, spare: Vec::new() };
        let result = compiler.operand(&score.formula.root);
        let zeros = |rows| vec![Doubles::splat(simd, 0.0); rows];
        let variables = Variable::ALL.map(|(_, variable)| zeros(if score.uses(variable) { nodes.len() } else { 0 }));
        let scratch = vec![zeros(BLOCK); compiler.scratch_tables];
        Self { steps: compiler.steps, result, tables: Tables { variables, scratch } }
    }

    /// Its table. That is empty if the formula lacks the variable, so a loop that fills it then does nothing.
    #[inline(always)]
    pub fn variable(&mut self, variable: Variable) -> &mut Vec<Doubles<S>> {
        &mut self.tables.variables[variable as usize]
    }

    /// A variable's value in one row and lane.
    pub fn value_of(&self, variable: Variable, row: usize, lane: usize) -> f64 {
        self.tables.variables[variable as usize][row].to_array()[lane]
    }

    /// Works out every row's score. Returns each lane's lowest, or nothing if any score is not a number.
    #[simd]
    pub fn run(&mut self, simd: S, scores: &mut [Doubles<S>]) -> Option<Doubles<S>> {
        let mut lowest = Doubles::splat(simd, f64::INFINITY);
        let mut has_nan = false;
        for (place, scores) in scores.chunks_mut(BLOCK).enumerate() {
            let block = place * BLOCK..place * BLOCK + scores.len();
            for step in &self.steps {
                let mut target = std::mem::take(&mut self.tables.scratch[step.target]);
                take_step(simd, &step.work, &self.tables, &block, &mut target[..block.len()]);
                self.tables.scratch[step.target] = target;
            }
            let result = self.tables.read(simd, self.result, &block);
            for (row, score) in scores.iter_mut().enumerate() {
                *score = result.at(row);
                lowest = lowest.lowered_to(*score);
                has_nan |= score.has_nan();
            }
        }
        (!has_nan).then_some(lowest)
    }
}

#[inline(always)]
fn take_step<S: Simd>(simd: S, work: &Work, tables: &Tables<S>, block: &Range<usize>, target: &mut [Doubles<S>]) {
    let (operation, operands) = match work {
        Work::Apply(operation, operands) => (*operation, operands),
        Work::Fill(values) => {
            for (target, row) in target.iter_mut().zip(block.clone()) {
                *target = Doubles::splat(simd, values.of(row));
            }
            return;
        }
    };
    // An operation with fewer than three operands reads one of them again, and ignores it.
    let a = tables.read(simd, operands[0], block);
    let b = tables.read(simd, operands[operands.len() / 2], block);
    macro_rules! each_row {
        ($operator:tt) => {
            for (row, target) in target.iter_mut().enumerate() {
                *target = a.at(row) $operator b.at(row);
            }
        };
    }
    match operation {
        Operation::Add => each_row!(+),
        Operation::Subtract => each_row!(-),
        Operation::Multiply => each_row!(*),
        Operation::Divide => each_row!(/),
        _ => {
            let c = tables.read(simd, operands[operands.len() - 1], block);
            apply_by_lane(simd, operation, [a, b, c], target);
        }
    }
}

/// Each arm inlines one operation's own definition, which the compiler turns into vector code.
#[simd]
fn apply_by_lane<S: Simd>(simd: S, operation: Operation, operands: [Reader<S>; 3], target: &mut [Doubles<S>]) {
    macro_rules! each {
        ($($operation:ident),*) => {
            match operation {
                $(Operation::$operation => for (row, target) in target.iter_mut().enumerate() {
                    let [a, b, c] = [operands[0].at(row).to_array(), operands[1].at(row).to_array(), operands[2].at(row).to_array()];
                    let mut results = [0.0; LANES];
                    for lane in 0..LANES {
                        results[lane] = Operation::$operation.apply([a[lane], b[lane], c[lane]]);
                    }
                    *target = Doubles::from_array(simd, results);
                },)*
                Operation::Add | Operation::Subtract | Operation::Multiply | Operation::Divide => unreachable!("vectors have these"),
            }
        };
    }
    each!(Power, Less, AtMost, Equal, Unequal, Min, Max, Identity, Negate, Square, Abs, Sqrt, Ln, Exp, If);
}
