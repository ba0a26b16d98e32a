//! The gathers of a round, which all start before any is waited for.

use super::{Passes, Visit};

use crate::codegen::code::Code;
use crate::codegen::code::Width::B32;
use crate::codegen::scope::Scope;
use crate::codegen::site::Site;
use crate::codegen::words::{self};
use crate::few::FewSet;
use crate::formula::{Id, Node};
use crate::lean::Lean;
use crate::plan::gpu::call::axes;
use crate::plan::gpu::kernel::Rounds;

impl<'a> Passes<'a> {
    /// The gathers that a scope lacks: first all that need no other, then all that need only those, and so on.
    pub(super) fn gathers(&self, pass: u8, scope: &Scope<'_>) -> FewSet<(usize, Id, u8, [Id; 2])> {
        let formula = &self.kernel.formula;
        let is_gather = |id: &&Id| matches!(formula[**id].node, Node::Gather(..));
        let needed = scope.needed_for(self.roots(pass));
        let gathers = self.item_terms(pass).filter_map(|(id, node)| match node {
            Node::Gather(port, operands) if needed.contains(&id) && !self.follows_scan(id) => Some(
                (self.kept.below(operands).iter().filter(is_gather).count(), id, port, operands),
            ),
            _ => None,
        });
        gathers.collect()
    }

    /// Starts those that some terms need, and that need no other gather.
    pub(super) fn start_plain_gathers(
        &self,
        code: &mut Code,
        site: &Site<'a>,
        scope: &mut Scope<'a>,
        roots: &[Id],
    ) {
        let formula = &self.kernel.formula;
        let is_gather = |id: &Id| matches!(formula[*id].node, Node::Gather(..));
        for id in scope.needed_for(roots.iter().copied()) {
            if let Node::Gather(port, operands) = formula[id].node
                && !scope.below(operands).iter().any(is_gather)
            {
                let lookup = scope.start_gather(code, site, port.into(), operands);
                scope.lookups.insert(id, lookup);
            }
        }
    }

    fn start_gathers(&self, code: &mut Code, pass: u8, packets: &mut [(Site<'a>, Scope<'a>)]) {
        for level in self.gathers(pass, &packets[0].1).chunk_by(|a, b| a.0 == b.0) {
            for (site, scope) in packets.iter_mut() {
                for &(_, id, port, operands) in level {
                    let lookup = scope.start_gather(code, site, port.into(), operands);
                    scope.lookups.insert(id, lookup);
                }
            }
        }
    }

    /// Starts the gathers of a round. If that is the only one, the gathers that several passes need stay in
    /// registers, and so do the keys of selections.
    pub(super) fn gather(
        &mut self,
        code: &mut Code,
        visit: Visit<'_>,
        packets: &mut [(Site<'a>, Scope<'a>)],
    ) {
        let (formula, lanes, pass) = (&self.kernel.formula, self.kernel.packets.lanes, visit.pass);
        let is_held = |&(id, node): &(Id, Node)| {
            let is_shared_gather = matches!(node, Node::Gather(..))
                && formula[id].needed_in.count_ones() > 1
                && formula[id].axes & axes::RUN != 0
                && formula[id].kind.bits() >= 8;
            let is_key = formula.selections().any(|(_, [key, ..])| key == id);
            (is_shared_gather || is_key)
                && self.kernel.rounds == Rounds::One
                && !self.follows_scan(id)
        };
        let held = self.item_terms(pass).filter(is_held).map(|(id, _)| id);
        let (known, new): (Vec<Id>, Vec<Id>) =
            held.partition(|&id| visit.follows(formula[id].needed_in));
        let words = |passes: &mut Self, code: &mut Code, id: Id, copy| {
            let fresh = || {
                (0..(lanes * formula[id].kind.size()).div_ceil(4)).map(|_| code.fresh(B32)).listed()
            };
            passes.gathered.get_or_insert_with((id, copy), fresh).clone()
        };
        for (copy, (_, scope)) in packets.iter_mut().enumerate() {
            for &id in &known {
                let held = words(self, code, id, copy);
                scope.values.insert(id, words::unpack_all(code, formula[id].kind, held, lanes));
            }
        }
        self.start_gathers(code, pass, packets);
        for (copy, (site, scope)) in packets.iter_mut().enumerate() {
            for &id in &new {
                let value = scope.get_exact(code, site, id);
                let packed = words::pack_all(code, &value, lanes);
                let held = words(self, code, id, copy);
                code.assign_each(&held, &packed);
            }
        }
    }
}
