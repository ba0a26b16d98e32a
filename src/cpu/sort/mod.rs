//! Sorts. Threads take batches of short lines, and share each line that is too long for one of them.

mod counting;
mod items;
mod line;
mod network;

use std::ops::Range;
use std::sync::Mutex;

use arrayvec::ArrayVec;

use self::counting::Counts;
use self::items::{Item, Lines, Steps, room, shared_room};
use self::line::{Line, step};
use super::Cpu;
use super::buffer::Address;
use super::isa::Isa;
use super::kernel::uncached::LINE;
use super::ragged::Offsets;
use super::threads::{self, lock};
use super::tuning::{
    FEWEST_ABREAST, SHORT_LINE_KEYS, SORT_BATCH, SORT_PARTS_PER_THREAD, SORTED_ABREAST,
};
use crate::formula::{Coding, Sort, Source};
use crate::layout::description::MAX_RANK;
use crate::lean::{Lean, LeanArray};
use crate::plan::{Addressing, Job, Port};
use crate::{Error, Result};

/// Two lines of the cache, since a processor may fetch them as a pair.
const ROOM_GAP_BYTES: usize = 2 * LINE;

/// A sort's lines, by row and then by column. Only the places of ragged rows have more than one row.
struct Table<'a> {
    first: Lines<'a>,
    /// The axes along which the columns lie, fastest first, each with the indices that are in use.
    axes: ArrayVec<(Steps, Range<usize>), MAX_RANK>,
    columns: usize,
    /// Those of the rows, if they are ragged; else the length of a line.
    offsets: Option<&'a Offsets>,
    len: usize,
    /// From one ragged row to the next, and from one place at which a row could start to the next.
    row_steps: Steps,
    start_steps: Steps,
    /// The most keys of a line that are written.
    kept: usize,
}

/// # Safety
/// As `Backend::run`.
#[inline]
pub unsafe fn run(cpu: Cpu, job: &Job<'_>, sort: Sort, handles: &[Address]) -> Result<()> {
    // SAFETY: the caller's promise.
    let offsets =
        job.ragged.map(|ragged| unsafe { Offsets::new(cpu, job, ragged, handles[ragged.offsets]) });
    let offsets = offsets.transpose()?;
    let table = Table::new(job, sort, handles, offsets.as_ref());
    let is_narrow = table.first.coding.mask >> 32 == 0 && table.len as u64 >> 32 == 0;
    // SAFETY: the caller's promise, and the offsets have been checked.
    unsafe { if is_narrow { table.sort::<u64>(cpu.isa) } else { table.sort::<u128>(cpu.isa) } }
}

impl<'a> Table<'a> {
    #[inline]
    fn new(
        job: &'a Job<'a>,
        sort: Sort,
        handles: &[Address],
        offsets: Option<&'a Offsets>,
    ) -> Self {
        let (axis, ports) = (job.reduced.trailing_zeros() as usize, job.ports);
        let source = |source| Line::of_source(source, ports, handles, axis);
        let destination = |port: u8| {
            Line::of_port(&ports[usize::from(port)], Some(handles[usize::from(port)]), axis)
        };
        let first = Lines {
            coding: Coding::new(job.key_kind(&sort), sort.order),
            keys: source(sort.keys),
            sorted_keys: sort.sorted_keys.map(destination),
            values: sort.values.map(|(values, port)| [source(values), destination(port)]),
        };
        let rows = job.ragged.map(|ragged| ragged.axis);
        let in_use = |other: usize| match offsets {
            Some(offsets) if rows == other.checked_sub(1) => offsets.elements(&(0..offsets.rows)),
            _ => 0..job.shape[other].get as usize,
        };
        let others =
            (0..job.shape.len()).rev().filter(|&other| other != axis && Some(other) != rows);
        let (values, sorted_values) = sort.values.unzip();
        let operands = [
            sort.keys.port(),
            sort.sorted_keys.map(usize::from),
            values.and_then(Source::port),
            sorted_values.map(usize::from),
        ];
        let steps = |axis: usize, moves: &dyn Fn(&Port<'_>) -> bool| {
            operands.mapped(|port| {
                port.map(|port| &ports[port])
                    .filter(|port| moves(port))
                    .map_or([0; 2], |port| step(port, axis))
            })
        };
        let axes: ArrayVec<_, MAX_RANK> =
            others.map(|other| (steps(other, &|_| true), in_use(other))).arrayed();
        let row_steps = rows.map_or_else(Steps::default, |rows| steps(rows, &|_| true));
        let start_steps = steps(axis, &|port| port.addressing == Addressing::Ragged);
        let columns = axes.iter().map(|(_, indices)| indices.len()).product();
        let offsets = offsets.filter(|_| rows == axis.checked_sub(1));
        let (len, kept) = (job.shape[axis].get as usize, job.kept(&sort).get as usize);
        Table { first, axes, columns, offsets, len, row_steps, start_steps, kept }
    }

    #[inline]
    fn rows(&self) -> usize {
        self.offsets.map_or(1, |offsets| offsets.rows)
    }

    #[inline]
    fn places(&self, row: usize) -> Range<usize> {
        self.offsets.map_or(0..self.len, |offsets| offsets.elements(&(row..row + 1)))
    }

    #[inline]
    fn counts(&self, len: usize, parts: usize) -> Option<Counts> {
        Counts::new(self.first.coding, [len, self.kept], parts)
    }

    #[inline]
    fn lines(&self, row: usize, column: usize) -> Lines<'a> {
        let (mut lines, mut rest) = (self.first, column);
        for (steps, indices) in &self.axes {
            let (next, index) = match indices.len() {
                len if rest < len => (0, rest),
                len => (rest / len, rest % len),
            };
            lines.advance(steps, indices.start + index);
            rest = next;
        }
        if let Some(offsets) = self.offsets {
            lines.advance(&self.row_steps, row);
            lines.advance(&self.start_steps, offsets.get(row));
        }
        lines
    }

    /// # Safety
    /// As `Backend::run`, and any offsets are good.
    unsafe fn sort<I: Item>(&self, isa: Isa) -> Result<()> {
        let elements =
            self.offsets.map_or(self.len, |offsets| offsets.elements(&(0..offsets.rows)).len());
        let elements = elements * self.columns;
        let threads = if elements > SORT_BATCH { threads::count() } else { 1 };
        let parts = threads * SORT_PARTS_PER_THREAD;
        let longest_alone =
            if threads == 1 { usize::MAX } else { SORT_BATCH.max(elements / parts) };

        // A batch is some lines in the order of their numbers. All memory is had before anything is written.
        let (mut batches, mut shared, mut start, mut work) = (Vec::new(), Vec::new(), 0, 0);
        let (mut own_room, mut common_room) = (0, 0);
        for row in 0..self.rows() {
            let (len, end) = (self.places(row).len(), (row + 1) * self.columns);
            if len > longest_alone {
                shared.push(row);
                let items = shared_room(len, self.kept.min(len), parts);
                common_room = common_room.max(self.counts(len, parts).map_or(items, Counts::room));
                continue;
            }
            let is_abreast = len <= SHORT_LINE_KEYS && self.columns >= FEWEST_ABREAST;
            let items = if is_abreast { len * SORTED_ABREAST } else { room(len, self.kept) };
            own_room = own_room.max(self.counts(len, 1).map_or(items, Counts::room));
            let mut line = row * self.columns;
            while line < end {
                let count = (SORT_BATCH - work).div_ceil(len + 1).min(end - line);
                (line, work) = (line + count, work + count * (len + 1));
                if work >= SORT_BATCH {
                    batches.push(start..line);
                    (start, work) = (line, 0);
                }
            }
        }
        if work > 0 {
            batches.push(start..self.rows() * self.columns);
        }
        // Threads would slow each other if their rooms shared a line of the cache.
        let own_room = own_room + ROOM_GAP_BYTES / size_of::<I>();
        let (workers, mut items) = (threads.min(batches.len()), Vec::new());
        let len = common_room.max(workers * own_room);
        items
            .try_reserve_exact(len)
            .map_err(|_| Error::OutOfMemory { len, element_size: size_of::<I>() })?;
        items.resize(len, I::default());

        for (row, column) in
            shared.into_iter().flat_map(|row| (0..self.columns).map(move |column| (row, column)))
        {
            let (lines, len) = (self.lines(row, column), self.places(row).len());
            let kept = self.kept.min(len);
            // SAFETY: the caller's promise.
            unsafe {
                match self.counts(len, parts) {
                    Some(counts) => counts.sort(&lines, [len, kept], &mut items),
                    None => lines.sort_together(len, kept, parts, &mut items),
                }
            }
        }
        let rooms = items.chunks_mut(own_room).take(workers).map(Mutex::new).listed();
        let batches = Mutex::new(batches.into_iter());
        let next = || lock(&batches).next();
        threads::share(rooms.len(), &|worker| {
            let items = &mut lock(&rooms[worker]);
            for mut batch in std::iter::from_fn(next) {
                while !batch.is_empty() {
                    // SAFETY: the caller's promise, and each line is in one batch.
                    batch.start += unsafe { self.sort_next(isa, &batch, longest_alone, items) };
                }
            }
        });
        Ok(())
    }

    /// Sorts the first of some lines or the first few, and gives their number. It passes over one above `longest`.
    ///
    /// # Safety
    /// As [`Table::sort`], and no other thread has these lines.
    #[inline]
    unsafe fn sort_next<I: Item>(
        &self,
        isa: Isa,
        batch: &Range<usize>,
        longest: usize,
        items: &mut [I],
    ) -> usize {
        let row = if self.offsets.is_some() { batch.start / self.columns } else { 0 };
        let (column, len) = (batch.start - row * self.columns, self.places(row).len());
        if !(1..=longest).contains(&len) {
            return 1;
        }
        let (lines, kept) = (self.lines(row, column), self.kept.min(len));
        // SAFETY: the caller's promise. Lines that go abreast differ only along the fastest axis that has several.
        unsafe {
            if len <= SHORT_LINE_KEYS
                && let Some((steps, indices)) =
                    self.axes.iter().find(|(_, indices)| indices.len() > 1)
                && let left = batch.len().min(indices.len() - column % indices.len())
                && left >= FEWEST_ABREAST
            {
                let count = left.min(SORTED_ABREAST);
                lines.sort_abreast(isa, (steps, count), [len, kept], items);
                return count;
            }
            match self.counts(len, 1) {
                Some(counts) => counts.sort(&lines, [len, kept], items),
                None => lines.sort(len, kept, items),
            }
        }
        1
    }
}
