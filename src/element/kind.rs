//! Element types as values.

/// The family of an element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The result of a comparison, which is never in memory.
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
}

macro_rules! kinds {
    ($($kind:ident: $name:literal, $class:ident, $bits:literal, $fraction:literal;)*) => {
        /// An element type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($kind),*
        }

        impl Kind {
            const fn row(self) -> (&'static str, Class, usize, u32) {
                match self {
                    $(Kind::$kind => ($name, Class::$class, $bits, $fraction)),*
                }
            }
        }
    };
}

kinds! {
//  kind  name            class     bits fraction
    Bool: "bool",         Bool,     8,   0;
    I4:   "i4",           Signed,   4,   0;
    U4:   "u4",           Unsigned, 4,   0;
    I8:   "i8",           Signed,   8,   0;
    U8:   "u8",           Unsigned, 8,   0;
    I16:  "i16",          Signed,   16,  0;
    U16:  "u16",          Unsigned, 16,  0;
    I32:  "i32",          Signed,   32,  0;
    U32:  "u32",          Unsigned, 32,  0;
    I64:  "i64",          Signed,   64,  0;
    U64:  "u64",          Unsigned, 64,  0;
    E2m1: "e2m1",         Float,    4,   1;
    E4m3: "e4m3",         Float,    8,   3;
    E5m2: "e5m2",         Float,    8,   2;
    E8m0: "e8m0",         Float,    8,   0;
    F16:  "f16",          Float,    16,  10;
    Bf16: "bf16",         Float,    16,  7;
    F32:  "f32",          Float,    32,  23;
    F64:  "f64",          Float,    64,  52;
    C32:  "Complex<f32>", Complex,  64,  23;
    C64:  "Complex<f64>", Complex,  128, 52;
}

impl Kind {
    pub const fn name(self) -> &'static str {
        self.row().0
    }

    pub const fn class(self) -> Class {
        self.row().1
    }

    /// The bits that it takes in memory.
    pub const fn bits(self) -> usize {
        self.row().2
    }

    /// The bytes that hold one value on its own.
    pub const fn size(self) -> usize {
        self.bits().div_ceil(8)
    }

    /// The stored bits of a float's significand.
    pub const fn fraction_bits(self) -> u32 {
        self.row().3
    }

    pub const fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    pub const fn is_complex(self) -> bool {
        matches!(self.class(), Class::Complex)
    }

    /// The type of a complex number's parts; a real type is its own.
    pub const fn part(self) -> Kind {
        match self {
            Kind::C32 => Kind::F32,
            Kind::C64 => Kind::F64,
            real => real,
        }
    }

    /// The type that arithmetic on it is done in, which holds each of its values.
    pub const fn widened(self) -> Kind {
        match (self.class(), self.bits()) {
            (Class::Float, ..32) => Kind::F32,
            (Class::Signed, ..8) => Kind::I8,
            (Class::Unsigned, ..8) => Kind::U8,
            _ => self,
        }
    }

    /// The narrowest type of 32 bits or more that holds each of its values.
    pub const fn in_register(self) -> Kind {
        match self.class() {
            _ if self.size() >= 4 => self,
            Class::Signed => Kind::I32,
            Class::Unsigned | Class::Bool => Kind::U32,
            Class::Float | Class::Complex => Kind::F32,
        }
    }

    /// Whether it is wider than `narrow`, and a conversion from that changes no value.
    pub const fn holds(self, narrow: Kind) -> bool {
        let is_wider = self.bits() > narrow.bits();
        match (narrow.class(), self.class()) {
            (Class::Bool, Class::Signed | Class::Unsigned) => true,
            (Class::Signed | Class::Unsigned, Class::Signed) => is_wider,
            (Class::Unsigned, Class::Unsigned) | (Class::Complex, Class::Complex) => is_wider,
            (Class::Float, Class::Float) => is_wider && self.bits() >= 32,
            (Class::Signed | Class::Unsigned, Class::Float) => {
                narrow.bits() <= self.fraction_bits() as usize && self.bits() >= 32
            }
            _ => false,
        }
    }

    /// The type of a sum or a product.
    pub const fn accumulator(self) -> Kind {
        match self.class() {
            Class::Signed => Kind::I64,
            Class::Unsigned | Class::Bool => Kind::U64,
            Class::Float | Class::Complex => self.widened(),
        }
    }
}
