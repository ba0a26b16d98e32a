//! A value and a fault, as types.
//!
//! Evaluation always has an outcome, and one bound at the top, [`Accepted`], looks at the fault.
//! So a mistake at any depth is one short error, in our words.

use core::marker::PhantomData;

use typenum::{B0, B1, U0};

use super::divisor::NotZero;
use super::natural::{Bit, Drop16, Natural};

/// What went wrong, if anything.
pub trait Fault {
    type IsFine: Bit;
    /// The first of two faults.
    type Or<F: Fault>: Fault;
    /// The outcome `O`, unless this is a fault.
    type Before<O: Outcome>: Outcome;
}

/// No fault.
pub struct Fine;

impl Fault for Fine {
    type IsFine = B1;
    type Or<F: Fault> = F;
    type Before<O: Outcome> = O;
}

/// The value is not known as a type.
pub struct Unknown;

impl Fault for Unknown {
    type IsFine = B0;
    type Or<F: Fault> = Self;
    type Before<O: Outcome> = (U0, Self);
}

/// The lack of a fault.
pub trait Accepted {}

impl Accepted for Fine {}

/// Each fault is accepted only if its parameter has a trait that nothing has, which words the error.
macro_rules! faults {
    ($($fault:ident, $rule:ident, $message:literal, $label:literal;)*) => {$(
        pub struct $fault<T = B1>(PhantomData<T>);

        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $rule: NotZero {}

        impl<T: $rule> Accepted for $fault<T> {}

        impl Fault for $fault {
            type IsFine = B0;
            type Or<F: Fault> = Self;
            type Before<O: Outcome> = (U0, Self);
        }
    )*};
}

faults! {
    DivisionByZero, NonZeroDivisor,
        "division by zero in an index expression", "a divisor must be 1 or more";
    ModuloByZero, NonZeroModulus,
        "modulo by zero in an index expression", "a divisor must be 1 or more";
    Negative, NotNegative,
        "negative result in an index expression", "values are unsigned, so add before subtracting";
    Overflow, FitsIn64Bits,
        "overflow in an index expression", "every step must fit in 64 bits";
}

/// A value, which means nothing unless the fault is [`Fine`].
pub trait Outcome {
    type Value: Natural;
    type Fault: Fault;
}

impl<V: Natural, F: Fault> Outcome for (V, F) {
    type Value = V;
    type Fault = F;
}

/// The outcome of what has no value as a type.
pub type Opaque = (U0, Unknown);

/// `F` if `Condition` is set.
pub type Raise<Condition, F> = <Condition as Bit>::Raise<F>;

type Fits<N> = <Drop16<Drop16<Drop16<Drop16<N>>>> as Natural>::IsZero;

/// Names `N` once: an alias would compute it at each mention.
pub trait Bound {
    type Outcome: Outcome;
}

impl<N: Natural> Bound for N {
    type Outcome = <Fits<N> as Bit>::Keep<N>;
}

/// `N`, or an overflow if it has more than 64 bits.
pub type Bounded<N> = <N as Bound>::Outcome;

/// The outcome `O`, unless the fault `F` came first.
pub type After<F, O> = <F as Fault>::Before<O>;

/// Whether the outcome is known to be zero.
pub type IsZero<O> = <<<O as Outcome>::Fault as Fault>::IsFine as Bit>::And<
    <<O as Outcome>::Value as Natural>::IsZero,
>;
