//! Small calls on the CPU, against a plain loop. The values are small integers, so every result is exact.
#![no_main]

use tilex::op::{self, ReductionInto, ReductionOp, Transform};
use tilex::{ConvertTo, Cpu, Device, Element, Result, View, ViewMut, f16};
use tilex_fuzz::{Input, allow_refusal, index_at, offsets, position_of};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let input = &mut Input::small(bytes);
    let types: [fn(&mut Input) -> Result<()>; 7] = [
        run::<f32, f32>,
        run::<i8, i8>,
        run::<i16, i16>,
        run::<i64, i64>,
        run::<f16, u32>,
        run::<f32, i64>,
        run::<i8, f64>,
    ];
    allow_refusal(input.pick(&types)(input));
});

const MOST_ELEMENTS: usize = 1 << 14;
const MOST_SPAN: usize = 1 << 17;

fn reduce(reduction: ReductionOp, values: &[i64]) -> i64 {
    let first = |wanted| values.iter().position(|value| Some(value) == wanted).unwrap() as i64;
    match reduction {
        ReductionOp::Sum => values.iter().sum(),
        ReductionOp::Max => *values.iter().max().unwrap(),
        ReductionOp::Min => *values.iter().min().unwrap(),
        ReductionOp::ArgMax => first(values.iter().max()),
        _ => first(values.iter().min()),
    }
}

fn run<T: Element, U: Element>(input: &mut Input) -> Result<()>
where
    i64: ConvertTo<T> + ConvertTo<U>,
    op::Identity: Transform<T, U>,
    ReductionOp: ReductionInto<T, U>,
{
    use ReductionOp::*;
    let reduction = input.pick(&[Sum, Max, Min, ArgMax, ArgMin]);
    let (from, axes, to) = input.call()?;
    if from.len().max(to.len()) > MOST_ELEMENTS || from.span().max(to.span()) > MOST_SPAN {
        return Ok(());
    }
    let value = |place: usize| (place * 7919 % 101) as i64;
    let memory: Vec<T> = (0..from.span()).map(|place| value(place).convert()).collect();
    let mut expected: Vec<U> = vec![113_i64.convert(); to.span()];
    let mut found = expected.clone();
    let (source, destination) = (View::new(&memory, from)?, ViewMut::new(&mut found, to)?);
    let outcome = match &axes {
        Some(axes) => Cpu::new().reduce_axes(reduction, source, &axes[..], destination),
        None => Cpu::new().transform(op::Identity, source, destination),
    };

    if outcome.is_ok() {
        let (shape, kept): (Vec<_>, Vec<_>) = (from.shape().collect(), to.shape().collect());
        let mut groups = vec![Vec::new(); to.len()];
        for (position, place) in offsets(&from).into_iter().enumerate() {
            let mut index = index_at(&shape, position);
            axes.iter().flatten().rev().for_each(|&axis| _ = index.remove(axis));
            groups[position_of(&kept, &index)].push(value(place as usize));
        }
        for (group, place) in groups.iter().zip(offsets(&to)) {
            let result = if axes.is_some() { reduce(reduction, group) } else { group[0] };
            expected[place as usize] = result.convert();
        }
    }
    assert!(found == expected, "{reduction} over {axes:?} from {from:?} to {to:?}: {outcome:?}");
    outcome
}
