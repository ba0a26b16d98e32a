//! Sums of products, which widen one factor as they read it.

use std::array::from_fn;
use std::hint::black_box;
use std::iter::zip;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::slice;

use half::bf16;

use super::fold::ROW_GROUP;
use super::prefetch_after;
use super::uncached::LINE;
use crate::cpu::isa::{Compiled, Isa, Kernel};
use crate::cpu::tuning::DOT_LANES as LANES;
use crate::element::kind::Kind;
use crate::element::public::{e2m1, e4m3};
use crate::element::short_float::bf16_to_f32;
use crate::formula::Product;

/// The arguments of a kernel that sums `(weight - zero) * factor * scale` over each run of `len` elements.
///
/// To run one is safe if `lines` lines of `runs` adjacent runs start `pitches` bytes apart from `weights`
/// and from `factors`, `zeros` holds a value for each run if the weights are integers, so does `scales` if it
/// is given, `to` has room for as many and overlaps none, and all are aligned.
pub struct Products {
    pub to: *mut f32,
    pub weights: *const u8,
    pub factors: *const f32,
    pub zeros: *const f32,
    pub scales: Option<(*const f32, Last)>,
    pub pitches: [isize; 2],
    pub lines: usize,
    pub runs: usize,
    pub len: usize,
}

/// Which of a term's three factors multiplies the product of the other two.
#[derive(Clone, Copy)]
pub enum Last {
    Weight,
    Vector,
    Scale,
}

impl Products {
    /// The weights, the zero and the factors of a run.
    ///
    /// # Safety
    /// As the type states, for weights `W`; `line` and `run` are below their counts.
    #[inline(always)]
    unsafe fn run<W: Weight>(&self, line: usize, run: usize) -> (&[W], f32, &[f32]) {
        let Products { weights, factors, zeros, pitches, runs, len, .. } = *self;
        // SAFETY: the caller's promise.
        unsafe {
            let w = weights.offset(line as isize * pitches[0]).cast::<W>().add(run * len);
            let x = factors.byte_offset(line as isize * pitches[1]).add(run * len);
            let zero = if W::HAS_ZERO { *zeros.add(line * runs + run) } else { 0.0 };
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
        if all_hold {
            return;
        }
        for (index, sum) in sums.iter_mut().enumerate().filter(|(_, sum)| !sum.is_finite()) {
            // SAFETY: the caller's promise; each sum is that of a run.
            let (w, zero, x) = unsafe { self.run::<W>(index / self.runs, index % self.runs) };
            *sum = as_written(w, zero, x, scales[index], last);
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
///
/// If `is_by_columns`, it sums `weight * factor` down each of `len` columns instead. Each line is
/// then one run with one factor, there are no zeros or scales, and `to` has room for `len` sums.
pub fn kernel(isa: Isa, weights: Kind, is_by_columns: bool) -> (Compiled<Products>, Kind) {
    fn of<W: Weight>(isa: Isa, is_by_columns: bool) -> Compiled<Products> {
        if is_by_columns { isa.compile_narrow::<Columns<W>>() } else { isa.compile::<Dots<W>>() }
    }
    match weights {
        Kind::I4 | Kind::I8 => (of::<i8>(isa, is_by_columns), Kind::I8),
        Kind::U4 | Kind::U8 => (of::<u8>(isa, is_by_columns), Kind::U8),
        Kind::E2m1 => (of::<e2m1>(isa, is_by_columns), weights),
        Kind::E4m3 => (of::<e4m3>(isa, is_by_columns), weights),
        Kind::Bf16 => (of::<bf16>(isa, is_by_columns), weights),
        Kind::E5m2 | Kind::E8m0 | Kind::F16 | Kind::F32 => {
            (of::<f32>(isa, is_by_columns), Kind::F32)
        }
        _ => unreachable!("{weights:?} is not widened to f32"),
    }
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
#[repr(align(64))]
struct Aligned([f32; LANES]);

struct Dots<W>(PhantomData<W>);

impl<W: Weight> Kernel for Dots<W> {
    type Arguments = Products;

    #[inline(always)]
    unsafe fn run(products @ &Products { to, lines, runs, .. }: &Products) {
        const BATCH: usize = 64;

        let mut quads = [[0.0; 4]; BATCH];
        let (mut line, mut run) = (0, 0);
        // SAFETY: the caller's promise.
        let totals =
            unsafe { slice::from_raw_parts_mut(to.cast::<MaybeUninit<f32>>(), lines * runs) };
        for totals in totals.chunks_mut(BATCH) {
            for quad in &mut quads[..totals.len()] {
                // SAFETY: the caller's promise; `line` and `run` are those of this total.
                let (w, zero, x) = unsafe { products.run::<W>(line, run) };
                let ((w, last_w), (x, last_x)) = (w.as_chunks(), x.as_chunks());
                // Hidden, or the compiler narrows the vectors of the main loop to suit the last steps.
                let sums = &mut Aligned(lanes(w, zero, x));
                let Aligned(sums) = black_box(sums);
                for (sum, (w, x)) in zip(&mut *sums, zip(last_w, last_x)) {
                    *sum += (w.widen() - zero) * x;
                }
                *quad = from_fn(|at| (sums[at] + sums[at + 8]) + (sums[at + 4] + sums[at + 12]));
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
