//! Scans of a block's rows or columns.
//!
//! A long row is cut into *segments*. A value is made of two states: that of the segments *before*, and the *running*
//! one of its own. The second does not depend on the first, so threads can find the segments' totals side by side.

use std::array::from_fn;
use std::marker::PhantomData;
use std::slice;

use super::order::Keying;
use crate::cpu::isa::{Compiled, Isa, Kernel};

/// The elements of a row, or the lines of some columns, after which a state is [settled](Rule::settled).
const UNSETTLED: usize = 64;

/// One kind of scan, of one type.
pub trait Rule {
    type Item: Copy;
    type State: Copy;
    type Value: Copy;

    const EMPTY: Self::State;

    /// Takes one element. Only a recurrence looks at the second operand.
    fn step(state: Self::State, operands: [Self::Item; 2], keying: Keying) -> Self::State;

    fn merge(before: Self::State, running: Self::State) -> Self::State;

    fn finish(state: Self::State, keying: Keying) -> Self::Value;

    /// The state after each of four neighbours.
    #[inline(always)]
    fn steps(
        mut state: Self::State,
        [a, b]: [[Self::Item; 4]; 2],
        keying: Keying,
    ) -> [Self::State; 4] {
        from_fn(|at| {
            state = Self::step(state, [a[at], b[at]], keying);
            state
        })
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
/// for them all, adjacent; `states` is as the kernel asks; all are aligned; and nothing that is written overlaps another.
#[derive(Clone, Copy)]
pub struct Scanned {
    pub operands: [*const u8; 2],
    /// The bytes from one line of each operand to the next.
    pub pitches: [isize; 2],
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
    /// Leaves the states that `rows` would, and writes no value.
    pub row_totals: Compiled<Scanned>,
    pub columns: Compiled<Scanned>,
    /// These two take aligned states and their number. One starts the rows, and the other their next segment.
    pub reset: unsafe fn(States, usize),
    pub advance: unsafe fn(States, usize),
}

impl Scanner {
    pub fn of<R: Rule>(isa: Isa) -> Self {
        Scanner {
            rows: isa.compile_narrow::<Rows<R, true>>(),
            row_totals: isa.compile_narrow::<Rows<R, false>>(),
            columns: isa.compile_narrow::<Columns<R>>(),
            ..Scanner::rare::<R>(isa)
        }
    }

    /// For a scan that is not worth the build time of a copy for each instruction set.
    pub fn rare<R: Rule>(isa: Isa) -> Self {
        Scanner {
            state_size: size_of::<R::State>(),
            rows: isa.compile_once::<Rows<R, true>>(),
            row_totals: isa.compile_once::<Rows<R, true>>(),
            columns: isa.compile_once::<Columns<R>>(),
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
        // SAFETY: the caller's promise.
        [self.before, self.running].map(|at| unsafe { slice::from_raw_parts_mut(at.cast(), len) })
    }
}

unsafe fn reset<R: Rule>(states: States, len: usize) {
    for vector in [states.before, states.running] {
        // SAFETY: the caller's promise.
        (0..len).for_each(|at| unsafe { vector.cast::<R::State>().add(at).write(R::EMPTY) });
    }
}

unsafe fn advance<R: Rule>(states: States, len: usize) {
    // SAFETY: the caller's promise.
    let [before, running] = unsafe { states.slices::<R>(len) };
    for (before, running) in before.iter_mut().zip(running) {
        (*before, *running) = (R::merge(*before, *running), R::EMPTY);
    }
}

impl Scanned {
    /// The operands of a line, and where its values go.
    ///
    /// # Safety
    /// As the type states, and `line` is one of its own.
    #[inline(always)]
    unsafe fn line<'a, R: Rule>(&self, line: usize) -> ([&'a [R::Item]; 2], *mut R::Value) {
        // SAFETY: the caller's promise.
        unsafe {
            let start = |at: usize| self.operands[at].offset(line as isize * self.pitches[at]);
            let operands = [0, 1].map(|at| slice::from_raw_parts(start(at).cast(), self.len));
            (operands, self.values.cast::<R::Value>().add(line * self.len))
        }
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
            let (first, mut to) = (value(running), values);
            for (a, b) in a.chunks(UNSETTLED).zip(b.chunks(UNSETTLED)) {
                let ((a, last_a), (b, last_b)) = (a.as_chunks(), b.as_chunks());
                for (&a, &b) in a.iter().zip(b) {
                    let steps = R::steps(running, [a, b], keying);
                    running = steps[3];
                    if WRITES {
                        let four = [0, 1, 2, 3].map(|at| value(steps[at]));
                        // SAFETY: the line has a value for each item.
                        unsafe { to.cast::<[R::Value; 4]>().write(four) };
                    }
                    to = to.wrapping_add(4);
                }
                for (&a, &b) in last_a.iter().zip(last_b) {
                    running = R::step(running, [a, b], keying);
                    if WRITES {
                        // SAFETY: as above.
                        unsafe { to.write(value(running)) };
                    }
                    to = to.wrapping_add(1);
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

struct Columns<R>(PhantomData<R>);

impl<R: Rule> Kernel for Columns<R> {
    type Arguments = Scanned;

    #[inline(always)]
    unsafe fn run(block: &Scanned) {
        let block @ Scanned { lines, len, states, is_exclusive, keying, .. } = *block;
        // SAFETY: the caller's promise.
        let [before, running] = unsafe { states.expect("columns have states").slices::<R>(len) };
        for line in 0..lines {
            // SAFETY: the caller's promise.
            let ([a, b], values) = unsafe { block.line::<R>(line) };
            for at in 0..len {
                let (old, new) = (running[at], R::step(running[at], [a[at], b[at]], keying));
                running[at] = new;
                let state = R::merge(before[at], if is_exclusive { old } else { new });
                // SAFETY: the line has a value for each item.
                unsafe { values.add(at).write(R::finish(state, keying)) };
            }
            if (line + 1) % UNSETTLED == 0 || line + 1 == lines {
                running.iter_mut().for_each(|state| *state = R::settled(*state));
            }
        }
    }
}
