//! An index type defines a tile, and one kernel runs a formula over it.
//!
//! `cargo run --release --example quickstart`

use tilex::consts::U32;
use tilex::{Add, Const, Cpu, Cuda, Device, Div, Ik, Tile, f16};

/// `k + k / 32`: one element of padding after each row.
type Idx = Add<Ik, Div<Ik, U32>>;
type Padded = Tile<(U32, U32), Idx>;
const PITCH: usize = 32 * 33;

fn run<D: Device>(dev: &D, count: usize) -> tilex::Result<()> {
    // Tile t holds t + column. The padding is NaN, so reading it would spoil any result.
    let value = |slot: usize| match slot % 33 {
        32 => f32::NAN,
        column => (slot / PITCH + column) as f32,
    };
    let memory: Vec<f32> = (0..count * PITCH).map(value).collect();

    // The tile and its pitch are baked into the kernels; `count` is an argument.
    let x = dev.tensor(&memory, Padded::new().repeat(count, Const::<PITCH>))?;
    let (sum, greatest) = dev.map_reduce(&x, |x| (x.sum(), x.max()))?;
    println!("{count} padded tiles: sum {sum}, maximum {greatest}");

    // One pass drops the padding, normalises and weights each row, and converts to f16.
    let weight = dev.tensor(&[0.5_f32; 32], (32,))?;
    let mut y = dev.zero_tensor::<f16, _>((count, 32, 32))?;
    dev.map_axes((&x, &weight, &mut y), [2], |(x, w, y)| y.set(x / (x * x).mean().sqrt() * w))?;
    println!("RMSNorm, at the first row's end: {:.3?}", &dev.read(&y)?[29..32]);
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
