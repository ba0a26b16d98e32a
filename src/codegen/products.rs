//! Sums of products: each is fused into the sum, and a scale that a packet's lanes share is applied once.

use super::accumulate::blank;
use super::code::Width::Pred;
use super::code::{Code, Reg, compute};
use super::fold::State;
use super::number::{arithmetic, float, fused, ptx_type};
use super::scope::Scope;
use super::site::Site;
use crate::element::kind::Kind;
use crate::formula::{Id, Product};
use crate::plan::gpu::call::axes;
use crate::plan::gpu::kernel::Kernel;
use crate::plan::gpu::skeleton::Skeleton;

/// The lanes from which a scale is worth taking out.
const SCALED_LANES: usize = 8;

/// One sum during one round.
pub struct Products {
    product: Product,
    kind: Kind,
    /// In magnitude: the least of the sums that have been scaled, and the greatest of their scales.
    extremes: Option<[Reg; 2]>,
}

impl Products {
    pub fn of(kernel: &Kernel, operand: Id) -> Option<Self> {
        let takes_runs =
            kernel.skeleton == Skeleton::InnerReduce && kernel.packets.lanes >= SCALED_LANES;
        let product =
            Product::of(&kernel.formula, operand, if takes_runs { axes::RUN } else { 0 })?;
        Some(Products { product, kind: kernel.formula[operand].kind, extremes: None })
    }

    /// Each result's state, with a packet added.
    pub fn add(
        &mut self,
        code: &mut Code,
        scope: &mut Scope<'_>,
        site: &Site<'_>,
        states: &[State],
    ) -> Vec<State> {
        let factors = self.product.factors.map(|id| scope.get(code, site, id));
        let scale = self.product.scale.map(|id| scope.get(code, site, id).numbers[0].re);
        let mut lanes: Vec<State> = (0..site.lanes)
            .map(|lane| factors.iter().map(|x| x.lane(lane, site.lanes).re).collect())
            .collect();
        let zero = float(code, self.kind, 0.0);
        blank(code, site, &mut lanes, &[zero, zero]);
        let add = |(lanes, before): (&[State], &State)| {
            if let ([only], None) = (lanes, scale) {
                return vec![fused(code, only[0], only[1], before[0])];
            }
            let first = arithmetic(code, "mul", lanes[0][0], lanes[0][1]);
            let sum = lanes[1..].iter().fold(first, |sum, lane| fused(code, lane[0], lane[1], sum));
            let Some(scale) = scale else { return vec![arithmetic(code, "add", before[0], sum)] };
            self.watch(code, sum, scale);
            vec![fused(code, sum, scale, before[0])]
        };
        lanes.chunks(site.taps).zip(states).map(add).collect()
    }

    fn watch(&mut self, code: &mut Code, sum: Reg, scale: Reg) {
        let ty = ptx_type(self.kind);
        let own = [sum, scale].map(|x| compute!(code, x.width, "abs.{ty}"; "{x}"));
        self.extremes = Some(self.extremes.map_or(own, |[least, greatest]| {
            let least = compute!(code, sum.width, "min.{ty}"; "{least}, {}", own[0]);
            [least, compute!(code, sum.width, "max.{ty}"; "{greatest}, {}", own[1])]
        }));
    }

    /// Whether a round that ended with `total` is right, as [`Product`] has it, unless that is sure.
    pub fn is_right(&self, code: &mut Code, total: Reg) -> Option<Reg> {
        let ([least, greatest], ty) = (self.extremes?, ptx_type(self.kind));
        let [safe, one] =
            [Product::least_safe(self.kind), 1.0].map(|number| float(code, self.kind, number));
        let shrinks = compute!(code, Pred, "setp.le.{ty}"; "{greatest}, {one}");
        let is_kept = compute!(code, Pred, "setp.ge.or.{ty}"; "{least}, {safe}, {shrinks}");
        let is_finite = compute!(code, Pred, "testp.finite.{ty}"; "{total}");
        code.both(Some(is_kept), Some(is_finite))
    }
}
