//! What a result should be, and how far from that it is.

use super::wide::{Wide, wide};
use crate::harness::value::{Type, Value as Number};

#[derive(Clone, Copy, Debug)]
pub enum Truth {
    /// This, converted to the result's type, to the sign of a zero.
    Exact(Number),
    /// Near this, and of its sign.
    Near(Wide),
    /// Near these parts, in ULPs of the larger.
    NearComplex(Wide, Wide),
    /// The rules do not say.
    Unspecified,
}

impl Truth {
    /// In ULPs of the type `of`. It is infinite for a result that no tolerance excuses.
    pub fn error(self, of: Type, result: Number) -> f64 {
        let (re, im) = result.parts();
        let right = |is_right| if is_right { 0.0 } else { f64::INFINITY };
        match self {
            Truth::Exact(number) => right(match (of.convert(number), result) {
                (Number::Integer(a), Number::Integer(b)) => a == b,
                (expected, _) => same(expected.parts().0, re) && same(expected.parts().1, im),
            }),
            Truth::Near(value) => {
                right(value.is_negative() == re.is_sign_negative())
                    + distance(of, re, value, value.binade())
            }
            Truth::NearComplex(a, b) => {
                let binade = a.binade().max(b.binade());
                distance(of.part(), re, a, binade).max(distance(of.part(), im, b, binade))
            }
            Truth::Unspecified => 0.0,
        }
    }

    pub fn describe(self) -> String {
        match self {
            Truth::Exact(number) => format!("{number:?}"),
            Truth::Near(value) => format!("about {:?}", value.to_f64()),
            Truth::NearComplex(re, im) => format!("about {:?}{:+?}i", re.to_f64(), im.to_f64()),
            Truth::Unspecified => "anything".into(),
        }
    }
}

fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

/// In ULPs at `binade`. An infinity, like all that overflows, counts as the first power of two out of range.
fn distance(of: Type, result: f64, truth: Wide, binade: i32) -> f64 {
    let (places, highest) = if of == Type::F32 { (23, 127) } else { (52, 1023) };
    let overflow = |negative| wide(if negative { -1.0 } else { 1.0 }).scale(highest + 1);
    let truth = if truth.binade() > highest { overflow(truth.is_negative()) } else { truth };
    let result = match result {
        _ if result.is_nan() => return f64::INFINITY,
        _ if result.is_infinite() => overflow(result < 0.0),
        _ => wide(result),
    };
    (result - truth).abs().scale(places - binade.clamp(1 - highest, highest)).to_f64()
}
