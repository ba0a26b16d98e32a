//! A slab is the first few loops, with every reduced loop among them. The next loop leads from one to another.

use crate::lean::LeanArray;
use crate::plan::channel::Channel;
use crate::plan::gpu::call::Call;
use crate::plan::nest::count;
use crate::plan::quantity::Quantity;

/// Where slabs lie in one port, in elements.
pub struct Slab {
    port: usize,
    /// From a slab's offset to its first element, from that past its last, and to the next slab.
    pub lowest: Quantity,
    pub span: Quantity,
    pub stride: Quantity,
    elements: Quantity,
    /// Whether all of them have the same part of the port's tile.
    is_repeated: bool,
}

impl Slab {
    pub fn of(call: &Call, depth: usize, port: usize) -> Self {
        let (loops, offset) = (&call.loops, Channel::offset(port));
        let tile = call.tile(port).map_or([0, 1], |tile| [tile.lowest, tile.span]);
        let [mut lowest, mut end] = tile.mapped(|offset| Quantity::baked(offset as i64));
        for each in &loops[..depth] {
            let bound = if each.stride(offset) < 0 { &mut lowest } else { &mut end };
            *bound = *bound + (each.extent - 1) * each.strides.get(offset);
        }
        Slab {
            port,
            lowest,
            span: end - lowest,
            stride: loops[depth].strides.get(offset),
            elements: count(&loops[..depth]),
            is_repeated: loops[depth].moves(port).1 == 0,
        }
    }

    pub fn pitch(&self) -> Quantity {
        self.stride.combine(0, |stride, _| stride.saturating_abs())
    }

    /// A store may not touch a gap, so its elements must be told from those.
    pub fn needs_marks(&self, call: &Call) -> bool {
        call.writes(self.port) && [self.span.get, self.pitch().get] != [self.elements.get; 2]
    }

    /// Whether none of its numbers changes with a run-time extent.
    pub fn is_baked(&self) -> bool {
        self.span.baked && self.stride.baked && self.elements.baked
    }

    /// Whether they are dense enough to copy whole.
    pub fn can_be_staged(&self, call: &Call) -> bool {
        call.bits(self.port) >= 8
            && !call.is_table(self.port)
            && self.is_repeated
            && self.stride.get != 0
            && self.span.get.max(self.pitch().get) / 2 <= self.elements.get
            && (!self.needs_marks(call) || (call.is_map && self.is_baked()))
    }
}
