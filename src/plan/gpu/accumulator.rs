//! The types that a reduction accumulates in.

use crate::element::kind::{Class, Kind};
use crate::op::pipeline::{Pipeline, Reducer};

/// What an accumulator holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Number(Kind),
    /// A signed 128-bit sum.
    Exact,
    /// The best value so far, and its position.
    Best(Kind),
}

/// A thread adds to a partial, and flushes that into its total.
#[derive(Clone, Copy, Debug)]
pub struct Accumulator {
    pub reducer: Reducer,
    pub partial: Form,
    pub total: Form,
}

impl Form {
    /// Its size in 32-bit words, as a power of two.
    pub fn words(self, wide: bool) -> i64 {
        match self {
            Form::Number(kind) => kind.size() as i64 / 4,
            Form::Best(kind) if kind.size() == 4 && !wide => 2,
            Form::Exact | Form::Best(_) => 4,
        }
    }
}

/// The narrowest type of 32 bits or more that holds every value of `kind`.
pub fn register_kind(kind: Kind) -> Kind {
    match kind.class() {
        _ if kind.size() >= 4 => kind,
        Class::Signed => Kind::I32,
        Class::Unsigned => Kind::U32,
        Class::Float | Class::Complex => Kind::F32,
    }
}

impl Accumulator {
    pub fn of(pipeline: &Pipeline) -> Option<Self> {
        let (reducer, kind) = (pipeline.reducer?, pipeline.mapped());
        let sum = Form::Number(Reducer::Sum.result(kind));
        let total = match reducer {
            Reducer::Max | Reducer::Min => Form::Number(register_kind(kind)),
            Reducer::ArgMax | Reducer::ArgMin => Form::Best(register_kind(kind)),
            Reducer::Mean if kind.is_integer() => Form::Exact,
            Reducer::Sum | Reducer::Product | Reducer::Mean => sum,
        };
        let partial = match (reducer, kind.size()) {
            (Reducer::Sum | Reducer::Mean, ..=2) => Form::Number(register_kind(kind)),
            (Reducer::Mean, 4) => sum,
            _ => total,
        };
        Some(Accumulator { reducer, partial, total })
    }

    /// The most packets that a partial should take between flushes.
    pub fn packets_per_flush(&self) -> Option<i64> {
        match (self.reducer, self.partial) {
            // 2^11 packets of 16-bit values fit 32 bits.
            (Reducer::Sum | Reducer::Mean, partial) if partial != self.total => Some(1 << 11),
            // The error of a longer f32 chain can pass 1e-6.
            (Reducer::Sum | Reducer::Mean, Form::Number(kind)) if !kind.is_integer() => Some(64),
            _ => None,
        }
    }
}
