//! The places in a table that a block reaches, as runs or as lists.

use std::slice;

use super::{Edge, Ramp, Tables, integer, wrap};
use crate::cpu::kernel::uncached::LINE;
use crate::cpu::kernel::{bits_of, prefetch};
use crate::cpu::ragged::Offsets;
use crate::element::kind::Kind;

/// The lanes of a list that are reached in one turn of a loop, and the cache lines that are asked for with them.
const GROUP: usize = 32;
const LINES_PER_GROUP: usize = 8;

/// A block is `lines` lines of `len` lanes. A lane's offset is its line's base plus a part of its own.
pub struct Places {
    /// The layout's own offset.
    pub origin: isize,
    /// The least and the greatest offset from that, where offsets are i32.
    pub bounds: [i64; 2],
    /// That of the bases, and of parts that are listed. Those are i32 or i64.
    pub kind: Kind,
    pub lines: usize,
    pub len: usize,
    pub lanes: Lanes,
    /// Whether all the lines have the same parts, which are then given once.
    pub shares_parts: bool,
    /// Cache lines to ask for while lists are walked, each as a port and the bytes from its base.
    pub ahead: Vec<(u8, isize)>,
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
pub struct Operands<'a> {
    pub bases: *const u8,
    pub mask: *const u8,
    pub parts: *const u8,
    /// Where each port's part of the block starts.
    pub ports: &'a [*mut u8],
    pub offsets: Option<&'a Offsets>,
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
    len: usize,
    parts: Parts<'a>,
    /// Only if some lane is masked.
    mask: Option<&'a [bool]>,
    /// Whether the sum of the base and a part may have to wrap.
    may_wrap: bool,
    ahead: &'a [(u8, isize)],
    ports: &'a [*mut u8],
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
        operands: Operands<'_>,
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
            let mut row = 0;
            while done < len {
                let x = wrap(ramp.kind, first.wrapping_add(ramp.slope.wrapping_mul(done as i64)));
                let piece = match (ramp.edge, operands.offsets) {
                    (Edge::Rows, Some(offsets)) => offsets.piece(x as usize, len - done, &mut row),
                    _ => ramp.piece(x, len - done),
                };
                if let (false, Edge::Checked(Some(axis))) = (piece.is_inside, ramp.edge)
                    && mask.contains(&true)
                {
                    let last = x.wrapping_add(piece.slope.wrapping_mul(piece.len as i64 - 1));
                    tables.report(axis, x.min(last), ramp.extent);
                }
                let part = piece.first.wrapping_mul(ramp.stride);
                let step = piece.slope.wrapping_mul(ramp.stride);
                for (line, &holds) in (group * sharing..).zip(mask) {
                    // SAFETY: each line has a base.
                    let offset = unsafe {
                        match kind.size() {
                            4 => integer(operands.bases, Kind::I32, line).wrapping_add(part) as i32
                                as isize,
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

    /// The bases and the first part, if every line is wanted, is inside the table and is one stretch, at i32 offsets.
    ///
    /// # Safety
    /// As [`Places::each_stretch`], for as long as the bases are kept.
    pub unsafe fn whole_lines<'a>(
        &self,
        ramp: &Ramp,
        operands: Operands<'a>,
    ) -> Option<(&'a [i32], i32)> {
        if !self.shares_parts || self.kind != Kind::I32 || !matches!(ramp.edge, Edge::Checked(_)) {
            return None;
        }
        // SAFETY: the caller's promise.
        unsafe {
            let piece =
                ramp.piece(wrap(ramp.kind, integer(operands.parts, ramp.kind, 0)), self.len);
            let mask = slice::from_raw_parts(operands.mask, self.lines);
            let are_wanted = mask.iter().fold(1, |all, &holds| all & holds) == 1;
            let bases = slice::from_raw_parts(operands.bases.cast(), self.lines);
            (piece.is_inside && piece.len == self.len && are_wanted)
                .then_some((bases, piece.first.wrapping_mul(ramp.stride) as i32))
        }
    }

    /// Whether there are lines of a cache line or more that seem not to follow each other in memory.
    ///
    /// # Safety
    /// As [`Operands`] states.
    pub unsafe fn are_far_apart(&self, operands: Operands<'_>, size: usize) -> bool {
        // SAFETY: the caller's promise, and there are several lines.
        let base = |line| unsafe { integer(operands.bases, self.kind, line) };
        self.lines > 1
            && self.len * size >= LINE
            && base(0).abs_diff(base(self.lines - 1)) > (2 * self.lines * self.len) as u64
    }

    /// One of the lines, unless all of it is masked.
    ///
    /// # Safety
    /// As [`Operands`] states, for as long as the line is kept. The lanes are listed, and `line` is below `lines`.
    #[inline(never)]
    pub unsafe fn listed<'a>(&'a self, operands: Operands<'a>, line: usize) -> Option<Listed<'a>> {
        let (len, mask) = (self.len, operands.mask.cast::<bool>());
        let share = len / GROUP * LINES_PER_GROUP;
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
            let base = integer(operands.bases, self.kind, line);
            // Each offset is within the bounds, so it is its base plus its part if that difference always fits.
            let fits = |&bound: &i64| i32::try_from(bound - base).is_ok();
            let may_wrap = self.kind == Kind::I32 && !self.bounds.iter().all(fits);
            let ahead = &self.ahead[self.ahead.len().min(line * share)..];
            Some(Listed {
                origin: self.origin,
                base,
                len,
                parts,
                mask,
                may_wrap,
                ahead,
                ports: operands.ports,
            })
        }
    }
}

impl Listed<'_> {
    /// Calls `visit` with each lane's number in the line, and with its place unless it is masked.
    #[inline(always)]
    pub fn each(&self, mut visit: impl FnMut(usize, Option<isize>)) {
        let done = self.in_groups(|lane, place| visit(lane, Some(place)));
        for lane in done..self.len {
            visit(lane, self.mask.is_none_or(|mask| mask[lane]).then(|| self.place(lane)));
        }
    }

    /// The same, but only with the lanes that are not masked.
    #[inline(always)]
    pub fn each_unmasked(&self, mut visit: impl FnMut(usize, isize)) {
        let done = self.in_groups(&mut visit);
        self.one_by_one(done, visit)
    }

    /// The same, from the lane `first` on. It is slower, and a far smaller loop.
    #[inline(always)]
    pub fn one_by_one(&self, mut first: usize, mut visit: impl FnMut(usize, isize)) {
        while first < self.len {
            let mut lanes = self.unmasked_from(first);
            while lanes != 0 {
                let lane = first + lanes.trailing_zeros() as usize;
                visit(lane, self.place(lane));
                lanes &= lanes - 1;
            }
            first += u64::BITS as usize;
        }
    }

    /// A bit for each of the next 64 lanes that is not masked. It asks for their share of the cache lines.
    #[inline(never)]
    fn unmasked_from(&self, first: usize) -> u64 {
        let count = (self.len - first).min(u64::BITS as usize);
        let ahead = self.ahead.iter().skip(first / GROUP * LINES_PER_GROUP);
        for &(port, bytes) in ahead.take(count / GROUP * LINES_PER_GROUP) {
            prefetch(self.ports[usize::from(port)].wrapping_offset(bytes));
        }
        match self.mask {
            Some(mask) => bits_of(&mask[first..first + count]),
            None => u64::MAX >> (u64::BITS as usize - count),
        }
    }

    #[inline(always)]
    fn place(&self, lane: usize) -> isize {
        self.origin.wrapping_add(match self.parts {
            Parts::Narrow(parts) => (self.base as i32).wrapping_add(parts[lane]) as isize,
            Parts::Wide(parts) => self.base.wrapping_add(parts[lane]) as isize,
        })
    }

    /// Visits the whole groups of a line whose places are plain sums of narrow parts, and gives their lanes.
    #[inline(always)]
    fn in_groups(&self, mut visit: impl FnMut(usize, isize)) -> usize {
        let Listed { origin, base, mask, may_wrap, mut ahead, ports, .. } = *self;
        let (Parts::Narrow(parts), None, false) = (&self.parts, mask, may_wrap) else { return 0 };
        let (groups, first) = (parts.as_chunks::<GROUP>().0, origin.wrapping_add(base as isize));
        for (number, group) in groups.iter().enumerate() {
            if let Some((lines, later)) = ahead.split_first_chunk::<LINES_PER_GROUP>() {
                ask_for(lines, ports);
                ahead = later;
            }
            for (at, &part) in group.iter().enumerate() {
                visit(number * GROUP + at, first.wrapping_add(part as isize));
            }
        }
        groups.len() * GROUP
    }
}

#[inline(never)]
fn ask_for(lines: &[(u8, isize); LINES_PER_GROUP], ports: &[*mut u8]) {
    for &(port, bytes) in lines {
        prefetch(ports[usize::from(port)].wrapping_offset(bytes));
    }
}
