//! An index expression as a constant tree.

/// An operator on two unsigned 64-bit values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mult,
    Div,
    Mod,
    Min,
    Max,
    And,
    Or,
    Xor,
    /// Shifting out a set bit, or by 64 or more, is an overflow.
    Shl,
    /// A shift by 64 or more gives 0.
    Shr,
    /// Division, rounding up.
    DivCeil,
    /// The least multiple of the right operand that is not below the left.
    RoundUp,
}

/// An expression in the index `k`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The index `k`.
    Index,
    Literal(u64),
    Binary(BinaryOp, &'static Node, &'static Node),
    /// The first expression, with the second in place of its `k`.
    Substitute(&'static Node, &'static Node),
}
