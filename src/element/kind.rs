//! What follows from an element type's row of the table.

pub use super::Kind;

/// The family of an element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
}

/// What a float's highest codes mean, and where a conversion puts a number that is too large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// It is no float.
    Whole,
    /// The last exponent is for the infinities and NaN, and a number overflows to infinity.
    Ieee,
    /// The same codes, but a number saturates, as in all that follow.
    Saturating,
    /// The last code is NaN, and there is no infinity.
    OneNan,
    /// Every code is a number.
    Finite,
    /// Each code but the last, which is NaN, is a power of two. There is no sign and no zero.
    Powers,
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

    pub const fn format(self) -> Format {
        self.row().4
    }

    /// The bits of a float's exponent.
    pub const fn exponent_bits(self) -> u32 {
        let sign_bits = !matches!(self.format(), Format::Powers) as u32;
        self.part().bits() as u32 - sign_bits - self.fraction_bits()
    }

    /// The bits of a float's greatest finite value.
    pub const fn largest_code(self) -> u64 {
        let last = u64::MAX >> (64 - self.exponent_bits() - self.fraction_bits());
        match self.format() {
            Format::Ieee | Format::Saturating => last - (1 << self.fraction_bits()),
            Format::OneNan | Format::Powers => last - 1,
            Format::Finite | Format::Whole => last,
        }
    }

    /// The ends of the longest run of whole numbers that it holds exactly.
    pub const fn whole_numbers(self) -> [i128; 2] {
        let exact = 2 << self.fraction_bits();
        match (self.class(), self.format()) {
            (Class::Bool, _) => [0, 1],
            (Class::Signed, _) => [-1 << (self.bits() - 1), (1 << (self.bits() - 1)) - 1],
            (Class::Unsigned, _) => [0, (1 << self.bits()) - 1],
            (_, Format::Powers) => [1, exact],
            (Class::Float | Class::Complex, _) => [-exact, exact],
        }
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

    /// The type that a back end loads and stores for it. A bool is a byte, so that any bits in memory are safe to read.
    pub const fn in_memory(self) -> Kind {
        if matches!(self, Kind::Bool) { Kind::U8 } else { self }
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
