//! Weights on a device, as the file has them or quantised, and their products with vectors.

use clap::ValueEnum;
use tilex::{
    AnyLayout, Const, Device, Element, Layout, Output, OwnedBuffer, Result, RowMajor, Shape,
    Tensor, Value, View, ViewMut, bf16, e4m3, f16, quant, u4,
};

/// The 4-bit weights that share a scale and a zero point.
const GROUP: usize = 32;

pub type Array<D, T = f32> = Tensor<D, T, AnyLayout>;

/// A row-major layout whose numbers are baked into its kernels.
pub fn fixed(shape: impl Shape) -> Result<AnyLayout> {
    Ok(RowMajor::new(shape).to_any()?.specialized())
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Quantisation {
    /// e4m3, with a scale for each row
    Fp8,
    /// 4-bit integers, with a scale and a zero point for each 32
    Int4,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    F32,
    F16,
    Bf16,
}

/// A matrix in the file's own type.
pub struct Plain<D: Device> {
    pub bytes: D::Buffer<u8>,
    pub precision: Precision,
    pub shape: [usize; 2],
}

/// Evaluates `$body` with `$view` as a view of a `Plain`. Each of its types arrives in a formula as `f32`.
macro_rules! with_view {
    ($plain:expr, $offset:expr, $layout:expr, |$view:ident| $body:expr) => {
        with_view!($plain, $offset, $layout, $view, $body, F32: f32, F16: f16, Bf16: bf16)
    };
    ($plain:expr, $offset:expr, $layout:expr, $view:ident, $body:expr, $($name:ident: $type:ty),*) => {
        match $plain.precision {
            $(Precision::$name => {
                let $view = View::from_bytes::<$type>(&$plain.bytes, $offset, $layout)?;
                $body
            })*
        }
    };
}

impl<D: Device> Plain<D> {
    pub fn copy_row(&self, dev: &D, row: usize, y: &mut Array<D>) -> Result<()> {
        with_view!(self, row * self.shape[1], *y.layout(), |row| {
            dev.map((row, y), |(row, y)| y.set(row))
        })
    }

    /// Gives `store` each element of `y`, and that of the product with `x`.
    pub fn multiply(
        &self,
        dev: &D,
        x: &Array<D>,
        y: ViewMut<D, f32, AnyLayout>,
        store: impl FnOnce(Output<f32>, Value<f32>),
    ) -> Result<()> {
        with_view!(self, 0, fixed(self.shape)?, |weights| {
            dev.map_axes((weights, x, y), [1], |(weight, x, y)| store(y, (weight * x).sum()))
        })
    }
}

pub enum Matrix<D: Device> {
    Plain(Plain<D>),
    Fp8 { codes: Array<D, e4m3>, scales: Array<D> },
    Int4 { bytes: D::Buffer<u8>, shape: [usize; 3], scales: Array<D, f16>, zeros: Array<D, u8> },
}

impl<D: Device> Matrix<D> {
    pub fn new(dev: &D, plain: Plain<D>, quantisation: Option<Quantisation>) -> Result<Self> {
        match quantisation {
            None => Ok(Matrix::Plain(plain)),
            Some(Quantisation::Fp8) => Self::fp8(dev, &plain),
            Some(Quantisation::Int4) => Self::int4(dev, &plain),
        }
    }

    fn fp8(dev: &D, plain: &Plain<D>) -> Result<Self> {
        let mut codes = dev.zero_tensor(fixed(plain.shape)?)?;
        let mut scales = dev.zero_tensor(fixed([plain.shape[0], 1])?)?;
        with_view!(plain, 0, *codes.layout(), |weights| {
            dev.map_axes((weights, &mut codes, &mut scales), [1], |(weight, codes, scales)| {
                let (code, scale) = quant::symmetric::<e4m3, f32>(weight);
                codes.set(code);
                scales.set(scale);
            })?
        });
        Ok(Matrix::Fp8 { codes, scales })
    }

    fn int4(dev: &D, plain: &Plain<D>) -> Result<Self> {
        let (rows, groups) = (plain.shape[0], quant::groups(plain.shape[1], GROUP)?);
        let shape = [rows, groups, GROUP];
        let (layout, per_group) = (fixed(shape)?, fixed([rows, groups, 1])?);
        let mut bytes = dev.zeros(layout.len() / 2)?;
        let (mut scales, mut zeros) = (dev.zero_tensor(per_group)?, dev.zero_tensor(per_group)?);
        let codes = ViewMut::from_bytes::<u4>(&mut bytes, 0, layout)?;
        with_view!(plain, 0, layout, |weights| {
            let operands = (weights, codes, &mut scales, &mut zeros);
            dev.map_axes(operands, [2], |(weight, codes, scales, zeros)| {
                let (code, scale, zero) = quant::asymmetric::<u4, f16>(weight);
                codes.set(code);
                scales.set(scale);
                zeros.set(zero);
            })?
        });
        Ok(Matrix::Int4 { bytes, shape, scales, zeros })
    }

    /// As [`Plain::multiply`], straight from the codes.
    pub fn multiply(
        &self,
        dev: &D,
        x: &Array<D>,
        y: ViewMut<D, f32, AnyLayout>,
        store: impl FnOnce(Output<f32>, Value<f32>),
    ) -> Result<()> {
        match self {
            Matrix::Plain(plain) => plain.multiply(dev, x, y, store),
            Matrix::Fp8 { codes, scales } => {
                dev.map_axes((codes, scales, x, y), [1], |(code, scale, x, y)| {
                    store(y, (code * x).sum() * scale);
                })
            }
            Matrix::Int4 { bytes, shape, scales, zeros } => {
                let codes = View::from_bytes::<u4>(bytes, 0, fixed(*shape)?)?;
                let x = x.view().split(0, (shape[1], Const::<GROUP>))?;
                dev.map_axes((codes, scales, zeros, x, y), [1, 2], |(code, scale, zero, x, y)| {
                    store(y, ((code.to::<f32>() - zero.to::<f32>()) * x * scale).sum());
                })
            }
        }
    }

    /// The memory that it takes on the device.
    pub fn bytes(&self) -> usize {
        match self {
            Matrix::Plain(plain) => plain.bytes.len(),
            Matrix::Fp8 { codes, scales } => bytes_of(codes) + bytes_of(scales),
            Matrix::Int4 { bytes, scales, zeros, .. } => {
                bytes.len() + bytes_of(scales) + bytes_of(zeros)
            }
        }
    }
}

pub fn bytes_of<D: Device, T: Element>(array: &Array<D, T>) -> usize {
    array.buffer().len() * size_of::<T>()
}
