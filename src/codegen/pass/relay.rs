//! Relaying what the threads along a run have in common, such as a weight or the start of a gathered row.
//!
//! As many neighbours as a round has packets each compute those terms for one packet, and shuffle them to the others.

use super::{Items, Passes};
use crate::codegen::code::Width::{B32, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::port::Port;
use crate::codegen::scope::{Scope, is_per_item};
use crate::codegen::site::Site;
use crate::codegen::{index, warp};
use crate::few::FewSet;
use crate::formula::{Id, Node};
use crate::lean::Lean;
use crate::plan::gpu::access::Pattern;
use crate::plan::gpu::call::axes;
use crate::plan::gpu::kernel::Kernel;

pub struct Relay<'a> {
    /// The packet that this thread computes them for.
    site: Site<'a>,
    scope: Scope<'a>,
    is_usual: Reg,
    /// The common terms that others take: those that gathers need, and the rest.
    coordinates: Vec<Id>,
    values: Vec<Id>,
}

/// A register of the thread that has packet `copy` of a round of `unroll`.
fn shuffle(code: &mut Code, own: Reg, copy: usize, unroll: usize) -> Reg {
    warp::shuffle(code, own, "idx", &copy, unroll as i64)
}

/// Whether a term is computed for each item, and is the same all along the first loop.
pub fn is_common(kernel: &Kernel, id: Id) -> bool {
    is_per_item(kernel, id) && kernel.formula[id].axes & axes::RUN == 0
}

impl<'a> Passes<'a> {
    /// Loads the common ones of `inputs` for this thread's packet, and leaves the others there.
    pub(super) fn start_relay(
        &self,
        code: &mut Code,
        items: Items,
        inputs: &mut Vec<Port<'a>>,
        (is_usual, slowly): (Reg, &str),
    ) -> Relay<'a> {
        let (kernel, width, bits) = (self.kernel, self.base.width, self.base.width.bits());
        // The whole warp must be here, and neighbours in the same round.
        let active = warp::active(code);
        let is_apart = compute!(code, Pred, "setp.ne.u32"; "{active}, -1");
        emit!(code, "@{is_apart} bra {slowly}");
        let first = shuffle(code, items.first, 0, kernel.packets.unroll);
        emit!(code, "setp.eq.u{bits} {is_usual}, {first}, {}", items.first);

        let thread = code.copy(B32, "%tid.x");
        let copy = compute!(code, B32, "and.b32"; "{thread}, {}", kernel.packets.unroll - 1);
        let copy = index::resize(code, copy, width);
        let item =
            compute!(code, width, "mad.lo.u{bits}"; "{}, {copy}, {}", items.spacing, items.first);
        let site = self.site_of(code, item, None).interior();
        let common =
            inputs.extract_if(.., |port| port.access.pattern == Pattern::Repeated).listed();
        let mut scope = self.quick_scope(code, &site, &common, is_usual);
        for &(_, id, ..) in self.gathers(0, &scope).iter().filter(|own| is_common(kernel, own.1)) {
            scope.get(code, &site, id);
        }

        let (mut taken, mut gathered) = (FewSet::new(), Vec::new());
        for (_, node) in self.item_terms(0).filter(|&(id, _)| !is_common(kernel, id)) {
            taken.extend(node.operands().iter().copied().filter(|&id| is_common(kernel, id)));
            if let Node::Gather(_, operands) = node {
                gathered.extend(operands);
            }
        }
        let gathered = scope.below(gathered);
        let (coordinates, values) = taken.into_iter().partition(|id| gathered.contains(id));
        Relay { site, scope, is_usual, coordinates, values }
    }
}

impl Relay<'_> {
    fn pass(&mut self, code: &mut Code, id: Id, copy: usize, to: &mut Scope<'_>) {
        let (own, unroll) =
            (self.scope.get(code, &self.site, id).numbers[0], self.site.kernel.packets.unroll);
        to.values
            .insert(id, [own.map(|part| shuffle(code, part, copy, unroll))].into_iter().collect());
    }

    /// Gives each packet what its gathers need. A check of a coordinate is not passed on, since it must hold.
    pub fn pass_coordinates(&mut self, code: &mut Code, packets: &mut [(Site<'_>, Scope<'_>)]) {
        for id in self.coordinates.clone() {
            let is_check = matches!(self.site.kernel.formula[id].node, Node::Inside(..));
            let own = self.scope.get(code, &self.site, id).numbers[0];
            if is_check {
                emit!(code, "and.pred {0}, {0}, {1}", self.is_usual, own.re);
            }
            for (copy, (_, scope)) in packets.iter_mut().enumerate() {
                match is_check {
                    true => scope
                        .values
                        .insert(id, [own.map(|_| code.constant(Pred, 1))].into_iter().collect()),
                    false => self.pass(code, id, copy, scope),
                }
            }
        }
    }

    /// Gives one packet the other terms, which take none of its registers until then.
    pub fn pass_values(&mut self, code: &mut Code, copy: usize, scope: &mut Scope<'_>) {
        self.values.clone().into_iter().for_each(|id| self.pass(code, id, copy, scope));
    }
}
