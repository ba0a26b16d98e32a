//! The operators that turn each element into one value.

use super::Transform;
use super::chain::{Exact, Floating, Map, Open, Operator, Then, Wrapping};
use super::transform_op::TransformOp;
use crate::element::kind::Kind;
use crate::element::{Element, Real, Receives};

/// Copies, converting to the destination's type. Between equal types it copies bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity;

/// Converts, then flips the sign bit of the imaginary part. Between real types it is [`Identity`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Conjugate;

/// `-x`. Integers are negated in 64 bits, signed; a float has its sign bit flipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Neg;

/// `|x|`. Of a complex number it is the magnitude, which is real and does not overflow early.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Abs;

/// `x * x`. Integers are squared in 64 bits, and wrap there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Square;

/// The power, `re * re + im * im`, which is real. Of a real number it is the square, in floating point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NormSqr;

/// The correctly rounded square root of a real number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sqrt;

/// The whole number nearest to a real number; ties go to the even one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Round;

/// Limits a real number to `min..=max`. NaN stays NaN, and a zero between the bounds keeps its sign.
///
/// The bounds may be `f32`, `f64` or anything else that is `Into<f64>`, and changing them compiles
/// no new kernel. A call with a NaN bound, or with `min > max`, is refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clamp<P = f64> {
    /// The least result.
    pub min: P,
    /// The greatest result.
    pub max: P,
}

/// `x * scale + shift`, rounded once. The shift is added to the real part of a complex number.
///
/// The parameters may be `f32`, `f64` or anything else that is `Into<f64>`, and changing them
/// compiles no new kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine<P = f64> {
    /// The factor.
    pub scale: P,
    /// The addend.
    pub shift: P,
}

macro_rules! chainable {
    ($name:ident $(<$($parameter:ident),*>)?) => {
        impl$(<$($parameter),*>)? $name$(<$($parameter),*>)? {
            /// Feeds this operator's result to `next`, a transform or a reduction, in the same pass.
            #[must_use]
            pub const fn then<Next>(self, next: Next) -> Then<Self, Next> {
                Then(self, next)
            }
        }
    };
}
chainable!(Then<A, B>);
chainable!(Identity);

#[diagnostic::do_not_recommend]
impl<T> Open<T> for Identity {
    type Passed<X> = X;
}

impl<T: Element, U: Receives<T>> Transform<T, U> for Identity {}

impl Operator for Identity {
    type Arithmetic = Exact;
    type After<T: Element> = T;
    type IfOpen<X> = X;
}

impl<T: Element> Map<T> for Identity {
    type Like = T;
}

macro_rules! transforms {
    ($($name:ident $({$first:ident, $second:ident: $p:ident})?:
        $arithmetic:ty, $domain:ident, $after:ty, $like:ty;)*) => {$(
        chainable!($name $(<$p>)?);

        impl$(<$p: Copy + Into<f64>>)? Operator for $name$(<$p>)? {
            type Arithmetic = $arithmetic;
            type After<T: Element> = $after;
            type IfOpen<X> = X;

            const STEPS: usize = 1;

            #[inline]
            fn each_step<W: Element>(&self, visit: &mut impl FnMut(TransformOp, Kind)) {
                let step = TransformOp::$name $({ $first: self.$first.into(), $second: self.$second.into() })?;
                visit(step, Self::After::<W>::KIND);
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T $(, $p: Copy + Into<f64>)?> Open<T> for $name$(<$p>)? {
            type Passed<X> = X;
        }

        impl<T: $domain, U: Receives<$like> $(, $p: Copy + Into<f64>)?> Transform<T, U> for $name$(<$p>)? {}

        impl<T: $domain $(, $p: Copy + Into<f64>)?> Map<T> for $name$(<$p>)? {
            type Like = $like;
        }
    )*};
}

transforms! {
//  operator                  needs     takes    gives       like
    Conjugate:                Exact,    Element, T,          T;
    Neg:                      Wrapping, Element, T::Negated, T;
    Abs:                      Wrapping, Element, T::Part,    T::Part;
    Square:                   Wrapping, Element, T,          T;
    NormSqr:                  Floating, Element, T::Part,    T::Part;
    Sqrt:                     Floating, Real,    T,          T;
    Round:                    Floating, Real,    T,          T;
    Clamp {min, max: P}:      Floating, Real,    T,          T;
    Affine {scale, shift: P}: Floating, Element, T,          T;
}
