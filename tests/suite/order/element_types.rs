//! Scans and selections of each real type, over all its range.

use tilex::{Device, Result, bf16, e2m1, e4m3, e5m2, e8m0, f16, i4, u4};

use super::plain::{self, assert_same, order, running};
use crate::harness::random::Random;
use crate::indexed::memory::Memory;
use crate::random_layout::Baking;

const ROWS: usize = 3;
const LEN: usize = 300;
const RANKS: [u16; ROWS] = [1, 77, 299];

/// Checks what a call has written for each element: itself, the running extremes, the row's selections, and a sum.
fn judge(name: &str, outputs: [Vec<f64>; 6]) {
    for (row, k) in RANKS.into_iter().enumerate() {
        let [x, greatest, least, kth, median, sums] =
            outputs.each_ref().map(|all| &all[row * LEN..][..LEN]);
        let or_nan = |a: f64, b: f64, pick: fn(f64, f64) -> f64| {
            if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) }
        };
        assert_same(greatest, &running(x, x[0], |a, b| or_nan(a, b, f64::max)), (name, "cummax"));
        assert_same(least, &running(x, x[0], |a, b| or_nan(a, b, f64::min)), (name, "cummin"));
        let sorted = plain::sorted(x);
        assert_same(kth, &[sorted[LEN - usize::from(k)]; LEN], (name, "kth_largest"));
        let is_between = |median: &f64| {
            order(&sorted[LEN / 2 - 1], median).is_le() && order(median, &sorted[LEN / 2]).is_le()
        };
        let is_right =
            if sorted[LEN - 1].is_nan() { median[0].is_nan() } else { is_between(&median[0]) };
        assert!(is_right, "{name}: the median is {}", median[0]);
        assert_same(median, &[median[0]; LEN], (name, "median"));
        // The sums are checked until one could wrap or overflow.
        let terms = running(x, [0.0; 2], |[sum, sizes], x| [sum + x, sizes + x.abs()]);
        for ([sum, sizes], found) in
            terms.into_iter().take_while(|&[_, sizes]| sizes < 9e18).zip(sums)
        {
            assert!((found - sum).abs() <= 1e-6 * sizes, "{name}: a sum is {found}, and not {sum}");
        }
    }
}

fn every_real_type_is_ordered<D: Device>(device: &D) -> Result<()> {
    let (mut random, ranks) = (Random(1), device.tensor(&RANKS, (ROWS, 1))?);
    let mut y = [(); 6].map(|()| device.zero_tensor::<f64, _>((ROWS, LEN)).expect("memory"));
    macro_rules! check {
        ($($type:ident: $bits:literal),*) => {$(
            let baking = Baking::new(&mut random);
            let memory = Memory::draw(&[ROWS, LEN], $bits, false, baking, &mut random).upload(device)?;
            let [a, b, c, d, e, f] = &mut y;
            device.map_axes((memory.view::<$type>(), &ranks, a, b, c, d, e, f), [1], |(x, k, a, b, c, d, e, f)| {
                a.set(x);
                b.set(x.cummax());
                c.set(x.cummin());
                d.set(x.kth_largest(k));
                e.set(x.median());
                f.set(x.cumsum());
            })?;
            judge(stringify!($type), y.each_ref().map(|y| device.read(y).expect("a read")));
        )*};
    }
    check!(i4: 4, u4: 4, i8: 8, u8: 8, i16: 16, u16: 16, i32: 32, u32: 32, i64: 64, u64: 64);
    check!(e2m1: 4, e4m3: 8, e5m2: 8, e8m0: 8, f16: 16, bf16: 16, f32: 32, f64: 64);
    Ok(())
}

fn integer_sums_are_taken_in_64_bits_and_wrap_there<D: Device>(device: &D) -> Result<()> {
    let (bytes, words) =
        (device.tensor(&[i8::MIN; 3], (3,))?, device.tensor(&[u32::MAX; 3], (3,))?);
    let (mut signed, mut unsigned) =
        (device.zero_tensor::<i64, _>((3,))?, device.zero_tensor::<u64, _>((3,))?);
    device.map_axes((&bytes, &words, &mut signed, &mut unsigned), [0], |(a, b, y, z)| {
        y.set(a.cumprod());
        z.set(b.cumsum());
    })?;
    assert_eq!(device.read(&signed)?, [-128, 16_384, -2_097_152]);
    assert_eq!(device.read(&unsigned)?, [1, 2, 3].map(|count| count * u64::from(u32::MAX)));
    let mut x = device.tensor(&[i64::MAX, 1, i64::MIN], (3,))?;
    device.map_axes(&mut x, [0], |x| x.set(x.get().cumsum()))?;
    assert_eq!(device.read(&x)?, [i64::MAX, i64::MIN, 0]);
    Ok(())
}

fn bools_are_scanned_as_counts<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) =
        (device.tensor(&[true, true, false, true], (4,))?, device.zero_tensor::<u64, _>((4,))?);
    device.map_axes((&x, &mut y), [0], |(x, y)| {
        y.set(x.cumsum() * 100 + x.count_before() * 10 + x.cumprod())
    })?;
    assert_eq!(device.read(&y)?, [101, 211, 220, 320]);
    Ok(())
}

fn wide_integers_are_selected_exactly<D: Device>(device: &D) -> Result<()> {
    let x = device.tensor(&[u64::MAX - 1, 1 << 63, u64::MAX, 0, u64::MAX - 2], (5,))?;
    let found = device.map_reduce(&x, |x| {
        (x.kth_largest(2), x.to::<i64>().kth_largest(4), x.to::<i64>().median())
    })?;
    assert_eq!(found, (u64::MAX - 1, -3, -2.0));
    Ok(())
}

on_every_device!(
    every_real_type_is_ordered,
    integer_sums_are_taken_in_64_bits_and_wrap_there,
    bools_are_scanned_as_counts,
    wide_integers_are_selected_exactly,
);
