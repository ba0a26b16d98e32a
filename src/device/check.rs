//! Whether the arguments of a call agree. Each rule is a `const fn`, so that it serves a static call
//! at build time and any other at run time.

use crate::element::kind::{Class, Kind};
use crate::expr::constant::attempt;
use crate::layout::description::{Description, MAX_RANK};
use crate::layout::dim::Entries;
use crate::op::ReductionOp;
use crate::op::chain::Operator;
use crate::{CallError, Dims, Element, Layout};

/// The set of all `rank` axes.
pub const fn every_axis(rank: usize) -> u32 {
    (1 << rank) - 1
}

/// The listed axes as a set of bits.
#[inline]
pub const fn axis_set(axes: &Entries, rank: usize) -> Result<u32, CallError> {
    let Ok(mut axes) = axes.get() else { return Err(CallError::TooManyAxes { count: axes.len() }) };
    let mut set = 0;
    while let [first, rest @ ..] = axes {
        (set, axes) = (attempt!(with_axis(set, first.value, rank)), rest);
    }
    Ok(set)
}

#[inline]
const fn with_axis(set: u32, axis: usize, rank: usize) -> Result<u32, CallError> {
    if axis >= rank {
        Err(CallError::NoSuchAxis { axis, rank })
    } else if set >> axis & 1 == 1 {
        Err(CallError::RepeatedAxis { axis })
    } else {
        Ok(set | 1 << axis)
    }
}

const fn ranks(source: usize, reduced: u32, found: usize) -> Result<(), CallError> {
    let reduced = reduced.count_ones() as usize;
    let expected = source - reduced;
    if found == expected {
        Ok(())
    } else {
        Err(CallError::RankMismatch { expected, found, reduced })
    }
}

/// The destination must have the source's axes that are not reduced.
pub const fn shapes(
    source: &Description,
    reduced: u32,
    destination: &Description,
) -> Result<(), CallError> {
    attempt!(ranks(source.rank, reduced, destination.rank));
    let (mut source_axis, mut destination_axis) = (0, 0);
    while source_axis < source.rank {
        if reduced >> source_axis & 1 == 0 {
            let expected = source.axes[source_axis].extent;
            let found = destination.axes[destination_axis].extent;
            if found != expected {
                return Err(CallError::ShapeMismatch {
                    source_axis,
                    destination_axis,
                    expected,
                    found,
                });
            }
            destination_axis += 1;
        }
        source_axis += 1;
    }
    Ok(())
}

/// Every result must exist, and a position must fit the destination's type.
pub const fn results(
    source: &Description,
    reduced: u32,
    reduction: ReductionOp,
    destination: Kind,
) -> Result<(), CallError> {
    let (mut count, mut empty_axis, mut has_results) = (1_u64, None, true);
    let mut axis = source.rank;
    while axis > 0 {
        axis -= 1;
        let extent = source.axes[axis].extent;
        if reduced >> axis & 1 == 0 {
            has_results &= extent > 0;
        } else if extent == 0 {
            (count, empty_axis) = (0, Some(axis));
        } else {
            count = count.saturating_mul(extent as u64);
        }
    }
    if let (Some(axis), true) = (empty_axis, has_results && reduction.picks()) {
        return Err(CallError::EmptyReduction { axis });
    }
    if !reduction.finds_position() {
        Ok(())
    } else if !destination.is_integer() {
        Err(CallError::PositionNotInteger { element: destination.name() })
    } else if has_results {
        positions(count, destination, None)
    } else {
        Ok(())
    }
}

/// The integer type `destination` must hold each of `count` positions.
pub const fn positions(
    count: u64,
    destination: Kind,
    operand: Option<usize>,
) -> Result<(), CallError> {
    let sign_bits = matches!(destination.class(), Class::Signed) as usize;
    let (last, max) = (count.saturating_sub(1), u64::MAX >> (64 - destination.bits() + sign_bits));
    if last > max { Err(CallError::PositionOverflow { last, max, operand }) } else { Ok(()) }
}

/// What the types of a call tell of it.
pub struct Static {
    source: Option<Description>,
    source_rank: Option<usize>,
    destination: Option<Description>,
    destination_rank: Option<usize>,
    destination_kind: Kind,
    reduction: Option<ReductionOp>,
}

impl Static {
    /// For the operator `O`, from the layout `S` to elements `U` in the layout `L`.
    pub const fn of<O: Operator, U: Element, S: Layout, L: Layout>() -> Self {
        Static {
            source: S::STATIC,
            source_rank: S::RANK,
            destination: L::STATIC,
            destination_rank: L::RANK,
            destination_kind: U::KIND,
            reduction: O::REDUCTION,
        }
    }

    /// Stops the build if the call must fail, given the axes that it reduces.
    pub const fn require(&self, reduced: u32) {
        let Some(source) = &self.source else { return };
        if let Some(destination) = &self.destination {
            require(shapes(source, reduced, destination));
        }
        if let Some(reduction) = self.reduction {
            require(results(source, reduced, reduction, self.destination_kind));
        }
    }

    /// As [`Static::require`], if the axes `A` are constants. They are checked against the ranks too.
    pub const fn require_axes<A: Dims>(&self) {
        let Some(reduced) = static_axes::<A>(self.source_rank) else { return };
        if let (Some(source), Some(destination)) = (self.source_rank, self.destination_rank) {
            require(ranks(source, reduced, destination));
        }
        self.require(reduced);
    }
}

/// The axes `A` as a set of bits, if they are constants. Stops the build if one is repeated or past the rank.
pub const fn static_axes<A: Dims>(rank: Option<usize>) -> Option<u32> {
    let Some(axes) = &A::KNOWN else { return None };
    Some(require(axis_set(axes, if let Some(rank) = rank { rank } else { MAX_RANK })))
}

/// In a constant, stops the build if the verdict is an error.
#[track_caller]
pub const fn require<T: Copy>(verdict: Result<T, CallError>) -> T {
    match verdict {
        Ok(value) => value,
        Err(error) => error.panic(),
    }
}
