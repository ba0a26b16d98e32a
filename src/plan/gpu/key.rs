//! All that a kernel may depend on.

use super::alignment::Alignment;
use super::call::{Call, Tier};
use super::menu::Class;
use super::ragged::Offsets;
use super::target::Target;
use crate::few::sort_few;
use crate::plan::NOMINAL_EXTENT;
use crate::plan::channel::{Channel, Place};
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

/// What stands for a run-time stride: longer than any run, and a whole number of sectors.
const NOMINAL_STRIDE: i64 = 1 << 24;
/// No packet has more elements, so a start matters only modulo this.
const LONGEST_PACKET: i64 = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// The call, with a stand-in for each run-time number.
    pub outline: Call,
    pub class: Class,
}

impl Key {
    pub fn empty(target: Target) -> Self {
        Key { outline: Call::empty(target), class: Class::EMPTY }
    }

    /// Replaces it by the key of a call, and keeps its lists' memory.
    pub fn fill(&mut self, call: &Call, class: Class) {
        let Call { mut formula, mut operands, mut loops, mut spliced, .. } =
            std::mem::replace(&mut self.outline, Call::empty(call.target));
        formula.clone_from(&call.formula);
        operands.clone_from(&call.operands);
        loops.clone_from(&call.loops);
        spliced.clone_from(&call.spliced);
        self.class = class;
        self.outline = Call {
            formula,
            operands,
            loops,
            spliced,
            strands: call.strands.clone(),
            slab_depth: if class.scheme.tells_slabs() { 1 } else { call.slab_depth },
            ragged: call.ragged.map(Offsets::erased),
            pass: Default::default(),
            start: Place::ZERO,
            count: erased(call.count, NOMINAL_EXTENT),
            launches_left: 0,
            is_outline: true,
            ..*call
        };

        let outline = &mut self.outline;
        let keeps_signs = |index| {
            (call.tier == Tier::Regular && index < call.dense_loops().len())
                || (call.tier == Tier::Anchored && index == 0)
        };
        let extent = nominal_extent(&call.loops);
        for (index, each) in outline.loops.iter_mut().enumerate() {
            erase(each, extent, keeps_signs(index));
        }
        outline.strands.iter_mut().for_each(|strand| erase(&mut strand.along, extent, false));
        outline.taps.iter_mut().for_each(|taps| erase(&mut taps.run, extent, true));
        outline.joined.iter_mut().for_each(|joined| erase(joined, 2, false));
        outline.spliced.iter_mut().for_each(|each| erase(each, 2, false));
        if matches!(call.tier, Tier::Anchored | Tier::General) {
            sort_few(&mut outline.loops[1..call.dense_loops().len()], |each| !each.reduced);
        }
        for port in call.ports() {
            let (operand, is_static) = (&mut outline.operands[port], call.tier == Tier::Static);
            operand.first =
                if is_static { operand.first.rem_euclid(call.per_packet(port)) } else { 0 };
            operand.range = (0, 0);
            operand.packed_axis.take_if(|_| call.tier != Tier::General);
            if call.alignment != Alignment::Untidy {
                operand.twin = port;
            }
            if is_static && operand.tile.is_some() {
                let k = Channel::tile(port);
                outline.start[k] = call.start[k].rem_euclid(LONGEST_PACKET);
            }
        }
    }
}

/// What stands for a run-time extent: the usual number, or less if the product of all would be too large.
fn nominal_extent(loops: &[Loop]) -> i64 {
    let baked = count(loops.iter().filter(|each| each.extent.baked)).get.max(1);
    let others = loops.iter().filter(|each| !each.extent.baked).count().max(1) as u32;
    NOMINAL_EXTENT.min(1 << (40_u32.saturating_sub(baked.ilog2()) / others).max(1))
}

fn erased(number: Quantity, stand_in: i64) -> Quantity {
    Quantity { get: number.or(stand_in), ..number }
}

fn erase(each: &mut Loop, extent: i64, keeps_signs: bool) {
    let sign = |stride: Quantity| if keeps_signs && stride.get < 0 { -1 } else { 1 };
    each.strides.change(|stride| erased(stride, sign(stride) * NOMINAL_STRIDE));
    (each.extent, each.axes) = (erased(each.extent, extent), 0);
}
