//! A coordinate that gains the same from each lane to the next, cut into pieces that are straight in its table.

use crate::cpu::kernel::border::{mirrored, phase};
use crate::element::kind::{Class, Kind};
use crate::formula::{Function, TableAxis};

#[derive(Clone, Copy)]
pub struct Ramp {
    /// The type in which the coordinate wraps. It has 32 or 64 bits.
    pub kind: Kind,
    pub slope: i64,
    pub extent: i64,
    pub edge: Edge,
    /// What the offset gains with each step inside the table.
    pub stride: i64,
}

/// What becomes of a coordinate that is outside.
#[derive(Clone, Copy)]
pub enum Edge {
    /// Its lane is skipped. That is bad data if an axis is named.
    Checked(Option<TableAxis>),
    Border(Function),
    /// There is none. The coordinate is an element of ragged rows, its slope is 1, and it stands for its row.
    Rows,
}

/// Lanes whose coordinates are evenly spaced, and either all inside the table or all skipped.
pub struct Piece {
    pub len: usize,
    pub first: i64,
    pub slope: i64,
    pub is_inside: bool,
}

/// An integer as its type would hold it. A u64 is read as an i64.
#[inline(always)]
pub fn wrap(kind: Kind, number: i64) -> i64 {
    let unused = 64 - kind.bits();
    match kind.class() {
        Class::Signed => number << unused >> unused,
        _ => ((number as u64) << unused >> unused) as i64,
    }
}

impl Ramp {
    /// The longest piece of at most `len` lanes that starts at coordinate `x`.
    #[inline]
    pub fn piece(&self, x: i64, len: usize) -> Piece {
        let Ramp { slope, extent, .. } = *self;
        let (least, greatest) = match self.kind {
            Kind::I32 => (i32::MIN.into(), i32::MAX.into()),
            Kind::U32 => (0, u32::MAX.into()),
            _ => (i64::MIN, i64::MAX),
        };
        let (low, high) = match x {
            ..0 => (least, -1),
            _ if x < extent => (0, greatest.min(extent - 1)),
            _ => (extent, greatest),
        };
        let len = self.lanes(x.abs_diff(low), high.abs_diff(x), len);
        let piece = Piece { len, first: x, slope, is_inside: (0..extent).contains(&x) };
        let Edge::Border(border) = self.edge else { return piece };
        let last = extent as u64 - 1;
        let (first, slope, len) = match border {
            _ if piece.is_inside => return piece,
            Function::Wrapped if last > 0 => {
                let at = phase(x, last + 1);
                (at as i64, slope, self.lanes(at, last - at, len))
            }
            Function::Mirrored if last > 0 => match phase(x, 2 * last) {
                at if at <= last => (at as i64, slope, self.lanes(at, last - at, len)),
                at => {
                    let len = self.lanes(at - last, 2 * last - at, len);
                    (mirrored(x, extent), slope.wrapping_neg(), len)
                }
            },
            _ => (x.clamp(0, extent - 1), 0, len),
        };
        Piece { len, first, slope, is_inside: true }
    }

    /// How many of `len` lanes stay within a distance behind the first, and one ahead of it.
    #[inline(always)]
    fn lanes(&self, behind: u64, ahead: u64, len: usize) -> usize {
        let room = if self.slope < 0 { behind } else { ahead };
        let steps = match self.slope.unsigned_abs() {
            0 => u64::MAX,
            1 => room,
            pace => room / pace,
        };
        steps.min(len as u64 - 1) as usize + 1
    }
}
