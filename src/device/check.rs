//! Whether the operands of a call agree, for chains and formulas alike. Each rule is a `const fn`, so that it
//! serves static operands at build time, and any at the call.

use crate::CallError;
use crate::element::kind::Kind;
use crate::expr::constant::attempt;
use crate::formula::Axes;
use crate::layout::check::LIMIT;
use crate::layout::description::Description;
use crate::layout::dim::Entries;
use crate::plan::quantity::Quantity;
use crate::plan::{Addressing, Port};

/// What a call does with its operands.
#[derive(Clone, Copy, Default)]
pub struct Roles {
    /// A bit for each operand that is written.
    pub outputs: u64,
    /// In a chain nothing broadcasts: the first operand has the whole shape, and an output just the kept axes.
    pub is_chain: bool,
}

impl Roles {
    #[inline]
    pub const fn is_output(self, operand: usize) -> bool {
        self.outputs >> operand & 1 == 1
    }

    /// An output's number in a message. The caller of a chain wrote no list to count in.
    pub const fn number(self, operand: usize) -> Option<usize> {
        if self.is_chain { None } else { Some(operand) }
    }

    /// Whether an operand has a say in the whole shape.
    #[inline]
    pub const fn shapes_whole(self, operand: usize) -> bool {
        !self.is_chain || operand == 0
    }
}

/// A port that is yet to be aligned.
#[inline]
pub const fn port(layout: &Description, kind: Kind) -> Port<'_> {
    let kind = kind.in_memory();
    Port { layout, kind, axes: 0, varies: 0, per_element: false, addressing: Addressing::Streamed }
}

/// The set of all `rank` axes.
pub const fn every_axis(rank: usize) -> Axes {
    (1 << rank) - 1
}

/// The listed axes as a set of bits.
#[inline]
pub const fn axis_set(axes: &Entries, rank: usize) -> Result<Axes, CallError> {
    let Ok(mut axes) = axes.get() else { return Err(CallError::TooManyAxes { count: axes.len() }) };
    let mut set = 0;
    while let [first, rest @ ..] = axes {
        (set, axes) = (attempt!(with_axis(set, first.value, rank)), rest);
    }
    Ok(set)
}

#[inline]
const fn with_axis(set: Axes, axis: usize, rank: usize) -> Result<Axes, CallError> {
    if axis >= rank {
        Err(CallError::NoSuchAxis { axis, rank })
    } else if set >> axis & 1 == 1 {
        Err(CallError::RepeatedAxis { axis })
    } else {
        Ok(set | 1 << axis)
    }
}

/// The axes of the whole shape that an operand of rank `found` has.
#[inline]
pub const fn own_axes(
    roles: Roles,
    operand: usize,
    found: usize,
    rank: usize,
    reduced: Axes,
) -> Result<Axes, CallError> {
    let (all, kept_rank) = (every_axis(rank), rank - reduced.count_ones() as usize);
    if !roles.is_output(operand) {
        Ok(all & !every_axis(rank - found))
    } else if found == kept_rank {
        Ok(all & !reduced)
    } else if found == rank && !roles.is_chain {
        Ok(all)
    } else {
        Err(CallError::OutputRank { operand: roles.number(operand), found, rank, kept_rank })
    }
}

/// Lines the ports up with the whole shape, which comes as ones and leaves with its extents.
#[inline]
pub const fn align(
    ports: &mut [Port<'_>],
    roles: Roles,
    shape: &mut [Quantity],
    reduced: Axes,
) -> Result<(), CallError> {
    let mut operand = 0;
    while operand < ports.len() {
        if !matches!(ports[operand].addressing, Addressing::Indexed) {
            attempt!(broadcast(ports, roles, operand, shape, reduced));
        }
        operand += 1;
    }
    let mut outputs = roles.outputs;
    while outputs != 0 {
        let operand = outputs.trailing_zeros() as usize;
        attempt!(output_extents(&ports[operand], roles.number(operand), shape, reduced));
        outputs &= outputs - 1;
    }
    size(shape)
}

#[inline]
const fn broadcast(
    ports: &mut [Port<'_>],
    roles: Roles,
    operand: usize,
    shape: &mut [Quantity],
    reduced: Axes,
) -> Result<(), CallError> {
    let layout = ports[operand].layout;
    let axes = attempt!(own_axes(roles, operand, layout.rank, shape.len(), reduced));
    let (mut axis, mut rest, mut varies) = (0, axes, 0);
    while rest != 0 {
        let (at, own) = (rest.trailing_zeros() as usize, &layout.axes[axis]);
        let (whole, extent) = (&mut shape[at], own.extent as i64);
        if extent == whole.get {
            whole.baked |= own.static_extent;
        } else if extent != 1 && roles.shapes_whole(operand) {
            if whole.get != 1 {
                let (found, expected) = (own.extent, whole.get as usize);
                let other = first_along(ports, at);
                return Err(CallError::NoBroadcast { operand, axis, found, other, expected });
            }
            *whole = Quantity { get: extent, baked: own.static_extent };
        }
        varies |= ((extent != 1) as Axes) << at;
        (axis, rest) = (axis + 1, rest & (rest - 1));
    }
    let port = &mut ports[operand];
    (port.axes, port.varies, port.per_element) = (axes, varies, varies & reduced != 0);
    Ok(())
}

/// The port that gave an axis of the whole shape its extent.
#[cold]
const fn first_along(ports: &[Port<'_>], axis: usize) -> usize {
    let mut operand = 0;
    while ports[operand].varies >> axis & 1 == 0 {
        operand += 1;
    }
    operand
}

/// An output has the whole extent along each kept axis, and along either every reduced axis or none.
#[inline]
const fn output_extents(
    port: &Port<'_>,
    operand: Option<usize>,
    shape: &[Quantity],
    reduced: Axes,
) -> Result<(), CallError> {
    let (mut axis, mut rest) = (0, port.axes);
    while rest != 0 {
        let whole_axis = rest.trailing_zeros() as usize;
        let (found, expected) = (port.layout.axes[axis].extent, shape[whole_axis].get as usize);
        if found != expected && (port.per_element || reduced >> whole_axis & 1 == 0) {
            return Err(CallError::OutputExtent { operand, axis, found, whole_axis, expected });
        }
        (axis, rest) = (axis + 1, rest & (rest - 1));
    }
    Ok(())
}

/// Operands that each fit may broadcast to a shape that does not. As in a layout, extents of 0 do not count.
#[inline]
const fn size(mut shape: &[Quantity]) -> Result<(), CallError> {
    let mut count = 1_u128;
    while let [extent, rest @ ..] = shape {
        if extent.get > 1 {
            count = count.saturating_mul(extent.get as u128);
        }
        shape = rest;
    }
    if count > LIMIT as u128 { Err(CallError::TooManyElements { count }) } else { Ok(()) }
}

/// The number of elements along some axes of an aligned shape.
#[inline]
pub const fn count(shape: &[Quantity], mut axes: Axes) -> u64 {
    let mut count = 1;
    while axes != 0 {
        count *= shape[axes.trailing_zeros() as usize].get as u64;
        axes &= axes - 1;
    }
    count
}

/// An extreme, or its position, needs an element.
pub const fn has_elements(shape: &[Quantity], mut reduced: Axes) -> Result<(), CallError> {
    while reduced != 0 {
        let axis = reduced.trailing_zeros() as usize;
        if shape[axis].get == 0 {
            return Err(CallError::EmptyReduction { axis });
        }
        reduced &= reduced - 1;
    }
    Ok(())
}

/// An output must hold every whole number that its positions or counts may be.
#[inline]
pub const fn holds(
    output: Kind,
    operand: Option<usize>,
    [first, last]: [i128; 2],
) -> Result<(), CallError> {
    let [min, max] = output.whole_numbers();
    if min <= first && last <= max {
        return Ok(());
    }
    // Both ends lie in one type of at most 64 bits, so the one at fault fits its field.
    let first = if first > 1 { 1 } else { first as i64 };
    let last = if last < 0 { 0 } else { last as u64 };
    Err(CallError::PositionOverflow { first, last, min: min as i64, max: max as u64, operand })
}
