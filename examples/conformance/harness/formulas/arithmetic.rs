//! The elementwise operations, other than the elementary functions.
//!
//! Models compute in `i128` and `f64`. Rounding a sum, product, quotient or root of `f32` through `f64` does no harm.

use std::cmp::Ordering;
use std::ops::{Div, Mul, Sub};

use tilex::{Complex, Device, Element, Float, Integer, Real, Value, bf16, f16};

use super::case::{Cases, Model, Outcome};
use super::inputs::Operands;
use super::series;
use super::truth::Truth;
use super::wide::wide;
use crate::harness::value::Value::{Complex as Pair, Integer as Whole, Real as Single};
use crate::harness::value::{C32, C64, Item, Type, Value as Number, typed};

/// A number as a host value.
pub fn host<W: Item>(number: i128) -> W {
    typed(&[W::TYPE.encode(Whole(number))])[0]
}

impl<D: Device, T: Item<Widened = W>, W> Cases<'_, D, T>
where
    W: Item<Widened = W, Part: Outcome> + Outcome + Sub<Value<W>, Output = Value<W>>,
{
    pub fn numbers(&mut self) {
        self.exact("x + y", 2, |[x, y, _]| x + y, |[x, y, _]| add(x, y));
        self.exact("x - y", 2, |[x, y, _]| x - y, |[x, y, _]| add(x, negate(y)));
        self.exact("x * y", 2, |[x, y, _]| x * y, |[x, y, _]| multiply(W::TYPE, x, y));
        let model = Model::Elementwise(Operands::Assorted(2), Box::new(quotient));
        self.add("x / y", 6.0, |[x, y, _]| x / y, model);
        self.exact("-x", 1, |[x, ..]| -x, |[x, ..]| negate(x));
        self.exact("x + 3", 1, |[x, ..]| x + host::<W>(3), |[x, ..]| add(x, three(W::TYPE)));
        let model = |[x, ..]: [Number; 3]| add(three(W::TYPE), negate(x));
        self.exact("3 - x", 1, |[x, ..]| host::<W>(3) - x, model);
        self.exact("from", 1, |_| Value::<W>::from(host::<W>(3)), |_| three(W::TYPE));
        let model = Model::Elementwise(Operands::Assorted(1), Box::new(magnitude));
        self.add("abs", 2.0, |[x, ..]| x.abs(), model);
        self.exact("eq", 2, |[x, y, _]| x.eq(y), |[x, y, _]| flag(x == y));
        self.exact("ne", 2, |[x, y, _]| x.ne(y), |[x, y, _]| flag(x != y));
        let model = |[x, y, z]: [Number; 3]| if x == W::TYPE.decode(0) { y } else { z };
        self.exact("select", 3, |[x, y, z]| x.eq(host::<W>(0)).select(y, z), model);
    }
}

impl<D: Device, T: Item<Widened = W>, W: Real + Item + Outcome> Cases<'_, D, T> {
    pub fn reals(&mut self) {
        use Ordering::{Equal, Greater, Less};
        macro_rules! comparisons {
            ($($name:ident: $holds:pat),*) => {$(
                let model = |[x, y, _]: [Number; 3]| flag(matches!(compare(x, y), Some($holds)));
                self.exact(stringify!($name), 2, |[x, y, _]| x.$name(y), model);
            )*};
        }
        comparisons!(lt: Less, le: Less | Equal, gt: Greater, ge: Greater | Equal);
        self.exact("minimum", 2, |[x, y, _]| x.minimum(y), |[x, y, _]| extreme(Less, x, y));
        self.exact("maximum", 2, |[x, y, _]| x.maximum(y), |[x, y, _]| extreme(Greater, x, y));
        let model = |[x, y, z]: [Number; 3]| limit(Less, limit(Greater, x, y), z);
        self.exact("clamp", 3, |[x, y, z]| x.clamp(y, z), model);

        macro_rules! conversions {
            ($($widest:ty: $($type:ty),*;)*) => {$($(
                let model = |[x, ..]: [Number; 3]| <$type>::TYPE.convert(x);
                self.exact("to", 1, |[x, ..]| x.to::<$type>().to::<$widest>(), model);
            )*)*};
        }
        conversions! {
            i64: i8, i16, i32, i64;
            u64: u8, u16, u32, u64;
            f64: f16, bf16, f32, f64;
            C64: C32, C64;
        }
    }
}

/// The cases of `to_bits` and `from_bits`.
macro_rules! bits {
    ($cases:expr, $type:ty) => {
        // Widening need not keep a NaN's payload.
        let model = |[x, ..]: [Number; 3]| match x.is_nan() {
            true => Truth::Unspecified,
            false => Truth::Exact(Whole(<$type>::TYPE.encode(x) as i128)),
        };
        let model = Model::Elementwise(Operands::Assorted(1), Box::new(model));
        $cases.add("to_bits", 0.0, |[x, ..]| x.to_bits().to::<u64>(), model);
        let model = |[x, ..]: [Number; 3]| match x.is_nan() {
            true => Truth::Unspecified,
            false => Truth::Exact(<$type>::TYPE.decode(!<$type>::TYPE.encode(x))),
        };
        let model = Model::Elementwise(Operands::Assorted(1), Box::new(model));
        $cases.add("from_bits", 0.0, |[x, ..]| Value::<$type>::from_bits(!x.to_bits()), model);
    };
}

impl<D: Device, T: Item<Widened = W>, W: Float + Item + Outcome> Cases<'_, D, T> {
    pub fn floats(&mut self) {
        bits!(self, W);
        let model = |operands: [Number; 3]| {
            let [x, y, z] = operands.map(|number| number.parts().0);
            let single = (x as f32).mul_add(y as f32, z as f32);
            Single(if W::TYPE == Type::F32 { single.into() } else { x.mul_add(y, z) })
        };
        self.exact("mul_add", 3, |[x, y, z]| x.mul_add(y, z), model);
        macro_rules! functions {
            ($($name:ident: $model:ident $wrap:ident),*) => {$(
                let model = |[x, ..]: [Number; 3]| $wrap(x.parts().0.$model());
                self.exact(stringify!($name), 1, |[x, ..]| x.$name(), model);
            )*};
        }
        functions! {
            recip: recip Single, sqrt: sqrt Single, floor: floor Single, ceil: ceil Single,
            trunc: trunc Single, round: round_ties_even Single,
            is_nan: is_nan flag, is_finite: is_finite flag, is_infinite: is_infinite flag,
            signum: signum Single
        }
        self.exact("x % y", 2, |[x, y, _]| x % y, |[x, y, _]| Single(x.parts().0 % y.parts().0));
        let model = |[x, y, _]: [Number; 3]| Single(x.parts().0.rem_euclid(y.parts().0));
        self.exact("rem_euclid", 2, |[x, y, _]| x.rem_euclid(y), model);
        // The sum gives a zero one sign.
        let model = Model::Elementwise(Operands::Assorted(2), Box::new(whole_quotient));
        self.add("div_euclid", 3.0, |[x, y, _]| x.div_euclid(y) + host::<W>(0), model);
        // Nor need it keep a NaN's sign.
        let model = |[x, y, _]: [Number; 3]| match y.is_nan() {
            true => Truth::Unspecified,
            false => Truth::Exact(Single(x.parts().0.copysign(y.parts().0))),
        };
        let model = Model::Elementwise(Operands::Assorted(2), Box::new(model));
        self.add("copysign", 0.0, |[x, y, _]| x.copysign(y), model);
    }
}

impl<D: Device, T: Integer + Item + Outcome> Cases<'_, D, T> {
    pub fn integers(&mut self) {
        bits!(self, T);
        macro_rules! operators {
            ($($operator:tt: |$x:ident, $y:ident| $model:expr;)*) => {$(
                let model = |operands: [Number; 3]| {
                    let [$x, $y, _] = operands.map(Number::integer);
                    Whole($model)
                };
                self.exact(concat!("x ", stringify!($operator), " y"), 2, |[x, y, _]| x $operator y, model);
            )*};
        }
        operators! {
            %:  |x, y| x.checked_rem(y).unwrap_or(0);
            &:  |x, y| x & y;
            |:  |x, y| x | y;
            ^:  |x, y| x ^ y;
            <<: |x, y| x << shift_count(y);
            >>: |x, y| x >> shift_count(y);
        }
        self.exact("signum", 1, |[x, ..]| x.signum(), |[x, ..]| Whole(x.integer().signum()));
        macro_rules! divisions {
            ($($name:ident: $checked:ident),*) => {$(
                let model = |[x, y, _]: [Number; 3]| Whole(x.integer().$checked(y.integer()).unwrap_or(0));
                self.exact(stringify!($name), 2, |[x, y, _]| x.$name(y), model);
            )*};
        }
        divisions!(div_euclid: checked_div_euclid, rem_euclid: checked_rem_euclid);
        self.exact("!x", 1, |[x, ..]| !x, |[x, ..]| Whole(!x.integer()));
    }
}

impl<D: Device, P: Float + Item + Outcome> Cases<'_, D, Complex<P>>
where
    Complex<P>: Item<Widened = Complex<P>> + Outcome,
    Value<Complex<P>>: Mul<Value<P>, Output = Value<Complex<P>>>
        + Div<Value<P>, Output = Value<Complex<P>>>
        + Narrow,
{
    pub fn complex(&mut self) {
        self.exact("to", 1, |[z, ..]| z.narrow(), |[z, ..]| z);
        self.exact("conj", 1, |[z, ..]| z.conj(), |[z, ..]| Pair(z.parts().0, -z.parts().1));
        self.exact("re", 1, |[z, ..]| z.re(), |[z, ..]| Single(z.parts().0));
        self.exact("im", 1, |[z, ..]| z.im(), |[z, ..]| Single(z.parts().1));
        let model = |[z, ..]: [Number; 3]| {
            let (re, im) = z.parts();
            Single(product(P::TYPE, re, re) + product(P::TYPE, im, im))
        };
        self.exact("norm_sqr", 1, |[z, ..]| z.norm_sqr(), model);
        let model = |[z, w, _]: [Number; 3]| Pair(z.parts().1, w.parts().0);
        self.exact("complex", 2, |[z, w, _]| Value::complex(z.im(), w.re()), model);
        let model =
            |[z, w, _]: [Number; 3]| Pair(z.parts().0 * w.parts().0, z.parts().1 * w.parts().0);
        self.exact("z * real", 2, |[z, w, _]| z * w.re(), model);
        let model =
            |[z, w, _]: [Number; 3]| Pair(z.parts().0 / w.parts().0, z.parts().1 / w.parts().0);
        self.exact("z / real", 2, |[z, w, _]| z / w.re(), model);
        let model = Model::Elementwise(Operands::Assorted(1), Box::new(complex_exp));
        self.add("exp", 8.0, |[z, ..]| z.exp(), model);
    }
}

/// A conversion between complex types, which generic code cannot ask for.
pub trait Narrow {
    fn narrow(self) -> Value<C32>;
}

impl Narrow for Value<C32> {
    fn narrow(self) -> Value<C32> {
        self.to::<C64>().to::<C32>()
    }
}

impl Narrow for Value<C64> {
    fn narrow(self) -> Value<C32> {
        self.to::<C32>()
    }
}

impl<D: Device, T: Real + Item + Element<Widened = T>> Cases<'_, D, T> {
    pub fn conditions(&mut self) {
        macro_rules! logic {
            ($($name:literal: |$p:ident, $q:pat_param| $rule:expr;)*) => {$(
                let model = |[x, y, z]: [Number; 3]| {
                    let [$p, $q] = [y, z].map(|other| compare(x, other) == Some(Ordering::Less));
                    flag($rule)
                };
                self.exact($name, 3, |[x, y, z]| { let ($p, $q) = (x.lt(y), x.lt(z)); $rule }, model);
            )*};
        }
        logic! {
            "p & q": |p, q| p & q;
            "p | q": |p, q| p | q;
            "p ^ q": |p, q| p ^ q;
            "!p":    |p, _| !p;
        }
        let model = |[x, y, _]: [Number; 3]| flag(x != y);
        self.exact("p.to", 2, |[x, y, _]| x.ne(y).to::<T>().to::<f64>(), model);
    }
}

pub fn flag(holds: bool) -> Number {
    Whole(holds.into())
}

fn three(of: Type) -> Number {
    of.convert(Whole(3))
}

/// A negative count is a huge one.
fn shift_count(count: i128) -> u128 {
    count.cast_unsigned().min(64)
}

fn add(x: Number, y: Number) -> Number {
    match (x, y) {
        (Whole(x), Whole(y)) => Whole(x + y),
        (Single(x), Single(y)) => Single(x + y),
        _ => Pair(x.parts().0 + y.parts().0, x.parts().1 + y.parts().1),
    }
}

fn negate(x: Number) -> Number {
    match x {
        Whole(x) => Whole(-x),
        Single(x) => Single(-x),
        Pair(re, im) => Pair(-re, -im),
    }
}

fn product(of: Type, x: f64, y: f64) -> f64 {
    of.part().convert(Single(x * y)).parts().0
}

fn multiply(of: Type, x: Number, y: Number) -> Number {
    let ((a, b), (c, d)) = (x.parts(), y.parts());
    match (x, y) {
        (Whole(x), Whole(y)) => Whole(x.wrapping_mul(y)),
        (Single(x), Single(y)) => Single(x * y),
        _ => Pair(product(of, a, c) - product(of, b, d), product(of, a, d) + product(of, b, c)),
    }
}

/// Only a complex quotient is inexact.
fn quotient([x, y, _]: [Number; 3]) -> Truth {
    let parts = [x.parts().0, x.parts().1, y.parts().0, y.parts().1];
    match (x, y) {
        (Whole(x), Whole(y)) => Truth::Exact(Whole(x.checked_div(y).unwrap_or(0))),
        (Single(x), Single(y)) => Truth::Exact(Single(x / y)),
        _ if y == Pair(0.0, 0.0) || parts.iter().any(|x| !x.is_finite()) => Truth::Unspecified,
        _ => {
            let [a, b, c, d] = parts.map(wide);
            Truth::NearComplex((a * c + b * d) / (c * c + d * d), (b * c - a * d) / (c * c + d * d))
        }
    }
}

/// The quotient of `div_euclid`, from the exact remainder.
fn whole_quotient([x, y, _]: [Number; 3]) -> Truth {
    let (x, y) = (x.parts().0, y.parts().0);
    let rest = x % y;
    let step = if rest < 0.0 { -y.signum() } else { 0.0 };
    match rest {
        _ if rest.is_nan() => Truth::Exact(Single(rest)),
        _ if rest == x => Truth::Exact(Single(step)),
        _ => Truth::Near((wide(x) - wide(rest)) / wide(y) + wide(step)),
    }
}

fn complex_exp([z, ..]: [Number; 3]) -> Truth {
    match z.parts() {
        (re, im) if im == 0.0 && (re == 0.0 || !re.is_finite()) => Truth::Exact(Pair(re.exp(), im)),
        (re, im) if !re.is_finite() || !im.is_finite() => Truth::Unspecified,
        (re, im) => {
            let (modulus, angle) = (series::exp(wide(re)), wide(im));
            Truth::NearComplex(modulus * series::cos(angle), modulus * series::sin(angle))
        }
    }
}

/// Only a complex magnitude is inexact.
fn magnitude([x, ..]: [Number; 3]) -> Truth {
    match x {
        Whole(x) => Truth::Exact(Whole(x.abs())),
        Single(x) => Truth::Exact(Single(x.abs())),
        Pair(re, im) if re.is_infinite() || im.is_infinite() => Truth::Exact(Single(f64::INFINITY)),
        Pair(re, im) if x.is_nan() || x == Pair(0.0, 0.0) => Truth::Exact(Single(re.hypot(im))),
        Pair(re, im) => Truth::Near((wide(re) * wide(re) + wide(im) * wide(im)).sqrt()),
    }
}

pub fn compare(x: Number, y: Number) -> Option<Ordering> {
    match (x, y) {
        (Whole(x), Whole(y)) => Some(x.cmp(&y)),
        _ => x.parts().0.partial_cmp(&y.parts().0),
    }
}

/// Half of a clamp: as `extreme`, but a zero that equals its bound keeps its own sign.
fn limit(direction: Ordering, x: Number, bound: Number) -> Number {
    if compare(x, bound) == Some(Ordering::Equal) { x } else { extreme(direction, x, bound) }
}

/// The one that lies further in `direction`. NaN wins, and -0 is less than +0.
pub fn extreme(direction: Ordering, x: Number, y: Number) -> Number {
    match compare(x, y) {
        None => Single(f64::NAN),
        Some(order) if order.then(x.parts().0.total_cmp(&y.parts().0)) == direction => x,
        Some(_) => y,
    }
}
