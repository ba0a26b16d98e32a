//! An expression as text that `expr!` would read back.

use core::fmt;

use super::node::{BinaryOp, Node};

/// How an operator is written.
pub(crate) enum Spelling {
    /// A symbol, with its precedence in Rust; a higher one binds tighter.
    Infix(&'static str, u8),
    Function(&'static str),
}

impl BinaryOp {
    pub(crate) const fn spelling(self) -> Spelling {
        match self {
            Self::Or => Spelling::Infix("|", 1),
            Self::Xor => Spelling::Infix("^", 2),
            Self::And => Spelling::Infix("&", 3),
            Self::Shl => Spelling::Infix("<<", 4),
            Self::Shr => Spelling::Infix(">>", 4),
            Self::Add => Spelling::Infix("+", 5),
            Self::Sub => Spelling::Infix("-", 5),
            Self::Mult => Spelling::Infix("*", 6),
            Self::Div => Spelling::Infix("/", 6),
            Self::Mod => Spelling::Infix("%", 6),
            Self::Min => Spelling::Function("min"),
            Self::Max => Spelling::Function("max"),
            Self::DivCeil => Spelling::Function("div_ceil"),
            Self::RoundUp => Spelling::Function("round_up"),
        }
    }
}

/// An expression, and what its `k` stands for.
struct Scoped<'a> {
    node: &'a Node,
    index: Option<&'a Scoped<'a>>,
}

impl Scoped<'_> {
    /// Writes it, in parentheses if it binds less tightly than `needed`.
    fn write(&self, f: &mut fmt::Formatter<'_>, needed: u8) -> fmt::Result {
        let part = |node| Scoped { node, index: self.index };
        match *self.node {
            Node::Index => match self.index {
                Some(index) => index.write(f, needed),
                None => f.write_str("k"),
            },
            Node::Literal(value) => write!(f, "{value}"),
            Node::Substitute(outer, inner) => {
                Scoped { node: outer, index: Some(&part(inner)) }.write(f, needed)
            }
            Node::Binary(op, left, right) => match op.spelling() {
                Spelling::Infix(_, precedence) if precedence < needed => {
                    f.write_str("(")?;
                    self.write(f, 0)?;
                    f.write_str(")")
                }
                Spelling::Infix(symbol, precedence) => {
                    part(left).write(f, precedence)?;
                    write!(f, " {symbol} ")?;
                    part(right).write(f, precedence + 1)
                }
                Spelling::Function(name) => {
                    write!(f, "{name}(")?;
                    part(left).write(f, 0)?;
                    f.write_str(", ")?;
                    part(right).write(f, 0)?;
                    f.write_str(")")
                }
            },
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Scoped { node: self, index: None }.write(f, 0)
    }
}
