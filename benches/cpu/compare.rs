//! Times a job beside a peer, whose results are the reference.

use ndarray::{ArrayView, ArrayViewMut, IntoDimension};
use rayon::ThreadPoolBuilder;
use tilex::{AnyLayout, ConvertTo, Cpu, Element, View, ViewMut};

use crate::measure::{fastest, random};
use crate::table::strides;

/// The times of one job, in seconds.
pub struct Timing {
    pub bytes: usize,
    pub tilex: f64,
    pub one_thread: f64,
    pub peer: f64,
}

pub type Job = (&'static str, fn() -> Timing);

/// What a job writes: a vector, or a pair of such.
pub trait Outputs: Clone + Send + Sync {
    fn bytes(&self) -> usize;
    /// `tolerance` is relative to each value's size plus the mean size.
    fn check(&self, expected: &Self, tolerance: f64);
}

impl<T: ConvertTo<f64>> Outputs for Vec<T> {
    fn bytes(&self) -> usize {
        size_of_val(&self[..])
    }

    fn check(&self, expected: &Self, tolerance: f64) {
        let mean = expected.iter().map(|&x| x.convert().abs()).sum::<f64>() / self.len() as f64;
        assert!(mean > 0.0, "the reference is all zeros, or has a NaN");
        for (index, (&got, &wanted)) in self.iter().zip(expected).enumerate() {
            let (got, wanted): (f64, f64) = (got.convert(), wanted.convert());
            let is_close = (got - wanted).abs() <= tolerance * (wanted.abs() + mean);
            assert!(is_close, "result {index} is {got}, not {wanted}");
        }
    }
}

impl<A: Outputs, B: Outputs> Outputs for (A, B) {
    fn bytes(&self) -> usize {
        self.0.bytes() + self.1.bytes()
    }

    fn check(&self, expected: &Self, tolerance: f64) {
        self.0.check(&expected.0, tolerance);
        self.1.check(&expected.1, tolerance);
    }
}

/// Each side starts from `blank`, and the job reads `input_bytes`.
pub fn compare<O: Outputs>(
    input_bytes: usize,
    blank: O,
    tolerance: f64,
    tilex: impl Fn(Cpu, &mut O) -> tilex::Result<()> + Sync,
    peer: impl Fn(&mut O),
) -> Timing {
    let (cpu, mut expected) = (Cpu::new(), blank.clone());
    peer(&mut expected);
    let time = || {
        let mut outputs = blank.clone();
        tilex(cpu, &mut outputs).unwrap();
        outputs.check(&expected, tolerance);
        fastest(|| tilex(cpu, &mut outputs).unwrap())
    };
    let (tilex, one_thread) =
        (time(), ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(time));
    Timing {
        bytes: input_bytes + blank.bytes(),
        tilex,
        one_thread,
        peer: fastest(|| peer(&mut expected)),
    }
}

/// Seeded values from -2 to 2. Each `seed` gives others.
pub fn values<T: Element>(len: usize, seed: usize) -> Vec<T> {
    random(len + seed, |x| (4.0 * x - 2.0).convert()).split_off(seed)
}

pub fn bytes(len: usize) -> Vec<u8> {
    random(len, |x| (x * 256.0) as u8)
}

pub fn blank<T: Element>(len: usize) -> Vec<T> {
    vec![T::default(); len]
}

pub fn dense(shape: &[usize]) -> AnyLayout {
    AnyLayout::new(shape, &strides(shape), 0).unwrap()
}

pub fn view<T: Element, const N: usize>(
    data: &[T],
    shape: [usize; N],
) -> View<'_, Cpu, T, AnyLayout> {
    View::new(data, dense(&shape)).unwrap()
}

pub fn view_mut<T: Element, const N: usize>(
    data: &mut [T],
    shape: [usize; N],
) -> ViewMut<'_, Cpu, T, AnyLayout> {
    ViewMut::new(data, dense(&shape)).unwrap()
}

pub fn array<T, S: IntoDimension>(data: &[T], shape: S) -> ArrayView<'_, T, S::Dim> {
    ArrayView::from_shape(shape, data).unwrap()
}

pub fn array_mut<T, S: IntoDimension>(data: &mut [T], shape: S) -> ArrayViewMut<'_, T, S::Dim> {
    ArrayViewMut::from_shape(shape, data).unwrap()
}

/// An element as `f32`.
#[inline]
pub fn wide<T: ConvertTo<f32>>(x: &T) -> f32 {
    x.convert()
}
