//! The program that shows what formulas are for.

use tilex::{Const, Device, Value, bf16, f16};

/// A formula is an ordinary function of `Value`s, so formulas compose.
fn rms_norm(x: Value<f32>, weight: Value<f32>) -> Value<f32> {
    x * ((x * x).mean() + 1e-6).rsqrt() * weight
}

fn run<D: Device>(dev: &D, rows: usize) -> tilex::Result<()> {
    // A tensor is a buffer with a layout. A shape stands for its row-major layout.
    let shape = (rows, Const::<4>);
    let x = dev.tensor(&[1.0_f32, 2.0, 6.0, 3.0].repeat(rows), shape)?;
    let weight = dev.tensor(&[bf16::from_f32(2.0); 4], (Const::<4>,))?;
    let mut residual = dev.zero_tensor::<f32, _>(shape)?;
    let mut y = dev.zero_tensor::<f16, _>(shape)?;

    // Each call is one pass over memory. Inputs broadcast, and small floats arrive as f32.
    dev.map((&x, &weight, &mut y), |(x, w, y)| y.set(0.5 * x + w))?;
    assert_eq!(dev.read(&y)?[2], f16::from_f32(5.0));

    // In `map_axes`, reductions run over the given axes, and their results can be used again. An output can be read.
    dev.map_axes((&x, &weight, &mut residual, &mut y), [1], |(x, w, residual, y)| {
        let h = residual.get() + x;
        residual.set(h);
        y.set(rms_norm(h, w));
    })?;

    // An output without the reduced axes takes one value for each row.
    let (mut spread, mut best) =
        (dev.zero_tensor::<f32, _>((rows,))?, dev.zero_tensor::<u32, _>((rows,))?);
    dev.map_axes((&x, &mut spread, &mut best), [1], |(x, spread, best)| {
        spread.set(x.variance(0));
        best.set(x.argmax());
    })?;
    assert_eq!((dev.read(&spread)?[0], dev.read(&best)?[0]), (3.5, 2));

    // Views of any layout are operands too. This is a causal softmax, along a reversed axis.
    dev.map_axes((x.view().flip(1)?, y.view_mut()), [1], |(x, y)| {
        let visible = Value::position(1).le(Value::position(0));
        y.set(visible.select(x, f32::NEG_INFINITY).softmax());
    })?;
    assert_eq!(dev.read(y.view().slice(0, 0, 1, 1)?)?, [f16::ONE, f16::ZERO, f16::ZERO, f16::ZERO]);

    // `map_reduce` reduces every axis, waits, and returns the values.
    let (worst, large) =
        dev.map_reduce((&x, &residual), |(a, b)| ((a - b).abs().max(), a.gt(2.5).count()))?;
    assert_eq!((worst, large), (0.0, 2 * rows as u64));
    assert_eq!(dev.map_reduce(&x, |x| x.to::<f64>().mean())?, 3.0);
    Ok(())
}

fn the_first_program<D: Device>(device: &D) -> tilex::Result<()> {
    [3, 1, 1000].into_iter().try_for_each(|rows| run(device, rows))
}

on_every_device!(the_first_program);
