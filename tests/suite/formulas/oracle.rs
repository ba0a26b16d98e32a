//! The plain loop: a program's bounds for each element of each output.

use super::bounds::Bounds;
use super::case::Case;
use super::program::{Id, Op, Program, Reduction, Step};
use super::reduction_rules::reduce;
use super::step_rules::apply;
use crate::plain_loop::offsets;

/// The row-major position in a shape, as the sum of a part for the result and a part for the term.
struct Walk {
    results: Vec<usize>,
    /// One 0 if the shape has no reduced axis.
    terms: Vec<usize>,
}

impl Walk {
    /// `shape` has the whole extent or 1 along each axis.
    fn new(case: &Case, shape: &[usize]) -> Walk {
        // In a `map`, all elements can be taken as the terms of one result.
        let is_reduced = |axis| case.axes.as_ref().is_none_or(|axes| axes.contains(&axis));
        let step = |axis: usize| match shape[axis] {
            1 => 0,
            _ => shape[axis + 1..].iter().product::<usize>() as isize,
        };
        let along = |reduced: bool| {
            let axes = (0..shape.len()).filter(|&axis| is_reduced(axis) == reduced);
            let (extents, steps): (Vec<_>, Vec<_>) =
                axes.map(|axis| (case.shape[axis], step(axis))).unzip();
            offsets(&extents, &steps, 0)
        };
        let varies = (0..shape.len()).any(|axis| is_reduced(axis) && shape[axis] != 1);
        Walk { results: along(false), terms: if varies { along(true) } else { vec![0] } }
    }

    fn positions(&self, result: usize) -> impl Iterator<Item = usize> {
        let start = self.results[result];
        self.terms.iter().map(move |term| start + term)
    }
}

/// A column has a value for each term of a result, or one for them all.
fn at(column: &[Bounds], term: usize) -> Bounds {
    column[if column.len() == 1 { 0 } else { term }]
}

/// The operands of a float product that is summed.
fn factors<'a>(program: &'a Program, step: &Step) -> &'a [Id] {
    let Op::Reduce(Reduction::Sum | Reduction::Mean) = step.op else { return &[] };
    match &program.steps[step.operands[0]] {
        Step { op: Op::Mul | Op::Scale, operands, kind } if !kind.is_integer() => operands,
        _ => &[],
    }
}

/// The step after which each step's column can be dropped.
fn last_uses(program: &Program) -> Vec<Id> {
    let mut last = vec![0; program.steps.len()];
    for (id, step) in program.steps.iter().enumerate() {
        step.operands.iter().chain(factors(program, step)).for_each(|&used| last[used] = id);
    }
    program.sets.iter().for_each(|&(_, id)| last[id] = Id::MAX);
    last
}

/// Calls `visit` with each output's number, each row-major position in it, and the bounds of that element.
pub fn expect(case: &Case, visit: &mut dyn FnMut(usize, usize, Bounds)) {
    let Case { program, shape, operands, .. } = case;
    let walks: Vec<_> = operands.iter().map(|operand| Walk::new(case, &operand.shape)).collect();
    let position = |step: &Step| {
        let Op::Position(axis) = step.op else { return None };
        let mut line = vec![1; shape.len()];
        line[axis] = shape[axis];
        Some(Walk::new(case, &line))
    };
    let positions: Vec<_> = program.steps.iter().map(position).collect();
    let (whole, last_uses) = (Walk::new(case, shape), last_uses(program));
    let count = whole.terms.len();

    for result in 0..whole.results.len() {
        let mut columns: Vec<Vec<Bounds>> = Vec::with_capacity(program.steps.len());
        for (id, step) in program.steps.iter().enumerate() {
            let side =
                |side: usize| &columns[*step.operands.get(side).unwrap_or(&step.operands[0])][..];
            let column = match (step.op, &positions[id]) {
                (Op::Number(_, value), _) => vec![Bounds::exact(value)],
                (Op::Operand(index), _) => {
                    let load = |position| Bounds::exact(operands[index].value(position));
                    walks[index].positions(result).map(load).collect()
                }
                (_, Some(walk)) => {
                    walk.positions(result).map(|n| Bounds::Integer(n as i128, n as i128)).collect()
                }
                (Op::Reduce(reduction), _) => {
                    let terms: Vec<_> = (0..count).map(|term| at(side(0), term)).collect();
                    let factors = match factors(program, step) {
                        &[a, b] => Some([&columns[a][..], &columns[b][..]]),
                        _ => None,
                    };
                    reduce(reduction, program.kind(step.operands[0]), step.kind, &terms, factors)
                }
                (op, _) => {
                    let (a, b, c, from) =
                        (side(0), side(1), side(2), program.kind(step.operands[0]));
                    let len = if [a.len(), b.len(), c.len()] == [1; 3] { 1 } else { count };
                    let one =
                        |term| apply(op, from, step.kind, [at(a, term), at(b, term), at(c, term)]);
                    (0..len).map(one).collect()
                }
            };
            columns.push(column);
            for &used in step.operands.iter().chain(factors(program, step)) {
                if last_uses[used] == id {
                    columns[used] = Vec::new();
                }
            }
        }
        for &(output, id) in &program.sets {
            for (term, position) in walks[output].positions(result).enumerate() {
                visit(output, position, at(&columns[id], term).convert(operands[output].kind));
            }
        }
    }
}
