//! How a table's offset changes from one element to the next, so that neighbours can be reached together.

use super::Function::{Add, Clamped, Convert, Mirrored, Mul, Reinterpret, Sub, Wrapped};
use super::{Formula, Id, Node};

/// No greater slope is of any use, and none of these overflows along a run.
const STEEPEST: i64 = 1 << 20;

impl Formula {
    /// What a term gains at each step along a run, if that is known. `of_leaf` tells it of loads, positions, folds
    /// and the count.
    ///
    /// A slope other than 0 holds only while the coordinates under it are inside their tables, and while no conversion
    /// meets a number that has wrapped. The two ends of a run vouch for that. A [`Node::Inside`] has slope 0 on the
    /// same terms, if its coordinate has any slope.
    pub fn slopes(&self, of_leaf: impl Fn(Node) -> Option<i64>, slopes: &mut Vec<Option<i64>>) {
        slopes.clear();
        for term in &self.terms {
            let of = |id: Id| slopes[usize::from(id.0)];
            let factor = |id: Id| match self[id].node {
                Node::Constant(bits) => Some(bits as i64),
                _ => None,
            };
            let is_long = |id: Id| self[id].kind.is_integer() && self[id].kind.bits() >= 32;
            let is_level = |id: Id| of(id) == Some(0) && !self.is_level_inside(id, slopes);
            let slope = match term.node {
                Node::Load(_)
                | Node::Position(_)
                | Node::Count
                | Node::Fold(..)
                | Node::Select(_)
                | Node::Scan(..) => of_leaf(term.node),
                Node::Inside(_, [x, extent, mask]) => {
                    of(x).and(of(mask)).filter(|_| is_level(extent))
                }
                node if node.operands().iter().all(|&id| is_level(id)) => Some(0),
                _ if !(term.kind.is_integer() && term.kind.bits() >= 32) => None,
                Node::Apply(Add, [a, b, _]) => of(a).zip(of(b)).map(|(a, b)| a + b),
                Node::Apply(Sub, [a, b, _]) => of(a).zip(of(b)).map(|(a, b)| a - b),
                Node::Apply(Mul, [a, b, _]) => {
                    let scaled = |x, by| of(x)?.checked_mul(factor(by)?);
                    scaled(a, b).or_else(|| scaled(b, a))
                }
                Node::Apply(Convert | Reinterpret, [x, ..]) if is_long(x) => of(x),
                Node::Apply(Clamped | Wrapped | Mirrored, [x, extent, _]) if is_level(extent) => {
                    of(x)
                }
                _ => None,
            };
            slopes.push(slope.filter(|slope| slope.unsigned_abs() <= STEEPEST as u64));
        }
    }

    /// Whether a term is a bool that has slope 0 only while some coordinate stays inside its table.
    fn is_level_inside(&self, id: Id, slopes: &[Option<i64>]) -> bool {
        let Node::Inside(_, [x, _, mask]) = self[id].node else { return false };
        slopes[usize::from(x.0)] != Some(0) || self.is_level_inside(mask, slopes)
    }
}
