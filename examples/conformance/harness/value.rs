//! Element types and their values, with conversions worked out from the bit fields.

use std::fmt;

use tilex::conformance::Lanes;
use tilex::{Complex, Element, bf16, f16};

pub type C32 = Complex<f32>;
pub type C64 = Complex<f64>;

/// The bits of an element. A complex number has its real part in the lower half.
pub type Bits = u128;

/// Any element, exactly.
#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Integer(i128),
    Real(f64),
    Complex(f64, f64),
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Integer(n) => write!(f, "{n}"),
            Value::Real(x) => write!(f, "{x:?}"),
            Value::Complex(re, im) => write!(f, "{re:?}{im:+?}i"),
        }
    }
}

impl Value {
    /// The real and imaginary parts, as the nearest `f64`.
    pub fn parts(self) -> (f64, f64) {
        match self {
            Value::Integer(n) => (n as f64, 0.0),
            Value::Real(x) => (x, 0.0),
            Value::Complex(re, im) => (re, im),
        }
    }

    pub fn is_nan(self) -> bool {
        match self {
            Value::Integer(_) => false,
            Value::Real(x) => x.is_nan(),
            Value::Complex(re, im) => re.is_nan() || im.is_nan(),
        }
    }

    pub fn integer(self) -> i128 {
        match self {
            Value::Integer(n) => n,
            other => panic!("{other:?} is no integer"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Signed,
    Unsigned,
    Float,
    Complex,
}

/// An element type that the harness can name.
pub trait Item: Element + Lanes {
    const TYPE: Type;
    /// The widest type of its family.
    type Wide: Lanes;

    fn wide(value: Value) -> Self::Wide;
}

/// Work that is generic over an element type known only at run time.
pub trait Visitor {
    type Output;

    fn visit<T: Item>(self) -> Self::Output;
}

macro_rules! types {
    ($($family:ident, $wide:ty, $widen:expr, $($name:ident $type:ident),+;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Type {
            $($($name,)+)*
        }

        impl Type {
            pub const ALL: [Type; 14] = [$($(Type::$name,)+)*];

            pub fn family(self) -> Family {
                match self { $($(Type::$name => Family::$family,)+)* }
            }

            /// In bytes.
            pub fn size(self) -> usize {
                match self { $($(Type::$name => const { size_of::<$type>() },)+)* }
            }

            pub fn name(self) -> &'static str {
                match self { $($(Type::$name => stringify!($type),)+)* }
            }

            pub fn visit<V: Visitor>(self, visitor: V) -> V::Output {
                match self { $($(Type::$name => visitor.visit::<$type>(),)+)* }
            }
        }

        $($(impl Item for $type {
            const TYPE: Type = Type::$name;
            type Wide = $wide;

            fn wide(value: Value) -> $wide {
                let widen: fn(Value) -> $wide = $widen;
                widen(value)
            }
        })+)*
    };
}

types! {
    Signed, i64, |v| v.integer() as i64, I8 i8, I16 i16, I32 i32, I64 i64;
    Unsigned, u64, |v| v.integer() as u64, U8 u8, U16 u16, U32 u32, U64 u64;
    Float, f64, |v| v.parts().0, F16 f16, Bf16 bf16, F32 f32, F64 f64;
    Complex, C64, |v| C64::new(v.parts().0, v.parts().1), C32 C32, C64 C64;
}

impl Type {
    pub fn is_integer(self) -> bool {
        matches!(self.family(), Family::Signed | Family::Unsigned)
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Type::C32 | Type::C64)
    }

    pub fn part(self) -> Type {
        match self {
            Type::C32 => Type::F32,
            Type::C64 => Type::F64,
            real => real,
        }
    }

    pub fn width(self) -> usize {
        8 * self.size()
    }

    /// The least and the greatest value of an integer type.
    pub fn range(self) -> (i128, i128) {
        let count = 1 << self.width();
        match self.family() {
            Family::Signed => (-count / 2, count / 2 - 1),
            _ => (0, count - 1),
        }
    }

    /// Ignores any bits beyond the type's width.
    pub fn decode(self, bits: Bits) -> Value {
        let spare = 128 - self.width();
        match self {
            Type::I8 | Type::I16 | Type::I32 | Type::I64 => {
                Value::Integer((bits << spare) as i128 >> spare)
            }
            Type::U8 | Type::U16 | Type::U32 | Type::U64 => {
                Value::Integer((bits << spare >> spare) as i128)
            }
            Type::F16 => Value::Real(HALF.decode(bits as u16)),
            Type::Bf16 => Value::Real(BRAIN.decode(bits as u16)),
            Type::F32 => Value::Real(f32::from_bits(bits as u32) as f64),
            Type::F64 => Value::Real(f64::from_bits(bits as u64)),
            Type::C32 | Type::C64 => {
                let part = |bits| self.part().decode(bits).parts().0;
                Value::Complex(part(bits), part(bits >> (self.width() / 2)))
            }
        }
    }

    /// Rounds once to a float, to nearest even; wraps an integer and saturates a float to an integer.
    pub fn encode(self, value: Value) -> Bits {
        let join = |re, im| self.part().encode(re) | self.part().encode(im) << (self.width() / 2);
        match (self, value) {
            (Type::C32 | Type::C64, Value::Complex(re, im)) => {
                join(Value::Real(re), Value::Real(im))
            }
            (Type::C32 | Type::C64, real) => join(real, Value::Real(0.0)),
            (_, Value::Complex(..)) => panic!("a complex number does not convert to {self:?}"),
            (Type::F16, _) => HALF.encode(value) as Bits,
            (Type::Bf16, _) => BRAIN.encode(value) as Bits,
            (Type::F32, Value::Integer(n)) => (n as f32).to_bits() as Bits,
            (Type::F32, Value::Real(x)) => (x as f32).to_bits() as Bits,
            (Type::F64, _) => value.parts().0.to_bits() as Bits,
            (_, Value::Integer(n)) => n as Bits & ((1 << self.width()) - 1),
            (_, Value::Real(x)) => {
                let (least, greatest) = self.range();
                self.encode(Value::Integer((x as i128).clamp(least, greatest)))
            }
        }
    }

    pub fn convert(self, value: Value) -> Value {
        self.decode(self.encode(value))
    }
}

/// A float of 16 bits.
struct Short {
    fraction_bits: i32,
    /// The exponent of the least subnormal.
    least: i32,
}

const HALF: Short = Short { fraction_bits: 10, least: -24 };
const BRAIN: Short = Short { fraction_bits: 7, least: -133 };

impl Short {
    fn infinity(&self) -> u16 {
        0x7FFF >> self.fraction_bits << self.fraction_bits
    }

    fn decode(&self, bits: u16) -> f64 {
        let unsigned = bits & 0x7FFF;
        let magnitude = if unsigned >= self.infinity() {
            if unsigned == self.infinity() { f64::INFINITY } else { f64::NAN }
        } else {
            // The subnormals and the first normal binade share a spacing, which then doubles.
            let doublings = (unsigned >> self.fraction_bits).saturating_sub(1);
            let spacing = f64::from_bits(((1023 + self.least + doublings as i32) as u64) << 52);
            (unsigned - (doublings << self.fraction_bits)) as f64 * spacing
        };
        if bits == unsigned { magnitude } else { -magnitude }
    }

    fn encode(&self, value: Value) -> u16 {
        // The magnitude is `significand * 2^exponent`.
        let (negative, significand, exponent) = match value {
            _ if value.is_nan() => return 0x7FFF,
            Value::Integer(n) => (n < 0, n.unsigned_abs(), 0),
            _ => {
                let bits = value.parts().0.to_bits();
                let field = (bits >> 52 & 0x7FF) as i32;
                let significand = bits & ((1 << 52) - 1) | ((field > 0) as u64) << 52;
                (bits >> 63 == 1, significand as u128, field.max(1) - 1075)
            }
        };
        let sign = (negative as u16) << 15;
        let Some(top) = significand.checked_ilog2() else { return sign };
        let spacing = (top as i32 + exponent - self.fraction_bits).max(self.least);
        let steps = match (spacing - exponent).min(100) {
            dropped @ 1.. => {
                let (kept, half) = (significand >> dropped, 1 << (dropped - 1));
                let rest = significand - (kept << dropped);
                kept + (rest > half || (rest == half && kept % 2 == 1)) as u128
            }
            missing => significand << -missing,
        };
        let unsigned = (((spacing - self.least) as u128) << self.fraction_bits) + steps;
        sign | unsigned.min(self.infinity() as u128) as u16
    }
}

/// The elements of `bits`, in their own type.
pub fn typed<T: Item>(bits: &[Bits]) -> Vec<T> {
    const { assert!(cfg!(target_endian = "little")) };
    // SAFETY: an element has at most the size and alignment of `Bits`, and any bits are a valid one.
    bits.iter().map(|bits| unsafe { *(&raw const *bits).cast::<T>() }).collect()
}

/// The bits of each element.
pub fn untyped<T: Item>(elements: &[T]) -> Vec<Bits> {
    let mut all = vec![0; elements.len()];
    for (bits, &element) in all.iter_mut().zip(elements) {
        // SAFETY: an element has at most the size and alignment of `Bits`, and no padding.
        unsafe { *(&raw mut *bits).cast::<T>() = element };
    }
    all
}
