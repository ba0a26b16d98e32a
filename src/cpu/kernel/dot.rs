//! Sums of products, which widen one factor as they read it.

use std::array::from_fn;
use std::hint::black_box;
use std::iter::zip;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::slice;

use half::bf16;

use super::fold::ROW_GROUP;
use super::uncached::LINE;
use super::{prefetch, prefetch_after};
use crate::cpu::isa::{Compiled, Isa, Kernel};
use crate::cpu::tuning::{DOT_LANES as LANES, DOT_ROWS, MAX_SHARERS};
use crate::element::kind::Kind;
use crate::element::public::{e2m1, e4m3};
use crate::element::short_float::bf16_to_f32;
use crate::formula::Product;

/// The arguments of a kernel that sums `(weight - zero) * factor * scale` over each run of `len` elements.
///
/// To run one is safe if `lines` lines of `runs` adjacent runs start `pitches` bytes apart from `weights`
/// and from `factors`, `zeros` holds a value for each run if the weights are integers, so does `scales` if it
/// is given, `to` has room for as many and overlaps none, and all are aligned.
#[derive(Clone, Copy)]
pub struct Products {
    pub to: *mut f32,
    pub weights: *const u8,
    pub factors: *const f32,
    pub zeros: *const f32,
    pub scales: Option<(*const f32, Last)>,
    pub pitches: [isize; 2],
    pub lines: usize,
    /// For [`Form::Shared`]: the weights and the zeros have only this many lines, and each meets each of the
    /// `lines / rows` lines of factors, which are at most [`MAX_SHARERS`]. The sums of a line of factors lie together.
    pub rows: Option<usize>,
    pub runs: usize,
    pub len: usize,
}

#[derive(Clone, Copy)]
pub enum Form {
    /// Each line of weights meets a line of factors.
    Paired,
    /// Each line of weights meets every line of factors.
    Shared,
    /// It sums `weight * factor` down each of `len` columns. Each line is one run with one factor, there are no
    /// zeros or scales, and `to` has room for `len` sums.
    Columns,
}

/// Which of a term's three factors multiplies the product of the other two.
#[derive(Clone, Copy)]
pub enum Last {
    Weight,
    Vector,
    Scale,
}

impl Products {
    /// The weights, the zero and the factors of a run, from a line of weights and a line of factors.
    ///
    /// # Safety
    /// As the type states, for weights `W`; the lines and `run` are below their counts.
    #[inline(always)]
    unsafe fn run<W: Weight>(&self, [row, line]: [usize; 2], run: usize) -> (&[W], f32, &[f32]) {
        let Products { weights, factors, zeros, pitches, runs, len, .. } = *self;
        // SAFETY: the caller's promise.
        unsafe {
            let w = weights.offset(row as isize * pitches[0]).cast::<W>().add(run * len);
            let x = factors.byte_offset(line as isize * pitches[1]).add(run * len);
            let zero = if W::HAS_ZERO { *zeros.add(row * runs + run) } else { 0.0 };
            (slice::from_raw_parts(w, len), zero, slice::from_raw_parts(x, len))
        }
    }

    /// Applies each run's scale to its sum, or to its terms where [`Product`] says that it must.
    ///
    /// # Safety
    /// As the type states, for weights `W`, and `to` holds the sums with no scale.
    #[inline(always)]
    unsafe fn scale<W: Weight>(&self) {
        let Some((scales, last)) = self.scales else { return };
        let count = self.lines * self.runs;
        // SAFETY: the caller's promise.
        let (sums, scales) = unsafe {
            (slice::from_raw_parts_mut(self.to, count), slice::from_raw_parts(scales, count))
        };
        let (least, mut all_hold) = (Product::least_safe(Kind::F32) as f32, true);
        for (sum, scale) in zip(&mut *sums, scales) {
            let may_have_vanished = (sum.abs() < least) & (scale.abs() > 1.0);
            *sum = if may_have_vanished { f32::NAN } else { *sum * scale };
            all_hold &= sum.is_finite();
        }
        if !all_hold {
            // SAFETY: the caller's promise.
            unsafe { self.redo::<W>(sums, scales, last) }
        }
    }

    /// Computes term by term each sum that is not finite.
    ///
    /// # Safety
    /// As the type states, for weights `W`; `sums` has one for each run.
    #[cold]
    #[inline(never)]
    unsafe fn redo<W: Weight>(&self, sums: &mut [f32], scales: &[f32], last: Last) {
        for index in 0..sums.len() {
            if !sums[index].is_finite() {
                let line = index / self.runs;
                let lines = self.rows.map_or([line; 2], |rows| [line % rows, line / rows]);
                // SAFETY: the caller's promise; each sum is that of a run.
                let (w, zero, x) = unsafe { self.run::<W>(lines, index % self.runs) };
                sums[index] = as_written(w, zero, x, scales[index], last);
            }
        }
    }
}

#[cold]
fn as_written<W: Weight>(weights: &[W], zero: f32, factors: &[f32], scale: f32, last: Last) -> f32 {
    if weights.len() > LANES {
        let half = weights.len() / 2;
        let sum = |w, x| as_written(w, zero, x, scale, last);
        return sum(&weights[..half], &factors[..half]) + sum(&weights[half..], &factors[half..]);
    }
    let term = |(w, x): (&W, &f32)| match last {
        Last::Weight => (w.widen() - zero) * (x * scale),
        Last::Vector => (w.widen() - zero) * scale * x,
        Last::Scale => (w.widen() - zero) * x * scale,
    };
    zip(weights, factors).map(term).sum()
}

/// Whether there is a [`kernel`] for weights of a type that f32 holds.
pub fn takes(weights: Kind) -> bool {
    if weights.is_integer() { weights.size() == 1 } else { weights != Kind::Bool }
}

/// The kernel for weights of a type, and the type in which it takes them.
pub fn kernel(isa: Isa, weights: Kind, form: Form) -> (Compiled<Products>, Kind) {
    fn of<W: Weight>(isa: Isa, form: Form) -> Option<Compiled<Products>> {
        match form {
            Form::Paired => isa.compile_wide_unless_old::<Dots<W>>(),
            Form::Shared => isa.compile_wide_unless_old::<SharedDots<W>>(),
            Form::Columns => isa.compile_unless_old::<Columns<W>>(),
        }
    }
    fn or_plain<W: Weight>(isa: Isa, form: Form) -> Compiled<Products> {
        of::<W>(isa, form).unwrap_or(match form {
            Form::Paired | Form::Shared => plain_dots::<W>,
            Form::Columns => isa.compile_once::<Columns<W>>(),
        })
    }
    /// Several vectors share the cost of widening these first.
    fn unless_shared<W: Weight>(isa: Isa, form: Form) -> Option<Compiled<Products>> {
        match form {
            Form::Paired => isa.compile_wide_unless_old::<Dots<W>>(),
            Form::Shared => None,
            Form::Columns => isa.compile_unless_old::<Columns<W>>(),
        }
    }
    let own = match weights {
        Kind::I4 | Kind::I8 => return (or_plain::<i8>(isa, form), Kind::I8),
        Kind::U4 | Kind::U8 => return (or_plain::<u8>(isa, form), Kind::U8),
        Kind::E2m1 => unless_shared::<e2m1>(isa, form),
        Kind::E4m3 => unless_shared::<e4m3>(isa, form),
        Kind::Bf16 => of::<bf16>(isa, form),
        Kind::E5m2 | Kind::E8m0 | Kind::F16 | Kind::F32 => None,
        _ => unreachable!("{weights:?} is not widened to f32"),
    };
    own.map_or((or_plain::<f32>(isa, form), Kind::F32), |kernel| (kernel, weights))
}

trait Weight: Copy {
    const HAS_ZERO: bool;

    fn widen(self) -> f32;
}

macro_rules! weights {
    ($($type:ty: $has_zero:literal, $widen:path;)*) => {$(
        impl Weight for $type {
            const HAS_ZERO: bool = $has_zero;

            #[inline(always)]
            fn widen(self) -> f32 {
                $widen(self)
            }
        }
    )*};
}
weights! {
    i8: true, f32::from;
    u8: true, f32::from;
    e2m1: false, e2m1::to_f32;
    e4m3: false, e4m3::to_f32;
    bf16: false, bf16_to_f32;
    f32: false, f32::from;
}

/// Sums whole vectors into lanes, in an order that no instruction set changes.
#[inline(always)]
fn lanes<W: Weight>(weights: &[[W; LANES]], zero: f32, factors: &[[f32; LANES]]) -> [f32; LANES] {
    let ((fours, weights), (factor_fours, factors)) =
        (weights.as_chunks::<4>(), factors.as_chunks::<4>());
    let mut sums = [0.0; LANES];
    for (w, x) in zip(fours, factor_fours) {
        for offset in (0..size_of_val(w)).step_by(LINE) {
            prefetch_after(w.as_ptr().wrapping_byte_add(offset));
        }
        for (lane, sum) in sums.iter_mut().enumerate() {
            let term = |at: usize| (w[at][lane].widen() - zero) * x[at][lane];
            *sum += (term(0) + term(1)) + (term(2) + term(3));
        }
    }
    for (w, x) in zip(weights, factors) {
        for (lane, sum) in sums.iter_mut().enumerate() {
            *sum += (w[lane].widen() - zero) * x[lane];
        }
    }
    sums
}

/// A store that crosses cache lines would stall the loads after it.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned([f32; LANES]);

/// Adds the terms that fill no vector to a run's lanes, and joins those into four.
#[inline(always)]
fn quad<W: Weight>(Aligned(sums): &mut Aligned, (w, zero, x): (&[W], f32, &[f32])) -> [f32; 4] {
    if !w.len().is_multiple_of(LANES) {
        add_rest(sums, w.as_chunks::<LANES>().1, zero, x.as_chunks::<LANES>().1);
    }
    let four = |at: usize| (sums[at] + sums[at + 8]) + (sums[at + 4] + sums[at + 12]);
    [four(0), four(1), four(2), four(3)]
}

#[inline(never)]
fn add_rest<W: Weight>(sums: &mut [f32; LANES], weights: &[W], zero: f32, factors: &[f32]) {
    for lane in 0..LANES.min(weights.len()).min(factors.len()) {
        sums[lane] += (weights[lane].widen() - zero) * factors[lane];
    }
}

struct Dots<W>(PhantomData<W>);

impl<W: Weight> Kernel for Dots<W> {
    type Arguments = Products;

    #[inline(always)]
    unsafe fn run(&products: &Products) {
        const BATCH: usize = 64;

        let Products { to, lines, runs, .. } = products;
        let mut quads = [[0.0; 4]; BATCH];
        let (mut line, mut run) = (0, 0);
        // SAFETY: the caller's promise.
        let totals =
            unsafe { slice::from_raw_parts_mut(to.cast::<MaybeUninit<f32>>(), lines * runs) };
        for totals in totals.chunks_mut(BATCH) {
            for four in &mut quads[..totals.len()] {
                // SAFETY: the caller's promise; `line` and `run` are those of this total.
                let (w, zero, x) = unsafe { products.run::<W>([line; 2], run) };
                let sums = &mut Aligned(lanes(w.as_chunks().0, zero, x.as_chunks().0));
                // Hidden, or the compiler narrows the vectors of the main loop to suit the last steps.
                *four = quad(black_box(sums), (w, zero, x));
                (line, run) = if run + 1 == runs { (line + 1, 0) } else { (line, run + 1) };
            }
            for (total, [a, b, c, d]) in zip(totals, &quads) {
                total.write((a + c) + (b + d));
            }
        }
        // SAFETY: the caller's promise, and every sum is written.
        unsafe { products.scale::<W>() }
    }
}

/// Serves both forms of rows with no instruction set of its own. Shared weights meet one line of factors at a time.
///
/// # Safety
/// As [`Products`] states, for weights `W`.
unsafe fn plain_dots<W: Weight>(&all: &Products) {
    let rows = all.rows.unwrap_or(all.lines);
    let pitches = [all.pitches[0], if all.rows.is_some() { 0 } else { all.pitches[1] }];
    for line in 0..all.lines / rows {
        let before = line * rows * all.runs;
        // SAFETY: the caller's promise. Each line of factors has its sums, and their scales, together.
        unsafe {
            Dots::<W>::run(&Products {
                to: all.to.add(before),
                factors: all.factors.byte_offset(line as isize * all.pitches[1]),
                scales: all.scales.map(|(scales, last)| (scales.add(before), last)),
                pitches,
                lines: rows,
                rows: None,
                ..all
            })
        }
    }
}

/// Widens a few rows of weights once for all the lines of factors. It adds in the order that [`Dots`] does.
struct SharedDots<W>(PhantomData<W>);

impl<W: Weight> SharedDots<W> {
    /// Adds `N` vectors of a run, from element `at` on, to the lanes of each line of factors and each of `rows`.
    ///
    /// # Safety
    /// As [`Products::run`] states, for those rows and a line for each of `sums`. The run has those elements.
    #[inline(always)]
    unsafe fn add<const N: usize>(
        products: &Products,
        rows: [usize; DOT_ROWS],
        [run, at]: [usize; 2],
        sums: &mut [[Aligned; DOT_ROWS]],
    ) {
        let mut widened = [[[0.0; LANES]; N]; DOT_ROWS];
        for (widened, row) in zip(&mut widened, rows) {
            // SAFETY: the caller's promise.
            let (start, zero) = unsafe {
                let (w, zero, _) = products.run::<W>([row, 0], run);
                (w.as_ptr().add(at), zero)
            };
            // SAFETY: as above.
            let w = unsafe { *start.cast::<[[W; LANES]; N]>() };
            let in_next_rows =
                start.wrapping_byte_offset(products.pitches[0].wrapping_mul(DOT_ROWS as isize));
            for offset in (0..size_of_val(&w)).step_by(LINE) {
                prefetch(in_next_rows.wrapping_byte_add(offset).cast());
            }
            for (widened, w) in zip(widened.as_flattened_mut(), w.as_flattened()) {
                *widened = w.widen() - zero;
            }
        }
        for (line, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            let x = unsafe {
                *products.run::<W>([0, line], run).2.as_ptr().add(at).cast::<[[f32; LANES]; N]>()
            };
            for (Aligned(sums), w) in zip(sums, &widened) {
                // Or the compiler would run its vectors across the rows or the lines, with gathers.
                black_box(());
                for (lane, sum) in sums.iter_mut().enumerate() {
                    let term = |at: usize| w[at][lane] * x[at][lane];
                    *sum +=
                        if N == 4 { (term(0) + term(1)) + (term(2) + term(3)) } else { term(0) };
                }
            }
        }
    }
}

impl<W: Weight> Kernel for SharedDots<W> {
    type Arguments = Products;

    #[inline(always)]
    unsafe fn run(&products: &Products) {
        let Products { to, lines, rows, runs, len, .. } = products;
        let count = rows.unwrap_or(lines);
        let mut sums = [[Aligned([0.0; LANES]); DOT_ROWS]; MAX_SHARERS];
        let sums = &mut sums[..lines / count];
        for first in (0..count).step_by(DOT_ROWS) {
            // The last row stands in for those past it.
            let rows: [_; DOT_ROWS] = from_fn(|index| (first + index).min(count - 1));
            for run in 0..runs {
                sums.fill([Aligned([0.0; LANES]); DOT_ROWS]);
                let fours = len / (4 * LANES);
                // SAFETY: the caller's promise. Each row, line and element is one that it has.
                unsafe {
                    for four in 0..fours {
                        Self::add::<4>(&products, rows, [run, four * 4 * LANES], sums);
                    }
                    for vector in 4 * fours..len / LANES {
                        Self::add::<1>(&products, rows, [run, vector * LANES], sums);
                    }
                    for (line, sums) in black_box(&mut *sums).iter_mut().enumerate() {
                        for (row, sums) in zip(first..count, sums) {
                            let [a, b, c, d] = quad(sums, products.run::<W>([row, line], run));
                            to.add((line * count + row) * runs + run).write((a + c) + (b + d));
                        }
                    }
                }
            }
        }
        // SAFETY: the caller's promise, and every sum is written.
        unsafe { products.scale::<W>() }
    }
}

struct Columns<W>(PhantomData<W>);

impl<W: Weight> Kernel for Columns<W> {
    type Arguments = Products;

    #[inline(always)]
    unsafe fn run(&Products { to, weights, factors, pitches, lines, len, .. }: &Products) {
        // SAFETY: the caller's promise, and the sums are set before they are borrowed.
        let sums = unsafe {
            to.write_bytes(0, len);
            slice::from_raw_parts_mut(to, len)
        };
        // SAFETY: the caller's promise; each index is below `lines`.
        let line = |index: usize| unsafe {
            let w = weights.offset(index as isize * pitches[0]).cast::<W>();
            (slice::from_raw_parts(w, len), *factors.byte_offset(index as isize * pitches[1]))
        };
        let grouped = lines - lines % ROW_GROUP;
        for first in (0..grouped).step_by(ROW_GROUP) {
            let group: [_; ROW_GROUP] =
                [line(first), line(first + 1), line(first + 2), line(first + 3)];
            for (column, sum) in sums.iter_mut().enumerate() {
                let term = |at: usize| group[at].0[column].widen() * group[at].1;
                *sum += (term(0) + term(1)) + (term(2) + term(3));
            }
        }
        for (w, x) in (grouped..lines).map(line) {
            for (sum, w) in zip(&mut *sums, w) {
                *sum += w.widen() * x;
            }
        }
    }
}
