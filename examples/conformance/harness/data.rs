//! Inputs: the edges of each type, and rows whose reduction has one right answer in any order.

use super::model::{Model, Reducer};
use super::random::Random;
use super::value::{Bits, Type, Value};

fn real(of: Type, x: f64) -> Bits {
    of.encode(Value::Real(x))
}

fn join(of: Type, re: Bits, im: Bits) -> Bits {
    re | im << (of.width() / 2)
}

fn noise(of: Type, random: &mut Random) -> Bits {
    (Bits::from(random.bits()) << 64 | Bits::from(random.bits())) >> (128 - of.width())
}

/// The values of a real type at which some rule changes, each with its neighbours and both signs.
pub fn edges(of: Type) -> Vec<Bits> {
    let exponents = (-26..=66).chain([-1074, -1022, -150, -149, -134, -133, -126, 127, 128, 1023]);
    let powers =
        exponents.map(|exponent| 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2));
    let others = [0.0, 1.5, 2.3, 2.5, 100.7, 127.5, 255.5, 300.0, 65504.0, 65520.0, 3e30];
    let special = [f64::INFINITY, f64::NAN, f64::from(f32::MAX), 2_f64.powi(128) - 2_f64.powi(119)];
    let mask = Bits::MAX >> (128 - of.width());
    let signed = powers.chain(others).chain(special).flat_map(|x| [real(of, x), real(of, -x)]);
    let mut all: Vec<Bits> =
        signed.flat_map(|bits| [bits.wrapping_sub(1) & mask, bits, (bits + 1) & mask]).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// A value on or beside the midpoint of two values of a narrower float, where rounding twice shows.
fn near_a_tie(of: Type, random: &mut Random) -> Bits {
    let precision = random.pick(&[8, 11, 24, 53]);
    let odd = i128::from(random.bits() >> (64 - precision)) << 1 | 1 << precision | 1;
    let odd = if random.one_in(2) { odd } else { -odd };
    let tie = match of.is_integer() {
        true => Value::Integer(odd << random.below(of.width().saturating_sub(precision).max(1))),
        false => {
            Value::Real(odd as f64 * 2_f64.powi(random.below(50) as i32 - 30 - precision as i32))
        }
    };
    (of.encode(tie) + random.below(3) as Bits).wrapping_sub(1) & ((1 << of.width()) - 1)
}

/// `count` values of every sort: edges, near ties, everyday numbers and random bits.
pub fn assorted(of: Type, count: usize, random: &mut Random) -> Vec<Bits> {
    let part = of.part();
    let edges = edges(part);
    let mut draw = || match random.below(5) {
        0 => random.pick(&edges),
        1 => near_a_tie(part, random),
        2 => real(part, random.fraction() * 600.0 - 300.0),
        3 => real(part, random.below(41) as f64 / 2.0 - 10.0),
        _ => noise(part, random),
    };
    (0..count).map(|_| if of.is_complex() { join(of, draw(), draw()) } else { draw() }).collect()
}

/// Values to put where nothing may be read: each spoils a sum, a product or an extreme.
pub fn spoilers(of: Type) -> [Bits; 2] {
    match of.is_integer() {
        true => [real(of, f64::INFINITY), real(of, f64::NEG_INFINITY)],
        false => [real(of, f64::NAN); 2],
    }
}

/// Draws from `usual`, and from `rare` about `expected` times in each `terms` draws.
pub struct Mixture {
    usual: Vec<Bits>,
    rare: Vec<Bits>,
    odds: usize,
}

impl Mixture {
    pub fn draw(&self, random: &mut Random) -> Bits {
        let is_rare = !self.rare.is_empty() && random.one_in(self.odds);
        random.pick(if is_rare { &self.rare } else { &self.usual })
    }

    /// Inputs for `model`, where each result has `terms` of them, at most 2^22, and may read one `repeats` times.
    pub fn new(model: &Model, terms: usize, repeats: usize, random: &mut Random) -> Self {
        let of = model.source;
        let exact = model.mapped_type().is_integer();
        let (usual, rare, expected) = match model.reducer {
            None => (assorted(of, 509, random), vec![], 1),
            Some(Reducer::Sum | Reducer::Mean) if exact => (assorted(of, 509, random), vec![], 1),
            Some(Reducer::Sum | Reducer::Mean) => {
                let odd_ones = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(|x| real(of, x));
                let spoilt = !of.is_integer() && random.one_in(12);
                (small_terms(of, terms, random), if spoilt { odd_ones.into() } else { vec![] }, 1)
            }
            // An odd factor never makes a wrapping product zero.
            Some(Reducer::Product) if exact => {
                ((0..509).map(|_| noise(of, random) | 1).collect(), vec![], 1)
            }
            Some(Reducer::Product) => {
                let turns = [(1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0)];
                let units = match of.is_complex() {
                    true => turns.map(|(re, im)| of.encode(Value::Complex(re, im))).into(),
                    false => vec![real(of, 1.0), real(of, -1.0)],
                };
                // A few factors that each repeat often would overflow, and then the order decides the result.
                let scales =
                    if repeats <= 16 { vec![real(of, 2.0), real(of, -0.5)] } else { vec![] };
                (units, scales, 20)
            }
            Some(_) => {
                let (usual, rare) = contenders(of, random);
                (usual, rare, random.pick(&[1, 3, 8]))
            }
        };
        Mixture { usual, rare, odds: (terms / expected).max(2) }
    }
}

/// Whole numbers so small that `terms` of them, doubled or squared, sum exactly in an `f32`.
fn small_terms(of: Type, terms: usize, random: &mut Random) -> Vec<Bits> {
    assert!(terms <= 1 << 22);
    let limit = ((1 << 22) / terms.max(1)).isqrt().min(100);
    let mut draw = || real(of.part(), random.below(2 * limit + 1) as f64 - limit as f64);
    (0..509).map(|_| if of.is_complex() { join(of, draw(), draw()) } else { draw() }).collect()
}

/// A background, and the rare values that decide its extremes, so that ties lie far apart.
fn contenders(of: Type, random: &mut Random) -> (Vec<Bits>, Vec<Bits>) {
    let list = |values: &[f64]| values.iter().map(|&x| real(of, x)).collect::<Vec<_>>();
    let mut numbers = assorted(of, 509, random);
    numbers.retain(|&bits| !of.decode(bits).is_nan());
    let (infinity, nan) = (f64::INFINITY, f64::NAN);
    match random.below(10) {
        0 => (numbers, vec![]),
        1 => (numbers, list(&[nan, -nan])),
        2 => (list(&[-0.0]), list(&[0.0])),
        3 => (list(&[0.0]), list(&[-0.0])),
        4 => (list(&random.pick(&[[-1.0, -5.0], [1.0, 5.0]])), list(&[0.0, -0.0])),
        5 => (list(&[random.pick(&[infinity, -infinity])]), list(&[3.0])),
        6 => (list(&[3.0, 4.0, 5.0]), numbers),
        _ => (list(&[3.0, 4.0, 5.0]), list(&[1.0, 2.0, 6.0, 7.0])),
    }
}
