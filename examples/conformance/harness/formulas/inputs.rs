//! The inputs that each kind of operation gets.

use std::f64::consts::FRAC_PI_2;

use super::Effort;
use crate::harness::data::{assorted, edges};
use crate::harness::random::Random;
use crate::harness::value::{Bits, Type, Value as Number};

fn real(of: Type, x: f64) -> Bits {
    of.encode(Number::Real(x))
}

/// Uniform in `[-1, 1)`, with every bit.
fn signed_fraction(random: &mut Random) -> f64 {
    random.bits().cast_signed() as f64 / 2_f64.powi(63)
}

/// The operands of an elementwise operation.
#[derive(Clone, Copy)]
pub enum Operands {
    /// So many, of every sort.
    Assorted(usize),
    /// One, spread densely over a float's whole range.
    Dense,
    /// A dense base, and an exponent that mostly keeps the power in range.
    Power,
}

impl Operands {
    /// One list for each operand.
    pub fn draw(self, of: Type, effort: Effort, random: &mut Random) -> Vec<Vec<Bits>> {
        let first = match (self, of) {
            _ if of.size() <= 2 && 1 << of.width() <= effort.values => {
                (0..1 << of.width()).cycle().take(effort.values).collect()
            }
            (Operands::Dense | Operands::Power, Type::F32) => dense(of, effort.singles, random),
            (Operands::Dense | Operands::Power, Type::F64) => dense(of, effort.doubles, random),
            _ => [edges(of.part()), assorted(of, effort.values, random)].concat(),
        };
        let others = match self {
            Operands::Assorted(arity) => {
                (1..arity).map(|_| assorted(of, first.len(), random)).collect()
            }
            Operands::Dense => vec![],
            Operands::Power => vec![first.iter().map(|&x| exponent(of, x, random)).collect()],
        };
        let mut all = [vec![first], others].concat();
        let specials = specials(of);
        for (operand, list) in all.iter_mut().enumerate() {
            for (index, &x) in specials.iter().enumerate() {
                let row = specials.iter().map(|&y| [x, y, specials[index / 2]][operand]);
                list.extend(row);
            }
        }
        all
    }
}

/// The values of which every pair is tried.
fn specials(of: Type) -> Vec<Bits> {
    let (part, width) = (of.part(), of.width() as f64);
    let both_signs = |list: &[f64]| -> Vec<Bits> {
        list.iter().flat_map(|&x| [real(part, x), real(part, -x)]).collect()
    };
    if of.is_complex() {
        let parts =
            [both_signs(&[0.0, 2.0]), vec![real(part, f64::INFINITY), real(part, f64::NAN)]];
        let parts = parts.concat();
        return parts
            .iter()
            .flat_map(|re| parts.iter().map(move |im| re | im << part.width()))
            .collect();
    }
    let list = [0.0, 0.5, 1.0, 2.0, 3.0, width - 1.0, width, 1e30, f64::INFINITY, f64::NAN];
    [both_signs(&list), vec![1]].concat()
}

/// Half are spread evenly over the bit patterns, and half lie where functions bend, overflow or vanish.
fn dense(of: Type, count: usize, random: &mut Random) -> Vec<Bits> {
    let mut all = edges(of);
    // The angles of each type that are nearest to a multiple of π/2.
    let hardest = [16_367_173.0 * 2_f64.powi(72), 6_381_956_970_095_103.0 * 2_f64.powi(797)];
    all.extend(hardest.map(|angle| real(of, angle)));
    let stride = (1 << of.width()) / (count / 2) as Bits;
    for index in 0..count / 2 {
        all.push(index as Bits * stride + Bits::from(random.bits()) % stride);
        let (x, power) = (signed_fraction(random), 2_f64.powi(random.below(44) as i32));
        let reach =
            if of == Type::F32 { [11.0, 15.0, 110.0, 155.0] } else { [22.0, 39.0, 760.0, 1080.0] };
        let x = match index % 8 {
            0 => x * 2.0,
            1 => 1.0 + x / power,
            2 => (x * power).round() * FRAC_PI_2,
            3 => x * power / 2_f64.powi(22),
            band => x * reach[band - 4],
        };
        all.push(real(of, x));
    }
    all
}

fn exponent(of: Type, base: Bits, random: &mut Random) -> Bits {
    let base = of.decode(base).parts().0;
    let y = signed_fraction(random) * if of == Type::F64 { 750.0 } else { 105.0 } / base.abs().ln();
    real(of, if base < 0.0 && !random.one_in(8) { y.round() } else { y })
}

/// The terms of a reduction. Those that it rounds do not cancel, so that the result's own ULP is a fair unit.
#[derive(Clone, Copy)]
pub enum Terms {
    /// Of every sort, with a NaN only in every fourth row.
    Assorted,
    /// Odd integers, whose wrapping product is never 0.
    Odd,
    NearOne,
    /// Zeros, but for about one in each row.
    Sparse,
    /// With a mean of up to 1,000 deviations.
    Offset,
    /// With squares that overflow or vanish, in a type that has the range.
    Scaled,
    /// With a large mean, and some masked by -∞.
    Logits,
}

impl Terms {
    pub fn draw(self, of: Type, (rows, length): (usize, usize), random: &mut Random) -> Vec<Bits> {
        let mut pool = assorted(of, 509, random);
        pool.retain(|&bits| !of.decode(bits).is_nan());
        let scale = 2_f64.powi(match of {
            Type::F16 => 10,
            Type::F64 => 900,
            _ => 100,
        });
        let term = |index: usize| {
            let (row, x) = (index / length, signed_fraction(random));
            match self {
                Terms::Assorted if row % 4 == 3 && random.one_in(length / 2) => real(of, f64::NAN),
                Terms::Assorted => random.pick(&pool),
                Terms::Odd => random.pick(&pool) | 1,
                Terms::NearOne if of.is_complex() => {
                    of.encode(Number::Complex(1.0 + x / 8.0, signed_fraction(random) / 8.0))
                }
                Terms::NearOne => real(of, 1.0 + x / 8.0),
                Terms::Sparse => real(of, f64::from(row % 2 == 1 && random.one_in(length / 2))),
                Terms::Offset => real(of, x * 8.0 + [0.0, 50.0, -500.0, 4000.0][row % 4]),
                Terms::Scaled => real(of, x * [1.0, scale, 1.0 / scale][row % 3]),
                Terms::Logits if random.one_in(8) => real(of, f64::NEG_INFINITY),
                Terms::Logits => real(of, x * 4.0 + [0.0, 200.0, -1000.0][row % 3]),
            }
        };
        (0..rows * length).map(term).collect()
    }
}
