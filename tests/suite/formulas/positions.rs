//! A position or a count reaches an output exactly, or the call is refused.

use tilex::{Device, Real, Result, RowMajor, Value, ViewMut, bf16, e4m3, e8m0, f16, u4};

use crate::calls::assert_refused;

type Formula<T> = fn(Value<f32>) -> Value<T>;

/// The result of a formula of 0, 1, 2 and so on, in an output of `U`. A refused call must leave that alone.
fn through<U: Real, T: Real>(device: &impl Device, len: usize, formula: Formula<T>) -> Result<f64> {
    let x = device.tensor(&Vec::from_iter((0..len).map(|k| k as f32)), (len,))?;
    let mut y = device.zero_tensor::<U, _>(())?;
    let before = device.read(&y)?;
    let outcome = device.map_axes((&x, &mut y), [0], |(x, y)| y.set(formula(x)));
    let after = device.read(&y)?;
    assert!(outcome.is_ok() || after == before);
    outcome.map(|()| tilex::ConvertTo::convert(after[0]))
}

fn each_type_takes_positions_up_to_its_last_exact_one<D: Device>(device: &D) -> Result<()> {
    fn check<U: Real>(device: &impl Device, last: usize) -> Result<()> {
        assert_eq!(through::<U, _>(device, last + 1, |x| x.argmax())?, last as f64);
        let (reach, limit) = (format!("reach {}", last + 1), format!("only up to {last};"));
        assert_refused(through::<U, _>(device, last + 2, |x| x.argmax()), &[&reach, &limit]);
        Ok(())
    }
    check::<i8>(device, 127)?;
    check::<u8>(device, 255)?;
    check::<e4m3>(device, 16)?;
    check::<bf16>(device, 256)?;
    check::<f16>(device, 2048)?;
    assert_refused(through::<f16, _>(device, 70_000, |x| x.argmin()), &["reach 69999"]);
    assert_refused(through::<e8m0, _>(device, 2, |x| x.argmax()), &["go down to 0", "down to 1;"]);
    Ok(())
}

fn a_count_must_fit_whatever_the_data<D: Device>(device: &D) -> Result<()> {
    let counts: [Formula<u64>; 2] = [|x| x.ge(0.0).count(), |x| x.ge(0.0).to::<u32>().sum()];
    for count in counts {
        assert_eq!(through::<u8, _>(device, 255, count)?, 255.0);
        assert_refused(through::<u8, _>(device, 256, count), &["operand 1", "reach 256"]);
    }
    assert_refused(through::<u8, _>(device, 300, |x| x.lt(0.0).count()), &["reach 300"]);
    assert_refused(through::<bf16, _>(device, 257, counts[0]), &["reach 257"]);
    Ok(())
}

fn a_position_is_followed_to_its_output<D: Device>(device: &D) -> Result<()> {
    let formulas: [(Formula<u64>, u64); 10] = [
        (|x| x.max().gt(0.0).select(x.argmax(), 0), 299),
        (|x| x.max().lt(0.0).select(x.max().to::<u64>(), x.argmax()), 299),
        (|x| x.argmax().to::<u16>().to::<u64>(), 299),
        (|x| x.argmax().maximum(5), 299),
        (|x| x.argmax() + 1, 300),
        (|x| x.argmax() / 2 * 3, 447),
        (|x| x.argmax() + x.min().to::<u64>(), 299),
        (|x| x.argmax() * x.max().gt(0.0).to::<u64>(), 299),
        (|x| x.gt(0.0).select(Value::position(0), 0).max(), 299),
        (|x| x.eq(x.max()).select(Value::position(0), 0).sum(), 299),
    ];
    for (formula, last) in formulas {
        assert_refused(through::<u8, _>(device, 300, formula), &[&format!("reach {last},")]);
        assert_eq!(through::<u16, _>(device, 300, formula)?, last as f64);
    }
    assert_refused(through::<bf16, _>(device, 300, |x| x.argmax().to::<f32>()), &["reach 299"]);
    let before = through::<u16, _>(device, 300, |x| x.argmin().to::<i32>() - 2);
    assert_refused(before, &["go down to -2"]);
    Ok(())
}

fn a_position_that_is_made_to_fit_is_accepted<D: Device>(device: &D) -> Result<()> {
    let formulas: [(Formula<u64>, f64); 10] = [
        (|x| x.argmax() % 256, 43.0),
        (|x| x.argmax() & 15, 11.0),
        (|x| x.argmax() / 2, 149.0),
        (|x| x.argmax() >> 1, 149.0),
        (|x| x.argmax().minimum(255), 255.0),
        (|x| x.argmax().to::<f32>().clamp(0.0, 200.0).to::<u64>(), 200.0),
        (|x| x.argmax().lt(256).select(x.argmax(), 7), 7.0),
        (|x| x.max().lt(0.0).select(x.argmax() / 2, u64::MAX), 255.0),
        (|x| x.argmax() - x.max().to::<u64>(), 0.0),
        (|x| x.ge(0.0).all().to::<u64>(), 1.0),
    ];
    for (formula, expected) in formulas {
        assert_eq!(through::<u8, _>(device, 300, formula)?, expected);
    }
    Ok(())
}

fn a_conversion_or_arithmetic_in_floats_accepts_the_loss<D: Device>(device: &D) -> Result<()> {
    assert_eq!(through::<u8, _>(device, 300, |x| x.argmax().to::<u8>())?, 43.0);
    assert_eq!(through::<bf16, _>(device, 258, |x| x.argmax().to::<bf16>())?, 256.0);
    assert_eq!(through::<bf16, _>(device, 257, |x| x.ge(0.0).count().to::<f32>() * 2.0)?, 512.0);
    Ok(())
}

fn a_map_checks_each_axis_by_its_own_extent<D: Device>(device: &D) -> Result<()> {
    let mut bytes = device.zeros::<u8>(17 * 8)?;
    let mut fill = |axis| {
        let codes = ViewMut::from_bytes::<u4>(&mut bytes, 0, RowMajor::new((17, 16)))?;
        device.map(codes, |code| code.set(Value::position(axis)))
    };
    fill(1)?;
    assert_refused(fill(0), &["operand 0", "reach 16", "only up to 15"]);
    let row = [0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE];
    assert_eq!(device.download(&bytes)?, row.repeat(17));
    Ok(())
}

fn only_the_last_set_is_checked<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) = (device.tensor(&[1.0_f32; 300], (300,))?, device.tensor(&[7_u8], ())?);
    device.map_axes((&x, &mut y), [0], |(x, y)| {
        y.set(x.argmax());
        y.set(x.max());
    })?;
    assert_eq!(device.read(&y)?, [1]);
    Ok(())
}

on_every_device!(
    each_type_takes_positions_up_to_its_last_exact_one,
    a_count_must_fit_whatever_the_data,
    a_position_is_followed_to_its_output,
    a_position_that_is_made_to_fit_is_accepted,
    a_conversion_or_arithmetic_in_floats_accepts_the_loss,
    a_map_checks_each_axis_by_its_own_extent,
    only_the_last_set_is_checked,
);
