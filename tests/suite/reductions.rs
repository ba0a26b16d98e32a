//! The rules of reductions, each with its stated value.

use tilex::op::{self, ReductionOp};
use tilex::{AnyLayout, ColMajor, Complex, Device, Result, RowMajor, View, ViewMut, bf16, f16};

use crate::calls::{assert_refused, dense, reduce, reduce_axes, reduce_buffer};
use crate::harness::random::Random;

const NAN: f32 = f32::NAN;
const INFINITY: f32 = f32::INFINITY;

fn nan_wins_wherever_it_stands<D: Device>(device: &D) -> Result<()> {
    for values in [[NAN, 4.0, 9.0], [4.0, NAN, 9.0], [4.0, 9.0, NAN]] {
        assert!(reduce(device, op::Max, &values)?.is_nan());
        assert!(reduce(device, op::Min, &values)?.is_nan());
        assert!(reduce(device, op::Max, &values.map(f64::from))?.is_nan());
        assert!(reduce(device, op::Min, &values.map(f16::from_f32))?.is_nan());
        assert!(reduce(device, op::Max, &values.map(bf16::from_f32))?.is_nan());
    }
    Ok(())
}

fn identities_are_true_ones<D: Device>(device: &D) -> Result<()> {
    assert_eq!(reduce(device, op::Min, &[INFINITY; 7])?, INFINITY);
    assert_eq!(reduce(device, op::Max, &[-INFINITY; 7])?, -INFINITY);
    assert_eq!(reduce(device, op::Max, &[-8_f32, -2.0, -6.0])?, -2.0);
    assert_eq!(reduce(device, op::Max, &[-8_i32, -2, -6])?, -2);
    assert_eq!(reduce(device, op::Product, &[2_f32, 3.0, 7.0])?, 42.0);
    assert_eq!(reduce(device, op::Product, &[2_i32, 3, 7])?, 42_i64);
    Ok(())
}

fn signed_zeros_are_ordered<D: Device>(device: &D) -> Result<()> {
    for zeros in [[-0_f32, 0.0], [0.0, -0.0]] {
        assert_eq!(reduce(device, op::Max, &zeros)?.to_bits(), 0);
        assert_eq!(reduce(device, op::Min, &zeros)?.to_bits(), 1 << 31);
        assert_eq!(reduce(device, op::Max, &zeros.map(f64::from))?.to_bits(), 0);
        assert_eq!(reduce(device, op::Min, &zeros.map(f64::from))?.to_bits(), 1 << 63);
    }
    assert_eq!(reduce(device, op::Max, &[-0_f32, -5.0])?.to_bits(), 1 << 31);
    assert_eq!(reduce(device, op::Sum, &[-0_f32; 64])?.to_bits(), 0);
    Ok(())
}

fn subnormals_are_kept<D: Device>(device: &D) -> Result<()> {
    let values = [0.0, f32::from_bits(1), 0.0];
    assert_eq!(reduce(device, op::Sum, &values)?.to_bits(), 1);
    assert_eq!(reduce(device, op::Max, &values)?.to_bits(), 1);
    Ok(())
}

fn empty_inputs<D: Device>(device: &D) -> Result<()> {
    let nothing: [f32; 0] = [];
    let of_rows = |op| reduce_axes::<D, f32, f32>(device, op, &nothing, dense(&[3, 0]), &[1]);
    assert_eq!(of_rows(ReductionOp::Sum)?, [0.0; 3]);
    assert_eq!(of_rows(ReductionOp::Product)?, [1.0; 3]);
    assert_eq!(of_rows(ReductionOp::Mean)?.iter().filter(|mean| mean.is_nan()).count(), 3);
    assert_eq!(reduce(device, op::Sum, &nothing)?, 0.0);
    assert_refused(reduce(device, op::Min, &nothing), &["axis 0", "extent 0"]);
    assert_refused(reduce(device, op::ArgMax, &nothing), &["axis 0", "extent 0"]);

    let (source, mut results) = (device.upload(&nothing)?, device.upload(&[7_f32; 3])?);
    let (no_columns, no_rows) =
        (View::new(&source, dense(&[3, 0]))?, View::new(&source, dense(&[0, 3]))?);
    let three = ViewMut::new(&mut results, dense(&[3]))?;
    assert_refused(device.reduce_axes(op::Max, no_columns, [1], three), &["axis 1", "extent 0"]);
    for op in [ReductionOp::Sum, ReductionOp::Product, ReductionOp::Max] {
        device.reduce_axes(op, no_rows, [1], ViewMut::new(&mut results, dense(&[0]))?)?;
    }
    assert_eq!(device.download(&results)?, [7.0; 3]);
    // With no results, no position has to fit.
    assert_eq!(
        reduce_axes::<D, f32, u8>(device, op::ArgMax, &nothing, dense(&[0, 1000]), &[1])?,
        [0_u8; 0]
    );
    Ok(())
}

fn short_floats_accumulate_in_f32<D: Device>(device: &D) -> Result<()> {
    assert_eq!(reduce(device, op::Sum, &[f16::ONE; 3000])?, 3000_f32);
    assert_eq!(reduce(device, op::Sum, &[bf16::ONE; 3000])?, 3000_f32);
    let swing = [60000.0, 60000.0, -60000.0, -60000.0].map(f16::from_f32);
    assert_eq!(reduce(device, op::Sum, &swing)?, 0.0);
    // Enough for many partials, each far beyond the range of f16, yet exact in f32.
    let mut long = vec![f16::from_f32(32768.0); 1 << 19];
    long[1 << 18..].fill(f16::from_f32(-32768.0));
    assert_eq!(reduce(device, op::Sum, &long)?, 0.0);
    Ok(())
}

fn integers_accumulate_in_64_bits<D: Device>(device: &D) -> Result<()> {
    assert_eq!(reduce(device, op::Sum, &[1_i32 << 30; 8])?, 1_i64 << 33);
    assert_eq!(reduce(device, op::Sum, &[255_u8; 1000])?, 255_000_u64);
    assert_eq!(reduce(device, op::Sum, &[i64::MAX, 1])?, i64::MIN);
    assert_eq!(reduce(device, op::Product, &[3_u8; 50])?, 3_u64.wrapping_pow(50));
    Ok(())
}

fn long_sums_do_not_stall<D: Device>(device: &D) -> Result<()> {
    const LEN: usize = 1 << 25;
    let ones = device.upload(&vec![1_f32; 2 * LEN])?;
    assert_eq!(device.reduce(op::Sum, View::new(&ones, RowMajor::new((LEN,)))?)?, LEN as f32);
    let columns: Vec<f32> = reduce_buffer(device, op::Sum, &ones, dense(&[LEN, 2]), &[0])?;
    assert_eq!(columns, [LEN as f32; 2]);
    Ok(())
}

/// Checks `f32` sums of uniform values along one axis of a matrix.
pub fn sums_are_accurate_along<D: Device>(
    device: &D,
    shape: [usize; 2],
    axis: usize,
) -> Result<()> {
    let (mut random, mut exact) = (Random(4), vec![0_u64; shape[1 - axis]]);
    let mut values = Vec::with_capacity(shape[0] * shape[1]);
    for row in 0..shape[0] {
        for column in 0..shape[1] {
            let numerator = random.bits() >> 40;
            exact[if axis == 0 { column } else { row }] += numerator;
            values.push(numerator as f32 / 16_777_216.0);
        }
    }
    let sums: Vec<f32> = reduce_axes(device, op::Sum, &values, dense(&shape), &[axis])?;
    for (sum, exact) in sums.into_iter().zip(exact) {
        let error = (f64::from(sum) * 16_777_216.0 / exact as f64 - 1.0).abs();
        assert!(error <= 1e-6, "{shape:?}, axis {axis}: relative error {error:e}");
    }
    Ok(())
}

fn sums_are_accurate<D: Device>(device: &D) -> Result<()> {
    sums_are_accurate_along(device, [1, 1 << 21], 1)?;
    sums_are_accurate_along(device, [1 << 19, 3], 0)?;
    sums_are_accurate_along(device, [8192, 256], 0)?;
    sums_are_accurate_along(device, [256, 8191], 1)
}

fn sums_are_repeatable<D: Device>(device: &D) -> Result<()> {
    let mut random = Random(5);
    let mixed = |_| ((random.fraction() - 0.5) * f64::from(1 << random.below(30))) as f32;
    let values = device.upload(&(0..1 << 20).map(mixed).collect::<Vec<_>>())?;
    let view = View::new(&values, RowMajor::new((1_usize << 20,)))?;
    let first = device.reduce(op::Sum, view)?;
    for run in 1..100 {
        assert_eq!(device.reduce(op::Sum, view)?.to_bits(), first.to_bits(), "run {run}");
    }
    Ok(())
}

fn arg_reductions_give_the_first<D: Device>(device: &D) -> Result<()> {
    assert_eq!(reduce(device, op::ArgMax, &[0_f32, 6.0, 6.0, 6.0])?, 1_u64);
    assert_eq!(reduce(device, op::ArgMin, &[6_u8, 0, 0, 0])?, 1);
    assert_eq!(reduce(device, op::ArgMax, &[2.0, NAN, 8.0, NAN])?, 1);
    assert_eq!(reduce(device, op::ArgMin, &[2.0, NAN, 8.0, NAN])?, 1);
    assert_eq!(reduce(device, op::ArgMax, &[-INFINITY; 5])?, 0);
    assert_eq!(reduce(device, op::ArgMax, &[-0_f32, 0.0])?, 0);
    assert_eq!(reduce(device, op::ArgMin, &[0_f32, -0.0])?, 0);
    Ok(())
}

fn positions_are_logical<D: Device>(device: &D) -> Result<()> {
    let by_columns = device.upload(&[1_f32, 3.0, 9.0, 4.0, 2.0, 5.0])?;
    let view = View::new(&by_columns, ColMajor::new((2_usize, 3_usize)))?;
    assert_eq!(device.reduce(op::ArgMax, view)?, 1);
    // The tie that comes first in memory comes second in row-major order.
    let ties = AnyLayout::new(&[2, 2], &[1, 2], 0)?;
    assert_eq!(reduce_axes::<D, i32, u8>(device, op::ArgMax, &[0, 7, 7, 0], ties, &[0, 1])?, [1]);

    let mut values = [0_i32; 24];
    (values[12 + 2], values[4 + 3], values[12 + 8]) = (1, 1, 1);
    for axes in [[0, 2], [2, 0]] {
        let found: Vec<u32> = reduce_axes(device, op::ArgMax, &values, dense(&[2, 3, 4]), &axes)?;
        assert_eq!(found, [6, 3, 4]);
    }
    Ok(())
}

fn a_position_must_fit_its_destination<D: Device>(device: &D) -> Result<()> {
    let rising: Vec<i32> = (0..257).collect();
    let into_u8 = |len| reduce_axes::<D, i32, u8>(device, op::ArgMax, &rising, dense(&[len]), &[0]);
    assert_eq!(into_u8(256)?, [255]);
    assert_refused(into_u8(257), &["256", "255"]);
    let into_i8 = reduce_axes::<D, i32, i8>(device, op::ArgMin, &rising, dense(&[129]), &[0]);
    assert_refused(into_i8, &["128", "127"]);
    let into_f32 =
        reduce_axes::<D, i32, f32>(device, ReductionOp::ArgMax, &rising, dense(&[4]), &[0]);
    assert_refused(into_f32, &["f32"]);
    Ok(())
}

fn the_result_is_converted_once<D: Device>(device: &D) -> Result<()> {
    let sum: Vec<f16> = reduce_axes(device, op::Sum, &[f16::ONE; 3001], dense(&[3001]), &[0])?;
    assert_eq!(sum, [f16::from_f32(3000.0)]);
    let sum: Vec<i32> = reduce_axes(device, op::Sum, &[0.75_f32; 4], dense(&[4]), &[0])?;
    assert_eq!(sum, [3]);
    Ok(())
}

fn an_integer_mean_cannot_wrap<D: Device>(device: &D) -> Result<()> {
    assert_eq!(reduce(device, op::Mean, &[i64::MAX; 2])?, 2_f64.powi(63));
    assert_eq!(reduce(device, op::Mean, &[u64::MAX; 1024])?, 2_f64.powi(64));
    assert_eq!(reduce(device, op::Mean, &[i64::MIN, i64::MAX])?, -0.5);
    assert!(reduce(device, op::Mean, &[0_i64; 0])?.is_nan());
    Ok(())
}

/// Chosen at run time, it cannot be the type error that it otherwise is.
fn complex_numbers_have_no_order<D: Device>(device: &D) -> Result<()> {
    let values = [Complex::new(1_f32, 2.0); 2];
    let largest: Result<Vec<Complex<f32>>> =
        reduce_axes(device, ReductionOp::Max, &values, dense(&[2]), &[0]);
    assert_refused(largest, &["max", "Complex<f32>"]);
    Ok(())
}

fn a_reduction_can_be_chosen_at_run_time<D: Device>(device: &D) -> Result<()> {
    use ReductionOp::{ArgMax, ArgMin, Max, Mean, Min, Product, Sum};
    let cases = [(Sum, 12), (Max, 7), (Min, 2), (Product, 42), (ArgMax, 2), (ArgMin, 1), (Mean, 4)];
    for (op, expected) in cases {
        let result: Vec<i32> = reduce_axes(device, op, &[3_i32, 2, 7], dense(&[3]), &[0])?;
        assert_eq!(result, [expected], "{op}");
    }
    Ok(())
}

on_every_device!(
    nan_wins_wherever_it_stands,
    identities_are_true_ones,
    signed_zeros_are_ordered,
    subnormals_are_kept,
    empty_inputs,
    short_floats_accumulate_in_f32,
    integers_accumulate_in_64_bits,
    long_sums_do_not_stall,
    sums_are_accurate,
    sums_are_repeatable,
    arg_reductions_give_the_first,
    positions_are_logical,
    a_position_must_fit_its_destination,
    the_result_is_converted_once,
    an_integer_mean_cannot_wrap,
    complex_numbers_have_no_order,
    a_reduction_can_be_chosen_at_run_time,
);
