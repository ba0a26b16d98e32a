//! The places in a table that a block reaches, as runs or as lists.

use std::slice;

use super::{Edge, Ramp, Tables, integer, wrap};
use crate::element::kind::Kind;

/// A block is `lines` lines of `len` lanes. A lane's offset is its line's base plus a part of its own.
pub struct Places {
    /// The layout's own offset.
    pub origin: isize,
    /// That of the offsets: i32 or i64.
    pub kind: Kind,
    pub lines: usize,
    pub len: usize,
    pub lanes: Lanes,
    /// Whether all the lines have the same parts, which are then given once.
    pub shares_parts: bool,
}

#[derive(Clone, Copy)]
pub enum Lanes {
    /// A line's parts are given by its first coordinate. The mask has a bool for each line.
    Ramp(Ramp),
    /// Each part is given. The mask has a bool for each line, or else for each lane.
    Listed { masks_lanes: bool },
}

/// The registers of a block.
///
/// To use them is safe if they have what the [`Places`] name, and the offset of each lane that is neither masked nor
/// skipped is that of an element of the table.
#[derive(Clone, Copy)]
pub struct Operands {
    pub bases: *const u8,
    pub mask: *const u8,
    pub parts: *const u8,
}

/// Lanes that are evenly spaced in the table.
#[derive(Clone, Copy)]
pub struct Stretch {
    /// The first lane's number in the block.
    pub lane: usize,
    pub len: usize,
    /// Its place from the buffer's start, and the step to the next one's, unless the lanes are skipped.
    pub place: Option<(isize, isize)>,
}

/// One line whose parts are all given.
pub struct Listed<'a> {
    origin: isize,
    base: i64,
    parts: Parts<'a>,
    /// Only if some lane is masked.
    mask: Option<&'a [bool]>,
}

enum Parts<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

impl Places {
    /// Calls `visit` with stretches that make up the block, and reports the lanes that are outside.
    ///
    /// # Safety
    /// As [`Operands`] states, and `ramp` is that of the lanes.
    #[inline(always)]
    pub unsafe fn each_stretch(
        &self,
        ramp: &Ramp,
        operands: Operands,
        tables: &Tables,
        mut visit: impl FnMut(Stretch),
    ) {
        let Places { origin, kind, lines, len, .. } = *self;
        let sharing = if self.shares_parts { lines } else { 1 };
        // SAFETY: the caller's promise.
        let mask = unsafe { slice::from_raw_parts(operands.mask.cast::<bool>(), lines) };
        for (group, mask) in mask.chunks(sharing).enumerate() {
            // SAFETY: each group of lines has a first coordinate.
            let (first, mut done) = (unsafe { integer(operands.parts, ramp.kind, group) }, 0);
            while done < len {
                let x = wrap(ramp.kind, first.wrapping_add(ramp.slope.wrapping_mul(done as i64)));
                let piece = ramp.piece(x, len - done);
                if let (false, Edge::Checked(Some(axis))) = (piece.is_inside, ramp.edge)
                    && mask.contains(&true)
                {
                    let last = x.wrapping_add(piece.slope.wrapping_mul(piece.len as i64 - 1));
                    tables.report(axis, x.min(last), ramp.extent);
                }
                let [part, step] = [piece.first, piece.slope].map(|x| x.wrapping_mul(ramp.stride));
                for (line, &holds) in (group * sharing..).zip(mask) {
                    // SAFETY: each line has a base.
                    let offset = unsafe {
                        match kind {
                            Kind::I32 => integer(operands.bases, kind, line).wrapping_add(part)
                                as i32 as isize,
                            _ => {
                                integer(operands.bases, Kind::I64, line).wrapping_add(part) as isize
                            }
                        }
                    };
                    let place = (origin.wrapping_add(offset), step as isize);
                    let place = (holds & piece.is_inside).then_some(place);
                    visit(Stretch { lane: line * len + done, len: piece.len, place });
                }
                done += piece.len;
            }
        }
    }

    /// One of the lines, unless all of it is masked.
    ///
    /// # Safety
    /// As [`Operands`] states, for as long as the line is kept. The lanes are listed, and `line` is below `lines`.
    #[inline]
    pub unsafe fn listed<'a>(&self, operands: Operands, line: usize) -> Option<Listed<'a>> {
        let (len, mask) = (self.len, operands.mask.cast::<bool>());
        let first = if self.shares_parts { 0 } else { line * len };
        // SAFETY: the caller's promise.
        unsafe {
            let mask = match self.lanes {
                Lanes::Listed { masks_lanes: true } => {
                    Some(slice::from_raw_parts(mask.add(line * len), len))
                }
                _ => (*mask.add(line)).then_some(None)?,
            };
            let parts = match self.kind {
                Kind::I32 => Parts::Narrow(slice::from_raw_parts(
                    operands.parts.cast::<i32>().add(first),
                    len,
                )),
                _ => {
                    Parts::Wide(slice::from_raw_parts(operands.parts.cast::<i64>().add(first), len))
                }
            };
            let mask =
                mask.filter(|mask| mask.iter().fold(1, |all, &holds| all & u8::from(holds)) == 0);
            Some(Listed {
                origin: self.origin,
                base: integer(operands.bases, self.kind, line),
                parts,
                mask,
            })
        }
    }
}

impl Listed<'_> {
    /// Calls `visit` with each lane's number in the line, and with its place unless it is masked.
    #[inline(always)]
    pub fn each(&self, visit: impl FnMut(usize, Option<isize>)) {
        let Listed { origin, base, mask, .. } = *self;
        match self.parts {
            Parts::Narrow(parts) => {
                let place =
                    move |part: i32| origin.wrapping_add(part.wrapping_add(base as i32) as isize);
                each(parts, mask, place, visit)
            }
            Parts::Wide(parts) => {
                let first = origin.wrapping_add(base as isize);
                each(parts, mask, move |part| first.wrapping_add(part as isize), visit)
            }
        }
    }
}

#[inline(always)]
fn each<T: Copy>(
    parts: &[T],
    mask: Option<&[bool]>,
    place: impl Fn(T) -> isize,
    mut visit: impl FnMut(usize, Option<isize>),
) {
    let lanes = parts.iter().enumerate();
    match mask {
        None => lanes.for_each(|(lane, &part)| visit(lane, Some(place(part)))),
        Some(mask) => lanes
            .zip(mask)
            .for_each(|((lane, &part), holds)| visit(lane, holds.then(|| place(part)))),
    }
}
