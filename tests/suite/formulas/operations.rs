//! Each operation on the edge cases of each type. Where the rules fix the bits, so does the plain loop.

use tilex::{Device, Result};

use super::case::{Case, Operand, Role, check_all};
use super::kind::Kind::{self, *};
use super::kind::{INTEGERS, NARROW_FLOATS, power_of_two};
use super::program::Op::{self, *};
use super::program::{Id, Program, Reduction};
use super::signatures::UNIFORM_OUTPUTS;
use crate::harness::random::Random;
use crate::harness::value::Value;
use crate::plain_loop::Place;

fn edges(kind: Kind) -> Vec<Value> {
    if kind.is_integer() {
        let ((least, greatest), width) = (kind.range(), kind.bits() as i128);
        let small = [0, 1, 2, 3, 4, 5, 9, 40, 200, width - 1, width, width + 1, 32, 256, 1 << 32];
        let large =
            [least, least + 1, greatest - 1, greatest, greatest / 2 + 1, (1 << 24) + (1 << 16) + 1];
        let all = small.into_iter().flat_map(|n| [n, -n]).chain(large);
        return all.map(|n| Value::Integer(kind.wrap(n))).collect();
    }
    let (step, least, normal, greatest) = match kind.part() {
        F32 => (
            f32::EPSILON.into(),
            f32::from_bits(1).into(),
            f32::MIN_POSITIVE.into(),
            f32::MAX.into(),
        ),
        _ => (f64::EPSILON, f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX),
    };
    if kind.is_complex() {
        let parts =
            [0.0, -0.0, 1.0, -3.0, 4.0, 0.1, least, greatest / 2.0, f64::INFINITY, f64::NAN];
        return parts.iter().flat_map(|&re| parts.map(|im| Value::Complex(re, im))).collect();
    }
    let plain = [0.0, 0.1, 0.5, 0.75, 1.0, 1.5, 2.5, 3.0, 12.0, 41.0, 82.0, 127.5, 300.0, 65_520.0];
    let close = [0.5 - step / 4.0, 1.0 + step, 2.0 - step, 0.5 / step + 0.5, 1.0 / step + 1.0];
    let tiny = [least, 3.0 * least, normal - least, normal, normal.sqrt()];
    let huge = [power_of_two(31), power_of_two(63), 1e30, greatest / 3.0, greatest, f64::INFINITY];
    let all = [&plain[..], &close, &tiny, &huge].concat().into_iter().flat_map(|x| [x, -x]);
    all.chain([f64::NAN]).map(Value::Real).collect()
}

/// How the second operand meets the first, which is always a whole matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Second {
    Whole,
    /// One for each row of a `map`.
    Broadcast,
    /// One for each result, along this axis.
    PerResult(usize),
}

/// Writes one output's value, from the three inputs.
type Recipe<'a> = Box<dyn Fn(&mut Program, [Id; 3]) -> Id + 'a>;

/// Each of `firsts` with each of `seconds`, through as many recipes at once as a call has outputs.
fn cases(
    kind: Kind,
    [firsts, seconds]: [&[Value]; 2],
    second: Second,
    recipes: &[Recipe],
) -> Vec<(String, Case)> {
    let (columns, rows) = (firsts.len(), seconds.len());
    let across = second == Second::PerResult(0);
    let turned = |rows, columns| if across { vec![columns, rows] } else { vec![rows, columns] };
    let operand = |role, columns: usize| {
        let place = match across {
            true => Place::dense(&[columns, rows]),
            false => Place::dense(&[rows, columns]),
        };
        Operand::new(role, kind, &turned(rows, columns), place)
    };
    let input = |columns: usize, value: &dyn Fn(usize, usize) -> Value| {
        operand(Role::In, columns).filled(|at| match across {
            true => value(at % rows, at / rows),
            false => value(at / columns, at % columns),
        })
    };
    let mut operands = vec![
        input(columns, &|_, column| firsts[column]),
        input(if second == Second::Whole { columns } else { 1 }, &|row, _| seconds[row]),
        input(columns, &|row, column| firsts[(7 * row + 3 * column) % columns]),
    ];
    operands.resize(3 + UNIFORM_OUTPUTS, operand(Role::Out, columns));

    let case = |recipes: &[Recipe]| {
        let mut program = Program::default();
        let inputs = [0, 1, 2].map(|index| program.operand(index, kind));
        let write = |recipe: &Recipe| match recipe(&mut program, inputs) {
            value if program.kind(value) == Bool => program.push(To(kind), &[value]),
            value => value,
        };
        let values: Vec<_> = recipes.iter().map(write).collect();
        program.sets = (3..operands.len()).zip(values.into_iter().cycle()).collect();
        let axes = if let Second::PerResult(axis) = second { Some(vec![axis]) } else { None };
        let case = Case { program, shape: turned(rows, columns), axes, operands: operands.clone() };
        (format!("{kind:?}, {second:?}"), case)
    };
    recipes.chunks(UNIFORM_OUTPUTS).map(case).collect()
}

fn on_edges(kind: Kind, second: Second, recipes: &[Recipe]) -> Vec<(String, Case)> {
    cases(kind, [&edges(kind), &edges(kind)], second, recipes)
}

/// The operations of one, two and three operands.
fn plain(by_arity: [&[Op]; 3]) -> Vec<Recipe<'static>> {
    let recipe = |op: Op, arity: usize| -> Recipe {
        Box::new(move |p, inputs| p.push(op, &inputs[..arity]))
    };
    (1..)
        .zip(by_arity)
        .flat_map(|(arity, ops)| ops.iter().map(move |&op| recipe(op, arity)))
        .collect()
}

fn of_reals(kind: Kind) -> Vec<Recipe<'static>> {
    let binary = [Add, Sub, Mul, Div, Eq, Ne, Lt, Le, Gt, Ge, Minimum, Maximum];
    let mut recipes = plain([&[Neg, Abs], &binary, &[]]);
    recipes.push(Box::new(|p, [x, a, b]| {
        let (low, high) = (p.push(Minimum, &[a, b]), p.push(Maximum, &[a, b]));
        p.push(Clamp, &[x, low, high])
    }));
    recipes.push(Box::new(move |p, [a, b, _]| {
        let bits = [a, b].map(|x| p.push(ToBits, &[x]));
        let mixed = p.push(Xor, &bits);
        p.push(FromBits(kind), &[mixed])
    }));
    recipes.push(Box::new(|p, [a, b, c]| {
        let less = p.push(Lt, &[a, b]);
        p.push(Select, &[less, a, c])
    }));
    recipes
}

fn integers<D: Device>(device: &D) -> Result<()> {
    for kind in INTEGERS {
        let mut recipes = of_reals(kind);
        recipes.extend(plain([&[Not], &[Rem, And, Or, Xor, Shl, Shr], &[]]));
        check_all(device, on_edges(kind, Second::Whole, &recipes));
        let by_rows = plain([&[], &[Div, Rem, Shl, Shr], &[]]);
        check_all(device, on_edges(kind, Second::PerResult(1), &by_rows));
    }
    Ok(())
}

fn floats<D: Device>(device: &D) -> Result<()> {
    let exact = [Recip, Sqrt, Floor, Ceil, Trunc, Round, IsNan, IsFinite];
    let elementary = [Rsqrt, Exp, Exp2, ExpM1, Ln, Log2, Ln1p, Sin, Cos, Tanh, Erf];
    let unary = [&exact[..], &elementary, &[Sigmoid, Silu, Gelu, GeluTanh]].concat();
    let all = [F32, F64].map(|kind| {
        let mut recipes = of_reals(kind);
        recipes.extend(plain([&unary, &[CopySign, Powf], &[MulAdd]]));
        // Only `mul_add` and a sum may fuse.
        recipes.push(Box::new(|p, [a, b, _]| {
            let (product, square) = (p.push(Mul, &[a, b]), p.push(Mul, &[a, a]));
            p.push(Sub, &[product, square])
        }));
        on_edges(kind, Second::Whole, &recipes)
    });
    check_all(device, all.concat());
    Ok(())
}

fn complex_numbers<D: Device>(device: &D) -> Result<()> {
    let mut recipes =
        plain([&[Neg, Abs, Conj, Re, Im, NormSqr], &[Add, Sub, Mul, Div, Eq, Ne], &[]]);
    recipes.push(Box::new(|p, [a, b, _]| {
        let parts = [p.push(Im, &[a]), p.push(Re, &[b])];
        p.push(FromParts, &parts)
    }));
    recipes.push(Box::new(|p, [a, b, _]| {
        let factor = p.push(Re, &[b]);
        p.push(Scale, &[a, factor])
    }));
    recipes.push(Box::new(|p, [a, b, c]| {
        let equal = p.push(Eq, &[a, b]);
        p.push(Select, &[equal, a, c])
    }));
    recipes.extend(plain([&[To(C32), To(C64)], &[], &[]]));
    check_all(device, [C32, C64].map(|kind| on_edges(kind, Second::Whole, &recipes)).concat());
    Ok(())
}

fn bools<D: Device>(device: &D) -> Result<()> {
    let recipe = |(op, arity): (Op, usize)| -> Recipe {
        Box::new(move |p, inputs| {
            let truths = inputs.map(|x| p.with(Gt, x, 2.0));
            p.push(op, &truths[..arity])
        })
    };
    let ops = [(And, 2), (Or, 2), (Xor, 2), (Not, 1), (Select, 3)].into_iter();
    let numbers = INTEGERS.into_iter().chain([F16, F32, F64]).map(|kind| (To(kind), 1));
    let recipes: Vec<_> = ops.chain(numbers).map(recipe).collect();
    check_all(device, on_edges(I32, Second::Whole, &recipes));
    Ok(())
}

/// Each type is reached from the widest of its family, and each result is stored as that.
fn conversions<D: Device>(device: &D) -> Result<()> {
    let targets = [&INTEGERS[..], &NARROW_FLOATS, &[I4, U4, F32, F64]].concat();
    for (widest, sources) in [(I64, &INTEGERS[..]), (F64, &[F32, F64])] {
        let recipe = |from: Kind, to: Kind| -> Recipe {
            Box::new(move |p, [x, ..]| {
                let x = p.push(To(from), &[x]);
                p.push(To(to), &[x])
            })
        };
        let pairs =
            sources.iter().flat_map(|&from| targets.iter().map(move |&to| recipe(from, to)));
        let values: Vec<_> = sources.iter().flat_map(|&kind| edges(kind)).collect();
        check_all(
            device,
            cases(widest, [&values, &values[..1]], Second::Whole, &pairs.collect::<Vec<_>>()),
        );
    }
    Ok(())
}

/// A divisor that many elements share invites a reciprocal, which must not show.
fn division_by_a_shared_divisor<D: Device>(device: &D) -> Result<()> {
    let random = &mut Random(1);
    for kind in [F32, F64] {
        let mut values = |count| {
            let mut all = edges(kind);
            for _ in 0..count {
                all.push(kind.decode(random.bits().into()));
                all.push(Value::Real(random.bits() as f64 / 1e18));
            }
            all
        };
        let values = [&values(65)[..], &values(20)];
        let by_operand = plain([&[], &[Div], &[]]);
        let by_result: [Recipe; 1] = [Box::new(|p, [x, divisor, _]| {
            let always = p.push(Eq, &[x, x]);
            let spread = p.push(Select, &[always, divisor, divisor]);
            let divisor = p.reduce(Reduction::Max, spread);
            p.push(Div, &[x, divisor])
        })];
        let mut all = cases(kind, values, Second::Broadcast, &by_operand);
        for second in [Second::PerResult(0), Second::PerResult(1)] {
            all.extend(
                [&by_operand[..], &by_result].map(|by| cases(kind, values, second, by)).concat(),
            );
        }
        let by_number = |&divisor: &Value| -> Recipe {
            Box::new(move |p, [x, ..]| p.with(Div, x, divisor.parts().0))
        };
        let by_numbers: Vec<_> = values[1].iter().map(by_number).collect();
        all.extend(cases(kind, [values[0], &values[1][..1]], Second::Whole, &by_numbers));
        check_all(device, all);
    }
    Ok(())
}

/// Rows of three values, most of them edge cases, along either axis.
fn reductions<D: Device>(device: &D) -> Result<()> {
    use Reduction::*;
    let of_integers = [Sum, Product, Mean, Max, Min, ArgMax];
    let of_floats = [ArgMin, Variance(0), Norm, LogSumExp, Softmax, LogSoftmax];
    let tests =
        [(I8, 1), (U16, 0), (I32, 0), (U32, 1), (I64, 1), (U64, 0), (F32, 0), (F32, 1), (F64, 1)];
    for (kind, axis) in tests {
        let (values, random) = (edges(kind), &mut Random(2));
        let recipe = |&reduction: &Reduction| -> Recipe {
            Box::new(move |p, [x, ..]| {
                let result = p.reduce(reduction, x);
                // A position may be refused by a type that cannot hold it.
                p.push(To(kind), &[result])
            })
        };
        let more = if kind.is_float() { &of_floats[..] } else { &[] };
        let recipes: Vec<_> = of_integers.iter().chain(more).map(recipe).collect();
        let rows = vec![values[0]; 2000];
        let mut all = cases(kind, [&values[..3], &rows], Second::PerResult(axis), &recipes);
        for (_, case) in &mut all {
            let edgy = |_| if random.one_in(3) { Value::Integer(2) } else { random.pick(&values) };
            case.operands[0] = case.operands[0].clone().filled(edgy);
        }
        check_all(device, all);
    }
    Ok(())
}

on_every_device!(
    each_architecture:
    integers,
    floats,
    complex_numbers,
    bools,
    conversions,
    division_by_a_shared_divisor,
    reductions
);
