//! Sums of products, which a back end may compute in fewer steps than they are written in.

use super::{Axes, Formula, Function, Id, Node};
use crate::element::kind::Kind;

/// The operand of a sum of floats, as `factors[0] * factors[1] * scale`.
///
/// The factors' product may be fused into the sum. A run of elements shares the scale, which may be applied once, to
/// the run's sum. That sum can overflow or vanish where no term as it was written does, so a back end must compute a
/// run as it was written if:
///
/// - its sum is not finite; or
/// - its sum is below [`Product::least_safe`] in magnitude, and the scale is above 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    pub factors: [Id; 2],
    pub scale: Option<Id>,
}

impl Product {
    /// The form of a sum's operand, for runs along some axes. Give it none if no run is worth taking a scale out of.
    pub fn of(formula: &Formula, operand: Id, run: Axes) -> Option<Self> {
        let factors = |x: Id| match formula[x].node {
            Node::Apply(Function::Mul, [a, b, _]) if formula.is_per_element(x) => Some([a, b]),
            _ => None,
        };
        let is_float = matches!(formula[operand].kind, Kind::F32 | Kind::F64);
        let [a, b] = factors(operand).filter(|_| is_float)?;
        let varies = |x: Id| formula[x].axes & run != 0;
        let triples = [(a, b), (b, a)].into_iter().filter_map(|(product, third)| {
            factors(product).map(|[p, q]| [[p, q, third], [p, third, q], [q, third, p]])
        });
        let scaled =
            triples.flatten().find(|&[p, q, scale]| varies(p) && varies(q) && !varies(scale));
        Some(match scaled {
            Some([p, q, scale]) => Product { factors: [p, q], scale: Some(scale) },
            None => Product { factors: [a, b], scale: None },
        })
    }

    /// A sum of this magnitude or more has lost nothing that matters to products that underflowed.
    pub fn least_safe(kind: Kind) -> f64 {
        super::reductions::power_of_two(if kind == Kind::F32 { -100 } else { -960 })
    }
}
