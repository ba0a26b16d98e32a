//! An instruction's name, modifiers and types.

use super::format::{self, Format, Rounding};
use crate::emulator::program::{low_bits, sign_extend};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    /// Also plain bits, and predicates.
    Unsigned,
    Signed,
    Float(Format),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub class: Class,
    /// Of both numbers, in a packed pair.
    pub bits: u32,
}

impl Type {
    pub fn parse(word: &str) -> Option<Type> {
        let (single, count) = word.strip_suffix("x2").map_or((word, 1), |single| (single, 2));
        let float = |format: Format| (Class::Float(format), format.bits() * count);
        let (class, bits) = match single {
            "f64" => float(format::F64),
            "f32" => float(format::F32),
            "f16" => float(format::F16),
            "bf16" => float(format::BF16),
            "e4m3" => float(format::E4M3),
            "e5m2" => float(format::E5M2),
            "pred" => (Class::Unsigned, 1),
            _ => match word.split_at_checked(1)? {
                ("b" | "u", bits @ ("8" | "16" | "32" | "64")) => {
                    (Class::Unsigned, bits.parse().ok()?)
                }
                ("s", bits @ ("8" | "16" | "32" | "64")) => (Class::Signed, bits.parse().ok()?),
                _ => return None,
            },
        };
        Some(Type { class, bits })
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// An integer in 64 bits, with its sign if it has one.
    pub fn extend(self, value: u64) -> u64 {
        if self.is_signed() {
            sign_extend(value, self.bits) as u64
        } else {
            value & low_bits(self.bits)
        }
    }

    pub fn integer(self, value: u64) -> i128 {
        if self.is_signed() {
            sign_extend(value, self.bits).into()
        } else {
            self.extend(value).into()
        }
    }

    /// The nearest integer of this type.
    pub fn saturate(self, value: i128) -> u64 {
        let least = if self.is_signed() { -1 << (self.bits - 1) } else { 0 };
        value.clamp(least, least + i128::from(low_bits(self.bits))) as u64
    }
}

/// A decoder takes the modifiers that it understands. With any left over, the instruction is unknown.
pub struct Opcode<'a> {
    pub name: &'a str,
    pub types: Vec<Type>,
    pub modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut words = text.split('.');
        let name = words.next().unwrap_or_default();
        let (mut types, mut modifiers) = (Vec::new(), Vec::new());
        for word in words {
            match Type::parse(word) {
                Some(ty) => types.push(ty),
                None => modifiers.push(word),
            }
        }
        Opcode { name, types, modifiers }
    }

    pub fn take_any(&mut self, choices: &[&str]) -> Option<&'a str> {
        let at = self.modifiers.iter().position(|modifier| choices.contains(modifier))?;
        Some(self.modifiers.remove(at))
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    /// Takes modifiers that mean nothing where one warp runs at a time and there is no cache.
    pub fn ignore(&mut self, modifiers: &[&str]) {
        self.modifiers.retain(|modifier| !modifiers.contains(modifier));
    }

    /// `names` are for the nearest, towards zero, down and up.
    pub fn rounding(&mut self, names: [&str; 4]) -> Option<Rounding> {
        let modes = [Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up];
        names.into_iter().zip(modes).find_map(|(name, mode)| self.take(name).then_some(mode))
    }
}
