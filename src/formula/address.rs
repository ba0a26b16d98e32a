//! From coordinates to a table's offset, and from positions to a row-major index.
//!
//! Back ends trust that an offset is an element's wherever its bool holds. That is so for any bits, because:
//!
//! 1. A coordinate is compared, or given to its border, in a type that holds it and the extent exactly. A `u64` is
//!    first read as an `i64`. The comparison is left out only if each value of the coordinate's type is inside.
//! 2. So where the bool holds, each index is below its extent, and the offset's type holds it.
//! 3. The sum wraps, but its true value fits that type, and so it is exact. The same goes for a tile's `k`.
//! 4. That `k` is then one at which the tile was proved, and no part of the expression passes the type of `k`.

use super::Function::{self, Add, Min, Mul};
use super::index::bound_in_32_bits;
use super::{Axes, Draft, Id, Node, TableAxis};
use crate::element::kind::Kind;
use crate::layout::description::{Description, TileMap};
use crate::lean::Lean;
use crate::plan::quantity::Quantity;

/// What becomes of a coordinate outside a table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outside {
    /// It is bad data.
    Reported,
    Skipped,
    /// It is moved inside by `Clamped`, `Wrapped` or `Mirrored`.
    Moved(Function),
}

/// A number of a layout. Each has one argument for each type that it is used in, however often it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    Extent(TableAxis),
    Stride(TableAxis),
    TileStride(TableAxis),
    TileStart(u8),
}

impl Draft {
    /// The offset of a table's element at one coordinate for each axis, and whether to reach it.
    ///
    /// Coordinates are moved only into a table that has elements.
    pub fn address(
        &mut self,
        (port, layout): (u8, &Description),
        coordinates: &[Id],
        outside: Outside,
        mask: Option<Id>,
    ) -> [Id; 2] {
        let offset_kind = offset_kind(layout);
        let tile = layout.tile.as_ref().map(|tile| (tile, index_kind(tile)));
        let mut live = mask.unwrap_or_else(|| self.constant(Kind::Bool, 1));
        let (mut offset, mut k) = (None, None);
        // A run-time stride of 1 is baked in, to allow packets. Beside a static one it comes only from an extent of 1.
        let has_static_run =
            layout.axes().iter().any(|axis| axis.static_stride && axis.stride.abs() == 1);
        for (number, (axis, &coordinate)) in layout.axes().iter().paired(coordinates).enumerate() {
            let name = TableAxis { port, axis: number as u8 };
            let extent = Quantity { get: axis.extent as i64, baked: axis.static_extent };
            let x = self.narrowest(coordinate);
            if extent == Quantity::ONE || (axis.stride, axis.tile_stride) == (0, 0) {
                // Whether a value is per element decides how often it is written, so no layout may hide a coordinate.
                let index = self.index_inside(name, extent, x, outside, &mut live);
                if let Outside::Moved(_) = outside {
                    self.index_inside(name, extent, index, Outside::Skipped, &mut live);
                }
                continue;
            }
            let [least, greatest] = self.kind(x).whole_numbers();
            let always_fits = extent.baked && least >= 0 && greatest < extent.get.into();
            let index = match always_fits {
                true => x,
                false => self.index_inside(name, extent, x, outside, &mut live),
            };
            let step = |stride: isize| Quantity {
                get: stride as i64,
                baked: axis.static_stride || stride == 0 || (stride.abs() == 1 && !has_static_run),
            };
            let stride = (Entry::Stride(name), step(axis.stride));
            self.add_steps(&mut offset, index, stride, offset_kind);
            if let Some((_, kind)) = tile {
                let stride = (Entry::TileStride(name), step(axis.tile_stride));
                self.add_steps(&mut k, index, stride, kind);
            }
        }
        if let Some((tile, kind)) = tile {
            if layout.tile_start != 0 {
                let start = Quantity::argument(layout.tile_start as i64);
                let start = self.entry(Entry::TileStart(port), start, kind);
                self.add_to(&mut k, start);
            }
            let k = k.unwrap_or_else(|| self.constant(kind, 0));
            let within = self.expression(tile.expr, k).expect("the type holds each part");
            let within = self.convert(within, offset_kind);
            self.add_to(&mut offset, within);
        }
        [offset.unwrap_or_else(|| self.constant(offset_kind, 0)), live]
    }

    /// Each element's row-major index in a shape that lines up with the last of the whole shape's `rank` axes.
    pub fn row_major_index(
        &mut self,
        (port, shape): (u8, &Description),
        rank: usize,
        unit_axes: Axes,
    ) -> Id {
        let mut index = None;
        for (number, axis) in shape.axes().iter().enumerate() {
            let whole = rank - shape.rank + number;
            // A run-time extent of 1 keeps its term unless it is broadcast, so that it needs no kernel of its own.
            if axis.extent == 1 && (axis.static_extent || unit_axes >> whole & 1 == 0) {
                continue;
            }
            let stride = shape.axes()[number + 1..].iter().fold(Quantity::ONE, |stride, inner| {
                stride * Quantity { get: inner.extent as i64, baked: inner.static_extent }
            });
            let position = self.term(Node::Position(whole as u8), Kind::U64);
            let name = Entry::Stride(TableAxis { port, axis: number as u8 });
            self.add_steps(&mut index, position, (name, stride), Kind::U64);
        }
        index.unwrap_or_else(|| self.constant(Kind::U64, 0))
    }

    /// The term of which `x` is an exact copy, in as few bits as there is one.
    fn narrowest(&self, x: Id) -> Id {
        self.formula.widened_from(x).map_or(x, |narrow| self.narrowest(narrow))
    }

    /// A coordinate as an index that is below the extent wherever `live` then holds.
    fn index_inside(
        &mut self,
        axis: TableAxis,
        extent: Quantity,
        x: Id,
        outside: Outside,
        live: &mut Id,
    ) -> Id {
        let [least, greatest] = self.kind(x).whole_numbers();
        let holds_both = |kind: &Kind| {
            let [low, high] = kind.whole_numbers();
            low <= least && greatest.max(extent.get.into()) <= high
        };
        let short: &[Kind] = match outside {
            Outside::Moved(Function::Mirrored) => &[Kind::I32],
            _ => &[Kind::I32, Kind::U32],
        };
        let kind = short.iter().copied().find(holds_both).unwrap_or(Kind::I64);
        let exact = self.convert(x, kind);
        let limit = self.entry(Entry::Extent(axis), extent, kind);
        match (outside, kind) {
            (Outside::Moved(Function::Wrapped), Kind::U32) => self.remainder(exact, limit),
            (Outside::Moved(_), Kind::U32) => {
                let one = self.constant(kind, 1);
                let last = self.binary(Function::Sub, limit, one);
                self.binary(Min, exact, last)
            }
            (Outside::Moved(border), _) => self.binary(border, exact, limit),
            (Outside::Reported | Outside::Skipped, _) => {
                let blamed = (outside == Outside::Reported).then_some(axis);
                *live = self.term(Node::Inside(blamed, [exact, limit, *live]), Kind::Bool);
                x
            }
        }
    }

    /// Adds an index times a stride to a sum in `kind`.
    fn add_steps(
        &mut self,
        sum: &mut Option<Id>,
        index: Id,
        (name, stride): (Entry, Quantity),
        kind: Kind,
    ) {
        if stride == Quantity::ZERO {
            return;
        }
        let mut steps = self.convert(index, kind);
        if stride != Quantity::ONE {
            let stride = self.entry(name, stride, kind);
            steps = self.binary(Mul, steps, stride);
        }
        self.add_to(sum, steps);
    }

    fn add_to(&mut self, sum: &mut Option<Id>, x: Id) {
        *sum = Some(sum.map_or(x, |sum| self.binary(Add, sum, x)));
    }

    /// A number of a layout, wrapped to `kind`.
    fn entry(&mut self, name: Entry, number: Quantity, kind: Kind) -> Id {
        if number.baked {
            return self.number(kind, number);
        }
        let known =
            self.entries.iter().find(|&&(other, id)| other == name && self.kind(id) == kind);
        known.map(|&(_, id)| id).unwrap_or_else(|| {
            let id = self.number(kind, number);
            self.entries.push((name, id));
            id
        })
    }
}

/// The narrower type that holds each extent, and each offset from the layout's own.
fn offset_kind(layout: &Description) -> Kind {
    let is_short = |number: usize| number <= i32::MAX as usize;
    // A layout's checks keep this sum from overflowing.
    let span = layout.axes().iter().fold(layout.tile.map_or(1, |tile| tile.span), |span, axis| {
        span + axis.extent.saturating_sub(1) * axis.stride.unsigned_abs()
    });
    let fits = is_short(span) && layout.axes().iter().all(|axis| is_short(axis.extent));
    if fits { Kind::I32 } else { Kind::I64 }
}

/// The narrower type that holds a tile's `k` and each part of its expression.
fn index_kind(tile: &TileMap) -> Kind {
    let last = u32::try_from(tile.len.saturating_sub(1)).ok();
    if last.and_then(|last| bound_in_32_bits(tile.expr, last)).is_some() {
        Kind::U32
    } else {
        Kind::U64
    }
}
