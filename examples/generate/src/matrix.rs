//! Weights on a device, as the file has them or quantised, and their products with vectors.

use clap::ValueEnum;
use tilex::{
    AnyLayout, Converted, Device, ElementType, Layout, OwnedBuffer, Result, RowMajor, Shape,
    Tensor, Value, View, ViewMut, e4m3, f16, quant, u4,
};

/// The 4-bit weights that share a scale and a zero point.
const GROUP: usize = 32;

pub type Array<D, T = f32> = Tensor<D, T, AnyLayout>;
pub type Floats<'a, D> = Converted<View<'a, D, f32, AnyLayout>>;

/// A row-major layout whose numbers are baked into its kernels.
pub fn fixed(shape: impl Shape) -> Result<AnyLayout> {
    Ok(RowMajor::new(shape).to_any()?.specialized())
}

/// Numbers whose type is known only at run time. A formula sees them as `f32`.
pub struct Numbers<D: Device> {
    pub bytes: D::Buffer<u8>,
    pub element: ElementType,
}

impl<D: Device> Numbers<D> {
    pub fn zeros(dev: &D, element: ElementType, len: usize) -> Result<Self> {
        Ok(Numbers { bytes: dev.zeros(len.saturating_mul(element.bits()) / 8)?, element })
    }

    pub fn view(&self, offset: usize, layout: AnyLayout) -> Result<Floats<'_, D>> {
        View::from_bytes_as(&self.bytes, self.element, offset, layout)
    }

    pub fn view_mut(
        &mut self,
        layout: AnyLayout,
    ) -> Result<Converted<ViewMut<'_, D, f32, AnyLayout>>> {
        ViewMut::from_bytes_as(&mut self.bytes, self.element, 0, layout)
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Quantisation {
    /// e4m3, with a scale for each row
    Fp8,
    /// 4-bit integers, with a scale and a zero point for each 32
    Int4,
}

/// A product's axes are the token, a block of the matrix's rows, a row of that, a group of its columns, and a column.
pub struct Matrix<D: Device> {
    pub codes: Numbers<D>,
    /// The rows, the groups of each, and the columns of a group.
    shape: [usize; 3],
    quantisation: Option<Quantisation>,
    scales: Option<Numbers<D>>,
    zeros: Option<Numbers<D>>,
}

/// The axes that a product reduces.
pub const COLUMNS: [usize; 2] = [3, 4];

impl<D: Device> Matrix<D> {
    pub fn plain(codes: Numbers<D>, [rows, columns]: [usize; 2]) -> Self {
        Matrix { codes, shape: [rows, 1, columns], quantisation: None, scales: None, zeros: None }
    }

    /// A copy of a plain matrix.
    pub fn quantised(&self, dev: &D, quantisation: Quantisation) -> Result<Self> {
        let [rows, _, columns] = self.shape;
        let (shape, code, scale) = match quantisation {
            Quantisation::Fp8 => (self.shape, ElementType::E4m3, ElementType::F32),
            Quantisation::Int4 => {
                ([rows, quant::groups(columns, GROUP)?, GROUP], ElementType::U4, ElementType::F16)
            }
        };
        let (layout, per_group) = (fixed(shape)?, fixed([rows, shape[1], 1])?);
        let mut codes = Numbers::zeros(dev, code, layout.len())?;
        let (mut scales, mut zeros) = (Numbers::zeros(dev, scale, per_group.len())?, None);
        let (x, y, s) =
            (self.codes.view(0, layout)?, codes.view_mut(layout)?, scales.view_mut(per_group)?);
        match quantisation {
            Quantisation::Fp8 => dev.map_axes((x, y, s), [2], |(x, codes, scales)| {
                let (code, scale) = quant::symmetric::<e4m3, f32>(x);
                codes.set(code);
                scales.set(scale);
            })?,
            Quantisation::Int4 => {
                let zeros = zeros.insert(Numbers::zeros(dev, ElementType::U8, per_group.len())?);
                dev.map_axes(
                    (x, y, s, zeros.view_mut(per_group)?),
                    [2],
                    |(x, codes, scales, zeros)| {
                        let (code, scale, zero) = quant::asymmetric::<u4, f16>(x);
                        codes.set(code);
                        scales.set(scale);
                        zeros.set(zero);
                    },
                )?;
            }
        }
        Ok(Matrix { codes, shape, quantisation: Some(quantisation), scales: Some(scales), zeros })
    }

    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The codes, scales and zero points of all its rows, as one block.
    pub fn whole(&self) -> Result<[Floats<'_, D>; 3]> {
        self.part(0, self.rows(), self.rows())
    }

    /// The same, for the first and for the second half of each `block` rows.
    pub fn halves(&self, block: usize) -> Result<[[Floats<'_, D>; 3]; 2]> {
        Ok([self.part(0, block / 2, block)?, self.part(block / 2, block / 2, block)?])
    }

    fn part<'a>(&'a self, first: usize, len: usize, block: usize) -> Result<[Floats<'a, D>; 3]> {
        let [rows, groups, group] = self.shape;
        let view = |numbers: &'a Numbers<D>, group: usize| {
            let strides =
                [block * groups * group, groups * group, group, 1].map(|each| each as isize);
            let layout = AnyLayout::new(&[rows / block, len, groups, group], &strides, 0)?;
            numbers.view(first * groups * group, layout.specialized())
        };
        // An operand that a formula ignores is not read, so one call serves every form.
        let codes = view(&self.codes, group)?;
        let or_codes = |part: &'a Option<_>| part.as_ref().map_or(Ok(codes), |part| view(part, 1));
        Ok([codes, or_codes(&self.scales)?, or_codes(&self.zeros)?])
    }

    /// The layout of some vectors that it multiplies.
    pub fn vectors(&self, count: usize) -> Result<AnyLayout> {
        fixed([count, 1, 1, self.shape[1], self.shape[2]])
    }

    /// The product of its rows and a vector, straight from the codes.
    pub fn times(&self, [code, scale, zero]: [Value<f32>; 3], x: Value<f32>) -> Value<f32> {
        match self.quantisation {
            None => (code * x).sum(),
            Some(Quantisation::Fp8) => (code * x).sum() * scale,
            Some(Quantisation::Int4) => ((code - zero) * x * scale).sum(),
        }
    }

    /// The memory that it takes on the device.
    pub fn bytes(&self) -> usize {
        let parts = [&self.codes].into_iter().chain(&self.scales).chain(&self.zeros);
        parts.map(|part| part.bytes.len()).sum()
    }
}
