//! From the names in a table to typed buffers and calls.

use std::any::Any;

use rayon::prelude::*;
use tilex::op::{self, ReductionInto, ReductionOp, Transform};
use tilex::{
    AnyLayout, Complex, ConvertTo, Cuda, CudaBuffer, Device, DryRun, Element, Result, View,
    ViewMut, bf16, f16,
};

/// A `D::Buffer<T>`, an element's offset in it, and a layout.
pub type Side<'a, B> = (B, usize, &'a AnyLayout);
pub type Call<D> = fn(&D, Side<'_, &dyn Any>, &[usize], Side<'_, &mut dyn Any>) -> Result<()>;
type Comparison = fn(&Cuda, &dyn Any, &dyn Any, f64) -> Result<Option<String>>;
pub type Erased = Box<dyn Any + Send + Sync>;

/// The random elements that inputs repeat: a prime count, so that no two rows are alike.
pub const PERIOD: usize = 4_194_319;

pub struct ElementType {
    pub size: usize,
    /// The relative error that a sum of this type may have.
    pub tolerance: f64,
    /// Random elements in `[low, low + width)`, on the host.
    pub random: fn(len: usize, low: f64, width: f64) -> Erased,
    /// At least `len` elements that repeat the start of `host`, as `random` does.
    pub repeat: fn(&Cuda, host: &dyn Any, len: usize) -> Result<Erased>,
    pub zeros: fn(&Cuda, usize) -> Result<Erased>,
    pub dry_zeros: fn(&DryRun, usize) -> Result<Erased>,
    /// The first index at which a host buffer and a GPU buffer are further apart than a tolerance.
    pub first_difference: Comparison,
}

fn element_type<T: ConvertTo<Complex<f64>> + ConvertTo<T> + Sample>(tolerance: f64) -> ElementType
where
    op::Identity: Transform<T>,
{
    ElementType {
        size: size_of::<T>(),
        tolerance,
        random: |len, low, width| {
            let mut state = 0x2545_F491_4F6C_DD1D_u64;
            let mut next = || {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                state
            };
            let mut values: Vec<T> =
                (0..len.min(PERIOD)).map(|_| T::sample([next(), next()], low, width)).collect();
            values.reserve(len);
            while values.len() < len {
                values.extend_from_within(..values.len().min(len - values.len()));
            }
            Box::new(values)
        },
        repeat: |gpu, host, len| {
            let host = cast::<Vec<T>>(host);
            let period = gpu.upload(&host[..host.len().min(PERIOD)])?;
            let shape = [len.div_ceil(period.len()), period.len()];
            let mut pool = gpu.zeros::<T>(shape[0] * shape[1])?;
            let [repeated, dense] =
                [0, shape[1] as isize].map(|stride| AnyLayout::new(&shape, &[stride, 1], 0));
            gpu.transform(
                op::Identity,
                View::new(&period, repeated?)?,
                ViewMut::new(&mut pool, dense?)?,
            )?;
            Ok(Box::new(pool))
        },
        zeros: |gpu, len| Ok(Box::new(gpu.zeros::<T>(len)?)),
        dry_zeros: |dry, len| Ok(Box::new(dry.zeros::<T>(len)?)),
        first_difference: |gpu, expected, actual, tolerance| {
            let (expected, actual) =
                (cast::<Vec<T>>(expected), gpu.download(cast::<CudaBuffer<T>>(actual))?);
            let far = |(&a, &b): (&T, &T)| {
                let [a, b] = [a, b].map(ConvertTo::<Complex<f64>>::convert);
                let close = (a - b).norm() <= tolerance * a.norm();
                tolerance == 0.0 || !close
            };
            let index = expected
                .par_iter()
                .zip(&actual)
                .position_first(|pair| pair.0 != pair.1 && far(pair));
            Ok(index.map(|index| {
                format!(
                    "element {index} is {:?}, but {:?} on the CPU",
                    actual[index], expected[index]
                )
            }))
        },
    }
}

fn cast<B: 'static>(buffer: &dyn Any) -> &B {
    buffer.downcast_ref().expect("the table's type")
}

trait Sample: Element {
    fn sample(bits: [u64; 2], low: f64, width: f64) -> Self;
}

fn uniform(bits: u64, low: f64, width: f64) -> f64 {
    low + width * (bits >> 11) as f64 / (1_u64 << 53) as f64
}

macro_rules! samples {
    ($($($ty:ty),+ => |$bits:ident, $low:pat_param, $width:pat_param| $value:expr;)*) => {$($(
        impl Sample for $ty {
            fn sample($bits: [u64; 2], $low: f64, $width: f64) -> Self {
                $value.convert()
            }
        }
    )+)*};
}

samples! {
    i8, u8, i16, u16, i32, u32, i64, u64 => |bits, _, _| bits[0].rotate_right(32);
    f16, bf16, f32, f64 => |bits, low, width| uniform(bits[0], low, width);
    Complex<f32>, Complex<f64> => |bits, low, width| Complex::new(uniform(bits[0], low, width), uniform(bits[1], -width / 2.0, width));
}

/// Evaluates `$body` with `$alias` as the type that `$name` names, among some families of types.
macro_rules! with_type {
    ($name:expr, $alias:ident in integer, $body:expr) => {
        with_type!(@ $name, $alias, $body, "i8" i8, "u8" u8, "i16" i16, "u16" u16, "i32" i32, "u32" u32, "i64" i64, "u64" u64)
    };
    ($name:expr, $alias:ident in complex, $body:expr) => {
        with_type!(@ $name, $alias, $body, "c32" Complex<f32>, "c64" Complex<f64>)
    };
    ($name:expr, $alias:ident in real, $body:expr) => {
        with_type!($name, $alias in integer, $body).or(with_type!(@ $name, $alias, $body, "f16" f16, "bf16" bf16, "f32" f32, "f64" f64))
    };
    ($name:expr, $alias:ident in any, $body:expr) => {
        with_type!($name, $alias in real, $body).or(with_type!($name, $alias in complex, $body))
    };
    (@ $name:expr, $alias:ident, $body:expr, $($text:literal $ty:ty),*) => {
        match $name {
            $($text => { type $alias = $ty; $body })*
            _ => None,
        }
    };
}

pub fn element(name: &str) -> Option<ElementType> {
    let tolerance = match name {
        "bf16" => 8e-3,
        "f16" => 1e-3,
        "f32" | "c32" => 2e-6,
        "f64" | "c64" => 1e-9,
        _ => 0.0,
    };
    with_type!(name, T in any, Some(element_type::<T>(tolerance)))
}

/// A `Vec` of `len` zeros.
pub fn host_zeros(name: &str, len: usize) -> Option<Erased> {
    with_type!(name, T in any, Some(Box::new(vec![T::default(); len]) as Erased))
}

type Views<'a, D, T, U> = (View<'a, D, T, &'a AnyLayout>, ViewMut<'a, D, U, &'a AnyLayout>);

fn views<'a, D: Device, T: Element, U: Element>(
    from: Side<'a, &'a dyn Any>,
    to: Side<'a, &'a mut dyn Any>,
) -> Result<Views<'a, D, T, U>>
where
    D::Buffer<T>: 'static,
    D::Buffer<U>: 'static,
{
    let destination = to.0.downcast_mut::<D::Buffer<U>>().expect("the table's type");
    Ok((
        View::with_offset(cast::<D::Buffer<T>>(from.0), from.1, from.2)?,
        ViewMut::with_offset(destination, to.1, to.2)?,
    ))
}

fn reduce<D: Device, T: Element, U: Element>(
    device: &D,
    operator: impl ReductionInto<T, U>,
    (from, axes, to): (Side<'_, &dyn Any>, &[usize], Side<'_, &mut dyn Any>),
) -> Result<()> {
    let (source, destination) = views::<D, T, U>(from, (to.0, to.1, to.2))?;
    device.reduce_axes(operator, source, axes, destination)
}

fn transform<D: Device, T: Element, U: Element>(
    device: &D,
    operator: impl Transform<T, U>,
    (from, _, to): (Side<'_, &dyn Any>, &[usize], Side<'_, &mut dyn Any>),
) -> Result<()> {
    let (source, destination) = views::<D, T, U>(from, (to.0, to.1, to.2))?;
    device.transform(operator, source, destination)
}

/// The call for an operator and two types, if they go together.
pub fn call<D: Device>(operator: &str, input: &str, output: &str) -> Option<Call<D>> {
    macro_rules! pairs {
        ($from:ident, $to:ident, $call:ident, $operator:expr) => {
            with_type!(input, T in $from, with_type!(output, U in $to, {
                Some((|device, from, axes, to| $call::<D, T, U>(device, $operator, (from, axes, to))) as Call<D>)
            }))
        };
        ($call:ident, $operator:expr) => {
            pairs!(real, any, $call, $operator).or(pairs!(complex, complex, $call, $operator))
        };
    }
    match operator {
        "identity" => pairs!(transform, op::Identity),
        "conjugate" => pairs!(transform, op::Conjugate),
        "sum" => pairs!(reduce, ReductionOp::Sum),
        "product" => pairs!(reduce, ReductionOp::Product),
        "max" => pairs!(real, real, reduce, ReductionOp::Max),
        "min" => pairs!(real, real, reduce, ReductionOp::Min),
        "mean" => pairs!(reduce, op::Mean),
        "argmax" => pairs!(real, integer, reduce, op::ArgMax),
        "argmin" => pairs!(real, integer, reduce, op::ArgMin),
        _ => None,
    }
}
