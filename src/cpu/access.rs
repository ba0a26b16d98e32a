//! Moves a block between a view's memory and dense scratch. Only the view's own elements are touched.

use std::ptr::copy_nonoverlapping;

use super::buffer::Address;
use super::program::Program;
use super::space::{Loop, Loops, Place, Space, volume};
use super::tuning::LONG_RUN;
use crate::element::kind::Kind;
use crate::layout::description::TileMap;

/// The largest tile whose offsets are worked out ahead.
const MAX_TABULATED: usize = 1 << 16;

/// The source or the destination of a job.
pub struct Side {
    pub base: Address,
    pub size: usize,
    /// The channel of its offset. That of its tile's `k` is the next.
    pub channel: usize,
    tile: Option<TileMap>,
    /// The tile's offset at each `k`, where the job visits it often enough; else empty.
    tile_offsets: Vec<usize>,
}

impl Side {
    pub fn new(
        base: Address,
        kind: Kind,
        channel: usize,
        tile: Option<TileMap>,
        space: &Space,
    ) -> Self {
        let mut side = Side { base, size: kind.size(), channel, tile, tile_offsets: Vec::new() };
        if let Some(tile) = tile.filter(|tile| tile.len <= volume(&space.loops).min(MAX_TABULATED))
        {
            side.tile_offsets = (0..tile.len as i64).map(|k| side.tile_offset(k)).collect();
        }
        side
    }

    #[inline]
    fn tile_offset(&self, k: i64) -> usize {
        match (self.tile_offsets.get(k as usize), &self.tile) {
            (Some(&offset), _) => offset,
            (None, Some(tile)) => tile.value(k as usize),
            (None, None) => 0,
        }
    }

    #[inline]
    fn address(&self, offset: i64, k: i64) -> *mut u8 {
        let offset = (offset as isize).wrapping_add_unsigned(self.tile_offset(k));
        self.base.0.wrapping_offset(offset.wrapping_mul(self.size as isize))
    }
}

/// Where the runs of a block start, relative to the first.
enum Starts {
    /// This many bytes apart.
    Even(isize),
    /// At these byte offsets.
    Listed(Vec<isize>),
    /// At these offsets and `k`s of an irregular tile.
    Tiled(Vec<[i64; 2]>),
}

/// How one side reaches the elements of any block, in a fixed order.
pub struct Access<'a> {
    side: &'a Side,
    /// The block is a series of runs of this many adjacent elements.
    run: usize,
    dense: bool,
    starts: Starts,
}

/// The number of adjacent elements that `loops` start with, and the loops after them.
pub fn leading_run(
    loops: impl Iterator<Item = Loop>,
    channel: usize,
) -> (usize, impl Iterator<Item = Loop>) {
    let (mut run, mut loops) = (1, loops.peekable());
    while let Some(each) =
        loops.next_if(|each| each.strides[channel..=channel + 1] == [run as i64, 0])
    {
        run *= each.extent;
    }
    (run, loops)
}

/// A value for each iteration of `loops`, each of which moves the value of the one before.
fn tabulate<T: Copy + Default>(loops: &[Loop], moved: impl Fn(T, &Loop) -> T) -> Vec<T> {
    let mut table = Vec::with_capacity(volume(loops));
    table.push(T::default());
    for each in loops {
        for earlier in 0..table.len() * (each.extent - 1) {
            table.push(moved(table[earlier], each));
        }
    }
    table
}

impl<'a> Access<'a> {
    /// `order` lists the loops of a block of `space`, the fastest first.
    pub fn new(side: &'a Side, space: &Space, order: &[usize]) -> Self {
        let (offset, k) = (side.channel, side.channel + 1);
        let (run, after_run) = leading_run(space.within_block(order), offset);
        let mut rest = Loops::new();
        rest.extend(after_run);
        let rest = &rest[..];
        let bytes = |each: &Loop| each.strides[offset] as isize * side.size as isize;
        let starts = match rest {
            _ if rest.iter().any(|each| each.strides[k] != 0) => {
                Starts::Tiled(tabulate(rest, |at: [i64; 2], each| {
                    [at[0] + each.strides[offset], at[1] + each.strides[k]]
                }))
            }
            [] => Starts::Even(0),
            [only] => Starts::Even(bytes(only)),
            _ => Starts::Listed(tabulate(rest, |at, each| at + bytes(each))),
        };
        Access { side, run, dense: rest.is_empty(), starts }
    }

    #[inline]
    fn first(&self, at: &Place) -> *mut u8 {
        self.side.address(at[self.side.channel], at[self.side.channel + 1])
    }

    /// The block's start, if all its elements are adjacent.
    #[inline]
    pub fn as_dense(&self, at: &Place) -> Option<*mut u8> {
        self.dense.then(|| self.first(at))
    }

    /// The block's start and the bytes from row to row, if it is evenly spaced rows of `len` elements.
    #[inline]
    pub fn as_rows(&self, at: &Place, len: usize) -> Option<(*mut u8, isize)> {
        match self.starts {
            _ if self.dense => Some((self.first(at), (len * self.side.size) as isize)),
            Starts::Even(pitch) if self.run == len => Some((self.first(at), pitch)),
            _ => None,
        }
    }

    /// Calls `visit` with the number and the address of each of the first `runs` runs.
    #[inline(always)]
    fn each_run(&self, at: &Place, runs: usize, mut visit: impl FnMut(usize, *mut u8)) {
        let first = self.first(at);
        match &self.starts {
            &Starts::Even(pitch) => {
                for index in 0..runs {
                    visit(index, first.wrapping_offset(index as isize * pitch));
                }
            }
            Starts::Listed(offsets) => {
                for (index, &offset) in offsets[..runs].iter().enumerate() {
                    visit(index, first.wrapping_offset(offset));
                }
            }
            Starts::Tiled(steps) => {
                let (offset, k) = (at[self.side.channel], at[self.side.channel + 1]);
                for (index, step) in steps[..runs].iter().enumerate() {
                    visit(index, self.side.address(offset + step[0], k + step[1]));
                }
            }
        }
    }

    /// Puts the block's first `len` elements through `program` and into `to`.
    ///
    /// # Safety
    /// 1. The block at `at` is readable, and `len` is a whole number of its runs unless it is dense.
    /// 2. `to` has room for `len` results and `spare` for `len` elements, and nothing overlaps.
    pub unsafe fn gather(
        &self,
        at: &Place,
        len: usize,
        program: &Program,
        to: *mut u8,
        spare: *mut u8,
    ) {
        // SAFETY: the runs make up the `len` elements, so each access is within what the caller vouches for.
        unsafe {
            if self.dense {
                program.apply(self.first(at), to, len);
            } else if program.is_copy() {
                self.copy::<true>(at, len, to);
            } else if self.run >= LONG_RUN {
                let pitch = self.run * program.result_size();
                self.each_run(at, len / self.run, |index, run| {
                    program.apply(run, to.add(index * pitch), self.run);
                });
            } else {
                self.copy::<true>(at, len, spare);
                program.apply(spare, to, len);
            }
        }
    }

    /// Puts the `len` values at `from` through `program` and into the block.
    ///
    /// # Safety
    /// 1. The block at `at` is writable, and has `len` elements.
    /// 2. `from` holds `len` operands, `spare` has room for `len` elements, and nothing overlaps.
    pub unsafe fn scatter(
        &self,
        at: &Place,
        len: usize,
        program: &Program,
        from: *const u8,
        spare: *mut u8,
    ) {
        // SAFETY: the runs make up the `len` elements, so each access is within what the caller vouches for.
        unsafe {
            if self.dense {
                program.apply(from, self.first(at), len);
            } else if program.is_copy() {
                self.copy::<false>(at, len, from.cast_mut());
            } else if self.run >= LONG_RUN {
                let pitch = self.run * program.operand_size();
                self.each_run(at, len / self.run, |index, run| {
                    program.apply(from.add(index * pitch), run, self.run);
                });
            } else {
                program.apply(from, spare, len);
                self.copy::<false>(at, len, spare);
            }
        }
    }

    /// The bytes in each run.
    pub fn run_bytes(&self) -> usize {
        self.run * self.side.size
    }

    /// As [`Access::scatter`], with stores that bypass the caches.
    ///
    /// # Safety
    /// As [`Access::scatter`] and [`Program::apply_uncached`].
    pub unsafe fn scatter_uncached(
        &self,
        at: &Place,
        len: usize,
        program: &Program,
        from: *const u8,
    ) {
        let pitch = self.run * program.operand_size();
        self.each_run(at, len / self.run, |index, run| {
            // SAFETY: the runs make up the `len` elements.
            unsafe { program.apply_uncached(from.add(index * pitch), run, self.run) };
        });
    }

    /// Copies the block to `packed` if `READ`, else from it. Short runs take fixed-size moves, not a call each.
    ///
    /// # Safety
    /// As [`Access::gather`] or [`Access::scatter`].
    unsafe fn copy<const READ: bool>(&self, at: &Place, len: usize, packed: *mut u8) {
        let (runs, bytes) = (len / self.run, self.run_bytes());
        macro_rules! moves {
            ($($offset:expr => $count:expr),*) => {
                self.each_run(at, runs, |index, run| {
                    let slot = packed.wrapping_add(index * bytes);
                    let (from, to) = if READ { (run, slot) } else { (slot, run) };
                    // SAFETY: each move below lies within the run's `bytes`, and so within its slot.
                    unsafe { $(copy_nonoverlapping(from.add($offset), to.add($offset), $count);)* }
                })
            };
        }
        match bytes {
            1 => moves!(0 => 1),
            2 => moves!(0 => 2),
            3 => moves!(0 => 3),
            4 => moves!(0 => 4),
            5..8 => moves!(0 => 4, bytes - 4 => 4),
            8 => moves!(0 => 8),
            9..=16 => moves!(0 => 8, bytes - 8 => 8),
            17..=32 => moves!(0 => 16, bytes - 16 => 16),
            33..=64 => moves!(0 => 32, bytes - 32 => 32),
            _ => moves!(0 => bytes),
        }
    }
}
