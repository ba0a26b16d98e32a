//! The plain loop is itself tested: it must know the stated values, and catch a call that is slightly wrong.

use tilex::Cpu;

use super::bounds::{Bounds, Span};
use super::case::{Case, Role};
use super::kind::Kind::{self, *};
use super::oracle::expect;
use super::program::Op::{self, *};
use super::program::Reduction::{self, *};
use super::properties::{PROPERTIES, Size};
use super::reduction_rules::reduce;
use super::signatures::call;
use super::step_rules::apply;
use crate::harness::random::Random;
use crate::harness::value::Value;

/// The small cases that have an element, and not many.
fn cases(seeds: u64) -> impl Iterator<Item = Case> {
    let small = PROPERTIES.iter().filter(|property| property.size == Size::Small);
    let all = small.flat_map(move |property| (0..seeds).map(|seed| property.case(seed)));
    all.filter(|case| (8..=1500).contains(&case.shape.iter().product::<usize>()))
}

fn real(x: f64) -> Bounds {
    Bounds::exact(Value::Real(x))
}

#[test]
fn a_span_holds_no_more_than_it_should() {
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    for (span, held, not_held) in [
        (Span::exact(0.0), 0.0, -0.0),
        (Span::NAN, nan, infinity),
        (Span::between(1.0, infinity), infinity, nan),
        (Span::exact(infinity).within_ulps(F32, 16.0), infinity, f32::MAX.into()),
        (Span::exact(1.0).within_ulps(F32, 2.0), 1.000_000_2, 1.000_000_3),
    ] {
        assert!(span.holds(held) && !span.holds(not_held), "{span}");
    }
}

#[test]
fn the_small_types_have_their_stated_codes() {
    let code = |kind: Kind, x: f64| kind.encode(Value::Real(x));
    assert_eq!(
        [1.0 / 1024.0, 3.0 / 1024.0, 1e9, -448.0].map(|x| code(E4m3, x)),
        [0, 2, 0x7E, 0xFE]
    );
    assert_eq!(
        [0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0, f64::NAN].map(|x| code(E2m1, x)),
        [0, 2, 2, 4, 4, 6, 6, 7]
    );
    assert_eq!([f64::INFINITY, 1.0 / 65_536.0].map(|x| code(E5m2, x)), [0x7B, 1]);
    assert_eq!([0.0, 1.0, -1.01, 1e300, f64::NAN].map(|x| code(E8m0, x)), [0, 127, 128, 254, 255]);
    assert_eq!([code(I4, -9.5), code(U4, 20.0), U4.encode(Value::Integer(20))], [8, 15, 4]);
}

#[test]
fn reductions_are_bounded_closely() {
    let long: Vec<_> = (0..100_000).map(|k| f64::from(k % 3)).collect();
    for (reduction, terms, right, wrong) in [
        (Sum, &long[..], 99_999.0, 99_999.01),
        (Sum, &[0.1, 0.2], 0.3, 0.300_001),
        (Mean, &[1.0, 2.0], 1.5, 1.500_001),
        (Product, &[2.0, 3.0, 7.0], 42.0, 42.000_1),
        (Max, &[-0.0, 0.0], 0.0, -0.0),
        (Variance(0), &[30_000.0, 30_100.0], 2500.0, 2500.1),
        (Variance(0), &[0.3; 7], 0.0, 1e-30),
        (Norm, &[3e30, 4e30], 5e30, 5.000_01e30),
        (LogSumExp, &[0.0, 0.0, f64::NEG_INFINITY], 2_f64.ln(), 0.693_16),
        (Softmax, &[1e30, 1e30], 0.5, 0.500_01),
        (LogSoftmax, &[f64::INFINITY, 0.0], f64::NAN, 0.0),
    ] {
        let terms: Vec<_> = terms.iter().map(|&x| real(x)).collect();
        let span = reduce(reduction, F32, F32, &terms, None)[0].real();
        assert!(span.holds(right) && !span.holds(wrong), "{reduction:?}: {span}");
    }
}

/// Whatever an operation gives for values within bounds must be within what it gives for the bounds.
#[test]
fn bounds_hold_what_their_values_give() {
    let random = &mut Random(5);
    let ends =
        [f64::NEG_INFINITY, -7.5, -1.0, -0.25, -0.0, 0.0, 0.5, 1.0, 3.0, 1e30, f64::INFINITY];
    let by_arity: [&[Op]; 3] = [
        &[Neg, Abs, Recip, Sqrt, Round, IsNan, IsFinite, To(U8), To(E8m0), To(F16), Rsqrt, Ln, Exp],
        &[Add, Sub, Mul, Div, Minimum, Maximum, CopySign, Eq, Ne, Lt, Ge],
        &[MulAdd, Clamp],
    ];
    for _ in 0..50_000 {
        let arity = random.within(1..=3);
        let mut drawn = [(); 3].map(|()| {
            let mut three = [(); 3].map(|()| random.pick(&ends) as f32 as f64);
            three.sort_by(f64::total_cmp);
            let span = Span::between(three[0], three[2]);
            let inside = if span.is_any() && random.one_in(2) { f64::NAN } else { three[1] };
            (Bounds::Real(span), real(inside))
        });
        (arity..3).for_each(|unused| drawn[unused] = drawn[0]);
        let op = random.pick(by_arity[arity - 1]);
        let [wide, narrow] =
            [drawn.map(|x| x.0), drawn.map(|x| x.1)].map(|x| apply(op, F32, F32, x));
        let shown = || drawn.map(|(bounds, value)| format!("{value} in {bounds}"));
        assert_eq!(wide.hull(narrow).to_string(), wide.to_string(), "{op:?} of {:?}", shown());
    }
}

#[test]
fn most_bounds_are_narrow_and_many_are_one_value() {
    let (mut outputs, mut narrow, mut exact) = (0.0, 0.0, 0.0);
    let is_narrow = |span: Span| {
        span.is_exact() || span.high - span.low < 0.01 * span.magnitude().clamp(0.01, 1e300)
    };
    for case in cases(24) {
        expect(&case, &mut |output, _, bounds| {
            let share = 1.0 / case.operands[output].place.offsets.len() as f64;
            outputs += share;
            exact += share * f64::from(bounds.is_exact());
            narrow += share
                * f64::from(match bounds {
                    Bounds::Integer(low, high) => high - low <= 1,
                    _ => is_narrow(bounds.parts().0) && is_narrow(bounds.parts().1),
                });
        });
    }
    assert!(narrow > 0.93 * outputs && exact > 0.5 * outputs, "{narrow} and {exact} of {outputs}");
}

/// The share of the cases in which the judge notices that the CPU ran a changed call.
fn share_caught(change: impl Fn(&mut Case, &mut Random) -> Option<()>) -> f64 {
    let random = &mut Random(7);
    let caught = cases(16).filter_map(|case| {
        let mut changed = case.clone();
        change(&mut changed, random)?;
        let mut buffers = call(&Cpu::new(), &changed).expect("a valid call");
        for (buffer, operand) in buffers.iter_mut().zip(&case.operands) {
            if operand.role == Role::In {
                buffer.clone_from(&operand.bytes);
            }
        }
        Some(case.judge(buffers).is_err())
    });
    let caught: Vec<_> = caught.collect();
    assert!(caught.len() >= 30, "only {} cases were changed", caught.len());
    caught.iter().filter(|&&caught| caught).count() as f64 / caught.len() as f64
}

#[test]
fn a_wrong_operation_is_mostly_caught() {
    let swap = |op| match op {
        Add | Mul => Some(Sub),
        Sub | Div => Some(Add),
        Reduce(Max) => Some(Reduce(Reduction::Min)),
        Reduce(Norm | LogSumExp | Variance(_)) => Some(Reduce(Mean)),
        _ => None,
    };
    let share = share_caught(|case, random| {
        let steps = &mut case.program.steps;
        let swaps: Vec<_> =
            (0..steps.len()).filter_map(|id| Some((id, swap(steps[id].op)?))).collect();
        let (id, op) = (!swaps.is_empty()).then(|| random.pick(&swaps))?;
        steps[id].op = op;
        Some(())
    });
    assert!(share > 0.75, "{share}");
}

#[test]
fn an_input_read_in_the_wrong_order_is_mostly_caught() {
    let share = share_caught(|case, random| {
        let index = random.below(case.operands.len());
        let input = case.operands[index].clone();
        let len = input.place.offsets.len();
        (input.role == Role::In
            && len > 4
            && case
                .operands
                .iter()
                .all(|other| other.shape != [1].repeat(case.shape.len()) || other.role == Role::In))
        .then(|| {
            case.operands[index] = input.clone().filled(|at| input.value((at + len / 2 + 1) % len))
        })
    });
    assert!(share > 0.7, "{share}");
}

#[test]
fn a_stray_write_and_a_missing_one_are_caught() {
    let mut missed = Vec::new();
    for case in cases(8) {
        let right = call(&Cpu::new(), &case).expect("a valid call");
        assert_eq!(case.judge(right.clone()), Ok(()));
        for (index, operand) in case.operands.iter().enumerate() {
            let mut buffers = right.clone();
            if operand.role == Role::In || operand.place.trail > 0 {
                *buffers[index].last_mut().expect("a byte") ^= 0x10;
                assert!(
                    case.judge(buffers).is_err_and(|fault| fault.contains("1 stray bytes")),
                    "{case}"
                );
            } else if right[index] != operand.bytes {
                buffers[index].clone_from(&operand.bytes);
                missed.push(case.judge(buffers).is_ok());
            }
        }
    }
    assert!(10 * missed.iter().filter(|&&missed| missed).count() < missed.len(), "{missed:?}");
}
