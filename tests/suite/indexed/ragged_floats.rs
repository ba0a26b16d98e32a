//! The reductions of floats over random ragged rows, against loops in f64.

use tilex::{Device, Result, Value};

use super::case::{Verdict, for_each_seed};
use super::domain::Domain;
use super::memory::Memory;
use super::offsets::Offsets;
use crate::harness::random::Random;
use crate::random_layout::Baking;

/// A formula, whether it is per element, and the same on the host: of a row, a function of an element.
type Formula =
    (&'static str, bool, fn(Value<f32>) -> Value<f32>, fn(&[f64]) -> Box<dyn Fn(f64) -> f64>);

fn sum(row: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    row.iter().map(|&x| term(x)).sum()
}

fn mean(row: &[f64]) -> f64 {
    sum(row, |x| x) / row.len() as f64
}

fn max(row: &[f64]) -> f64 {
    row.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

fn variance(row: &[f64], correction: usize) -> f64 {
    let (mean, freedom) = (mean(row), row.len().saturating_sub(correction));
    sum(row, |x| (x - mean).powi(2)) / freedom as f64
}

macro_rules! formulas {
    ($(|$x:ident| $formula:expr, |$row:ident| $of_row:expr $(, |$y:ident, $result:ident| $each:expr)?;)*) => {
        [$((stringify!($formula), false $(|| !stringify!($each).is_empty())?, |$x| $formula, |$row| {
            let result = $of_row;
            Box::new(move |_element| {
                $(let result = (|$y: f64, $result: f64| $each)(_element, result);)?
                result
            })
        })),*]
    };
}

const FORMULAS: [Formula; 14] = formulas! {
    |x| x.sum(), |row| sum(row, |x| x);
    |x| x.softmax(), |row| sum(row, f64::exp), |x, total| x.exp() / total;
    |x| x.mean(), |row| mean(row);
    |x| x.max(), |row| max(row);
    |x| x.min(), |row| row.iter().copied().fold(f64::INFINITY, f64::min);
    |x| x.variance(0), |row| variance(row, 0);
    |x| x.variance(1), |row| variance(row, 1);
    |x| x.norm(), |row| sum(row, |x| x * x).sqrt();
    |x| x.to::<f64>().norm().to::<f32>(), |row| sum(row, |x| x * x).sqrt();
    |x| x.log_sum_exp(), |row| sum(row, f64::exp).ln();
    |x| (x - x.max()).exp().sum(), |row| if row.is_empty() { 0.0 } else { sum(row, f64::exp) / max(row).exp() };
    |x| (x.softmax() * x).sum(), |row| sum(row, |x| x.exp() * x) / sum(row, f64::exp).max(1.0);
    |x| x.log_softmax(), |row| sum(row, f64::exp).ln(), |x, logarithm| x - logarithm;
    |x| x * (x * x).mean().rsqrt(), |row| sum(row, |x| x * x) / row.len() as f64, |x, mean| x / mean.sqrt();
};

fn run<D: Device>(device: &D, domain: &Domain, formula: Formula, random: &mut Random) -> Verdict {
    let (name, per_element, recorded, plain) = formula;
    let (baking, frame) = (Baking::new(random), domain.frame(true, |_| true));
    let target = domain.output(per_element).expect("no axis before the rows");
    let offsets = Offsets::draw(domain, baking, random);
    let mut input = Memory::draw(&frame.shape(), 32, false, baking, random);
    input.fill(|_| (0.5 + 4.0 * random.fraction() as f32).to_bits().into());
    let mut output = Memory::draw(&target.shape(), 32, true, baking, random);

    let (ends, x, mut y) =
        (offsets.memory.upload(device)?, input.upload(device)?, output.upload(device)?);
    let (x, axes) = (offsets.cut(&ends, x.view::<f32>()), &domain.reduced[..]);
    match target.is_ragged {
        true => device.map_axes((x, offsets.cut(&ends, y.view_mut::<f32>())), axes, |(x, y)| {
            y.set(recorded(x))
        }),
        false => device.map_axes((x, y.view_mut::<f32>()), axes, |(x, y)| y.set(recorded(x))),
    }?;
    let found = output.download(device, &y)?;

    let number = |memory: &Memory, position| f64::from(f32::from_bits(memory.get(position) as u32));
    let context = || format!("{name} of {} {}", domain.describe(), input.place.describe());
    for (result, members) in domain.results.iter().zip(&domain.members) {
        let indices: Vec<_> = members.iter().map(|&element| &domain.elements[element]).collect();
        let row: Vec<_> =
            indices.iter().map(|index| number(&input, domain.position(&frame, index))).collect();
        let each = plain(&row);
        let written =
            if per_element { indices.into_iter().zip(row).collect() } else { vec![(result, 0.0)] };
        for (index, element) in written {
            let position = domain.position(&target, index);
            let (got, expected) = (number(&found, position), each(element));
            // Only a logarithm and a variance can be near 0 by cancelling.
            let floor = if name.contains("log") || name.contains("variance") { 1.0 } else { 0.0 };
            let is_near =
                (got - expected).abs() <= 2e-5 * expected.abs().max(floor) && expected.is_finite();
            if !(is_near || got == expected || got.is_nan() && expected.is_nan()) {
                return Err(format!("{}: {got} at {index:?}, and not {expected}", context()).into());
            }
            output.set(position, found.get(position));
        }
    }
    output.compare(&found).map_err(|fault| format!("{}: {fault}", context()).into())
}

fn check<D: Device>(device: &D, cost: u64, budgets: &[usize]) -> Result<()> {
    for_each_seed("ragged floats", cost, |seed, mut random| {
        let budget = random.pick(budgets);
        let domain = std::iter::repeat_with(|| Domain::ragged(budget, &mut random))
            .find(|domain| domain.places() == Some(1) && domain.reduced.contains(&1))
            .expect("the draws never end");
        run(device, &domain, FORMULAS[seed as usize % FORMULAS.len()], &mut random)
    });
    Ok(())
}

fn reductions_of_ragged_floats<D: Device>(device: &D) -> Result<()> {
    check(device, 1, &[20, 500, 4000])
}

fn reductions_of_long_ragged_floats<D: Device>(device: &D) -> Result<()> {
    check(device, 24, &[200_000])
}

on_every_device!(reductions_of_ragged_floats, reductions_of_long_ragged_floats);
