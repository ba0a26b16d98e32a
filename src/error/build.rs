//! Errors that stop a build, in lines that fit a screen.
//!
//! When a constant panics, the compiler prints its name with every type argument in full, and one typenum number can
//! take hundreds of columns. So a constant with the user's types does not panic itself. It spells the message's numbers
//! as a short type, and evaluates [`Stop::BUILD`] of that, which panics.
//!
//! Only a constant may come here, and only through generic functions. The compiler runs one arm of [`spell`] when it
//! evaluates a constant, but would follow all of them, without end, if it generated code for it.

use core::marker::PhantomData;

use crate::LayoutError;
use crate::expr::constant::Message;

/// Stops the build with a text, in which every `{}` takes the next number. Those after a `;` are constants, and so
/// need no spelling.
macro_rules! refuse_build {
    ($text:literal $(, $number:expr)* $(; $limit:expr)*) => {{
        struct Text;

        impl $crate::error::build::Template for Text {
            const TEXT: &'static str = $text;
            const LIMITS: &'static [i128] = &[$($limit as i128),*];
        }

        $crate::error::build::refuse::<Text>(&[$($number as i128),*])
    }};
}
pub(crate) use refuse_build;

/// `unwrap`, in a constant.
pub(crate) const fn require_at_build<T: Copy>(result: Result<T, LayoutError>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => error.refuse(),
    }
}

pub trait Template {
    const TEXT: &'static str;
    const LIMITS: &'static [i128];
}

const MAX_NUMBERS: usize = 6;
/// A number is digits in base 128, highest first, with its sign in its lowest bit. This marks all but the last.
const CONTINUES: u8 = 128;

pub(crate) const fn refuse<T: Template>(mut numbers: &[i128]) -> ! {
    let (mut digits, mut len) = ([0; MAX_NUMBERS * 19], 0);
    while let [number, rest @ ..] = numbers {
        let code = (*number << 1 ^ *number >> 127) as u128;
        let mut place = (code | 1).ilog2() / 7 + 1;
        while place > 0 {
            place -= 1;
            digits[len] =
                (code >> (7 * place)) as u8 % CONTINUES + if place > 0 { CONTINUES } else { 0 };
            len += 1;
        }
        numbers = rest;
    }
    spell::<T, ()>(digits.split_at(len).0)
}

/// Digits as a type. Each is the length of an array of those before it, which prints in a few columns.
trait Digits {
    /// The numbers so far, with their signs in their lowest bits, and how many of them are complete.
    const CODES: ([u128; MAX_NUMBERS], usize);
}

impl Digits for () {
    const CODES: ([u128; MAX_NUMBERS], usize) = ([0; MAX_NUMBERS], 0);
}

impl<Before: Digits, const DIGIT: usize> Digits for [Before; DIGIT] {
    const CODES: ([u128; MAX_NUMBERS], usize) = {
        let (mut codes, len) = Before::CODES;
        codes[len] = codes[len] << 7 | (DIGIT as u8 % CONTINUES) as u128;
        (codes, if DIGIT as u8 >= CONTINUES { len } else { len + 1 })
    };
}

const fn spell<T: Template, D: Digits>(digits: &[u8]) -> ! {
    let [digit, rest @ ..] = digits else { stop::<T, D>() };
    macro_rules! arms {
        ($all:tt) => { arms!(@ $all $all) };
        (@ [$($high:literal)*] $lows:tt) => {
            match *digit / 16 { $($high => arms!(@ $high $lows),)* _ => unreachable!() }
        };
        (@ $high:literal [$($low:literal)*]) => {
            match *digit % 16 { $($low => spell::<T, [D; 16 * $high + $low]>(rest),)* _ => unreachable!() }
        };
    }
    arms!([0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15])
}

/// Apart from `spell`, since a function's constants are all evaluated when it is entered.
const fn stop<T: Template, D: Digits>() -> ! {
    let () = Stop::<T, D>::BUILD;
    unreachable!()
}

struct Stop<T, D>(PhantomData<(T, D)>);

impl<T: Template, D: Digits> Stop<T, D> {
    const BUILD: () = fail::<T, D>();
}

#[track_caller]
const fn fail<T: Template, D: Digits>() -> ! {
    let ((codes, spelled), mut numbers, mut len) = (D::CODES, [0; MAX_NUMBERS], 0);
    while len < spelled + T::LIMITS.len() {
        numbers[len] = match len.checked_sub(spelled) {
            None => (codes[len] >> 1) as i128 ^ -((codes[len] & 1) as i128),
            Some(limit) => T::LIMITS[limit],
        };
        len += 1;
    }
    Message::new(T::TEXT, numbers.split_at(len).0).panic()
}
