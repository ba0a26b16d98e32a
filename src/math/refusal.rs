//! Panics that show their arguments, in constants too.

/// An integer of any type: whether it is negative, and its magnitude.
pub(super) type Argument = (bool, u128);

struct Text {
    bytes: [u8; 192],
    len: usize,
}

impl Text {
    const fn push(&mut self, text: &str) {
        let free = self.bytes.split_at_mut(self.len).1;
        free.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        self.len += text.len();
    }

    const fn push_digits(&mut self, number: u128) {
        if number >= 10 {
            self.push_digits(number / 10);
        }
        self.bytes[self.len] = b'0' + (number % 10) as u8;
        self.len += 1;
    }
}

/// Panics with `function(arguments): reason`.
#[cold]
#[track_caller]
pub(super) const fn refuse(function: &str, mut arguments: &[Argument], reason: &str) -> ! {
    let mut text = Text { bytes: [0; 192], len: 0 };
    text.push(function);
    text.push("(");
    while let [(negative, magnitude), rest @ ..] = arguments {
        text.push(if *negative { "-" } else { "" });
        text.push_digits(*magnitude);
        text.push(if rest.is_empty() { "): " } else { ", " });
        arguments = rest;
    }
    text.push(reason);
    match core::str::from_utf8(text.bytes.split_at(text.len).0) {
        Ok(message) => panic!("{}", message),
        Err(_) => panic!("{}", reason),
    }
}

/// Refuses the call unless the condition holds. `argument` is the enclosing module's.
macro_rules! require {
    ($condition:expr, $function:ident($($value:expr),*), $reason:expr) => {
        if !$condition {
            crate::math::refusal::refuse(stringify!($function), &[$(argument($value)),*], $reason)
        }
    };
}
pub(super) use require;

pub(super) const ZERO_DIVISOR: &str = "division by zero";
pub(super) const ZERO_STEP: &str = "the step must not be zero";
pub(super) const BAD_MODULUS: &str = "the modulus must be positive";
pub(super) const BAD_POWER: &str = "the power must be a power of two: 1, 2, 4 and so on";
