//! An index type defines a tile, and the tile specialises a reduction and a transform.
//!
//! `cargo run --release --example quickstart`

use tilex::consts::U32;
use tilex::{Const, Cpu, Cuda, Device, RowMajor, Tile, View, ViewMut, expr, f16, op};

/// 32 rows of 32 elements, each row followed by one element of padding.
type Padded = Tile<(U32, U32), expr!(k / 32 * 33 + k % 32)>;
const PITCH: usize = 32 * 33;

fn run<D: Device>(device: &D, count: usize) -> tilex::Result<()> {
    // Tile t holds t + column. The padding is NaN, so reading it would spoil any result.
    let value = |slot: usize| match slot % 33 {
        32 => f32::NAN,
        column => (slot / PITCH + column) as f32,
    };
    let memory = device.upload(&(0..count * PITCH).map(value).collect::<Vec<_>>())?;

    // The tile and its pitch are baked into the kernels; `count` is an argument.
    let tiles = View::new(&memory, Padded::new().repeat(count, Const::<PITCH>))?;
    println!("sum of {count} padded tiles: {}", device.reduce(op::Sum, tiles)?);

    let mut peaks = device.zeros::<f32>(count)?;
    let one_each = ViewMut::new(&mut peaks, RowMajor::new((count,)))?;
    device.reduce_axes(op::Max, tiles, [1, 2], one_each)?;
    println!("maximum of each tile:  {:?}", device.download(&peaks)?);

    // One pass drops the padding, scales, and converts.
    let mut packed = device.zeros::<f16>(count * 32 * 32)?;
    let dense = ViewMut::new(&mut packed, RowMajor::new((count, Const::<32>, Const::<32>)))?;
    device.transform(op::Affine { scale: 0.5, shift: 0.0 }, tiles, dense)?;
    println!(
        "halved, as dense f16:  {:?} at the first row's end",
        &device.download(&packed)?[30..34]
    );
    Ok(())
}

fn main() -> tilex::Result<()> {
    match Cuda::new(0) {
        Ok(gpu) => {
            println!("Running on the GPU ({}).", gpu.name());
            run(&gpu, 4)
        }
        Err(reason) => {
            println!("Running on the CPU ({reason}).");
            run(&Cpu::new(), 4)
        }
    }
}
