//! Formulas through the GPU's planner, and on the CPU against a plain loop. Each step gives an i64, so every result is exact.
#![no_main]

use tilex::{AnyLayout, ConvertTo, Cpu, Device, Output, Real, Result, Value, View, ViewMut, f16};
use tilex_fuzz::{Gpu, Input, allow_refusal, index_at, offsets, position_of};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&size, bytes)) = bytes.split_first() else { return };
    let input = &mut if size % 4 == 3 { Input::huge(bytes) } else { Input::small(bytes) };
    let types: [fn(&mut Input) -> Result<()>; 4] =
        [run::<f32, i32>, run::<i8, i8>, run::<f16, i64>, run::<f64, i16>];
    allow_refusal(input.pick(&types)(input));
});

const MOST_ELEMENTS: usize = 1 << 13;
const MOST_SPAN: usize = 1 << 17;
const INPUTS: usize = 3;
const OPERANDS: usize = INPUTS + 2;

/// An operation as a formula writes it, and as the host computes it.
type Binary = (fn(Value<i64>, Value<i64>) -> Value<i64>, fn(i64, i64) -> i64);
type Reduction = (fn(Value<i64>) -> Value<i64>, fn(&[i64]) -> i64);

const BINARIES: [Binary; 9] = [
    (|a, b| a + b, i64::wrapping_add),
    (|a, b| a - b, i64::wrapping_sub),
    (|a, b| a * b, i64::wrapping_mul),
    (|a, b| a / b, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
    (|a, b| a ^ b, |a, b| a ^ b),
    (|a, b| a.maximum(b), i64::max),
    (|a, b| a.lt(b).select(a, -b), |a, b| if a < b { a } else { b.wrapping_neg() }),
    (|a, b| (a.to::<f32>() / b.to::<f32>()).to::<i64>(), |a, b| (a as f32 / b as f32) as i64),
    (
        |a, b| (a.to::<u8>() + b.to::<u8>()).to::<i64>(),
        |a, b| (a as u8).wrapping_add(b as u8).into(),
    ),
];

const REDUCTIONS: [Reduction; 6] = [
    (|x| x.sum(), |x| x.iter().fold(0, |sum, &x| x.wrapping_add(sum))),
    (|x| x.max(), |x| *x.iter().max().unwrap()),
    (|x| x.to::<i8>().min().to::<i64>(), |x| x.iter().map(|&x| x as i8).min().unwrap().into()),
    (|x| x.argmin().to::<i64>(), |x| (0..x.len()).min_by_key(|&at| x[at]).unwrap() as i64),
    (|x| x.gt(7).count().to::<i64>(), |x| x.iter().filter(|&&x| x > 7).count() as i64),
    (
        |x| x.to::<u8>().to::<f32>().sum().to::<i64>(),
        |x| x.iter().map(|&x| i64::from(x as u8)).sum(),
    ),
];

/// A step uses earlier values by their number. The first values are the operands.
#[derive(Clone, Copy, Debug)]
enum Step {
    Number(i64),
    Position(usize),
    Binary(usize, [usize; 2]),
    Reduction(usize, usize),
}

#[derive(Debug)]
struct Call {
    shape: Vec<usize>,
    axes: Vec<usize>,
    layouts: Vec<AnyLayout>,
    steps: Vec<Step>,
    /// The value that each output is set to.
    sets: [usize; 2],
}

fn run<T, U>(input: &mut Input) -> Result<()>
where
    T: Real<Widened: Real>,
    U: Real<Widened: Real>,
    i64: ConvertTo<T> + ConvertTo<U>,
{
    let (gpu, call) = (Gpu::any(input), Call::any(input)?);
    let spans = Vec::from_iter(call.layouts.iter().map(AnyLayout::span));
    let len = call.layouts[0].len();
    allow_refusal(gpu.check(len, |device| {
        let [a, b] = [device.zeros::<T>(spans[0])?, device.zeros::<T>(spans[1])?];
        let (mut y, mut z) = (device.zeros::<U>(spans[3])?, device.zeros(spans[4])?);
        call.make::<_, T, U>(device, [&a, &b], &device.zeros(spans[2])?, &mut y, &mut z)
    }));
    if !(1..=MOST_ELEMENTS).contains(&len) || spans.iter().any(|&span| span > MOST_SPAN) {
        return Ok(());
    }

    let filled = |operand: usize| {
        (0..spans[operand]).map(move |place| ((place + operand) * 7919 % 101) as i64)
    };
    let [a, b] = [0, 1].map(|operand| Vec::<T>::from_iter(filled(operand).map(|x| x.convert())));
    let c = Vec::from_iter(filled(2).map(|x| x as u16));
    let (mut y, mut z) =
        (Vec::<U>::from_iter(filled(3).map(|x| x.convert())), Vec::from_iter(filled(4)));
    let outcome = call.make::<_, T, U>(&Cpu::new(), [&a, &b], &c, &mut y, &mut z);

    let mut memory = Vec::from_iter((0..OPERANDS).map(|operand| Vec::from_iter(filled(operand))));
    if outcome.is_ok() {
        call.plain_loop(&mut memory);
    }
    let expected = Vec::<U>::from_iter(memory[3].iter().map(|&x| x.convert()));
    assert!(y == expected && z == memory[4], "{call:?}: {outcome:?}");
    outcome
}

impl Call {
    fn any(input: &mut Input) -> Result<Call> {
        let shape = input.shape();
        let axes = Vec::from_iter((0..shape.len()).filter(|_| input.flag()));
        let mut layout = |operand| {
            let is_per_result = operand > INPUTS || (operand == INPUTS && input.below(4) == 3);
            let extent = |axis| match operand {
                1..INPUTS if input.flag() => 1,
                _ if is_per_result && axes.contains(&axis) => 1,
                _ => shape[axis],
            };
            let own = Vec::from_iter((0..shape.len()).map(extent));
            input.layout(&own, operand < INPUTS)
        };
        let layouts = (0..OPERANDS).map(&mut layout).collect::<Result<_>>()?;

        // Recent values are likelier, so that most steps count.
        let earlier = |input: &mut Input, count: usize| {
            let reach = input.pick(&[2, count]);
            count - 1 - input.below(reach)
        };
        let (mut steps, mut reductions) = (Vec::new(), vec![OPERANDS - 1]);
        for count in OPERANDS..OPERANDS + input.below(25) {
            let operands = [earlier(input, count), earlier(input, count)];
            steps.push(match input.below(8) {
                0..4 => Step::Binary(input.below(BINARIES.len()), operands),
                4 => Step::Number(input.stride() as i64),
                5 => Step::Position(input.below(shape.len().max(1))),
                _ => {
                    reductions.push(count);
                    Step::Reduction(input.below(REDUCTIONS.len()), operands[0])
                }
            });
        }
        let sets = [earlier(input, OPERANDS + steps.len()), input.pick(&reductions)];
        Ok(Call { shape, axes, layouts, steps, sets })
    }

    fn make<D: Device, T: Real<Widened: Real>, U: Real<Widened: Real>>(
        &self,
        device: &D,
        [a, b]: [&D::Buffer<T>; 2],
        c: &D::Buffer<u16>,
        y: &mut D::Buffer<U>,
        z: &mut D::Buffer<i64>,
    ) -> Result<()> {
        let layouts = &self.layouts;
        let (a, b, c) =
            (View::new(a, layouts[0])?, View::new(b, layouts[1])?, View::new(c, layouts[2])?);
        let (y, z) = (ViewMut::new(y, layouts[3])?, ViewMut::new(z, layouts[4])?);
        device.map_axes(
            (a, b, c, y, z),
            &self.axes[..],
            |(a, b, c, y, z): (_, _, _, Output<U>, Output<i64>)| {
                let mut values =
                    vec![a.to::<i64>(), b.to::<i64>(), c.to::<i64>(), y.get().to::<i64>(), z.get()];
                for &step in &self.steps {
                    values.push(match step {
                        Step::Number(number) => Value::from(number),
                        Step::Position(axis) => Value::position(axis).to::<i64>(),
                        Step::Binary(row, [a, b]) => BINARIES[row].0(values[a], values[b]),
                        Step::Reduction(row, x) => REDUCTIONS[row].0(values[x]),
                    });
                }
                y.set(values[self.sets[0]].to::<U>());
                z.set(values[self.sets[1]]);
            },
        )
    }

    /// Gives each value a column with an entry for each element of the whole shape.
    fn plain_loop(&self, memory: &mut [Vec<i64>]) {
        let indices =
            Vec::from_iter((0..self.layouts[0].len()).map(|at| index_at(&self.shape, at)));
        let positions = |shape: &[usize]| {
            let within =
                |index: &[usize]| Vec::from_iter(index.iter().zip(shape).map(|(i, n)| i % n));
            Vec::from_iter(indices.iter().map(|index| position_of(shape, &within(index))))
        };
        let places = Vec::from_iter(self.layouts.iter().map(|layout| {
            let (offsets, shape) = (offsets(layout), Vec::from_iter(layout.shape()));
            Vec::from_iter(positions(&shape).into_iter().map(|at| offsets[at] as usize))
        }));
        let results = positions(&Vec::from_iter(self.layouts[OPERANDS - 1].shape()));

        let load =
            |operand: usize| places[operand].iter().map(|&place| memory[operand][place]).collect();
        let mut values: Vec<Vec<i64>> = (0..OPERANDS).map(load).collect();
        for &step in &self.steps {
            values.push(match step {
                Step::Number(number) => vec![number; indices.len()],
                Step::Position(axis) => indices.iter().map(|index| index[axis] as i64).collect(),
                Step::Binary(row, [a, b]) => {
                    values[a].iter().zip(&values[b]).map(|(&a, &b)| BINARIES[row].1(a, b)).collect()
                }
                Step::Reduction(row, x) => {
                    let mut groups = vec![Vec::new(); self.layouts[OPERANDS - 1].len()];
                    results.iter().zip(&values[x]).for_each(|(&result, &x)| groups[result].push(x));
                    let totals =
                        Vec::from_iter(groups.iter().map(|group| REDUCTIONS[row].1(group)));
                    results.iter().map(|&result| totals[result]).collect()
                }
            });
        }
        for (operand, value) in (INPUTS..).zip(self.sets) {
            places[operand]
                .iter()
                .zip(&values[value])
                .for_each(|(&place, &x)| memory[operand][place] = x);
        }
    }
}
