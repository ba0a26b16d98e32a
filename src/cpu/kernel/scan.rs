//! Scans of a block's rows or columns.
//!
//! A long row is cut into *segments*. A value is made of two states: that of the segments *before*, and the *running*
//! one of its own. The second does not depend on the first, so threads can find the segments' totals side by side.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use super::order::Keying;
use super::uncached::LINE;
use super::{prefetch, prefetch_far};
use crate::cpu::isa::{Compiled, Isa, Kernel};
use crate::cpu::tuning::{PREFETCH_BYTES, SCANNED_LINES};

/// The elements of a row, or the lines of some columns, after which a state is [settled](Rule::settled).
const STRETCH: usize = 64;

/// The columns whose states stay in registers from line to line: a vector of them, or a line of the cache.
const STRIP: usize = 4;
const WIDE_STRIP: usize = 16;

/// One kind of scan, of one type.
pub trait Rule {
    type Item: Copy;
    type State: Copy;
    type Value: Copy;

    const EMPTY: Self::State;
    /// Whether the compiler may take steps in any order, and so makes vectors of a plain loop that only totals.
    const IS_EXACT: bool = false;

    /// Takes one element. Only a recurrence looks at the second operand.
    fn step(state: Self::State, operands: [Self::Item; 2], keying: Keying) -> Self::State;

    fn merge(before: Self::State, running: Self::State) -> Self::State;

    fn finish(state: Self::State, keying: Keying) -> Self::Value;

    /// The state after each of four neighbours, and the last again. Where the four are a vector, the next step need not
    /// wait for that to be taken out of it.
    #[inline(always)]
    fn steps(
        mut state: Self::State,
        [a, b]: [[Self::Item; 4]; 2],
        keying: Keying,
    ) -> ([Self::State; 4], Self::State) {
        let mut step = |at: usize| {
            state = Self::step(state, [a[at], b[at]], keying);
            state
        };
        ([step(0), step(1), step(2), step(3)], state)
    }

    /// Whether `steps` may have come to this state by a short cut that does not hold. Each `step` is then taken instead.
    #[inline(always)]
    fn is_in_doubt(_: Self::State) -> bool {
        false
    }

    /// A state of the same value that is better to go on from.
    #[inline(always)]
    fn settled(state: Self::State) -> Self::State {
        state
    }
}

/// A matrix whose rows, or whose columns, each go on with a scan.
///
/// To run a kernel is safe if each operand has `lines` lines of `len` items, neither number being 0; `values` has room
/// for as many; `states` is as the kernel asks; all are aligned; and nothing that is written overlaps another.
#[derive(Clone, Copy)]
pub struct Scanned {
    pub operands: [*const u8; 2],
    /// The bytes from one line to the next: of each operand, and of the values.
    pub pitches: [isize; 3],
    pub values: *mut u8,
    pub lines: usize,
    pub len: usize,
    /// A kernel of rows takes `None` to say that they are whole.
    pub states: Option<States>,
    pub is_exclusive: bool,
    pub keying: Keying,
}

/// Two vectors, each with a state for each row or column.
#[derive(Clone, Copy)]
pub struct States {
    pub before: *mut u8,
    pub running: *mut u8,
}

pub struct Scanner {
    pub state_size: usize,
    pub rows: Compiled<Scanned>,
    /// Leaves the states that `rows` would. Of each line's values it needs room for one: that before its first element.
    pub row_totals: Option<Compiled<Scanned>>,
    pub columns: Compiled<Scanned>,
    /// These two take aligned states and their number. One starts the rows, and the other their next segment.
    pub reset: unsafe fn(States, usize),
    pub advance: unsafe fn(States, usize),
}

impl Scanner {
    pub fn of<R: Rule>(isa: Isa) -> Self {
        let columns = isa.compile_unless_old::<Columns<R, WIDE_STRIP>>();
        Scanner {
            row_totals: isa.compile_unless_old::<Rows<R, false>>(),
            ..Scanner::new::<R>(
                isa.compile_narrow::<Rows<R, true>>(),
                columns.unwrap_or(isa.compile_once::<Columns<R, 1>>()),
            )
        }
    }

    /// For a scan that is not worth the build time of a copy for each instruction set.
    pub fn rare<R: Rule>(isa: Isa) -> Self {
        Scanner::new::<R>(
            isa.compile_once::<Rows<R, true>>(),
            isa.compile_once::<Columns<R, STRIP>>(),
        )
    }

    fn new<R: Rule>(rows: Compiled<Scanned>, columns: Compiled<Scanned>) -> Self {
        Scanner {
            state_size: size_of::<R::State>(),
            rows,
            row_totals: None,
            columns,
            reset: reset::<R>,
            advance: advance::<R>,
        }
    }
}

impl States {
    /// # Safety
    /// Each vector has `len` states that are set, and nothing else uses them meanwhile.
    #[inline(always)]
    unsafe fn slices<'a, R: Rule>(self, len: usize) -> [&'a mut [R::State]; 2] {
        let (before, running) = (self.before.cast(), self.running.cast());
        // SAFETY: the caller's promise.
        unsafe { [slice::from_raw_parts_mut(before, len), slice::from_raw_parts_mut(running, len)] }
    }
}

unsafe fn reset<R: Rule>(states: States, len: usize) {
    for vector in [states.before, states.running] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts_mut(vector.cast(), len) }.fill(MaybeUninit::new(R::EMPTY));
    }
}

unsafe fn advance<R: Rule>(states: States, len: usize) {
    // SAFETY: the caller's promise.
    let [before, running] = unsafe { states.slices::<R>(len) };
    for at in 0..len {
        (before[at], running[at]) = (R::merge(before[at], running[at]), R::EMPTY);
    }
}

impl Scanned {
    /// The operands of a line, and where its values go.
    ///
    /// # Safety
    /// As the type states, and `line` is one of its own.
    #[inline(always)]
    unsafe fn line<R: Rule>(&self, line: usize) -> ([*const R::Item; 2], *mut R::Value) {
        // SAFETY: the caller's promise.
        unsafe {
            let start = |at: usize| self.operands[at].offset(line as isize * self.pitches[at]);
            (
                [start(0).cast(), start(1).cast()],
                self.values.offset(line as isize * self.pitches[2]).cast(),
            )
        }
    }
}

/// A complex number fills a vector by itself, so it gains nothing from steps that take several items.
const fn is_small<R: Rule>() -> bool {
    size_of::<R::Item>() <= size_of::<u64>()
}

/// Asks for the stretch that starts some bytes after `first`.
#[inline(always)]
fn ask_for<T>(first: *const T, distance: isize) {
    let start = first.cast::<u8>().wrapping_offset(distance);
    for line in 0..STRETCH * size_of::<T>() / LINE {
        prefetch(start.wrapping_add(line * LINE));
    }
}

struct Rows<R, const WRITES: bool>(PhantomData<R>);

impl<R: Rule, const WRITES: bool> Kernel for Rows<R, WRITES> {
    type Arguments = Scanned;

    #[inline(always)]
    unsafe fn run(block: &Scanned) {
        let block @ Scanned { lines, len, states, is_exclusive, keying, .. } = *block;
        // SAFETY: the caller's promise.
        let mut states = states.map(|states| unsafe { states.slices::<R>(lines) });
        for line in 0..lines {
            let [before, mut running] = match &states {
                Some([before, running]) => [before[line], running[line]],
                None => [R::EMPTY; 2],
            };
            let value = |running| R::finish(R::merge(before, running), keying);
            // SAFETY: the caller's promise.
            let ([a, b], values) = unsafe { block.line::<R>(line) };
            let (first, mut done) = (value(running), 0);
            // SAFETY: the line has operands at each place below its length, and room for a value.
            unsafe {
                if !WRITES {
                    values.write(first);
                }
                while !WRITES && R::IS_EXACT && done < len {
                    running = R::step(running, [*a.add(done), *b.add(done)], keying);
                    done += 1;
                }
            }
            while done < len {
                let (start, end, old, mut at) = (done, len.min(done + STRETCH), running, done);
                done = end;
                // SAFETY: the line has operands and a value at each place below its length.
                unsafe {
                    if len >= STRETCH {
                        ask_for(a.add(start), PREFETCH_BYTES as isize);
                        if WRITES {
                            ask_for(values.add(start), PREFETCH_BYTES as isize);
                        }
                    }
                    while const { is_small::<R>() } && at + 4 <= end {
                        let four = |items: *const R::Item| items.add(at).cast::<[_; 4]>().read();
                        let steps;
                        (steps, running) = R::steps(running, [four(a), four(b)], keying);
                        if WRITES {
                            let [a, b, c, d] = steps;
                            values.add(at).cast::<[_; 4]>().write([
                                value(a),
                                value(b),
                                value(c),
                                value(d),
                            ]);
                        }
                        at += 4;
                    }
                    if R::is_in_doubt(running) {
                        (running, at) = (old, start);
                    }
                    while at < end {
                        running = R::step(running, [*a.add(at), *b.add(at)], keying);
                        if WRITES {
                            values.add(at).write(value(running));
                        }
                        at += 1;
                    }
                }
                running = R::settled(running);
            }
            if WRITES && is_exclusive {
                // SAFETY: the line's values are set, and there is at least one.
                unsafe {
                    values.copy_to(values.add(1), len - 1);
                    values.write(first);
                }
            }
            if let Some([_, kept]) = &mut states {
                kept[line] = running;
            }
        }
    }
}

struct Columns<R, const WIDEST: usize>(PhantomData<R>);

impl<R: Rule, const WIDEST: usize> Kernel for Columns<R, WIDEST> {
    type Arguments = Scanned;

    #[inline(always)]
    unsafe fn run(block: &Scanned) {
        let block @ Scanned { lines, len, states, .. } = *block;
        let states = states.expect("columns have states");
        // Each line of many columns is a stream of its own, and a processor follows only a few.
        let depth = if len <= WIDE_STRIP { STRETCH } else { SCANNED_LINES };
        for first in (0..lines).step_by(depth) {
            let (end, mut at) = (lines.min(first + depth), 0);
            // SAFETY: the caller's promise, and each strip is within the block.
            unsafe {
                while const { WIDEST > STRIP } && at + WIDEST <= len {
                    at += block.strip::<R, WIDEST>(states, first..end, at);
                }
                while const { WIDEST >= STRIP && is_small::<R>() } && at + STRIP <= len {
                    at += block.strip::<R, STRIP>(states, first..end, at);
                }
                while at < len {
                    at += block.strip::<R, 1>(states, first..end, at);
                }
                if end == lines || end.is_multiple_of(STRETCH) {
                    let [_, running] = states.slices::<R>(len);
                    for state in running {
                        *state = R::settled(*state);
                    }
                }
            }
        }
    }
}

impl Scanned {
    /// Takes some lines of the `WIDTH` columns from `at` on, and gives that width.
    ///
    /// # Safety
    /// As the type states. It has those lines and columns, and `states` has one of each for each column.
    #[inline(always)]
    unsafe fn strip<R: Rule, const WIDTH: usize>(
        &self,
        states: States,
        lines: Range<usize>,
        at: usize,
    ) -> usize {
        let Scanned { pitches, is_exclusive, keying, .. } = *self;
        let ahead = lines.len() as isize;
        // SAFETY: the caller's promise.
        unsafe {
            let own = |vector: *mut u8| vector.cast::<R::State>().add(at).cast::<[_; WIDTH]>();
            let (before, mut running) = (*own(states.before), *own(states.running));
            for line in lines {
                let ([a, b], values) = self.line::<R>(line);
                let (a, b, values) = (a.add(at), b.add(at), values.add(at));
                if WIDTH > 1 {
                    prefetch_far(a.wrapping_byte_offset(ahead.wrapping_mul(pitches[0])).cast());
                    prefetch_far(
                        values.wrapping_byte_offset(ahead.wrapping_mul(pitches[2])).cast(),
                    );
                }
                let (a, b) = (*a.cast::<[R::Item; WIDTH]>(), *b.cast::<[R::Item; WIDTH]>());
                let old = running;
                for lane in 0..WIDTH {
                    running[lane] = R::step(running[lane], [a[lane], b[lane]], keying);
                }
                let shown = if is_exclusive { old } else { running };
                for lane in 0..WIDTH {
                    values.add(lane).write(R::finish(R::merge(before[lane], shown[lane]), keying));
                }
            }
            *own(states.running) = running;
        }
        WIDTH
    }
}
