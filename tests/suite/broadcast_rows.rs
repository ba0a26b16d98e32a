//! Maps of short or misaligned rows beside an operand that is broadcast, against plain loops.

use tilex::{AnyLayout, Complex, Device, Result, Value, View, ViewMut, explain, f16};

/// Planes of rows, the extents of the small operand, and the elements before the input and before the output.
#[derive(Clone, Copy, Debug)]
struct Job {
    shape: [usize; 3],
    small: [usize; 3],
    leads: [usize; 2],
    is_baked: bool,
}

fn jobs() -> impl Iterator<Item = Job> {
    let shapes = [[1, 701, 3], [2, 301, 21], [3, 200, 4], [1, 131, 197], [150, 7, 3]];
    let smalls =
        |[planes, rows, columns]: [usize; 3]| [[1, 1, columns], [planes, 1, columns], [1, rows, 1]];
    let pairs = shapes.into_iter().flat_map(move |shape| smalls(shape).map(|small| (shape, small)));
    pairs.zip([[0, 0], [1, 1], [3, 6], [0, 0], [0, 5]].into_iter().cycle()).flat_map(
        |((shape, small), leads)| {
            [true, false].map(|is_baked| Job { shape, small, leads, is_baked })
        },
    )
}

/// Whole numbers from -30 to 30, so that every result is exact.
fn numbers(len: usize, seed: usize) -> Vec<f32> {
    Vec::from_iter((seed..seed + len).map(|at| (((at * 2_654_435_761) >> 11) % 61) as f32 - 30.0))
}

impl Job {
    fn len(&self) -> usize {
        self.shape.iter().product()
    }

    fn layout(&self, shape: [usize; 3]) -> Result<AnyLayout> {
        let layout = AnyLayout::of((shape.iter().product::<usize>(),))?.split(0, &shape[..])?;
        Ok(if self.is_baked { layout.specialized() } else { layout })
    }

    /// The small operand's element at a row-major index of the whole shape, and that index's column.
    fn weight_and_column(&self, weights: &[f32], index: usize) -> (f32, f32) {
        let ([_, rows, columns], [a, b, c]) = (self.shape, self.small);
        let [plane, row, column] =
            [index / columns / rows, index / columns % rows, index % columns];
        (weights[(plane % a * b + row % b) * c + column % c], column as f32)
    }

    /// The buffers of `x * w` as saturated bytes, and of `x + w - column` in place.
    fn run<D: Device>(&self, device: &D) -> Result<(D::Buffer<i8>, D::Buffer<f16>)> {
        let ([from, to], whole) = (self.leads, self.layout(self.shape)?);
        let halves = numbers(from + self.len(), 0).into_iter().map(f16::from_f32);
        let mut x = device.upload(&Vec::from_iter(halves))?;
        let w =
            device.tensor(&numbers(self.small.iter().product(), 7), self.layout(self.small)?)?;
        let mut y = device.upload(&vec![99_i8; to + self.len() + 1])?;
        let operands =
            (View::with_offset(&x, from, whole)?, &w, ViewMut::with_offset(&mut y, to, whole)?);
        device.map(operands, |(x, w, y)| y.set((x * w).round()))?;
        device.map((ViewMut::with_offset(&mut x, from, whole)?, &w), |(x, w)| {
            x.set(x.get() + w - Value::position(2).to::<f32>())
        })?;
        Ok((y, x))
    }
}

fn each_element_meets_its_own_weight<D: Device>(device: &D) -> Result<()> {
    for job in jobs() {
        let ([from, to], (bytes, halves)) = (job.leads, job.run(device)?);
        let (mut sums, weights) =
            (numbers(from + job.len(), 0), numbers(job.small.iter().product(), 7));
        let mut products = vec![99; to + job.len() + 1];
        for index in 0..job.len() {
            let (weight, column) = job.weight_and_column(&weights, index);
            products[to + index] = (sums[from + index] * weight) as i8;
            sums[from + index] += weight - column;
        }
        assert!(device.download(&bytes)? == products, "the products of {job:?}");
        let found = device.download(&halves)?.into_iter().map(f16::to_f32);
        assert!(found.eq(sums), "the sums of {job:?}");
    }
    Ok(())
}

/// Such a packet has one lane.
fn elements_of_sixteen_bytes<D: Device>(device: &D) -> Result<()> {
    let number = |at: usize| Complex::new(at as f64, 1.0);
    let mut x = device.tensor(&Vec::from_iter((0..900).map(number)), (300, 3))?;
    let w = device.tensor(&[0, 1, 2].map(number), (3,))?;
    device.map((&mut x, &w), |(x, w)| x.set(x.get() + w))?;
    assert!(device.read(&x)?.into_iter().eq((0..900).map(|at| number(at) + number(at % 3))));
    Ok(())
}

on_every_device!(each_architecture: each_element_meets_its_own_weight, elements_of_sixteen_bytes);

#[test]
fn rows_that_follow_each_other_are_streamed_as_one_run() -> Result<()> {
    let mut spliced = 0;
    for job in jobs() {
        let calls = explain(|device| job.run(device).map(drop))?;
        spliced += calls.iter().filter(|call| call.to_string().contains("Spliced:")).count();
    }
    assert!(spliced > jobs().count(), "only {spliced} calls were");
    Ok(())
}
