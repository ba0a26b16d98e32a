//! The small types by their definitions: a list of values, and a search for the nearest.

use tilex::{Real, Storable, e2m1, e4m3, e5m2, e8m0, i4, u4};

pub struct Format {
    /// The value of each code.
    pub values: Vec<f64>,
    rule: Rule,
}

enum Rule {
    Nearest { largest: usize, nan: u8 },
    Up,
    TowardZero { least: f64, largest: f64 },
}

pub trait Small: Storable<Widened: Real> {
    const NAME: &str;
    const BITS: usize;

    fn format() -> Format;
    fn from_code(code: u8) -> Self;
    fn code(self) -> u8;
}

macro_rules! small {
    ($($type:ident: $bits:literal, $format:expr;)*) => {$(
        impl Small for $type {
            const NAME: &str = stringify!($type);
            const BITS: usize = $bits;

            fn format() -> Format {
                $format
            }

            fn from_code(code: u8) -> Self {
                Self::from_bits(code)
            }

            fn code(self) -> u8 {
                self.to_bits()
            }
        }
    )*};
}

small! {
    e4m3: 8, Format::float(3, 7, 0x7E, &[f64::NAN], 0x7F);
    e5m2: 8, Format::float(2, 15, 0x7B, &[f64::INFINITY, f64::NAN, f64::NAN, f64::NAN], 0x7F);
    e2m1: 4, Format::float(1, 1, 0x7, &[], 0x7);
    e8m0: 8, Format { values: (-127..=127).map(power).chain([f64::NAN]).collect(), rule: Rule::Up };
    u4: 4, Format::integer(0..16);
    i4: 4, Format::integer((0..8).chain(-8..0));
}

/// Runs `$test::<.., T>($arguments)?` for each small type `T`.
macro_rules! for_each_small {
    ($test:ident $(::<$first:ty>)? ($($argument:expr),*)) => {
        $test::<$($first,)? tilex::e4m3>($($argument),*)?;
        $test::<$($first,)? tilex::e5m2>($($argument),*)?;
        $test::<$($first,)? tilex::e8m0>($($argument),*)?;
        $test::<$($first,)? tilex::e2m1>($($argument),*)?;
        $test::<$($first,)? tilex::u4>($($argument),*)?;
        $test::<$($first,)? tilex::i4>($($argument),*)?;
    };
}
pub(super) use for_each_small;

pub fn power(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

impl Format {
    fn float(fraction: i32, bias: i32, largest: i32, specials: &[f64], nan: u8) -> Self {
        let one = 1 << fraction;
        let finite = (0..=largest).map(|code| match code / one {
            0 => f64::from(code) * power(1 - bias - fraction),
            exponent => f64::from(one + code % one) * power(exponent - bias - fraction),
        });
        let positive = finite.chain(specials.iter().copied());
        let values = positive.clone().chain(positive.map(|value| -value)).collect();
        Format { values, rule: Rule::Nearest { largest: largest as usize, nan } }
    }

    fn integer(values: impl Iterator<Item = i32> + Clone) -> Self {
        let (least, largest) = (values.clone().min().unwrap(), values.clone().max().unwrap());
        let rule = Rule::TowardZero { least: least.into(), largest: largest.into() };
        Format { values: values.map(f64::from).collect(), rule }
    }

    /// The code that a float converts to.
    pub fn code(&self, x: f64) -> u8 {
        let first_at_least =
            |largest: usize| self.values[..largest].partition_point(|&v| v < x.abs());
        match self.rule {
            Rule::Nearest { nan, .. } if x.is_nan() => nan,
            Rule::Nearest { largest, .. } => {
                let above = first_at_least(largest);
                let below = above.saturating_sub(1);
                let tie = (self.values[below] + self.values[above]) / 2.0;
                let goes_down = x.abs() < tie || x.abs() == tie && below % 2 == 0;
                let sign = if x.is_sign_negative() { self.values.len() / 2 } else { 0 };
                (sign + if goes_down { below } else { above }) as u8
            }
            Rule::Up if x.is_nan() => 0xFF,
            Rule::Up => first_at_least(0xFE) as u8,
            Rule::TowardZero { least, largest } => x.clamp(least, largest) as i8 as u8 & 0xF,
        }
    }

    /// The value that a float converts to.
    pub fn round(&self, x: f32) -> f32 {
        self.values[usize::from(self.code(x.into()))] as f32
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.rule, Rule::TowardZero { .. })
    }

    /// Every value, every tie, the ties past either end, and numbers far out of range, with both signs.
    pub fn landmarks(&self) -> Vec<f64> {
        let mut values: Vec<f64> = self.values.iter().map(|value| value.abs()).collect();
        values.retain(|value| value.is_finite());
        values.sort_by(f64::total_cmp);
        values.dedup();
        let [.., before, last] = values[..] else { unreachable!() };
        values.extend([last + (last - before), 2.0 * last]);
        let ties: Vec<f64> = values.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect();
        let far = [power(-128), power(-149), 1e-300, 1e9, 1e300, f64::INFINITY, f64::NAN];
        values.into_iter().chain(ties).chain(far).flat_map(|x| [x, -x]).collect()
    }
}

/// The codes in `bytes`, one each.
pub fn unpack<T: Small>(bytes: &[u8]) -> Vec<u8> {
    match T::BITS {
        8 => bytes.to_vec(),
        _ => bytes.iter().flat_map(|byte| [byte & 0xF, byte >> 4]).collect(),
    }
}

pub fn pack<T: Small>(codes: &[u8]) -> Vec<u8> {
    match T::BITS {
        8 => codes.to_vec(),
        _ => codes.chunks(2).map(|pair| pair[0] | pair[1] << 4).collect(),
    }
}

/// Whether they are the same to the bit, or both NaN.
pub fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}
