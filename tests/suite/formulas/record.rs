//! Records a program through the public methods of `Value`, as a user's closure would.

use tilex::{Complex, Float, Integer, Output, Value};

use super::kind::Kind;
use super::program::Op::{self, *};
use super::program::{Program, Reduction};
use crate::harness::value::Value as Host;

/// The Rust type of each [`Kind`], under the same name.
#[rustfmt::skip]
pub mod types {
    pub use std::primitive::{
        i8 as I8, u8 as U8, i16 as I16, u16 as U16, i32 as I32, u32 as U32, i64 as I64, u64 as U64,
        f32 as F32, f64 as F64, bool as Bool,
    };
    pub use tilex::{
        f16 as F16, bf16 as Bf16, e4m3 as E4m3, e5m2 as E5m2, e8m0 as E8m0, e2m1 as E2m1, i4 as I4, u4 as U4,
    };
    pub type C32 = tilex::Complex<f32>;
    pub type C64 = tilex::Complex<f64>;
}

/// A type that a value can have.
pub trait Typed: Sized {
    fn term(value: Value<Self>) -> Term;
    fn value(term: Term) -> Value<Self>;
}

/// An operand, as a closure receives it.
pub trait Port {
    fn get(&self) -> Term;
    fn set(&self, term: Term);
}

impl<T: Typed> Port for Value<T> {
    fn get(&self) -> Term {
        T::term(*self)
    }

    fn set(&self, _: Term) {
        panic!("an input is set")
    }
}

macro_rules! terms {
    ($($kind:ident)*) => {
        /// A value of any type.
        #[derive(Clone, Copy, Debug)]
        pub enum Term {
            $($kind(Value<types::$kind>),)*
        }

        $(impl Typed for types::$kind {
            fn term(value: Value<Self>) -> Term {
                Term::$kind(value)
            }

            fn value(term: Term) -> Value<Self> {
                let Term::$kind(value) = term else { panic!("{term:?} is no {}", stringify!($kind)) };
                value
            }
        })*
    };
}
terms!(I8 U8 I16 U16 I32 U32 I64 U64 F32 F64 C32 C64 Bool);

impl<T: Typed> From<Value<T>> for Term {
    fn from(value: Value<T>) -> Term {
        T::term(value)
    }
}

/// Evaluates `$body` with the term's value, whose type is one of those listed.
macro_rules! with {
    ($term:expr, [$($kind:ident)*], |$x:ident| $body:expr) => {
        match $term {
            $(Term::$kind($x) => $body,)*
            #[allow(unreachable_patterns)]
            other => panic!("{other:?} is not among {}", stringify!($($kind)*)),
        }
    };
}

/// `$complex` are the complex types that convert to each of the first list.
macro_rules! stored {
    ($([$($kind:ident)*] $complex:tt)*) => {
        $($(stored!(@ port $kind $complex);)*)*

        fn convert(term: Term, kind: Kind) -> Term {
            match kind {
                $($(Kind::$kind => stored!(@ each term, $complex, |x| x.to::<types::$kind>().into()),)*)*
                Kind::Bool => panic!("nothing converts to a bool"),
            }
        }
    };
    (@ port $kind:ident $complex:tt) => {
        impl Port for Output<types::$kind> {
            fn get(&self) -> Term {
                Output::get(*self).into()
            }

            fn set(&self, term: Term) {
                stored!(@ each term, $complex, |x| Output::set(*self, x))
            }
        }
    };
    (@ each $term:expr, [$($complex:ident)*], |$x:ident| $body:expr) => {
        with!($term, [I8 U8 I16 U16 I32 U32 I64 U64 F32 F64 Bool $($complex)*], |$x| $body)
    };
}

stored! {
    [I4 U4 I8 U8 I16 U16 I32 U32 I64 U64 E2m1 E4m3 E5m2 E8m0 F16 Bf16 F32 F64] []
    [C32 C64] [C32 C64]
}

/// Sets the outputs, and gives the values that are to be returned.
pub fn record(program: &Program, ports: &[&dyn Port]) -> Vec<Term> {
    let mut terms: Vec<Term> = Vec::new();
    for step in &program.steps {
        let operand = |side| terms[*step.operands.get(side).unwrap_or(&step.operands[0])];
        terms.push(match step.op {
            Operand(index) => ports[index].get(),
            Number(kind, host) => number(kind, host),
            Position(axis) => Value::position(axis).into(),
            op => apply(op, [0, 1, 2].map(operand)),
        });
    }
    let mut sets = program.sets.clone();
    sets.sort_by_key(|&(output, _)| output);
    let (set, returned) = sets.split_at(sets.partition_point(|&(output, _)| output < ports.len()));
    set.iter().for_each(|&(output, id)| ports[output].set(terms[id]));
    returned.iter().map(|&(_, id)| terms[id]).collect()
}

fn number(kind: Kind, host: Host) -> Term {
    macro_rules! numbers {
        ($($integer:ident)*) => {
            match (kind, host) {
                $((Kind::$integer, Host::Integer(n)) => Value::from(n as types::$integer).into(),)*
                (Kind::F32, Host::Real(x)) => Value::from(x as f32).into(),
                (Kind::F64, Host::Real(x)) => Value::from(x).into(),
                (Kind::C32, Host::Complex(re, im)) => Value::from(Complex::new(re as f32, im as f32)).into(),
                (Kind::C64, Host::Complex(re, im)) => Value::from(Complex::new(re, im)).into(),
                _ => panic!("{host:?} is no {kind:?}"),
            }
        };
    }
    numbers!(I8 U8 I16 U16 I32 U32 I64 U64)
}

fn apply(op: Op, [a, b, c]: [Term; 3]) -> Term {
    macro_rules! from_bits {
        ($kind:expr; $($real:ident)*) => {
            match $kind {
                $(Kind::$real => Value::<types::$real>::from_bits(Typed::value(a)).into(),)*
                other => panic!("{other:?} has no bits"),
            }
        };
    }
    use Reduction::*;
    match (op, a) {
        (To(kind), _) => convert(a, kind),
        (FromBits(kind), _) => from_bits!(kind; I8 U8 I16 U16 I32 U32 I64 U64 F32 F64),
        (Select, Term::Bool(condition)) => {
            with!(b, [I8 U8 I16 U16 I32 U32 I64 U64 F32 F64 C32 C64 Bool], |b| condition.select(b, like(b, c)).into())
        }
        (_, Term::Bool(a)) => of_bools(op, a, Typed::value(b)),
        (Add | Sub | Mul | Div | Neg | Abs | Eq | Ne | Reduce(Sum | Product | Mean), _) => {
            with!(a, [I8 U8 I16 U16 I32 U32 I64 U64 F32 F64 C32 C64], |a| of_numbers(op, a, Typed::value(b)))
        }
        (
            Lt | Le | Gt | Ge | Minimum | Maximum | Clamp | Reduce(Max | Min | ArgMax | ArgMin),
            _,
        ) => {
            with!(a, [I8 U8 I16 U16 I32 U32 I64 U64 F32 F64], |a| of_reals(op, a, [b, c].map(Typed::value)))
        }
        (ToBits, _) => with!(a, [I8 U8 I16 U16 I32 U32 I64 U64 F32 F64], |a| a.to_bits().into()),
        (FromParts, _) => with!(a, [F32 F64], |re| Value::complex(re, like(re, b)).into()),
        (Scale, _) => with!(a, [C32 C64], |z| (z * like(z.re(), b)).into()),
        (Conj, _) => with!(a, [C32 C64], |z| z.conj().into()),
        (Re, _) => with!(a, [C32 C64], |z| z.re().into()),
        (Im, _) => with!(a, [C32 C64], |z| z.im().into()),
        (NormSqr, _) => with!(a, [C32 C64], |z| z.norm_sqr().into()),
        (_, Term::F32(_) | Term::F64(_)) => {
            with!(a, [F32 F64], |a| of_floats(op, a, [b, c].map(Typed::value)))
        }
        _ => with!(a, [I8 U8 I16 U16 I32 U32 I64 U64], |a| of_integers(op, a, Typed::value(b))),
    }
}

/// The term's value, which has the type of another.
fn like<T: Typed>(_: Value<T>, term: Term) -> Value<T> {
    T::value(term)
}

fn of_numbers<T>(op: Op, a: Value<T>, b: Value<T>) -> Term
where
    T: tilex::Element<Part: Typed, Accumulator: Typed, Mean: Typed> + Typed,
{
    match op {
        Add => (a + b).into(),
        Sub => (a - b).into(),
        Mul => (a * b).into(),
        Div => (a / b).into(),
        Neg => (-a).into(),
        Abs => a.abs().into(),
        Eq => a.eq(b).into(),
        Ne => a.ne(b).into(),
        Reduce(Reduction::Sum) => a.sum().into(),
        Reduce(Reduction::Product) => a.product().into(),
        Reduce(Reduction::Mean) => a.mean().into(),
        _ => panic!("{op:?} does not take every number"),
    }
}

fn of_reals<T: tilex::Real + Typed>(op: Op, a: Value<T>, [b, c]: [Value<T>; 2]) -> Term {
    match op {
        Lt => a.lt(b).into(),
        Le => a.le(b).into(),
        Gt => a.gt(b).into(),
        Ge => a.ge(b).into(),
        Minimum => a.minimum(b).into(),
        Maximum => a.maximum(b).into(),
        Clamp => a.clamp(b, c).into(),
        Reduce(Reduction::Max) => a.max().into(),
        Reduce(Reduction::Min) => a.min().into(),
        Reduce(Reduction::ArgMax) => a.argmax().into(),
        Reduce(Reduction::ArgMin) => a.argmin().into(),
        _ => panic!("{op:?} does not take every real"),
    }
}

fn of_floats<T: Float + Typed>(op: Op, x: Value<T>, [y, z]: [Value<T>; 2]) -> Term {
    T::term(match op {
        IsNan => return x.is_nan().into(),
        IsFinite => return x.is_finite().into(),
        MulAdd => x.mul_add(y, z),
        Recip => x.recip(),
        Sqrt => x.sqrt(),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Trunc => x.trunc(),
        Round => x.round(),
        CopySign => x.copysign(y),
        Rsqrt => x.rsqrt(),
        Exp => x.exp(),
        Exp2 => x.exp2(),
        ExpM1 => x.exp_m1(),
        Ln => x.ln(),
        Log2 => x.log2(),
        Ln1p => x.ln_1p(),
        Powf => x.powf(y),
        Sin => x.sin(),
        Cos => x.cos(),
        Tanh => x.tanh(),
        Erf => x.erf(),
        Sigmoid => x.sigmoid(),
        Silu => x.silu(),
        Gelu => x.gelu(),
        GeluTanh => x.gelu_tanh(),
        Reduce(Reduction::Variance(correction)) => x.variance(correction.into()),
        Reduce(Reduction::Norm) => x.norm(),
        Reduce(Reduction::LogSumExp) => x.log_sum_exp(),
        Reduce(Reduction::Softmax) => x.softmax(),
        Reduce(Reduction::LogSoftmax) => x.log_softmax(),
        _ => panic!("{op:?} does not take floats"),
    })
}

fn of_integers<T: Integer + Typed>(op: Op, a: Value<T>, b: Value<T>) -> Term {
    T::term(match op {
        Rem => a % b,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        Shl => a << b,
        Shr => a >> b,
        _ => panic!("{op:?} does not take integers"),
    })
}

fn of_bools(op: Op, a: Value<bool>, b: Value<bool>) -> Term {
    match op {
        And => (a & b).into(),
        Or => (a | b).into(),
        Xor => (a ^ b).into(),
        Not => (!a).into(),
        Reduce(Reduction::Count) => a.count().into(),
        Reduce(Reduction::Any) => a.any().into(),
        Reduce(Reduction::All) => a.all().into(),
        _ => panic!("{op:?} does not take bools"),
    }
}
