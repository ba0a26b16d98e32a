//! The rules of operands and of operations on single values, each with its stated value.

use tilex::{Complex, Device, Result, Value, bf16, f16, op};

use crate::calls::{dense, transform};

const INFINITY: f32 = f32::INFINITY;

/// Each of `values` through a formula.
fn map<D: Device>(
    device: &D,
    values: &[f32],
    formula: fn(Value<f32>) -> Value<f32>,
) -> Result<Vec<f32>> {
    let x = device.tensor(values, (values.len(),))?;
    let mut y = device.tensor(&vec![-77.0_f32; values.len()], (values.len(),))?;
    device.map((&x, &mut y), |(x, y)| y.set(formula(x)))?;
    device.read(&y)
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|x| x.to_bits()).collect()
}

fn division_is_exact_however_the_divisor_comes<D: Device>(device: &D) -> Result<()> {
    assert_eq!(map(device, &[82.0, 41.0], |x| x / 41.0)?, [2.0, 1.0]);
    assert_eq!(map(device, &[41.0], |x| 82.0 / x)?, [2.0]);
    let x = device.tensor(&[82.0_f32, 41.0].repeat(3 * 512), (3, 1024))?;
    let divisors = device.tensor(&[41.0_f32; 3], (3, 1))?;
    let mut y = device.zero_tensor::<f32, _>((3, 1024))?;
    device.map((&x, &divisors, &mut y), |(x, divisor, y)| y.set(x / divisor))?;
    assert_eq!(device.read(&y)?, [2.0, 1.0].repeat(3 * 512));
    device.map_axes((&x, &mut y), [1], |(x, y)| y.set(-x / x.min()))?;
    assert_eq!(device.read(&y)?, [-2.0, -1.0].repeat(3 * 512));
    Ok(())
}

fn a_host_number_stands_on_either_side<D: Device>(device: &D) -> Result<()> {
    assert_eq!(map(device, &[4.0], |x| (1.0 - x) * (2.0 / x) + (3.0 + x) * (5.0 * x))?, [138.5]);
    let x = device.tensor(&[3_u8], ())?;
    let found =
        device.map_reduce(&x, |x| (2 - x, 14 / x, 14 % x, 5 << x, 40 >> x, 6 & x, 6 | x, 6 ^ x))?;
    assert_eq!(found, (255, 4, 2, 40, 5, 2, 7, 5));
    Ok(())
}

fn two_parts_of_one_buffer_are_two_outputs<D: Device>(device: &D) -> Result<()> {
    let mut x = device.tensor(&[1, 2, 10, 20, 3, 4, 30, 40], (2, 4))?;
    device.map(x.view_mut().split_at(1, 2)?, |(left, right)| {
        left.set(left.get() + right.get());
        right.set(left.get() - right.get());
    })?;
    assert_eq!(device.read(&x)?, [11, 22, -9, -18, 33, 44, -27, -36]);
    Ok(())
}

fn only_mul_add_fuses<D: Device>(device: &D) -> Result<()> {
    // The square of 1 + 2^-12 is 1 + 2^-11 + 2^-24, which rounds to lose its last term.
    let x = [1.0 + 1.0 / 4096.0; 8];
    assert_eq!(map(device, &x, |x| x * x - 1.0)?, [1.0 / 2048.0; 8]);
    assert_eq!(map(device, &x, |x| x.mul_add(x, -1.0))?, [8193.0 / 16_777_216.0; 8]);
    Ok(())
}

fn nan_wins_in_minimum_maximum_and_clamp<D: Device>(device: &D) -> Result<()> {
    let formulas: [fn(Value<f32>) -> Value<f32>; 5] = [
        |x| x.minimum(1.0),
        |x| Value::from(1.0_f32).maximum(x),
        |x| x.clamp(0.0, 1.0),
        |x| Value::from(0.5_f32).clamp(x, 1.0),
        |x| Value::from(0.5_f32).clamp(0.0, x),
    ];
    for formula in formulas {
        assert!(map(device, &[f32::NAN], formula)?[0].is_nan());
    }
    Ok(())
}

fn both_clamps_keep_the_sign_of_a_zero_between_the_bounds<D: Device>(device: &D) -> Result<()> {
    // Long enough for whole packets and a remainder.
    let values = [-1.0_f32, -0.0, 0.0, 1.0].repeat(17);
    let x = device.tensor(&values, (values.len(),))?;
    let mut y = device.zero_tensor::<f32, _>((values.len(),))?;
    for (min, max, expected) in [
        (0.0_f32, 2.0_f32, [0.0, -0.0, 0.0, 1.0]),
        (-0.0, 2.0, [-0.0, -0.0, 0.0, 1.0]),
        (-2.0, 0.0, [-1.0, -0.0, 0.0, 0.0]),
        (-2.0, -0.0, [-1.0, -0.0, 0.0, -0.0]),
        (-0.0, 0.0, [-0.0, -0.0, 0.0, 0.0]),
        (0.0, -0.0, [0.0, -0.0, 0.0, -0.0]),
    ] {
        device.map((&x, &mut y), |(x, y)| y.set(x.clamp(min, max)))?;
        for found in [device.read(&y)?, transform(device, op::Clamp { min, max }, &values)?] {
            assert_eq!(bits(&found), bits(&expected.repeat(17)), "from {min:?} to {max:?}");
        }
    }
    Ok(())
}

fn round_goes_to_even<D: Device>(device: &D) -> Result<()> {
    let rounded = map(device, &[0.5, 1.5, 2.5, -0.5, -3.5], |x| x.round())?;
    assert_eq!(bits(&rounded), bits(&[0.0, 2.0, 2.0, -0.0, -4.0]));
    Ok(())
}

fn activations_keep_their_tails_and_make_no_nan<D: Device>(device: &D) -> Result<()> {
    let tail = map(device, &[-12.0], |x| x.sigmoid())?[0];
    assert!(tail.to_bits().abs_diff(6.144175e-6_f32.to_bits()) <= 4, "{tail:e}");
    let far = [1e30, f32::MAX, 200.0, -200.0, -1e30, f32::MIN];
    assert_eq!(map(device, &far, |x| x.sigmoid())?, [1.0, 1.0, 1.0, 0.0, 0.0, 0.0]);
    let gates: [fn(Value<f32>) -> Value<f32>; 3] = [|x| x.gelu(), |x| x.gelu_tanh(), |x| x.silu()];
    for (gate, tail) in gates.into_iter().zip([-5.919_526e-9, -8.439_646e-11, -1.483_574e-2]) {
        assert_eq!(map(device, &far, gate)?, [1e30, f32::MAX, 200.0, 0.0, 0.0, 0.0]);
        let found = map(device, &[-6.0], gate)?[0];
        assert!((found / tail - 1.0).abs() < 2e-5, "{found:e} is not {tail:e}");
    }
    Ok(())
}

fn integers_wrap_and_never_trap<D: Device>(device: &D) -> Result<()> {
    let a = device.tensor(&[i32::MIN, -9, 5, -40], (4,))?;
    let b = device.tensor(&[-1, 4, 0, 32], (4,))?;
    let mut y = device.zero_tensor::<i32, _>((4,))?;
    let mut through = |formula: fn(Value<i32>, Value<i32>) -> Value<i32>| {
        device.map((&a, &b, &mut y), |(a, b, y)| y.set(formula(a, b)))?;
        device.read(&y)
    };
    assert_eq!(through(|a, b| a / b)?, [i32::MIN, -2, 0, -1]);
    assert_eq!(through(|a, b| a % b)?, [0, -1, 0, -8]);
    assert_eq!(through(|a, b| a >> b)?, [-1, -1, 5, -1]);
    assert_eq!(through(|a, _| a / -1)?, [i32::MIN, 9, -5, 40]);
    assert_eq!(through(|a, _| a / 0 + a % 0)?, [0; 4]);
    assert_eq!(through(|a, _| a.abs())?, [i32::MIN, 9, 5, 40]);

    // The output is wider, and the arithmetic is not.
    let bytes = device.tensor(&[200_u8; 4], (4,))?;
    device.map((&bytes, &mut y), |(x, y)| y.set(x << 32))?;
    assert_eq!(device.read(&y)?, [0; 4]);
    device.map((&bytes, &mut y), |(x, y)| y.set((x + x) / 2))?;
    assert_eq!(device.read(&y)?, [72; 4]);
    Ok(())
}

fn complex_arithmetic<D: Device>(device: &D) -> Result<()> {
    type C32 = Complex<f32>;
    let x = device.tensor(&[C32::new(3.0, 4.0)], (1,))?;
    let mut y = device.zero_tensor::<C32, _>((1,))?;
    let mut through = |formula: fn(Value<C32>) -> Value<C32>| {
        device.map((&x, &mut y), |(x, y)| y.set(formula(x)))?;
        device.read(&y).map(|y| (y[0].re, y[0].im))
    };
    assert_eq!(through(|x| x * x)?, (-7.0, 24.0));
    assert_eq!(through(|x| x * x.conj())?, (25.0, 0.0));
    assert_eq!(through(|x| x / C32::new(0.0, 2.0))?, (2.0, -1.5));
    assert_eq!(through(|x| x * x.norm_sqr())?, (75.0, 100.0));
    assert_eq!(through(|x| x.abs().to::<C32>())?, (5.0, 0.0));
    Ok(())
}

fn to_rounds_and_widens_again_and_set_converts_once<D: Device>(device: &D) -> Result<()> {
    assert_eq!(map(device, &[2049.0], |x| x.to::<f16>() + 0.25)?, [2048.25]);
    assert_eq!(map(device, &[257.0, INFINITY], |x| x.to::<bf16>())?, [256.0, INFINITY]);
    assert_eq!(
        map(device, &[f32::NAN, 300.0, -3.0], |x| x.to::<u8>().to::<f32>())?,
        [0.0, 255.0, 0.0]
    );

    // Through f32, each of these would round to a tie, and then down.
    let x = device.tensor(&[1.0 + 2_f64.powi(-11) + 2_f64.powi(-40)], ())?;
    let n = device.tensor(&[(1_i32 << 24) + (1 << 16) + 1], ())?;
    let (mut half, mut brain) =
        (device.zero_tensor::<f16, _>(())?, device.zero_tensor::<bf16, _>(())?);
    device.map((&x, &mut half, &n, &mut brain), |(x, half, n, brain)| {
        half.set(x);
        brain.set(n);
    })?;
    assert_eq!(
        (device.read(&half)?[0].to_bits(), device.read(&brain)?[0].to_bits()),
        (0x3C01, 0x4B81)
    );

    // Arithmetic on f16 is in f32, so it does not overflow on the way.
    let large = device.tensor(&[f16::from_f32(60_000.0)], ())?;
    device.map((&large, &mut half), |(x, y)| y.set(x * x / x))?;
    assert_eq!(device.read(&half)?, [f16::from_f32(60_000.0)]);
    Ok(())
}

fn inputs_broadcast_by_numpys_rule<D: Device>(device: &D) -> Result<()> {
    let (column, row) = (device.tensor(&[100, 200], (2, 1))?, device.tensor(&[10, 20, 30], (3,))?);
    let (scalar, mut y) = (device.tensor(&[1], ())?, device.zero_tensor::<i32, _>((2, 3))?);
    device.map((&column, &mut y, &row, &scalar), |(a, y, b, c)| y.set(a + b + c))?;
    assert_eq!(device.read(&y)?, [111, 121, 131, 211, 221, 231]);
    device.map((&row, &mut y), |(row, y)| y.set(row))?;
    assert_eq!(device.read(&y)?, [10, 20, 30, 10, 20, 30]);
    device.map(&mut y, |y| y.set(Value::position(0) * 10 + Value::position(1)))?;
    assert_eq!(device.read(&y)?, [0, 1, 2, 10, 11, 12]);
    Ok(())
}

fn a_result_has_the_reduced_axes_left_out_or_of_extent_one<D: Device>(device: &D) -> Result<()> {
    // All extents are alike, so that a result that went to the wrong axis would fit.
    let x = device.tensor(&[1, 2, 3, 4, 5, 6, 7, 8], dense(&[2, 2, 2]))?;
    for (axis, sums) in [[6, 8, 10, 12], [4, 6, 12, 14], [3, 7, 11, 15]].into_iter().enumerate() {
        let mut with_one = [2; 3];
        with_one[axis] = 1;
        for shape in [&[2, 2][..], &with_one] {
            let mut y = device.zero_tensor::<i32, _>(dense(shape))?;
            device.map_axes((&x, &mut y), [axis], |(x, y)| y.set(x.sum()))?;
            assert_eq!(device.read(&y)?, sums);
        }
    }
    Ok(())
}

fn get_is_what_the_output_held_before_the_call<D: Device>(device: &D) -> Result<()> {
    // The longest row takes a GPU several launches.
    for len in [5, 3000, 480_000] {
        let mut x = device.tensor(&[1, 3].repeat(len), (2, len))?;
        let mut totals = device.tensor(&[7_i64, 9], (2,))?;
        let before = device.read(&x)?;
        device.map_axes((&mut x, &mut totals), [1], |(x, totals)| {
            x.set(x.get() - x.get().max());
            totals.set(x.get().sum());
            totals.set(totals.get() + (x.get() - x.get().min()).sum());
            x.set(x.get().to::<i64>() * x.get().max().to::<i64>() + totals.get());
        })?;
        let above_least =
            |row: usize| before[row * len..][..len].iter().map(|&x| i64::from(x - 1)).sum::<i64>();
        assert_eq!(device.read(&totals)?, [7 + above_least(0), 9 + above_least(1)]);
        let expected = before.iter().enumerate().map(|(at, x)| 3 * x + [7, 9][at / len]);
        assert!(device.read(&x)?.into_iter().eq(expected), "rows of {len}");
    }
    Ok(())
}

fn get_outlasts_the_stores_of_a_map<D: Device>(device: &D) -> Result<()> {
    for len in [7, 600_001] {
        let ramp = |from: i32| Vec::from_iter(from..from + len as i32);
        let [mut a, mut b, mut c] =
            [0, 5, 9].map(|from| device.tensor(&ramp(from), (len,)).unwrap());
        device.map((&mut a, &mut b, &mut c), |(a, b, c)| {
            a.set(b.get());
            b.set(c.get() * 2 + 1);
            c.set(a.get() + b.get());
        })?;
        let expected = |step: i32, from: i32| (0..len as i32).map(move |at| step * at + from);
        assert!(device.read(&a)?.into_iter().eq(expected(1, 5)));
        assert!(device.read(&b)?.into_iter().eq(expected(2, 19)));
        assert!(device.read(&c)?.into_iter().eq(expected(2, 5)));
    }
    Ok(())
}

fn a_position_is_picked_wherever_it_lies<D: Device>(device: &D) -> Result<()> {
    const LEN: usize = 40_001;
    let inside = [0, 1, 3, 4, 127, 128, 4099, 20_000, 39_999, 40_000];
    let labels = Vec::from_iter(inside.into_iter().chain([40_001, -1, (1 << 32) + 5_i64]));
    let rows = labels.len();
    let x = device.tensor(&Vec::from_iter((1..=rows * LEN).map(|x| x as f32)), (rows, LEN))?;
    let label = device.tensor(&labels, (rows, 1))?;
    let mut below_greatest = device.tensor(&vec![0.0_f32; rows], (rows,))?;
    device.map_axes((&x, &label, &mut below_greatest), [1], |(x, label, y)| {
        let is_label = Value::position(1).eq(label.to::<u64>());
        y.set(x.max() - is_label.select(x, 0.0).sum())
    })?;
    let expected = (0..rows).map(|row| match inside.get(row) {
        Some(&label) => (LEN - 1 - label as usize) as f32,
        None => ((row + 1) * LEN) as f32,
    });
    assert_eq!(device.read(&below_greatest)?, Vec::from_iter(expected));
    Ok(())
}

fn a_copy_keeps_every_bit<D: Device>(device: &D) -> Result<()> {
    let odd = [0x7F80_0001, 0xFFC1_2345, 0x8000_0000, 1].map(f32::from_bits);
    assert_eq!(bits(&map(device, &odd, |x| x)?), bits(&odd));
    assert_eq!(bits(&map(device, &odd, |x| Value::<f32>::from_bits(x.to_bits()))?), bits(&odd));
    Ok(())
}

fn a_static_odd_pitch_beside_a_run_time_even_one<D: Device>(device: &D) -> Result<()> {
    let (wide, biases) =
        (device.upload(&Vec::from_iter(0..21))?, device.tensor(&[100_i64; 7], (7, 1))?);
    let x = tilex::View::new(&wide, tilex::AnyLayout::new(&[7, 2], &[3, 1], 0)?.specialized())?;
    let mut y = device.zero_tensor::<i64, _>((7, 2))?;
    device.map((x, &biases, &mut y), |(x, bias, y): (Value<i32>, _, _)| {
        y.set(x.to::<i64>() + bias)
    })?;
    assert_eq!(device.read(&y)?, Vec::from_iter((0..21).filter(|k| k % 3 < 2).map(|k| 100 + k)));
    Ok(())
}

on_every_device!(
    each_architecture:
    a_static_odd_pitch_beside_a_run_time_even_one,
    division_is_exact_however_the_divisor_comes,
    a_host_number_stands_on_either_side,
    two_parts_of_one_buffer_are_two_outputs,
    only_mul_add_fuses,
    nan_wins_in_minimum_maximum_and_clamp,
    both_clamps_keep_the_sign_of_a_zero_between_the_bounds,
    round_goes_to_even,
    activations_keep_their_tails_and_make_no_nan,
    integers_wrap_and_never_trap,
    complex_arithmetic,
    to_rounds_and_widens_again_and_set_converts_once,
    inputs_broadcast_by_numpys_rule,
    a_result_has_the_reduced_axes_left_out_or_of_extent_one,
    get_is_what_the_output_held_before_the_call,
    get_outlasts_the_stores_of_a_map,
    a_position_is_picked_wherever_it_lies,
    a_copy_keeps_every_bit,
);
