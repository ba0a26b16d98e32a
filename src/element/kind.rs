//! Element types as values.

/// An element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    C32,
    C64,
}

/// The family of an element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
    Complex,
}

impl Kind {
    const fn row(self) -> (&'static str, Class, usize) {
        match self {
            Kind::I8 => ("i8", Class::Signed, 1),
            Kind::U8 => ("u8", Class::Unsigned, 1),
            Kind::I16 => ("i16", Class::Signed, 2),
            Kind::U16 => ("u16", Class::Unsigned, 2),
            Kind::I32 => ("i32", Class::Signed, 4),
            Kind::U32 => ("u32", Class::Unsigned, 4),
            Kind::I64 => ("i64", Class::Signed, 8),
            Kind::U64 => ("u64", Class::Unsigned, 8),
            Kind::F16 => ("f16", Class::Float, 2),
            Kind::Bf16 => ("bf16", Class::Float, 2),
            Kind::F32 => ("f32", Class::Float, 4),
            Kind::F64 => ("f64", Class::Float, 8),
            Kind::C32 => ("Complex<f32>", Class::Complex, 8),
            Kind::C64 => ("Complex<f64>", Class::Complex, 16),
        }
    }

    pub const fn name(self) -> &'static str {
        self.row().0
    }

    pub const fn class(self) -> Class {
        self.row().1
    }

    /// In bytes.
    pub const fn size(self) -> usize {
        self.row().2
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
}
