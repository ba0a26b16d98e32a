//! One matrix in each format, beside its reference.

use std::collections::BTreeMap;
use std::error::Error;

use safetensors::{Dtype, SafeTensors};
use tilex::consts::{U4, U16, U32, U128, U512};
use tilex::layouts::{self, BlockScales};
use tilex::quant::{self, FloatCode, MxRule};
use tilex::{AnyLayout, ConvertTo, Device, Layout, RowMajor, Storable, View, ViewMut};
use tilex::{bf16, e2m1, e4m3, e5m2, e8m0, f16, op, u4};

pub type Fallible<T> = Result<T, Box<dyn Error>>;
pub type Tallies = BTreeMap<String, Tally>;

#[derive(Default)]
pub struct Tally {
    pub bytes: usize,
    pub different: usize,
}

struct Matrix<'a, D: Device> {
    device: &'a D,
    rows: usize,
    columns: usize,
    weights: D::Buffer<u8>,
    references: SafeTensors<'a>,
    tallies: &'a mut Tallies,
}

/// Adds the results for one file of reference.py to `tallies`.
pub fn compare<D: Device>(device: &D, file: &[u8], tallies: &mut Tallies) -> Fallible<()> {
    let references = SafeTensors::deserialize(file)?;
    let weights = references.tensor("weights")?;
    let (Dtype::BF16, &[rows, columns]) = (weights.dtype(), weights.shape()) else {
        let found = format!("{:?} {:?}", weights.dtype(), weights.shape());
        return Err(format!("the weights are {found}, and must be a matrix of BF16").into());
    };
    let weights = device.upload(weights.data())?;
    let mut matrix = Matrix { device, rows, columns, weights, references, tallies };

    for (name, rule) in [("floor", MxRule::Floor), ("ceil", MxRule::Ceil)] {
        matrix.mx::<e4m3>(&format!("mx_e4m3_{name}"), rule, rows * columns)?;
        matrix.mx::<e5m2>(&format!("mx_e5m2_{name}"), rule, rows * columns)?;
        matrix.mx::<e2m1>(&format!("mx_e2m1_{name}"), rule, rows * columns / 2)?;
    }
    matrix.nvfp4()?;
    matrix.gguf::<i8>("q8_0", layouts::q8_0(rows, columns)?, 0.0)?;
    matrix.gguf::<u4>("q4_0", layouts::q4_0(rows, columns)?, 8.0)
}

impl<D: Device> Matrix<'_, D> {
    fn mx<C: FloatCode>(&mut self, name: &str, rule: MxRule, code_bytes: usize) -> Fallible<()> {
        let (device, rows, blocks) = (self.device, self.rows, quant::groups(self.columns, 32)?);
        let (mut codes, mut scales) = (device.zeros(code_bytes)?, device.zeros(rows * blocks)?);
        let layout = RowMajor::new((rows, blocks, U32::new()));
        let operands = (
            View::from_bytes::<bf16>(&self.weights, 0, layout)?,
            ViewMut::from_bytes::<C>(&mut codes, 0, layout)?,
            ViewMut::from_bytes::<e8m0>(&mut scales, 0, RowMajor::new((rows, blocks)))?,
        );
        device.map_axes(operands, [2], |(x, codes, scales)| {
            let (code, scale) = quant::mx::<C>(x, rule);
            codes.set(code);
            scales.set(scale);
        })?;
        self.tally(&format!("{name}.codes"), &device.download(&codes)?)?;
        self.tally(&format!("{name}.scales"), &device.download(&scales)?)
    }

    fn nvfp4(&mut self) -> Fallible<()> {
        let (device, rows, blocks) = (self.device, self.rows, quant::groups(self.columns, 16)?);
        let layout = RowMajor::new((rows, blocks, U16::new()));
        let x = View::from_bytes::<bf16>(&self.weights, 0, layout)?;
        let tensor_scale = device.map_reduce(x, quant::nvfp4_tensor_scale)?;

        let mut codes = device.zeros(rows * blocks * 8)?;
        let mut scales = device.zeros(rows * blocks)?;
        let operands = (
            x,
            ViewMut::from_bytes::<e2m1>(&mut codes, 0, layout)?,
            ViewMut::from_bytes::<e4m3>(&mut scales, 0, RowMajor::new((rows, blocks)))?,
        );
        device.map_axes(operands, [2], |(x, codes, scales)| {
            let (code, scale) = quant::nvfp4(x, tensor_scale);
            codes.set(code);
            scales.set(scale);
        })?;
        self.tally("nvfp4.tensor_scale", &tensor_scale.to_le_bytes())?;
        self.tally("nvfp4.codes", &device.download(&codes)?)?;
        self.tally("nvfp4.scales", &device.download(&scales)?)?;
        self.tally("nvfp4.tiled_scales", &self.tiled(&scales, blocks)?)
    }

    /// The scales in cuBLAS's order. The shape is not static and may cut a tile, so they are padded first.
    fn tiled(&self, scales: &D::Buffer<u8>, blocks: usize) -> tilex::Result<Vec<u8>> {
        let (device, rows) = (self.device, self.rows);
        let (down, across) = (rows.div_ceil(128), blocks.div_ceil(4));
        let mut padded = device.zero_tensor::<u8, _>((down * 128, across * 4))?;
        let used = padded.view_mut().slice(0, 0, rows, 1)?.slice(1, 0, blocks, 1)?;
        device.transform(op::Identity, View::new(scales, RowMajor::new((rows, blocks)))?, used)?;

        let tiles = BlockScales::<U128, U4>::new().repeat(across, U512::new());
        let tiles = tiles.repeat(down, across * 512).permute([0, 2, 1, 3])?;
        let padded = padded.view().split(1, (across, 4))?.split(0, (down, 128))?;
        let mut tiled = device.zeros::<u8>(down * across * 512)?;
        device.transform(op::Identity, padded, ViewMut::new(&mut tiled, tiles)?)?;
        device.download(&tiled)
    }

    /// Decodes the blocks that gguf made.
    fn gguf<C: Storable<Widened: ConvertTo<f32>>>(
        &mut self,
        name: &str,
        (codes, scales): (AnyLayout, AnyLayout),
        zero: f32,
    ) -> Fallible<()> {
        let device = self.device;
        let blocks = device.upload(self.references.tensor(&format!("{name}.blocks"))?.data())?;
        let mut values = device.zeros(self.rows * self.columns * size_of::<f32>())?;
        let dense = RowMajor::new((self.rows, self.columns / 32, U32::new()));
        let operands = (
            View::from_bytes::<C>(&blocks, 0, codes)?,
            View::from_bytes::<f16>(&blocks, 0, scales)?,
            ViewMut::from_bytes::<f32>(&mut values, 0, dense)?,
        );
        device.map(operands, |(code, scale, y)| y.set((code.to::<f32>() - zero) * scale))?;
        self.tally(&format!("{name}.values"), &device.download(&values)?)
    }

    fn tally(&mut self, name: &str, ours: &[u8]) -> Fallible<()> {
        let theirs = self.references.tensor(name)?.data();
        if ours.len() != theirs.len() {
            return Err(
                format!("{name} has {} bytes, and needs {}", theirs.len(), ours.len()).into()
            );
        }
        let tally = self.tallies.entry(name.into()).or_default();
        tally.bytes += ours.len();
        tally.different += ours.iter().zip(theirs).filter(|(ours, theirs)| ours != theirs).count();
        Ok(())
    }
}
