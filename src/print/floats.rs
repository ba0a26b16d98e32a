//! Floats as words of one width, whose points line up.

use crate::element::C64;
use crate::element::kind::Kind;
use crate::lean::Lean;
use crate::{ConvertTo, bf16, f16};

/// The most digits after the point, unless a precision is given.
const MOST_DIGITS: usize = 8;

/// A word for each number, which is of the type `kind`.
#[inline]
pub fn words(numbers: &[C64], kind: Kind, precision: Option<usize>) -> Vec<String> {
    let of = |part: fn(&C64) -> f64, plus| {
        column(&numbers.iter().map(part).listed(), kind.part(), precision, plus)
    };
    let real = of(|z| z.re, "");
    if !kind.is_complex() {
        return real;
    }
    let join = |(re, im): (String, String)| {
        let (digits, padding) = im.split_at(im.trim_end().len());
        format!("{re}{digits}j{padding}")
    };
    real.into_iter().zip(of(|z| z.im, "+")).map(join).listed()
}

/// A finite number's text, in the parts that line up.
struct Digits {
    whole: String,
    fraction: String,
    exponent: i32,
}

/// `plus` is the sign of a number that is not negative.
#[inline]
fn column(numbers: &[f64], kind: Kind, precision: Option<usize>, plus: &str) -> Vec<String> {
    let is_scientific = needs_exponents(numbers, kind);
    let digits_of = |x: f64| digits(x, kind, precision, is_scientific, plus);
    let finite: Vec<_> = numbers.iter().map(|&x| x.is_finite().then(|| digits_of(x))).listed();
    let widest = |of: fn(&Digits) -> usize| finite.iter().flatten().map(of).max().unwrap_or(0);
    let places = widest(|x| x.fraction.len());
    let signed_exponent = 1 + widest(|x| x.exponent.unsigned_abs().to_string().len()).max(2);
    let word = |(x, digits): (&f64, &Option<Digits>)| match digits {
        Some(Digits { whole, fraction, exponent }) if is_scientific => {
            format!("{whole}.{fraction:0<places$}e{exponent:+0signed_exponent$}")
        }
        Some(Digits { whole, fraction, .. }) => format!("{whole}.{fraction:places$}"),
        None if x.is_nan() => format!("{plus}nan"),
        None => format!("{}inf", if *x < 0.0 { "-" } else { plus }),
    };
    let words: Vec<String> = numbers.iter().zip(&finite).map(word).listed();
    let width = words.iter().map(String::len).max().unwrap_or(0);
    words.iter().map(|word| format!("{word:>width$}")).listed()
}

/// NumPy's rule: some number is very large or very small, or they span over three powers of ten.
#[inline]
fn needs_exponents(numbers: &[f64], kind: Kind) -> bool {
    let sizes = || numbers.iter().map(|x| x.abs()).filter(|x| x.is_finite() && *x != 0.0);
    let (least, greatest) = (sizes().fold(f64::INFINITY, f64::min), sizes().fold(0.0, f64::max));
    let large = match kind {
        Kind::F64 => 1e8,
        Kind::F16 => 1e3,
        _ => 1e6,
    };
    greatest >= large || least < rounded(1e-4, kind) || rounded(greatest / least, kind) > 1e3
}

/// Without a precision, as few digits as tell the number from the others of its type.
#[inline]
fn digits(x: f64, kind: Kind, precision: Option<usize>, is_scientific: bool, plus: &str) -> Digits {
    let with = |places: usize| {
        if is_scientific { format!("{x:.places$e}") } else { format!("{x:.places$}") }
    };
    let reads_back = |text: &String| text.parse().is_ok_and(|near| rounded(near, kind) == x);
    let text = match precision {
        Some(places) => with(places),
        None => (0..MOST_DIGITS).map(with).find(reads_back).unwrap_or_else(|| with(MOST_DIGITS)),
    };
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    Digits {
        whole: format!("{}{whole}", if x.is_sign_negative() { "" } else { plus }),
        fraction: if precision.is_some() { fraction } else { fraction.trim_end_matches('0') }
            .into(),
        exponent: exponent.parse().expect("Rust wrote the exponent"),
    }
}

/// The floats of a byte or less count as `f32`, since a digit or two would hide their values.
#[inline]
fn rounded(x: f64, kind: Kind) -> f64 {
    match kind {
        Kind::F64 => x,
        Kind::F16 => ConvertTo::<f16>::convert(x).into(),
        Kind::Bf16 => ConvertTo::<bf16>::convert(x).into(),
        _ => (x as f32).into(),
    }
}
