//! A score's formula as a list of steps, each of which fills a table for all nodes of sixteen trials.
//!
//! The parts of the formula that never change are worked out once. Each other operation is one pass over its tables, so the
//! cost of choosing what to do is shared by every node and lane. The numbers are 64-bit, as in the reference engine. With
//! 32 bits, a formula such as `timeout + 1e9 * wins` would lose its timeout.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_formula::{Operation, Term};
use hustings_model::{Meaning, PerNode, Score, Variable};
use hustings_simd::lanes::LANES;

/// A number in each lane. The alignment keeps a vector within one line of the cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row(pub [f64; LANES]);

/// Where a step finds a value.
#[derive(Clone)]
enum Operand {
    /// In the table at this place.
    Table(usize),
    /// By row, the same in all lanes.
    Fixed(Vec<f64>),
}

struct Step {
    operation: Operation,
    operands: Vec<Operand>,
    /// The table that it fills, which is none of its operands.
    target: usize,
}

pub struct Program {
    steps: Vec<Step>,
    /// One for each variable, which is empty if the formula lacks it. Those of the steps follow.
    tables: Vec<Vec<Row>>,
    /// The table that holds the scores.
    result: usize,
}

struct Compiler<'a> {
    score: &'a Score,
    /// By row.
    nodes: &'a [usize],
    program: Program,
    /// The tables whose values no later step needs.
    spare: Vec<usize>,
}

impl Compiler<'_> {
    fn operand(&mut self, term: &Term) -> Operand {
        let meanings = &self.score.meanings;
        match term {
            Term::Name(place) if let Meaning::Varying(variable) = meanings[*place] => {
                self.program.tables[variable as usize].resize(self.nodes.len(), Row([0.0; LANES]));
                Operand::Table(variable as usize)
            }
            Term::Apply(operation, terms) if !term.has_only(&|place| matches!(meanings[place], Meaning::Fixed(_))) => {
                let operands = terms.iter().map(|term| self.operand(term)).collect();
                Operand::Table(self.step(*operation, operands))
            }
            _ => {
                let value_for = |node: &usize| term.evaluate(&|place| meanings[place].value(*node, &|_| f64::NAN));
                let is_common = term.has_only(&|place| matches!(meanings[place], Meaning::Fixed(PerNode::Same(_))));
                if is_common {
                    Operand::Fixed(vec![value_for(&0); self.nodes.len()])
                } else {
                    Operand::Fixed(self.nodes.iter().map(value_for).collect())
                }
            }
        }
    }

    fn new_table(&mut self, row_for: impl Fn(usize) -> f64) -> usize {
        self.program.tables.push((0..self.nodes.len()).map(|row| Row([row_for(row); LANES])).collect());
        self.program.tables.len() - 1
    }

    /// Adds a step, and returns its table.
    fn step(&mut self, operation: Operation, operands: Vec<Operand>) -> usize {
        let target = self.spare.pop().unwrap_or_else(|| self.new_table(|_| 0.0));
        for operand in &operands {
            if let Operand::Table(table) = operand
                && *table >= Variable::ALL.len()
            {
                self.spare.push(*table);
            }
        }
        self.program.steps.push(Step { operation, operands, target });
        target
    }
}

impl Program {
    /// With a row for each of these nodes, and every variable at 0.
    pub fn new(score: &Score, nodes: &[usize]) -> Self {
        let program = Self { steps: Vec::new(), tables: vec![Vec::new(); Variable::ALL.len()], result: 0 };
        let mut compiler = Compiler { score, nodes, program, spare: Vec::new() };
        let result = match compiler.operand(&score.formula.root) {
            Operand::Table(table) => table,
            Operand::Fixed(values) => compiler.new_table(|row| values[row]),
        };
        Self { result, ..compiler.program }
    }

    /// Its table. That is empty if the formula lacks the variable, so a loop that fills it then does nothing.
    #[inline(always)]
    pub fn variable(&mut self, variable: Variable) -> &mut [Row] {
        &mut self.tables[variable as usize]
    }

    /// A variable's value in one row and lane.
    pub fn value_of(&self, variable: Variable, row: usize, lane: usize) -> f64 {
        self.tables[variable as usize][row].0[lane]
    }

    /// By row, as the latest run left them.
    #[inline(always)]
    pub fn scores(&self) -> &[Row] {
        &self.tables[self.result]
    }

    #[simd]
    pub fn run<S: Simd>(&mut self, _simd: S) {
        for step in &self.steps {
            let mut target = std::mem::take(&mut self.tables[step.target]);
            let pass = Pass { target: &mut target, operands: &step.operands, tables: &self.tables };
            // Each arm inlines its own operation, and so becomes a loop of vector code.
            match step.operation {
                Operation::Add => pass.of_two(Operation::Add),
                Operation::Subtract => pass.of_two(Operation::Subtract),
                Operation::Multiply => pass.of_two(Operation::Multiply),
                Operation::Divide => pass.of_two(Operation::Divide),
                Operation::Min => pass.of_two(Operation::Min),
                Operation::Max => pass.of_two(Operation::Max),
                Operation::Less => pass.of_any::<2>(Operation::Less),
                Operation::AtMost => pass.of_any::<2>(Operation::AtMost),
                Operation::Equal => pass.of_any::<2>(Operation::Equal),
                Operation::Unequal => pass.of_any::<2>(Operation::Unequal),
                Operation::Power => pass.of_any::<2>(Operation::Power),
                Operation::Negate => pass.of_any::<1>(Operation::Negate),
                Operation::Square => pass.of_any::<1>(Operation::Square),
                Operation::Abs => pass.of_any::<1>(Operation::Abs),
                Operation::Sqrt => pass.of_any::<1>(Operation::Sqrt),
                Operation::Ln => pass.of_any::<1>(Operation::Ln),
                Operation::Exp => pass.of_any::<1>(Operation::Exp),
                Operation::If => pass.of_any::<3>(Operation::If),
            }
            self.tables[step.target] = target;
        }
    }
}

/// One step's pass over its tables.
struct Pass<'a> {
    target: &'a mut [Row],
    operands: &'a [Operand],
    tables: &'a [Vec<Row>],
}

impl Pass<'_> {
    /// For an operation on `N` operands of either kind.
    #[inline(always)]
    fn of_any<const N: usize>(self, operation: Operation) {
        for (row, target) in self.target.iter_mut().enumerate() {
            let mut values = [[0.0; LANES]; 3];
            for (values, operand) in values.iter_mut().zip(&self.operands[..N]) {
                *values = match operand {
                    Operand::Table(table) => self.tables[*table][row].0,
                    Operand::Fixed(fixed) => [fixed[row]; LANES],
                };
            }
            *target = in_lanes(operation, values[0], values[1], values[2]);
        }
    }

    /// The same for a cheap operation on two, where looking at their kinds in each row would take longer than the work.
    #[inline(always)]
    fn of_two(self, operation: Operation) {
        let targets = self.target.iter_mut();
        let unused = [0.0; LANES];
        match self.operands {
            [Operand::Table(a), Operand::Table(b)] => {
                for ((target, a), b) in targets.zip(&self.tables[*a]).zip(&self.tables[*b]) {
                    *target = in_lanes(operation, a.0, b.0, unused);
                }
            }
            [Operand::Table(a), Operand::Fixed(b)] => {
                for ((target, a), b) in targets.zip(&self.tables[*a]).zip(b) {
                    *target = in_lanes(operation, a.0, [*b; LANES], unused);
                }
            }
            [Operand::Fixed(a), Operand::Table(b)] => {
                for ((target, a), b) in targets.zip(a).zip(&self.tables[*b]) {
                    *target = in_lanes(operation, [*a; LANES], b.0, unused);
                }
            }
            _ => unreachable!("an operation on two fixed values is worked out ahead"),
        }
    }
}

#[inline(always)]
fn in_lanes(operation: Operation, a: [f64; LANES], b: [f64; LANES], c: [f64; LANES]) -> Row {
    let mut results = [0.0; LANES];
    for lane in 0..LANES {
        results[lane] = operation.apply([a[lane], b[lane], c[lane]]);
    }
    Row(results)
}
