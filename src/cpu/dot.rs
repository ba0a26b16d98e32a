//! Finds the sums of products that one kernel can take straight from their factors, as a matrix and a vector have.

use super::kernel::dot::{self, Last};
use super::tuning::DOT_LANES;
use crate::element::kind::Kind;
use crate::formula::{Axes, Formula, Function, Id, Node, Product};
use crate::plan::nest::{self, Loop, Nest};

/// The term `(weights - zero) * vector * scale`, in f32. Runs of elements share the zero and the scale.
/// If the fastest loop is kept, there are neither, and the results of a block have the same vector.
#[derive(Clone, Copy)]
pub struct Dot {
    /// Before their conversion to f32.
    pub weights: Id,
    /// Only integer weights have one.
    pub zero: Option<Id>,
    pub vector: Id,
    pub scale: Option<Id>,
    /// The factor that the formula applies to the product of the other two.
    pub last: Last,
    /// Whether each element takes no arithmetic but the kernel's.
    pub is_direct: bool,
}

impl Dot {
    /// The form of a sum's operand, if it has one and the fastest loop is long enough.
    pub fn find(formula: &Formula, nest: &Nest<'_>, operand: Id) -> Option<Dot> {
        let fastest = nest.loops.first().filter(|each| each.extent.get >= DOT_LANES as i64)?;
        if formula[operand].kind != Kind::F32 || formula.finds_position() {
            return None;
        }
        let run = if fastest.reduced { fastest.axes } else { 0 };
        let Product { factors: [a, b], scale } = Product::of(formula, operand, run)?;
        let varies = |x: Id, axes: Axes| formula[x].axes & axes != 0;
        let is_load = |x: Id| matches!(formula[x].node, Node::Load(_));

        if !fastest.reduced {
            let columns = axes_of(nest.loops.iter().take_while(|each| !each.reduced));
            let (weights, vector) = if varies(b, columns) { (b, a) } else { (a, b) };
            let weights = narrowest(formula, weights);
            let is_direct = is_load(weights);
            let dot = Dot { weights, zero: None, vector, scale, last: Last::Vector, is_direct };
            return (!varies(vector, columns)).then_some(dot);
        }
        let size = |x: Id| {
            let values = nest::count(nest.loops.iter().filter(|each| varies(x, each.axes)));
            (values.get, decoded(formula, x, run).0 != x)
        };
        let (factor, vector) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        let last = match formula[operand].node.operands() {
            outer if outer.contains(&vector) => Last::Vector,
            outer if outer.contains(&factor) => Last::Weight,
            _ => Last::Scale,
        };
        let (weights, zero) = decoded(formula, factor, run);
        let rows = formula[weights].axes & !formula.reduced;
        let is_direct = is_load(weights) && (is_load(vector) || !varies(vector, rows));
        let dot = Dot { weights, zero, vector, scale, last, is_direct };
        (varies(a, run) && varies(b, run)).then_some(dot)
    }
}

fn axes_of<'a>(loops: impl Iterator<Item = &'a Loop>) -> Axes {
    loops.fold(0, |axes, each| axes | each.axes)
}

/// The narrowest term of which `x` is an exact copy, less the zero if a run shares one.
fn decoded(formula: &Formula, x: Id, run: Axes) -> (Id, Option<Id>) {
    if let Node::Apply(Function::Sub, [codes, zero, _]) = formula[x].node
        && let codes = narrowest(formula, codes)
        && formula[zero].axes & run == 0
        && formula[codes].kind.is_integer()
    {
        return (codes, Some(zero));
    }
    (narrowest(formula, x), None)
}

fn narrowest(formula: &Formula, x: Id) -> Id {
    let narrow = formula.widened_from(x).filter(|&narrow| dot::takes(formula[narrow].kind));
    narrow.map_or(x, |narrow| narrowest(formula, narrow))
}
