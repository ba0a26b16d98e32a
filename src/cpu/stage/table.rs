//! Gathers, scatters and checks of coordinates, as instructions.

use super::builder::{Builder, Mask, Value};
use super::{Action, Spot};
use crate::cpu::access::{Access, Pace, Slope};
use crate::cpu::kernel::{border, copy};
use crate::cpu::shape::Method;
use crate::cpu::space::Carry;
use crate::cpu::table::{Lanes, Memory, Places};
use crate::cpu::tuning::{LISTED_RUN, LONG_RUN, PACKED_RUN};
use crate::formula::{Function, Id, Node};
use crate::layout::description::Description;
use crate::lean::LeanArray;
use crate::plan::members;

impl<'a> Builder<'a> {
    /// The loops over which a gather is held, or for each iteration of which a scatter writes.
    fn lanes_of(&self, id: Id) -> Mask {
        let term = &self.context.job.formula[id];
        match term.node {
            Node::Scatter(scatter, _) => self.mask_of(|each| scatter.per_element || !each.reduced),
            _ => self.mask_of(|each| each.axes & term.axes != 0),
        }
    }

    /// How a gather, a scatter or a check moves along the fastest of its loops.
    pub fn access(&self, id: Id) -> Access<'a> {
        let job = self.context.job;
        let run = members(self.lanes_of(id)).next().map(|index| self.loops[index]);
        let has_rows = self.blocking.shape.method == Method::Rows && self.line == 1;
        if let (Node::Scatter(..), Some(run), true) = (job.formula[id].node, run, has_rows)
            && run.of.reduced
            && run.chunk >= PACKED_RUN
            && let Some(access) = Access::packing(job, id, run.of)
        {
            return access;
        }
        let long_rows = self.context.offsets.filter(|offsets| offsets.has_long_rows());
        let access = run.and_then(|run| {
            let access = Access::along(job, id, run.of, long_rows.map(|offsets| offsets.rows_port));
            let is_useful = match (access.slope, job.formula[id].node) {
                (None, _) => run.chunk >= LISTED_RUN,
                (_, Node::Scatter(..)) => access.is_adjacent(),
                (_, Node::Inside(..)) => run.chunk >= LONG_RUN,
                _ => true,
            };
            is_useful.then_some(access)
        });
        access.unwrap_or_else(|| Access::whole(job, id))
    }

    pub fn gather(&mut self, id: Id, port: usize) -> Value {
        let (context, mask) = (self.context, self.lanes_of(id));
        let kind = context.job.formula[id].kind;
        let (places, from, level) = self.places(id, context.job.ports[port].layout, mask);
        let action = match kind.bits() {
            _ if context.offsets.is_some_and(|offsets| offsets.rows_port == port) => {
                Action::Rows(places)
            }
            4 => {
                let memory = Memory::Halves(copy::unpack(context.isa), self.is_output(port));
                Action::Read { places, port, memory }
            }
            _ => Action::Read { places, port, memory: Memory::Bytes(kind.size()) },
        };
        self.emit(action, &from, kind.size(), mask, level)
    }

    pub fn scatter(&mut self, id: Id, port: usize, value: Value) {
        let mask = self.lanes_of(id);
        let (places, [bases, holds, parts], _) =
            self.places(id, self.context.job.ports[port].layout, mask);
        let values = self.packed(value, mask);
        let from = [bases, holds, parts, values];
        if self.access(id).packs() {
            self.emit(Action::WriteKept { places, port }, &from, value.size(), self.line, 0);
        } else {
            self.push(Action::Write { places, port }, Spot::NONE, &from, 0);
        }
    }

    /// The check `id`, whose coordinate has a slope.
    pub fn mark(&mut self, id: Id) -> Value {
        let mask = self.lanes_of(id);
        let (places, from, level) = self.places(id, &Description::SCALAR, mask);
        self.emit(Action::Mark(places), &from, 1, mask, level)
    }

    /// The check `id`, of the lanes that are `wanted`.
    pub fn inside(&mut self, id: Id, wanted: Value) -> Value {
        let formula = self.context.job.formula;
        let Node::Inside(axis, [x, extent, _]) = formula[id].node else {
            unreachable!("{id:?} is no check")
        };
        let (kind, x, extent) = (formula[x].kind, self.term(x), self.term(extent));
        assert_eq!(extent.mask, 0, "a table has one extent on each axis");
        let inside =
            self.map(border::inside(self.context.isa, kind), &[x, extent, wanted], 0b010, 1);
        if let Some(axis) = axis {
            let [wanted, x] = [wanted, x].mapped(|value| self.packed(value, inside.mask));
            let action = Action::Check { axis, kind, len: self.count(inside.mask) };
            self.push(action, Spot::NONE, &[inside.spot, wanted, x, extent.spot], inside.level);
        }
        inside
    }

    /// Where the value is adjacent over the loops `mask`.
    pub fn packed(&mut self, value: Value, mask: Mask) -> Spot {
        let spread = self.spread(value, mask);
        self.dense(spread).spot
    }

    /// The places of an access over the loops `mask`, with their operands and their level.
    fn places(
        &mut self,
        id: Id,
        layout: &Description,
        mask: Mask,
    ) -> (Box<Places>, [Spot; 3], Carry) {
        let (job, access) = (self.context.job, self.access(id));
        let kind = job.formula[access.offset].kind;
        let base = self.with_pivot(&access, access.offset, access.pivot, None);
        let base = base.unwrap_or_else(|| self.constant(0, kind.size()));
        let fastest = mask & mask.wrapping_neg();
        // Lanes with one base make one long line.
        let run = if access.slope.is_none() && base.mask == 0 { mask } else { fastest };
        let (lanes, holds, parts) = match access.slope {
            Some(Slope { ramp, coordinate, source: (source, pace) }) => {
                let first = match pace {
                    Pace::Position(channel) => {
                        self.channel_among(channel, job.formula[source].kind, 1, !run)
                    }
                    Pace::Count => self.counts_before_lines(source),
                };
                let first = self.with_pivot(&access, coordinate, source, Some(first));
                let (root, checks) = access.level_checks();
                let holds =
                    checks.iter().fold(self.term(root), |holds, &id| self.inside(id, holds));
                (Lanes::Ramp(ramp), holds, first.expect("a coordinate has its source"))
            }
            None => {
                let holds = self.term(access.mask);
                (
                    Lanes::Listed { masks_lanes: holds.mask & run != 0 },
                    holds,
                    self.term(access.pivot),
                )
            }
        };
        let (lines, shares_parts) = (mask & !run, parts.mask & !run == 0);
        let of_parts = if access.slope.is_some() { 0 } else { run };
        let masks_lanes = holds.mask & run != 0 || access.packs();
        let from = [
            self.packed(base, lines),
            self.packed(holds, if masks_lanes { mask } else { lines }),
            self.packed(parts, if shares_parts { of_parts } else { of_parts | lines }),
        ];
        let (lines, len) = (self.count(lines), self.count(run));
        let (origin, (least, greatest)) = (layout.offset, layout.bounds().unwrap_or_default());
        let bounds = [least, greatest].mapped(|bound| (bound - origin as i128) as i64);
        let places = Box::new(Places {
            origin,
            bounds,
            kind,
            lines,
            len,
            lanes,
            shares_parts,
            ahead: Vec::new(),
        });
        (places, from, base.level.min(holds.level).min(parts.level))
    }

    /// The value of a term that is linear in `pivot`, if that had another. `None` stands for 0.
    fn with_pivot(
        &mut self,
        access: &Access<'_>,
        id: Id,
        pivot: Id,
        value: Option<Value>,
    ) -> Option<Value> {
        let formula = self.context.job.formula;
        let (function, [a, b, _]) = match formula[id].node {
            _ if id == pivot => return value,
            Node::Apply(function, operands) if access.varies(id) => (function, operands),
            _ => return Some(self.term(id)),
        };
        let (kind, first) = (formula[id].kind, self.with_pivot(access, a, pivot, value));
        let second = (function.arity() == 2).then(|| self.with_pivot(access, b, pivot, value));
        Some(match (function, first, second.flatten()) {
            (Function::Convert | Function::Reinterpret, ..) => {
                self.convert(first?, formula[a].kind, kind)
            }
            (_, Some(a), Some(b)) => self.apply(function, kind, &[a, b], kind.size()),
            (Function::Neg, Some(x), _) | (Function::Sub, None, Some(x)) => {
                self.apply(Function::Neg, kind, &[x], kind.size())
            }
            (Function::Mul, ..) => return None,
            (_, a, b) => a.or(b)?,
        })
    }
}
