//! Reductions with short axes, or whose results lie in another order than their source, against plain loops.

use tilex::{AnyLayout, Device, Result, Skeleton, Tensor, Value, View, explain, explain_for};

use crate::reuse::multiprocessors;

/// A source whose axes lie in memory in some order, slowest first. The outputs are row-major.
#[derive(Clone, Debug)]
struct Job {
    shape: Vec<usize>,
    order: Vec<usize>,
    axes: Vec<usize>,
    is_baked: bool,
}

/// The job with its extents baked in, and without.
fn jobs(shape: &[usize], order: &[usize], axes: &[usize]) -> [Job; 2] {
    let [shape, order, axes] = [shape, order, axes].map(<[usize]>::to_vec);
    let baked = Job { shape, order, axes, is_baked: true };
    [baked.clone(), Job { is_baked: false, ..baked }]
}

impl Job {
    fn layout(&self, shape: &[usize], order: &[usize]) -> Result<AnyLayout> {
        let stored = Vec::from_iter(order.iter().map(|&axis| shape[axis]));
        let mut places = Vec::from_iter(0..shape.len());
        places.sort_by_key(|&place| order[place]);
        let layout = AnyLayout::of((shape.iter().product::<usize>(),))?.split(0, &stored[..])?;
        let layout = layout.permute(&places[..])?;
        Ok(if self.is_baked { layout.specialized() } else { layout })
    }

    fn output(&self, is_reduced: bool) -> Result<AnyLayout> {
        let extent =
            |axis| if is_reduced && self.axes.contains(&axis) { 1 } else { self.shape[axis] };
        let all = Vec::from_iter(0..self.shape.len());
        self.layout(&Vec::from_iter(all.iter().copied().map(extent)), &all)
    }

    /// Small whole numbers, so that sums are exact and ties are common.
    fn source<D: Device>(&self, device: &D) -> Result<Tensor<D, f32, AnyLayout>> {
        let number = |at: usize| (at.wrapping_mul(2_654_435_761) >> 13 & 7) as f32 - 3.0;
        let numbers = Vec::from_iter((0..self.shape.iter().product()).map(number));
        device.tensor(&numbers, self.layout(&self.shape, &self.order)?)
    }

    /// The result that the element at a row-major index goes into.
    fn result_of(&self, mut index: usize) -> usize {
        let (mut result, mut weight) = (0, 1);
        for (axis, &extent) in self.shape.iter().enumerate().rev() {
            if !self.axes.contains(&axis) {
                (result, weight) = (result + index % extent * weight, weight * extent);
            }
            index /= extent;
        }
        result
    }

    fn check<D: Device>(&self, device: &D) -> Result<()> {
        let (x, results) = (self.source(device)?, self.output(true)?);
        let (values, mut y) = (device.read(&x)?, device.zero_tensor::<f32, _>(results)?);
        let mut rows = vec![Vec::new(); device.read(&y)?.len()];
        values.iter().enumerate().for_each(|(at, &x)| rows[self.result_of(at)].push(f64::from(x)));

        type Both = (fn(Value<f32>) -> Value<f32>, fn(&[f64]) -> f64, f64);
        let reductions: [Both; 3] = [
            (|x| x.sum(), |row| row.iter().sum(), 0.0),
            (|x| x.argmax().to::<f32>(), first_greatest, 0.0),
            (|x| x.variance(0), variance, 1e-5),
        ];
        for (number, (formula, plain, tolerance)) in reductions.into_iter().enumerate() {
            device.map_axes((&x, &mut y), &self.axes[..], |(x, y)| y.set(formula(x)))?;
            let expected = rows.iter().map(|row| plain(row));
            assert_near(device.read(&y)?, expected, tolerance, (self, number));
        }

        let mut y = device.zero_tensor::<f32, _>(self.output(false)?)?;
        device.map_axes((&x, &mut y), &self.axes[..], |(x, y)| {
            y.set((x - x.mean()) * (x.variance(0) + 1.0).rsqrt())
        })?;
        let moments = Vec::from_iter(rows.iter().map(|row| (mean(row), variance(row))));
        let expected = values.iter().enumerate().map(|(at, &x)| {
            let (mean, variance) = moments[self.result_of(at)];
            (f64::from(x) - mean) / (variance + 1.0).sqrt()
        });
        assert_near(device.read(&y)?, expected, 1e-5, self);
        Ok(())
    }

    fn plan_of_a_sum(&self) -> Result<tilex::Explanation> {
        let calls = explain(|device| {
            let (x, mut y) =
                (self.source(device)?, device.zero_tensor::<f32, _>(self.output(true)?)?);
            device.map_axes((&x, &mut y), &self.axes[..], |(x, y)| y.set(x.sum()))
        });
        Ok(calls?.remove(0))
    }

    /// The skeleton of the last launch of a reduction that is used again.
    fn last_of_centring(&self) -> Result<Skeleton> {
        let calls = explain_for((9, 0), multiprocessors() as u32, |device| {
            let (x, mut y) =
                (self.source(device)?, device.zero_tensor::<f32, _>(self.output(false)?)?);
            device.map_axes((&x, &mut y), &self.axes[..], |(x, y)| y.set(x - x.mean()))
        })?;
        let launches = std::iter::successors(calls.first(), |launch| launch.next_launch());
        Ok(launches.last().expect("a call has a launch").skeleton())
    }
}

fn mean(row: &[f64]) -> f64 {
    row.iter().sum::<f64>() / row.len() as f64
}

fn variance(row: &[f64]) -> f64 {
    let mean = mean(row);
    row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64
}

fn first_greatest(row: &[f64]) -> f64 {
    (0..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best }) as f64
}

fn assert_near(
    found: Vec<f32>,
    expected: impl Iterator<Item = f64>,
    tolerance: f64,
    case: impl std::fmt::Debug,
) {
    for (at, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        let is_near = (f64::from(found) - expected).abs() <= tolerance;
        assert!(is_near, "{found} for {expected} at {at} of {case:?}");
    }
}

/// A short reduced axis and a long one, with a kept one between them.
fn apart() -> impl Iterator<Item = Job> {
    let shapes =
        [[2, 150, 32, 10], [1, 90, 301, 3], [3, 200, 5, 7], [2, 40, 83, 15], [2, 3000, 3, 5]];
    shapes.into_iter().flat_map(|shape| {
        let (shape, axes) =
            if shape[0] == 1 { (&shape[1..], [0, 2]) } else { (&shape[..], [1, 3]) };
        jobs(shape, &Vec::from_iter(0..shape.len()), &axes)
    })
}

/// Results that are neighbours along a slow axis of the source.
fn crossed() -> impl Iterator<Item = Job> {
    let columns =
        [[64, 4, 48], [101, 3, 37], [17, 40, 70]].map(|shape| jobs(&shape, &[1, 2, 0], &[1]));
    let rows = [[9, 32, 50], [33, 64, 7], [40, 3, 50]].map(|shape| jobs(&shape, &[2, 0, 1], &[1]));
    columns.into_iter().chain(rows).flatten()
}

fn axes_that_are_apart<D: Device>(device: &D) -> Result<()> {
    apart().try_for_each(|job| job.check(device))
}

fn results_in_another_order<D: Device>(device: &D) -> Result<()> {
    crossed().try_for_each(|job| job.check(device))
}

/// The first has pairs that stay together. In the second, each packet of totals is aligned and near an end of its view.
fn rows_whose_last_pass_goes_through_a_box<D: Device>(device: &D) -> Result<()> {
    let many = multiprocessors();
    let all =
        [jobs(&[70, 2 * many, 32, 2], &[2, 1, 0, 3], &[0]), jobs(&[256 * many, 8], &[1, 0], &[0])];
    all.into_iter().flatten().try_for_each(|job| {
        assert_eq!(job.last_of_centring()?, Skeleton::StagedTransform, "{job:?}");
        job.check(device)
    })
}

/// A packet of windows is longer than a line of the cache.
fn windows_into_a_transposed_output<D: Device>(device: &D) -> Result<()> {
    let (rows, windows, length) = (20, 120, 9);
    let signal = device.upload(&Vec::from_iter((0..rows * 128).map(|at| at as f32)))?;
    let layout = AnyLayout::new(&[rows, windows, length], &[128, 1, 1], 0)?.specialized();
    let transposed = AnyLayout::new(&[rows, windows], &[1, rows as isize], 0)?.specialized();
    let mut y = device.zero_tensor::<f32, _>(transposed)?;
    device.map_axes((View::new(&signal, layout)?, &mut y), [2], |(x, y)| y.set(x.max()))?;
    let last = |at: usize| (at / windows * 128 + at % windows + length - 1) as f32;
    assert_eq!(device.read(&y)?, Vec::from_iter((0..rows * windows).map(last)));
    Ok(())
}

/// The rows of the source follow each other, and most of the other input's are misaligned.
fn short_rows_beside_padded_ones<D: Device>(device: &D) -> Result<()> {
    let rows = 150;
    let numbers = Vec::from_iter((0..rows * 12).map(|at| (at % 11) as u8));
    let buffer = device.upload(&numbers)?;
    for (length, pitch) in [(2, 3), (2, 5), (4, 5), (4, 6), (4, 8), (8, 11), (8, 12)] {
        let run = |start: usize| numbers[start..][..length].iter().map(|&x| u32::from(x));
        let dot = |row: usize| run(row * length).zip(run(row * pitch)).map(|(x, z)| x * z).sum();
        for run_time in [&[][..], &[0], &[0, 1]] {
            let view = |pitch: usize| {
                let layout = AnyLayout::new(&[rows, length], &[pitch as isize, 1], 0)?;
                View::new(&buffer, layout.specialized_except(run_time))
            };
            let results = AnyLayout::of((rows,))?.specialized_except(run_time);
            let mut y = device.zero_tensor::<u32, _>(results)?;
            device.map_axes((view(length)?, view(pitch)?, &mut y), [1], |(x, z, y)| {
                y.set((x.to::<u32>() * z.to::<u32>()).sum());
            })?;
            let expected: Vec<u32> = (0..rows).map(dot).collect();
            assert_eq!(device.read(&y)?, expected, "{length} in {pitch}, {run_time:?}");
        }
    }
    Ok(())
}

/// Each of many short columns times one vector. The weights keep the rows from being read as one run.
fn weighted_columns<D: Device>(device: &D, job: &Job) -> Result<Vec<f32>> {
    let weights = Vec::from_iter((0..job.shape[1]).map(|row| (row % 3) as f32));
    let weights = device.tensor(&weights, job.layout(&[1, job.shape[1], 1], &job.order)?)?;
    let (x, mut y) = (job.source(device)?, device.zero_tensor::<f32, _>(job.output(true)?)?);
    device.map_axes((&x, &weights, &mut y), [1], |(x, weight, y)| y.set((x * weight).sum()))?;
    device.read(&y)
}

fn a_warp_takes_several_rows_of_narrow_columns<D: Device>(device: &D) -> Result<()> {
    let shapes = [[9, 2100, 4], [5, 1500, 7], [2, 9000, 12]];
    for job in shapes.iter().flat_map(|shape| jobs(shape, &[0, 1, 2], &[1])) {
        let plan = explain(|device| weighted_columns(device, &job))?.remove(0);
        assert_eq!(plan.skeleton(), Skeleton::OuterReduce, "{plan}");
        let mut expected = vec![0.0; job.shape[0] * job.shape[2]];
        for (at, x) in device.read(&job.source(device)?)?.into_iter().enumerate() {
            expected[job.result_of(at)] += x * (at / job.shape[2] % job.shape[1] % 3) as f32;
        }
        assert_eq!(weighted_columns(device, &job)?, expected, "{job:?}");
    }
    Ok(())
}

/// Every loop is static, and yet the elements of each result are a run-time number.
fn results_in_another_order_from_a_batch_of_one<D: Device>(device: &D) -> Result<()> {
    let (depth, rows, columns) = (4, 48, 64);
    let numbers = Vec::from_iter((0..depth * rows * columns).map(|at| at as f32));
    let layout = AnyLayout::of((1, depth, rows, columns))?.specialized_except([0]);
    let transposed = AnyLayout::new(&[rows, columns], &[1, rows as isize], 0)?.specialized();
    let (x, mut y) = (device.tensor(&numbers, layout)?, device.zero_tensor::<f32, _>(transposed)?);
    device.map_axes((&x, &mut y), [0, 1], |(x, y)| y.set(x.max()))?;
    assert_eq!(device.read(&y)?, numbers[(depth - 1) * rows * columns..]);
    Ok(())
}

/// A kernel has a version of its round for each of several lengths.
fn rows_of_each_short_length<D: Device>(device: &D) -> Result<()> {
    let lengths = (2..=13).chain([16, 20, 32, 36, 64, 68, 128, 260]);
    lengths.into_iter().try_for_each(|length| {
        // Where rows are many, a thread has one to itself.
        let [_, rows] = jobs(&[40_000 / length, length], &[0, 1], &[1]);
        let [_, columns] = jobs(&[length, 64], &[0, 1], &[0]);
        rows.check(device).and(columns.check(device))
    })
}

on_every_device!(
    axes_that_are_apart,
    results_in_another_order,
    results_in_another_order_from_a_batch_of_one,
    rows_whose_last_pass_goes_through_a_box,
    windows_into_a_transposed_output,
    short_rows_beside_padded_ones,
    a_warp_takes_several_rows_of_narrow_columns,
    rows_of_each_short_length
);

#[test]
fn a_run_time_row_of_one_packet_has_a_kernel_for_its_length() -> Result<()> {
    let [_, job] = jobs(&[10_000, 4], &[0, 1], &[1]);
    assert_eq!(job.plan_of_a_sum()?.skeleton(), Skeleton::OuterReduce);
    Ok(())
}

#[test]
fn axes_that_are_apart_are_read_as_columns() -> Result<()> {
    for job in apart() {
        let plan = job.plan_of_a_sum()?;
        assert!(plan.skeleton() == Skeleton::OuterReduce && plan.lanes() == 4, "{plan}");
    }
    Ok(())
}

#[test]
fn a_block_takes_neighbouring_results() -> Result<()> {
    let [columns, _] = jobs(&[64, 4, 48], &[1, 2, 0], &[1]);
    let [rows, _] = jobs(&[9, 32, 50], &[2, 0, 1], &[1]);
    for (job, walk) in
        [(columns, "operand1 += i % 8 * 192 + i / 8 % 48 + "), (rows, "operand1 += i % 50 + ")]
    {
        let plan = job.plan_of_a_sum()?.to_string();
        assert!(plan.contains(walk), "{plan}");
    }
    Ok(())
}
