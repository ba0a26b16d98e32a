//! A variance overflows or vanishes only if its result does.

use std::collections::HashSet;

use tilex::{AnyLayout, ConvertTo, Device, Explanation, Float, Result, Skeleton, View, ViewMut};

use super::kind::power_of_two;

/// Rows that a GPU gives to a few threads, to a warp and to blocks, and that a CPU takes in one block and in several.
const LENGTHS: [usize; 4] = [4, 70, 4096, 9000];

/// A row whose values are `unit` times these, so that its moments can be computed in f64 whatever its type.
#[derive(Clone)]
struct Row {
    name: &'static str,
    values: Vec<f64>,
    unit: f64,
}

impl Row {
    fn new(name: &'static str, len: usize, unit: f64, value: impl Fn(usize) -> f64) -> Self {
        Row { name, values: (0..len).map(value).collect(), unit }
    }

    /// The mean and the variance, in units.
    fn moments(&self) -> (f64, f64) {
        let count = self.values.len() as f64;
        let mean = self.values.iter().sum::<f64>() / count;
        (mean, self.values.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / count)
    }
}

/// The least power of two whose square is past the greatest `T`.
fn root_of_range<T>() -> f64 {
    power_of_two(if size_of::<T>() == 4 { 64 } else { 512 })
}

fn sign(index: usize) -> f64 {
    if index.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// Gives `check` each row's variance, as a lone reduction and from a layer norm, and that norm's values.
/// The rows lie in memory as rows, and then as columns.
fn each_way<D: Device, T: Float>(
    device: &D,
    rows: &[Row],
    check: impl Fn(&Row, [f64; 2], &[f64], &str),
) -> Result<()> {
    let (count, len) = (rows.len(), rows[0].values.len());
    let wide = |values: Vec<T>| values.into_iter().map(ConvertTo::<f64>::convert).collect();
    for (way, strides) in [("rows", [len, 1]), ("columns", [1, count])] {
        let place = |row: usize, index: usize| row * strides[0] + index * strides[1];
        let mut values = vec![T::default(); count * len];
        for (number, row) in rows.iter().enumerate() {
            for (index, value) in row.values.iter().enumerate() {
                values[place(number, index)] = (value * row.unit).convert();
            }
        }
        let layout = AnyLayout::new(&[count, len], &strides.map(|stride| stride as isize), 0)?;
        let (input, mut output) = (device.upload(&values)?, device.zeros::<T>(count * len)?);
        let x = View::new(&input, layout)?;
        let mut alone = device.zero_tensor::<T, _>((count,))?;
        let mut inside = device.zero_tensor::<T, _>((count,))?;
        device.map_axes((x, &mut alone), [1], |(x, y)| y.set(x.variance(0)))?;
        let operands = (x, &mut inside, ViewMut::new(&mut output, layout)?);
        device.map_axes(operands, [1], |(x, variance, y)| {
            variance.set(x.variance(0));
            y.set((x - x.mean()) * x.variance(0).rsqrt());
        })?;
        let [alone, inside, output]: [Vec<f64>; 3] =
            [device.read(&alone)?, device.read(&inside)?, device.download(&output)?].map(wide);
        for (number, row) in rows.iter().enumerate() {
            let normed: Vec<_> = (0..len).map(|index| output[place(number, index)]).collect();
            let name = format!("{}, in {way} of {len} {}", row.name, std::any::type_name::<T>());
            check(row, [alone[number], inside[number]], &normed, &name);
        }
    }
    Ok(())
}

/// Counts of rows, and their lengths. The last are many, short and untidy, so that a GPU stages them.
fn shapes() -> impl Iterator<Item = [usize; 2]> {
    LENGTHS.into_iter().map(|len| [9, len]).chain([[2001, 7]])
}

fn within_range<T>(count: usize, len: usize) -> Vec<Row> {
    let root = root_of_range::<T>();
    let outlier =
        |name, at| Row::new(name, len, root, |k| if k == at { 1.5 } else { (k % 5) as f64 / root });
    let rows = [
        Row::new("large and close", len, root, |k| 0.25 + sign(k) / 32.0),
        Row::new("squares that just fit", len, root, |k| sign(k) * 0.875),
        Row::new("two levels", len, root, |k| if k < len / 2 { 0.875 } else { -0.875 }),
        Row::new("ordinary", len, 1.0, |k| (k % 7) as f64),
        outlier("an outlier first", 0),
        outlier("an outlier within", len / 2 + 1),
        outlier("an outlier last", len - 1),
        Row::new("tiny", len, 4.0 / root, sign),
        Row::new("tiny and close", len, 4.0 / root, |k| 16.0 + sign(k)),
    ];
    rows.into_iter().cycle().take(count).collect()
}

fn a_variance_within_range_is_found<D: Device>(device: &D) -> Result<()> {
    fn of<D: Device, T: Float>(device: &D, shape: [usize; 2]) -> Result<()> {
        let rows = within_range::<T>(shape[0], shape[1]);
        each_way::<D, T>(device, &rows, |row, variances, normed, name| {
            let (mean, variance) = row.moments();
            for found in variances {
                let ratio = found / row.unit / row.unit / variance;
                assert!((ratio - 1.0).abs() < 1e-5, "{name}: {found:e} is {ratio} times too much");
            }
            for (found, x) in normed.iter().zip(&row.values) {
                let expected = (x - mean) / variance.sqrt();
                let is_close = (found - expected).abs() < 1e-4 * expected.abs().max(1.0);
                assert!(is_close, "{name}: {found} is not {expected}");
            }
        })
    }
    shapes().try_for_each(|shape| of::<D, f32>(device, shape).and(of::<D, f64>(device, shape)))
}

/// Each skeleton goes through its items again in its own way.
#[test]
fn the_shapes_reach_every_skeleton_that_reduces() -> Result<()> {
    let mut reached = HashSet::new();
    for [count, len] in shapes() {
        let rows = within_range::<f32>(count, len);
        let plans = tilex::explain(|device| each_way::<_, f32>(device, &rows, |_, _, _, _| ()))?;
        reached.extend(plans.iter().map(Explanation::skeleton));
    }
    let all = [Skeleton::InnerReduce, Skeleton::OuterReduce, Skeleton::Row, Skeleton::StagedReduce];
    assert!(reached.is_superset(&all.into()), "{reached:?}");
    Ok(())
}

fn a_variance_may_be_finite_where_its_sum_is_not<D: Device>(device: &D) -> Result<()> {
    let close = (0..4096).map(|k| (power_of_two(62) + sign(k) * power_of_two(59)) as f32).collect();
    for (values, expected) in [(close, power_of_two(118)), (vec![1e19, -1e19, 1e19, -1e19], 1e38)] {
        let x = device.tensor::<f32, _>(&values, (values.len(),))?;
        let found = device.map_reduce(&x, |x| x.variance(0))?;
        assert!((f64::from(found) / expected - 1.0).abs() < 1e-5, "{found:e} is not {expected:e}");
    }
    Ok(())
}

fn a_variance_past_the_range_is_infinite<D: Device>(device: &D) -> Result<()> {
    fn of<D: Device, T: Float>(device: &D, len: usize, max: f64) -> Result<()> {
        let rows = [
            Row::new("just too large", len, root_of_range::<T>(), |k| sign(k) * 1.125),
            Row::new("squares far too large", len, max / 1e6, sign),
            Row::new("distances too large", len, max, sign),
            Row::new("a sum too large", len, max, |k| if k == 0 { 0.0 } else { 1.0 }),
            Row::new("one far from the rest", len, max, |k| if k == len - 1 { -1.0 } else { 1.0 }),
        ];
        each_way::<D, T>(device, &rows, |_, variances, _, name| {
            assert_eq!(variances, [f64::INFINITY; 2], "{name}");
        })
    }
    LENGTHS.into_iter().try_for_each(|len| {
        of::<D, f32>(device, len, f32::MAX.into()).and(of::<D, f64>(device, len, f64::MAX))
    })
}

fn a_variance_of_a_value_that_is_not_finite_is_nan<D: Device>(device: &D) -> Result<()> {
    fn of<D: Device, T: Float>(device: &D, len: usize, max: f64) -> Result<()> {
        let with = |name, unit, at, value| {
            Row::new(name, len, unit, |k| if k == at { value } else { sign(k) })
        };
        let rows = [
            with("an infinity first", 1.0, 0, f64::INFINITY),
            with("an infinity last", 1.0, len - 1, f64::NEG_INFINITY),
            with("a NaN", 1.0, len / 2, f64::NAN),
            with("an infinity after an overflow", max, len - 1, f64::INFINITY),
            with("a NaN before an overflow", max, 1, f64::NAN),
            Row::new("equal infinities", len, 1.0, |_| f64::INFINITY),
        ];
        each_way::<D, T>(device, &rows, |_, variances, normed, name| {
            assert!(variances.iter().chain(normed).all(|x| x.is_nan()), "{name}: {variances:?}");
        })
    }
    LENGTHS.into_iter().try_for_each(|len| {
        of::<D, f32>(device, len, f32::MAX.into()).and(of::<D, f64>(device, len, f64::MAX))
    })
}

on_every_device!(
    a_variance_within_range_is_found,
    a_variance_may_be_finite_where_its_sum_is_not,
    a_variance_past_the_range_is_infinite,
    a_variance_of_a_value_that_is_not_finite_is_nan,
);
