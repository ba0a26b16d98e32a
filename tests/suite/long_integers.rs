//! A 64-bit integer that `Round` or `Clamp` should leave alone keeps every bit, though the chain works in f64.

use tilex::op::{self, Clamp, Transform};
use tilex::{Device, Element, Result};

use crate::calls::{dense, reduce, reduce_axes, transform};

const BIG: i64 = 1 << 60;
const ANY: Clamp = Clamp { min: f64::NEG_INFINITY, max: f64::INFINITY };
const POSITIVE: Clamp = Clamp { min: 0.0, max: f64::INFINITY };

/// Integers on both sides of the powers of two and of the ties between f64, with both signs.
fn edges<T: TryFrom<i128>>() -> Vec<T> {
    let steps = [0, 1, 7, 127, 128, 129, 511, 512, 513, 1023, 1024, 1025, 2047];
    let near = |power: u32| {
        steps.into_iter().flat_map(move |step| [(1 << power) - step, (1 << power) + step])
    };
    let positive = [0, 53, 54, 60, 63, 64].into_iter().flat_map(near);
    positive.flat_map(|x: i128| [x, -x]).filter_map(|x| x.try_into().ok()).collect()
}

/// Compares a chain with `exact`, into both types, where it saturates.
fn check<T: Element + Into<i128> + TryFrom<i128>>(
    device: &impl Device,
    chain: impl Transform<T, i64> + Transform<T, u64>,
    exact: impl Fn(i128) -> i128,
) -> Result<()> {
    let values = edges::<T>();
    let (signed, unsigned) = (
        transform::<_, T, i64>(device, chain, &values)?,
        transform::<_, T, u64>(device, chain, &values)?,
    );
    for ((x, signed), unsigned) in values.into_iter().zip(signed).zip(unsigned) {
        let exact = exact(x.into());
        assert_eq!(i128::from(signed), exact.clamp(i64::MIN.into(), i64::MAX.into()), "{x:?}");
        assert_eq!(i128::from(unsigned), exact.clamp(0, u64::MAX.into()), "{x:?}");
    }
    Ok(())
}

fn transforms_are_exact<D: Device>(device: &D) -> Result<()> {
    assert_eq!(
        transform::<_, i64, i64>(device, POSITIVE, &[1700000000123456789])?,
        [1700000000123456789]
    );
    let big = i128::from(BIG);
    let within = Clamp { min: -BIG as f64, max: BIG as f64 };
    check::<i64>(device, op::Round, |x| x)?;
    check::<u64>(device, op::Round, |x| x)?;
    check::<i64>(device, within, |x| x.clamp(-big, big))?;
    check::<u64>(device, op::Neg.then(ANY), |x| -x)?;
    check::<i64>(device, op::Abs.then(op::Round).then(op::Conjugate), i128::abs)?;
    check::<i64>(device, Clamp { min: 2.5, max: 1e30 }.then(op::Round), |x| x.max(2))?;
    check::<u64>(device, Clamp { min: 0.0, max: 1e30 }.then(op::Neg).then(within), |x| {
        (-x).max(-big)
    })
}

fn other_results_are_those_of_f64<D: Device>(device: &D) -> Result<()> {
    let values = [BIG + 7];
    assert_eq!(transform::<_, _, i32>(device, op::Round, &values)?, [i32::MAX]);
    assert_eq!(
        transform::<_, _, i64>(
            device,
            op::Round.then(op::Affine { scale: 1.0, shift: 0.0 }),
            &values
        )?,
        [BIG]
    );
    let greatest: f64 = reduce(device, op::Round.then(op::Max), &values)?;
    assert_eq!(greatest, BIG as f64);
    Ok(())
}

fn extremes_and_positions_are_exact<D: Device>(device: &D) -> Result<()> {
    assert_eq!(reduce(device, POSITIVE.then(op::ArgMax), &[BIG + 7, BIG + 9])?, 1);
    // The largest remainder belongs to a lesser number, and the extremes are repeated.
    let values = [BIG + 100, BIG + 257, BIG + 259, BIG + 259, BIG - 3, BIG - 5, BIG + 200, BIG - 5];
    assert_eq!(reduce(device, op::Round.then(op::ArgMax), &values)?, 2);
    assert_eq!(reduce(device, op::Round.then(op::ArgMin), &values)?, 5);
    assert_eq!(reduce(device, op::Neg.then(ANY).then(op::ArgMax), &values)?, 5);
    let rows = dense(&[2, 4]);
    assert_eq!(
        reduce_axes::<_, _, i64>(device, op::Round.then(op::Max), &values, rows, &[1])?,
        [BIG + 259, BIG + 200]
    );
    assert_eq!(
        reduce_axes::<_, _, i64>(device, POSITIVE.then(op::Min), &values, rows, &[1])?,
        [BIG + 100, BIG - 5]
    );
    let top = [u64::MAX - 1, u64::MAX, 3];
    assert_eq!(
        reduce_axes::<_, _, u64>(device, op::Round.then(op::Max), &top, dense(&[3]), &[0])?,
        [u64::MAX]
    );
    Ok(())
}

on_every_device!(
    transforms_are_exact,
    other_results_are_those_of_f64,
    extremes_and_positions_are_exact
);
