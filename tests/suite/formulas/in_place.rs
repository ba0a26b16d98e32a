//! Outputs that are given their own old values, or each other's, with no arithmetic between.

use tilex::{AnyLayout, ConvertTo, Device, Element, Output, Result, Value, ViewMut};
use tilex::{Complex, bf16, e4m3, op, u4};

/// Shapes, with their strides and offsets: one element, one run, long and short rows with gaps, and other orders.
const LAYOUTS: [([usize; 2], [isize; 2], usize); 8] = [
    ([1, 1], [1, 1], 0),
    ([1, 7], [7, 1], 0),
    ([3, 3001], [3001, 1], 0),
    ([5, 40], [43, 1], 1),
    ([40, 5], [6, 1], 0),
    ([17, 33], [1, 17], 0),
    ([2, 50], [-50, -1], 99),
    ([9, 20], [60, 3], 2),
];

/// A layout, with a buffer's worth of small whole numbers, which every type holds.
fn cases<T: Element>() -> impl Iterator<Item = (AnyLayout, Vec<T>)> {
    LAYOUTS.into_iter().map(|(shape, strides, offset)| {
        let layout = AnyLayout::new(&shape, &strides, offset).expect("a valid layout");
        (layout, (0..layout.span()).map(|k| ((k % 13) as u8).convert()).collect())
    })
}

fn assert_unchanged<D: Device, T: Element>(
    device: &D,
    call: impl Fn(ViewMut<'_, D, T, AnyLayout>) -> Result<()>,
) -> Result<()> {
    for (layout, values) in cases::<T>() {
        let mut buffer = device.upload(&values)?;
        call(ViewMut::new(&mut buffer, layout)?)?;
        assert!(device.download(&buffer)? == values, "{}: {layout:?}", std::any::type_name::<T>());
    }
    Ok(())
}

fn an_operator_that_does_nothing_runs_in_place<D: Device>(device: &D) -> Result<()> {
    macro_rules! each {
        ($($operator:ident: $($type:ty),*;)*) => {$($(
            assert_unchanged::<D, $type>(device, |x| device.transform_in_place(op::$operator, x))?;
        )*)*};
    }
    each! {
        Identity: u8, bf16, f32, i64, Complex<f64>;
        Conjugate: i16, e4m3, f32, f64;
        Abs: u8, u32, u64;
        Round: i32;
    }
    Ok(())
}

fn an_output_may_be_set_to_itself<D: Device>(device: &D) -> Result<()> {
    macro_rules! each {
        ($($($type:ty),*: |$old:ident| $new:expr;)*) => {$($(
            assert_unchanged::<D, $type>(device, |x| {
                device.map(x, |x| {
                    let $old = x.get();
                    x.set($new);
                })
            })?;
        )*)*};
    }
    each! {
        u8, bf16, f32, f64, Complex<f32>: |x| x;
        i16, f32: |x| x.to::<f64>();
        i32: |x| x.to::<u32>();
        f32: |x| Value::<f32>::from_bits(x.to_bits());
    }
    for (layout, bytes) in cases::<u8>().filter(|(layout, _)| layout.span() == 100) {
        let mut buffer = device.upload(&bytes)?;
        device.map(ViewMut::from_bytes::<u4>(&mut buffer, 0, layout)?, |x| x.set(x.get()))?;
        assert_eq!(device.download(&buffer)?, bytes);
    }
    Ok(())
}

fn an_output_may_be_set_to_itself_beside_a_reduction<D: Device>(device: &D) -> Result<()> {
    for axis in [0, 1] {
        for (layout, values) in cases::<f32>() {
            let mut x = device.upload(&values)?;
            let results = ViewMut::new(&mut x, layout)?.shape()[1 - axis];
            let mut kept = device.tensor(&vec![5.0_f32; results], (results,))?;
            let mut least = device.tensor(&vec![-1.0_f32; results], (results,))?;
            let operands = (ViewMut::new(&mut x, layout)?, &mut kept, &mut least);
            device.map_axes(operands, [axis], |(x, kept, least)| {
                x.set(x.get());
                kept.set(kept.get());
                least.set(x.get().maximum(20.0).min());
            })?;
            assert!(device.download(&x)? == values, "{layout:?}");
            assert_eq!(device.read(&kept)?, vec![5.0; results], "{layout:?}");
            assert_eq!(device.read(&least)?, vec![20.0; results], "{layout:?}");
        }
    }
    Ok(())
}

fn outputs_may_trade_their_values<D: Device>(device: &D) -> Result<()> {
    /// Output `n` is given what output `sources[n]` held.
    fn of<D: Device, T: Element>(device: &D, sources: [usize; 3]) -> Result<()> {
        for (number, (shape, strides, offset)) in LAYOUTS.into_iter().enumerate() {
            let place = |at: usize| {
                let steps = (at / shape[1]) as isize * strides[0];
                offset.wrapping_add_signed(steps + (at % shape[1]) as isize * strides[1])
            };
            let (layout, values) = cases::<T>().nth(number).expect("a case for each layout");
            let old = [0, 1, 2].map(|output| {
                let value = |k| ((k % 5 + 5 * output) as u8).convert();
                (0..values.len()).map(value).collect::<Vec<T>>()
            });
            let [mut a, mut b, mut c] =
                [device.upload(&old[0])?, device.upload(&old[1])?, device.upload(&old[2])?];
            let view = |buffer| ViewMut::new(buffer, layout);
            device.map((view(&mut a)?, view(&mut b)?, view(&mut c)?), |(a, b, c)| {
                let outputs: [Output<T>; 3] = [a, b, c];
                (0..3).for_each(|output| outputs[output].set(outputs[sources[output]].get()));
            })?;
            for (output, buffer) in [a, b, c].iter().enumerate() {
                let mut expected = old[output].clone();
                for place in (0..shape[0] * shape[1]).map(place) {
                    expected[place] = old[sources[output]][place];
                }
                assert!(device.download(buffer)? == expected, "{sources:?}: {layout:?}");
            }
        }
        Ok(())
    }
    for sources in [[1, 0, 2], [1, 2, 0], [2, 0, 1], [0, 0, 0], [2, 2, 2], [0, 1, 1]] {
        of::<D, f32>(device, sources)?;
        of::<D, u8>(device, sources)?;
    }
    Ok(())
}

on_every_device!(
    an_operator_that_does_nothing_runs_in_place,
    an_output_may_be_set_to_itself,
    an_output_may_be_set_to_itself_beside_a_reduction,
    outputs_may_trade_their_values,
);
