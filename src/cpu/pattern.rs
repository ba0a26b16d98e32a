//! Moves a block between any places and a dense register. Only those places are touched.

use std::ptr::copy_nonoverlapping;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::isa::Compiled;
use super::kernel::{Batch, uncached};

/// A loop's extent, and its stride in elements.
pub type Stride = (usize, i64);

/// Where the runs of a block start, in elements from the block's own start.
enum Starts {
    Even(i64),
    Listed(Vec<i64>),
    /// A register has them, as i32 or else as i64.
    Computed {
        is_narrow: bool,
    },
}

/// A series of runs of adjacent elements.
pub struct Pattern {
    pub run: usize,
    runs: usize,
    starts: Starts,
}

/// The number of adjacent elements that `loops` start with.
pub fn leading_run(loops: impl IntoIterator<Item = Stride>) -> usize {
    let mut run = 1;
    for (extent, stride) in loops {
        if stride != run as i64 {
            break;
        }
        run *= extent;
    }
    run
}

/// The one stride that walks all of `loops`, if there is one.
pub fn even_stride(loops: &[Stride]) -> Option<i64> {
    let follows = |pair: &[Stride]| pair[0].1.checked_mul(pair[0].0 as i64) == Some(pair[1].1);
    loops.windows(2).all(follows).then(|| loops.first().map_or(0, |&(_, stride)| stride))
}

/// The offset at each iteration of `loops`, the first of them fastest.
pub fn tabulate(loops: &[Stride]) -> Vec<i64> {
    let mut table = Vec::with_capacity(loops.iter().map(|&(extent, _)| extent).product());
    table.push(0);
    for &(extent, stride) in loops {
        let len = table.len();
        if len == 1 {
            table.extend((1..extent as i64).map(|index| index * stride));
            continue;
        }
        for index in 1..extent {
            table.extend_from_within(..len);
            table[index * len..].iter_mut().for_each(|offset| *offset += index as i64 * stride);
        }
    }
    table
}

/// The two ends of a move.
///
/// A move is safe if `packed` is room for the block, the pattern's places from `memory` hold its
/// elements and may be written if the move does so, and the two do not overlap.
#[derive(Clone, Copy)]
pub struct Ends {
    pub memory: *mut u8,
    pub packed: *mut u8,
    /// The start of each run, if the pattern's are computed.
    pub starts: *const u8,
}

impl Pattern {
    pub fn new(mut loops: &[Stride]) -> Self {
        let mut run = 1;
        while let [(extent, stride), rest @ ..] = loops
            && *stride == run as i64
        {
            (run, loops) = (run * extent, rest);
        }
        let starts =
            even_stride(loops).map_or_else(|| Starts::Listed(tabulate(loops)), Starts::Even);
        Pattern { run, runs: loops.iter().map(|&(extent, _)| extent).product(), starts }
    }

    pub fn computed(run: usize, runs: usize, is_narrow: bool) -> Self {
        Pattern { run, runs, starts: Starts::Computed { is_narrow } }
    }

    /// Whether it is the elements from the block's start on.
    pub fn is_one_run(&self) -> bool {
        self.runs == 1 && matches!(self.starts, Starts::Even(_))
    }

    /// Calls `visit` with the number and the start of each run.
    ///
    /// # Safety
    /// As [`Ends::starts`] states.
    #[inline(always)]
    unsafe fn each_run(&self, computed: *const u8, mut visit: impl FnMut(usize, isize)) {
        let starts = match &self.starts {
            &Starts::Even(pitch) => {
                for index in 0..self.runs {
                    visit(index, index as isize * pitch as isize);
                }
                return;
            }
            Starts::Listed(starts) => starts.as_ptr(),
            Starts::Computed { is_narrow: false } => computed.cast(),
            Starts::Computed { is_narrow: true } => {
                for index in 0..self.runs {
                    // SAFETY: there is a start for each run.
                    visit(index, unsafe { *computed.cast::<i32>().add(index) } as isize);
                }
                return;
            }
        };
        for index in 0..self.runs {
            // SAFETY: there is a start for each run.
            visit(index, unsafe { *starts.add(index) } as isize);
        }
    }

    /// Copies elements of `size` bytes: from memory if `READ`, else to it. Short runs take fixed-size
    /// moves, not a call each.
    ///
    /// # Safety
    /// As [`Ends`] states.
    #[inline(never)]
    pub unsafe fn copy<const READ: bool>(&self, size: usize, ends: Ends) {
        // Copied out, or each store would have them read again.
        let (Ends { memory, packed, starts }, bytes) = (ends, self.run * size);
        macro_rules! moves {
            ($size:expr, $bytes:expr; $($offset:expr => $count:expr),*) => {
                // SAFETY: each move below lies within the run's bytes, and so within its slot.
                unsafe {
                    self.each_run(starts, move |index, start| {
                        let run = memory.wrapping_offset(start * $size as isize);
                        let slot = packed.add(index * $bytes);
                        let (from, to) = if READ { (run, slot) } else { (slot, run) };
                        $(copy_nonoverlapping(from.add($offset), to.add($offset), $count);)*
                    })
                }
            };
        }
        match (size, bytes) {
            (_, 1) => moves!(1, 1; 0 => 1),
            (2, 2) => moves!(2, 2; 0 => 2),
            (4, 4) => moves!(4, 4; 0 => 4),
            (_, 2) => moves!(1, 2; 0 => 2),
            (_, 3) => moves!(1, 3; 0 => 3),
            (_, 4) => moves!(size, 4; 0 => 4),
            (_, 5..8) => moves!(size, bytes; 0 => 4, bytes - 4 => 4),
            (_, 8) => moves!(size, 8; 0 => 8),
            (_, 9..=16) => moves!(size, bytes; 0 => 8, bytes - 8 => 8),
            (_, 17..=32) => moves!(size, bytes; 0 => 16, bytes - 16 => 16),
            (_, 33..=64) => moves!(size, bytes; 0 => 32, bytes - 32 => 32),
            _ => moves!(size, bytes; 0 => bytes),
        }
    }

    /// Writes elements of `size` bytes to memory, past the caches.
    ///
    /// # Safety
    /// As [`Ends`] and [`uncached::copy`] state.
    #[inline(never)]
    pub unsafe fn write_uncached(&self, size: usize, ends: Ends) {
        let bytes = self.run * size;
        // SAFETY: the caller's promise.
        unsafe {
            self.each_run(ends.starts, |index, start| {
                let run = ends.memory.wrapping_offset(start * size as isize);
                uncached::copy(ends.packed.add(index * bytes), run, bytes);
            });
        }
    }

    /// Moves 4-bit elements, each of which has a byte in the register. The block starts `first` halves past `memory`.
    ///
    /// # Safety
    /// As [`Ends`] states; and whoever else moves the other half of a byte that may be written does so here.
    #[inline(never)]
    pub unsafe fn copy_halves(&self, halves: Halves, first: i64, ends: Ends) {
        // SAFETY: the three parts make up the run, which has both halves of each byte of the middle one.
        unsafe {
            self.each_run(ends.starts, |index, start| {
                let (start, codes) = (first as isize + start, ends.packed.add(index * self.run));
                let head = start as usize & 1;
                let len = (self.run - head) / 2;
                if head == 1 {
                    halves.copy_one(ends.memory, start, codes);
                }
                if len > 0 {
                    let (bytes, codes) = (ends.memory.offset((start + 1) >> 1), codes.add(head));
                    let (from, to) = if halves.writes { (codes, bytes) } else { (bytes, codes) };
                    (halves.kernel)(&Batch { to, from: [from; 3], len });
                }
                if head + 2 * len < self.run {
                    halves.copy_one(
                        ends.memory,
                        start + self.run as isize - 1,
                        codes.add(self.run - 1),
                    );
                }
            });
        }
    }
}

/// A move of 4-bit elements.
#[derive(Clone, Copy)]
pub struct Halves {
    /// Packs or unpacks whole bytes.
    pub kernel: Compiled<Batch>,
    pub writes: bool,
    /// Whether the port is written at all, so that another thread may be at the other half of a byte.
    pub is_output: bool,
}

impl Halves {
    /// # Safety
    /// As [`Pattern::copy_halves`], for one element.
    #[inline]
    unsafe fn copy_one(self, memory: *mut u8, at: isize, code: *mut u8) {
        // SAFETY: the caller's promise. A byte of an output that no run has whole is only accessed atomically.
        unsafe {
            let (byte, shift) = (memory.offset(at >> 1), 4 * (at & 1));
            let whole = if self.is_output { AtomicU8::from_ptr(byte).load(Relaxed) } else { *byte };
            let old = whole >> shift & 0xF;
            if self.writes {
                AtomicU8::from_ptr(byte).fetch_xor((old ^ *code) << shift, Relaxed);
            } else {
                *code = old;
            }
        }
    }
}
