//! Every type that a formula meets, with the small ones worked out from the table of their formats.

use std::sync::LazyLock;

use crate::harness::value::{Bits, Type, Value};

macro_rules! kinds {
    ($($plain:ident)*; $($other:ident: $bits:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($plain,)*
            $($other,)*
        }

        impl Kind {
            fn plain(self) -> Option<Type> {
                match self {
                    $(Kind::$plain => Some(Type::$plain),)*
                    $(Kind::$other)|* => None,
                }
            }

            pub fn bits(self) -> usize {
                match self {
                    $(Kind::$plain => Type::$plain.width(),)*
                    $(Kind::$other => $bits,)*
                }
            }
        }
    };
}

kinds! {
    I8 U8 I16 U16 I32 U32 I64 U64 F16 Bf16 F32 F64 C32 C64;
    Bool: 1 I4: 4 U4: 4 E2m1: 4 E4m3: 8 E5m2: 8 E8m0: 8
}

use Kind::*;

pub const INTEGERS: [Kind; 8] = [I8, U8, I16, U16, I32, U32, I64, U64];
pub const NARROW_FLOATS: [Kind; 6] = [F16, Bf16, E4m3, E5m2, E2m1, E8m0];

impl Kind {
    pub fn is_integer(self) -> bool {
        matches!(self, I4 | U4 | I8 | U8 | I16 | U16 | I32 | U32 | I64 | U64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, E2m1 | E4m3 | E5m2 | E8m0 | F16 | Bf16 | F32 | F64)
    }

    pub fn is_complex(self) -> bool {
        matches!(self, C32 | C64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, I4 | I8 | I16 | I32 | I64)
    }

    /// The type that it has inside a formula.
    pub fn arrives_as(self) -> Kind {
        match self {
            E2m1 | E4m3 | E5m2 | E8m0 | F16 | Bf16 => F32,
            I4 => I8,
            U4 => U8,
            other => other,
        }
    }

    pub fn part(self) -> Kind {
        match self {
            C32 => F32,
            C64 => F64,
            real => real,
        }
    }

    /// The least and the greatest value of an integer or a bool.
    pub fn range(self) -> (i128, i128) {
        let count = 1 << self.bits();
        if self.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    pub fn wrap(self, integer: i128) -> i128 {
        let spare = 128 - self.bits();
        match self.is_signed() {
            true => integer << spare >> spare,
            false => ((integer as u128) << spare >> spare) as i128,
        }
    }

    pub fn decode(self, bits: Bits) -> Value {
        match (self.plain(), self) {
            (Some(plain), _) => plain.decode(bits),
            (_, Bool | I4 | U4) => Value::Integer(self.wrap(bits as i128)),
            (_, E8m0) if bits == 0xFF => Value::Real(f64::NAN),
            (_, E8m0) => Value::Real(self.magnitudes()[bits as usize]),
            _ => {
                let unsigned = bits as usize % (1 << (self.bits() - 1));
                let special =
                    if (self, unsigned) == (E5m2, 0x7C) { f64::INFINITY } else { f64::NAN };
                let magnitude = self.magnitudes().get(unsigned).copied().unwrap_or(special);
                Value::Real(if unsigned == bits as usize { magnitude } else { -magnitude })
            }
        }
    }

    pub fn encode(self, value: Value) -> Bits {
        match (self.plain(), self, value) {
            (Some(plain), ..) => plain.encode(value),
            (_, Bool | I4 | U4, Value::Integer(n)) => n as Bits % (1 << self.bits()),
            (_, Bool | I4 | U4, _) => {
                let (least, greatest) = self.range();
                self.encode(Value::Integer((value.parts().0 as i128).clamp(least, greatest)))
            }
            (_, E8m0, _) if value.is_nan() => 0xFF,
            (_, E8m0, Value::Integer(n)) if n != 0 => {
                127 + Bits::from(n.unsigned_abs().next_power_of_two().ilog2())
            }
            _ if value.is_nan() => (1 << (self.bits() - 1)) - 1,
            _ => self.round_to_code(value.parts().0),
        }
    }

    pub fn convert(self, value: Value) -> Value {
        self.decode(self.encode(value))
    }

    fn round_to_code(self, x: f64) -> Bits {
        let (all, magnitude) = (self.magnitudes(), x.abs());
        let above = all.partition_point(|&code| code < magnitude).min(all.len() - 1);
        if self == E8m0 {
            return above as Bits;
        }
        let below = above.saturating_sub(1);
        let middle = (all[below] + all[above]) / 2.0;
        let down = magnitude < middle || (magnitude == middle && below.is_multiple_of(2));
        (if down { below } else { above }) as Bits
            | Bits::from(x.is_sign_negative()) << (self.bits() - 1)
    }

    /// The value of each finite code of a small float that has no sign.
    fn magnitudes(self) -> &'static [f64] {
        fn table(codes: i32, fraction_bits: i32, bias: i32) -> Vec<f64> {
            let value = |code: i32| {
                let exponent = (code >> fraction_bits).max(1);
                let steps = code - ((exponent - 1) << fraction_bits);
                f64::from(steps) * power_of_two(exponent - bias - fraction_bits)
            };
            (0..codes).map(value).collect()
        }
        static TABLES: LazyLock<[Vec<f64>; 4]> = LazyLock::new(|| {
            let powers = (-127..=127).map(power_of_two).collect();
            [table(8, 1, 1), table(0x7F, 3, 7), table(0x7C, 2, 15), powers]
        });
        let row = [E2m1, E4m3, E5m2, E8m0].iter().position(|&kind| kind == self);
        &TABLES[row.expect("a small float")]
    }

    /// The bits of an element of a buffer.
    pub fn get(self, bytes: &[u8], index: usize) -> Bits {
        let (size, mut bits) = (self.bits() / 8, [0; 16]);
        if size == 0 {
            return Bits::from(bytes[index / 2] >> (index % 2 * 4) & 15);
        }
        bits[..size].copy_from_slice(&bytes[index * size..][..size]);
        Bits::from_le_bytes(bits)
    }

    pub fn put(self, bytes: &mut [u8], index: usize, bits: Bits) {
        let (size, shift) = (self.bits() / 8, index % 2 * 4);
        match size {
            0 => bytes[index / 2] = bytes[index / 2] & !(15 << shift) | (bits as u8) << shift,
            _ => bytes[index * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]),
        }
    }
}

/// Of a normal exponent.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}
