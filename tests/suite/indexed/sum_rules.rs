//! What the repeatable `add` of floats promises: its accuracy, its special values, and its place among other outputs.

use tilex::{
    Complex, Const, Device, Element, Result, RowMajor, Skeleton, Value, ViewMut, bf16, e2m1, e4m3,
    f16, indices,
};

use crate::harness::random::Random;

/// On a GPU, a table of the first length is summed in fixed point, and one of the second by a sort.
const TABLES: [usize; 2] = [64, 50_000];

/// A table of zeros, after each value has been added at its place.
macro_rules! sums {
    ($device:ident, $len:expr, $type:ty, $writes:expr) => {{
        let (ids, values): (Vec<u32>, Vec<$type>) = $writes.iter().copied().unzip();
        let (ids, values) =
            ($device.tensor(&ids, (ids.len(),))?, $device.tensor(&values, (ids.len(),))?);
        let mut table = $device.zero_tensor::<$type, _>(($len,))?;
        $device.map((&ids, &values, table.table_mut()), |(id, x, table)| table.add(id, x))?;
        $device.read(&table)?
    }};
}

fn narrow_floats_are_rounded_once<D: Device>(device: &D) -> Result<()> {
    let places = (0..1536).map(|i: u32| (i % 3).min(1));
    for len in TABLES {
        let ones = Vec::from_iter(places.clone().map(|place| (place, bf16::ONE)));
        assert_eq!(sums!(device, len, bf16, ones)[..3], [512.0, 1024.0, 0.0].map(bf16::from_f32));
        let halves = [(5, f16::from_f32(0.5)); 5000];
        assert_eq!(sums!(device, len, f16, halves)[5], f16::from_f32(2500.0));
        let small = Vec::from_iter(places.clone().map(|place| (place, e4m3::from_f32(0.25))));
        assert_eq!(sums!(device, len, e4m3, small)[..2], [128.0, 256.0].map(e4m3::from_f32));

        // Each eighth alone would round to nothing. The other half of the byte keeps its 6.
        let mut bytes = device.upload(&vec![0x72_u8; len / 2])?;
        let table = ViewMut::from_bytes::<e2m1>(&mut bytes, 0, RowMajor::new((len,)))?;
        device.map((indices((16,)), table.table_mut()), |(i, table)| {
            table.add(i / 16 + 2, 0.125_f32)
        })?;
        assert_eq!(device.download(&bytes)?[..3], [0x72, 0x75, 0x72]);
    }
    Ok(())
}

/// A table full of `old`, after each value has been added at its place.
fn added_to<D: Device, T: Element>(
    device: &D,
    (len, old): (usize, T),
    writes: &[(u32, T)],
) -> Result<Vec<T>> {
    let (ids, values): (Vec<u32>, Vec<T>) = writes.iter().copied().unzip();
    let (ids, x) = (device.tensor(&ids, (ids.len(),))?, device.tensor(&values, (ids.len(),))?);
    let mut table = device.tensor(&vec![old; len], (len,))?;
    device.map((&ids, &x, table.table_mut()), |(id, x, table)| table.add(id, x))?;
    device.read(&table)
}

fn wide_floats_are_rounded_once<D: Device>(device: &D) -> Result<()> {
    let (single, double) = (2_f32.powi(24), 2_f64.powi(53));
    for len in TABLES {
        let (place, last) = (len as u32 - 1, len - 1);
        assert_eq!(added_to(device, (len, single), &[(place, 1.0); 2])?[last], single + 2.0);
        assert_eq!(added_to(device, (len, double), &[(place, 1.0); 2])?[last], double + 2.0);
        let (old, x) = (Complex::new(single, -single), Complex::new(1.0, -1.0));
        assert_eq!(
            added_to(device, (len, old), &[(place, x); 2])?[last - 1..],
            [old, old + x * 2.0]
        );
        let (old, x) = (Complex::new(double, -double), Complex::new(1.0, -1.0));
        assert_eq!(
            added_to(device, (len, old), &[(place, x); 2])?[last - 1..],
            [old, old + x * 2.0]
        );
    }
    Ok(())
}

fn a_negative_zero_stays_only_where_nothing_is_added<D: Device>(device: &D) -> Result<()> {
    let writes = [(0, 0.0), (1, -0.0), (2, 1.5), (2, -1.5)];
    let expected = [0.0, 0.0, 0.0, -0.0].map(f64::to_bits);
    for len in TABLES {
        let doubles = added_to(device, (len, -0.0_f64), &writes)?;
        let halves = writes.map(|(place, x)| (place, f16::from_f64(x)));
        let halves = added_to(device, (len, f16::NEG_ZERO), &halves)?;
        let pairs = writes.map(|(place, x)| (place, Complex::new(1.0, x as f32)));
        let pairs = added_to(device, (len, Complex::new(0.0, -0.0)), &pairs)?;
        for (place, expected) in expected.into_iter().enumerate() {
            let found = [doubles[place], halves[place].into(), pairs[place].im.into()];
            assert_eq!(found.map(f64::to_bits), [expected; 3], "place {place} of {len}");
        }
    }
    Ok(())
}

fn each_place_is_accurate_at_its_own_scale<D: Device>(device: &D) -> Result<()> {
    let mut random = Random(1);
    for len in TABLES {
        let exponents = [-1070, -1040, -600, -149, -135, -60, 0, 70, 118, 900, 1014];
        let scale = |place: usize| {
            2_f64.powi(exponents[place] / 2) * 2_f64.powi((exponents[place] + 1).div_euclid(2))
        };
        let mut draw = |places: std::ops::Range<usize>| {
            let place = places.start + random.below(places.len());
            (place as u32, (1.0 + random.fraction() + random.fraction() / 1e9) * scale(place))
        };
        let doubles = Vec::from_iter((0..1500).map(|_| draw(0..11)));
        let singles =
            Vec::from_iter((0..800).map(|_| draw(3..9)).map(|(place, x)| (place, x as f32)));
        let (wide, narrow) = (sums!(device, len, f64, doubles), sums!(device, len, f32, singles));
        for place in 0..exponents.len() {
            let own = |&(own, x): &(u32, f64)| if own as usize == place { x } else { 0.0 };
            let expected: f64 = doubles.iter().map(own).sum();
            assert!(
                (wide[place] - expected).abs() <= 4e-15 * expected,
                "{} for {expected}",
                wide[place]
            );
            let expected: f64 = singles.iter().map(|&(at, x)| own(&(at, x.into()))).sum();
            let error = (f64::from(narrow[place]) - expected).abs();
            assert!(error <= 1e-6 * expected, "{} for {expected}", narrow[place]);
        }
        let again = sums!(device, len, f32, singles);
        assert!(narrow.iter().zip(again).all(|(a, b)| a.to_bits() == b.to_bits()));
    }
    Ok(())
}

fn infinities_and_nan_are_as_in_a_plain_sum<D: Device>(device: &D) -> Result<()> {
    // The last NaN differs from an infinity in its lowest bit alone.
    let numbers = [
        1.0,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
        -3.0,
        f64::from_bits(0xFFF0_0000_0000_0001),
    ];
    let subset =
        |place: u32| numbers.into_iter().enumerate().filter(move |(at, _)| place >> at & 1 == 1);
    let writes = Vec::from_iter(
        (0..64).flat_map(|place| subset(place).flat_map(move |(_, x)| [(place, x); 2])),
    );
    let singles = Vec::from_iter(writes.iter().map(|&(place, x)| (place, x as f32)));
    for len in TABLES {
        let (wide, narrow) = (sums!(device, len, f64, writes), sums!(device, len, f32, singles));
        for place in 0..64 {
            let expected: f64 = subset(place).map(|(_, x)| 2.0 * x).sum();
            for found in [wide[place as usize], narrow[place as usize].into()] {
                assert!(
                    found == expected || found.is_nan() && expected.is_nan(),
                    "{found} at {place}"
                );
            }
        }
        assert_eq!(sums!(device, len, f32, [(0, f32::MAX); 3])[0], f32::INFINITY);
        assert_eq!(sums!(device, len, f64, [(0, f64::MIN); 3])[0], f64::NEG_INFINITY);
    }
    Ok(())
}

fn the_parts_of_complex_numbers_are_summed_apart<D: Device>(device: &D) -> Result<()> {
    let (large, small) = (2_f32.powi(90), 2_f32.powi(-90));
    let singles =
        [(1, large, small), (2, 0.0, 1.0), (1, large, 2.0 * small), (3, f32::INFINITY, 5.0)];
    let singles = singles.map(|(place, re, im)| (place, Complex::new(re, im)));
    let expected = [(0.0, 0.0), (2.0 * large, 3.0 * small), (0.0, 1.0), (f32::INFINITY, 5.0)];
    let expected = expected.map(|(re, im)| Complex::new(re, im));
    let widen = |z: Complex<f32>| Complex::<f64>::new(z.re.into(), z.im.into());
    for len in TABLES {
        assert_eq!(sums!(device, len, Complex<f32>, singles)[..4], expected);
        assert_eq!(
            sums!(device, len, Complex<f64>, singles.map(|(place, z)| (place, widen(z))))[..4],
            expected.map(widen)
        );
    }
    Ok(())
}

fn sums_read_what_outputs_held_before_the_call<D: Device>(device: &D) -> Result<()> {
    for len in TABLES {
        let (mut x, mut scale) =
            (device.tensor(&[1.0_f32, 2.0, 3.0, 4.0], (4,))?, device.tensor(&[10.0_f32], (1,))?);
        let ids = device.tensor(&[1_u8, 0, 1, 1], (4,))?;
        let (mut sums, mut squares) =
            (device.zero_tensor::<f32, _>((len,))?, device.zero_tensor::<f64, _>((len,))?);
        let mut counts = device.zero_tensor::<u32, _>((len,))?;
        // The second call has the first's plan, and another host number.
        for (factor, total) in [(1.0_f32, 10.0), (-2.0, 20.0)] {
            let operands = (
                &mut x,
                &mut scale,
                &ids,
                sums.table_mut(),
                squares.table_mut(),
                counts.table_mut(),
            );
            let found = device.map_reduce(operands, |(x, scale, id, sums, squares, counts)| {
                sums.add(id, x.get() * scale.get() * factor);
                squares.add(id, x.get() * x.get());
                counts.add(id, 1);
                x.set(x.get() * 2.0);
                scale.set(x.get().max());
                x.get().sum()
            })?;
            assert_eq!(found, total);
        }
        assert_eq!(device.read(&sums)?[..2], [20.0 - 32.0, 80.0 - 128.0]);
        assert_eq!(device.read(&squares)?[..2], [20.0, 130.0]);
        assert_eq!(device.read(&counts)?[..2], [2, 6]);
        assert_eq!(
            (device.read(&x)?, device.read(&scale)?),
            (vec![4.0, 8.0, 12.0, 16.0], vec![8.0])
        );
    }
    Ok(())
}

/// The steps add their own ports to a call that has the most operands and returned values.
fn a_call_of_twelve_operands_can_add<D: Device>(device: &D) -> Result<()> {
    let x = device.tensor(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], (3, 2))?;
    let ids = device.tensor(&[1, 0, 1], (3, 1))?;
    for len in TABLES {
        let mut table = device.zero_tensor::<f32, _>((len, 2))?;
        let operands = (&x, &x, &x, &x, &x, &x, &x, &x, &x, &x, &ids, table.table_mut());
        let found = device.map_reduce(operands, |(a, b, c, d, e, f, g, h, i, j, id, table)| {
            let (all, max) = (a + b + c + d + e + f + g + h + i + j, a.max());
            table.add((id, Value::position(1)), all - max);
            (a.sum(), b.sum(), c.min(), d.min(), e.max(), f.sum(), all.sum(), max)
        })?;
        assert_eq!(found, (21.0, 21.0, 1.0, 1.0, 6.0, 21.0, 210.0, 6.0));
        assert_eq!(device.read(&table)?[..5], [24.0, 34.0, 48.0, 68.0, 0.0]);
    }
    Ok(())
}

fn a_table_takes_any_number_of_adds<D: Device>(device: &D) -> Result<()> {
    let (x, ids) = (device.tensor(&[1.0_f64, 0.5], (2,))?, device.tensor(&[3, 1], (2,))?);
    for len in TABLES {
        let mut table = device.zero_tensor::<f64, _>((len,))?;
        device.map((&x, &ids, table.table_mut()), |(x, id, table)| {
            (0..200).for_each(|_| table.add(id, x))
        })?;
        assert_eq!(device.read(&table)?[..4], [0.0, 100.0, 0.0, 200.0]);
    }
    Ok(())
}

on_every_device!(
    a_table_takes_any_number_of_adds,
    narrow_floats_are_rounded_once,
    wide_floats_are_rounded_once,
    a_negative_zero_stays_only_where_nothing_is_added,
    each_place_is_accurate_at_its_own_scale,
    infinities_and_nan_are_as_in_a_plain_sum,
    the_parts_of_complex_numbers_are_summed_apart,
    sums_read_what_outputs_held_before_the_call,
    a_call_of_twelve_operands_can_add,
);

/// The skeleton of each launch that adds rows of a width to a table, and the explanation of them all.
fn launches(writes: usize, rows: usize, width: usize) -> Result<(Vec<Skeleton>, String)> {
    let plans = tilex::explain(|device| {
        let x = device.zero_tensor::<f32, _>((writes, width))?;
        let ids = device.zero_tensor::<i32, _>((writes, Const::<1>))?;
        let mut table = device.zero_tensor::<f32, _>((rows, width))?;
        device.map((&x, &ids, table.table_mut()), |(x, id, table)| {
            table.add((id, Value::position(1)), x)
        })
    })?;
    let all = std::iter::successors(plans.first(), |launch| launch.next_launch());
    Ok((all.map(|launch| launch.skeleton()).collect(), plans[0].to_string()))
}

#[test]
fn a_small_table_is_tallied_and_wide_rows_are_sorted_whole() -> Result<()> {
    use Skeleton::{Stream, Tally, Teams};
    let (skeletons, report) = launches(1 << 24, 500, 2)?;
    assert_eq!(skeletons, [Stream, Tally, Tally, Stream], "{report}");
    assert!(report.contains("a workspace of 12160 bytes"), "{report}");

    let (skeletons, report) = launches(1 << 16, 50_000, 1024)?;
    assert_eq!(skeletons.last(), Some(&Teams), "{report}");
    for line in report.lines().filter_map(|line| line.strip_prefix("  a workspace of ")) {
        let bytes: usize = line.trim_end_matches(" bytes").parse().expect("a number");
        assert!(bytes < 64 << 16, "{report}");
    }
    Ok(())
}
