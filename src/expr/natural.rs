//! Total arithmetic on typenum's numbers.
//!
//! typenum's own operators need a bound for each step, have no answer for `7 / 0`, and divide
//! slowly. These are generic associated types, so they always have an answer and need no bounds.
//! Both arms of an `If` are computed, so where one is long the choice is a member of [`Bit`] instead.
//! But a recursion over all the bits may take only one level a bit: the compiler's limit is 128.

use typenum::{B0, B1, U0, U1, UInt, UTerm};

use super::outcome::{Fault, Fine, Outcome, Overflow};
use crate::Constant;

/// As [`Bit::And`], but a `B0` on either side decides it even where the other side is generic.
pub trait Conjunction {
    type Both<B: Bit>: Bit;
}

impl Conjunction for B0 {
    type Both<B: Bit> = B0;
}

impl Conjunction for B1 {
    type Both<B: Bit> = B;
}

/// A binary digit, or a truth value.
pub trait Bit: Conjunction<Both<B0> = B0> + 'static {
    const VALUE: u64;
    type Not: Bit;
    type And<B: Bit>: Bit;
    type Or<B: Bit>: Bit;
    type Xor<B: Bit>: Bit;
    type Same<B: Bit>: Bit;
    /// `2·N + Self`, for an `N` that is not zero.
    type Onto<N: Natural>: Natural;
    type Number: Natural;
    /// `Then` if set, otherwise `Else`.
    type If<Then: Natural, Else: Natural>: Natural;
    /// `F` if set, otherwise no fault.
    type Raise<F: Fault>: Fault;
    /// The outcome `N` if set, otherwise an overflow.
    type Keep<N: Natural>: Outcome;
    /// `N + Self`.
    type AddTo<N: Natural>: Natural;
    /// `N / (2·H + Self)`.
    type Divide<N: Natural, H: Natural>: Pair;
}

impl Bit for B0 {
    const VALUE: u64 = 0;
    type Not = B1;
    type And<B: Bit> = B0;
    type Or<B: Bit> = B;
    type Xor<B: Bit> = B;
    type Same<B: Bit> = B::Not;
    type Onto<N: Natural> = UInt<N, B0>;
    type Number = U0;
    type If<Then: Natural, Else: Natural> = Else;
    type Raise<F: Fault> = Fine;
    type Keep<N: Natural> = (U0, Overflow);
    type AddTo<N: Natural> = N;
    // An even divisor sheds a bit, so a power of two is only a shift.
    type Divide<N: Natural, H: Natural> = <H::Divide<N::Half> as Pair>::PushSecond<N::Low>;
}

impl Bit for B1 {
    const VALUE: u64 = 1;
    type Not = B0;
    type And<B: Bit> = B;
    type Or<B: Bit> = B1;
    type Xor<B: Bit> = B::Not;
    type Same<B: Bit> = B;
    type Onto<N: Natural> = UInt<N, B1>;
    type Number = U1;
    type If<Then: Natural, Else: Natural> = Then;
    type Raise<F: Fault> = F;
    type Keep<N: Natural> = (N, Fine);
    type AddTo<N: Natural> = N::Increment;
    type Divide<N: Natural, H: Natural> = H::DivideOdd<N>;
}

type Push<N, B> = <N as Natural>::Push<B>;
type Onto<N, B> = <B as Bit>::Onto<N>;
pub type Drop16<N> = <<N as Natural>::Drop8 as Natural>::Drop8;
/// `A + B`, the quick way where `B` has at most 32 bits.
pub type Sum<A, B> = <Drop16<Drop16<B>> as Natural>::SumBy<A, B>;
type Half<N> = <N as Natural>::Half;

/// A typenum number.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a typenum number",
    label = "expected a number such as `U3`"
)]
pub trait Natural: Constant {
    /// Unlike typenum's `U64`, this does not wrap.
    const WIDE: u64;
    type IsZero: Bit;
    type Low: Bit;
    type Half: Natural;
    /// `2·Self + B`.
    type Push<B: Bit>: Natural;
    /// `16·Self + N`, where `N` has the bits `A` to `D`.
    type PushNibble<N: Natural, A: Bit, B: Bit, C: Bit, D: Bit>: Natural;
    type Increment: Natural;
    /// The sum, in one level of recursion a bit.
    type Add<R: Natural, Carry: Bit>: Natural;
    /// The sum in two levels a bit, which are much quicker; and that plus 1.
    type Plus<R: Natural>: Natural;
    type PlusOne<R: Natural>: Natural;
    /// `Self + 2·A`, for an `A` that is not zero; and for any `A`, that plus 1 and plus 2.
    type PlusEven<A: Natural>: Natural;
    type PlusOdd<A: Natural>: Natural;
    type PlusOddAndOne<A: Natural>: Natural;
    /// `A + B`: by `Plus` if `Self` is zero, and else by `Add`.
    type SumBy<A: Natural, B: Natural>: Natural;
    /// `Self >> 8`, in steps that cost nothing once zero is reached.
    type Drop8: Natural;
    /// Meaningless if `Self < R + Borrow`.
    type Sub<R: Natural, Borrow: Bit>: Natural;
    /// `Self < R + Borrow`.
    type Below<R: Natural, Borrow: Bit>: Bit;
    type Mult<R: Natural>: Natural;
    type And<R: Natural>: Natural;
    type Or<R: Natural>: Natural;
    type Xor<R: Natural>: Natural;
    /// `N << Self`.
    type ShiftLeft<N: Natural>: Natural;
    /// `N >> Self`.
    type ShiftRight<N: Natural>: Natural;
    /// The quotient and remainder of `N / Self`; zeros if `Self` is.
    type Divide<N: Natural>: Pair;
    /// Those of `N / (2·Self + 1)`.
    type DivideOdd<N: Natural>: Pair;
    /// Those of `Self / D`, a bit at a time.
    type LongDivision<D: Natural>: Pair;
}

impl Natural for UTerm {
    const WIDE: u64 = 0;
    type IsZero = B1;
    type Low = B0;
    type Half = U0;
    type Push<B: Bit> = B::Number;
    type PushNibble<N: Natural, A: Bit, B: Bit, C: Bit, D: Bit> = N;
    type Increment = U1;
    type Add<R: Natural, Carry: Bit> = Carry::AddTo<R>;
    type Plus<R: Natural> = R;
    type PlusOne<R: Natural> = R::Increment;
    type PlusEven<A: Natural> = UInt<A, B0>;
    type PlusOdd<A: Natural> = UInt<A, B1>;
    type PlusOddAndOne<A: Natural> = UInt<A::Increment, B0>;
    type SumBy<A: Natural, B: Natural> = A::Plus<B>;
    type Drop8 = U0;
    type Sub<R: Natural, Borrow: Bit> = U0;
    type Below<R: Natural, Borrow: Bit> = Borrow::Or<<R::IsZero as Bit>::Not>;
    type Mult<R: Natural> = U0;
    type And<R: Natural> = U0;
    type Or<R: Natural> = R;
    type Xor<R: Natural> = R;
    type ShiftLeft<N: Natural> = N;
    type ShiftRight<N: Natural> = N;
    type Divide<N: Natural> = (U0, U0);
    type DivideOdd<N: Natural> = (N, U0);
    type LongDivision<D: Natural> = (U0, U0);
}

/// The numbers whose lowest bit is `$low`, with the members that depend on which it is.
macro_rules! ending_in {
    ($low:ty { $($member:item)* }) => {
        impl<H: Natural> Natural for UInt<H, $low> {
            $($member)*
            const WIDE: u64 = {
                assert!(H::WIDE >> 63 == 0, "overflow: a number must fit in 64 bits");
                H::WIDE << 1 | <$low as Bit>::VALUE
            };
            type IsZero = B0;
            type Low = $low;
            type Half = H;
            type Push<B: Bit> = B::Onto<Self>;
            type PushNibble<N: Natural, A: Bit, B: Bit, C: Bit, D: Bit> =
                D::Onto<C::Onto<B::Onto<A::Onto<Self>>>>;
            type SumBy<A: Natural, B: Natural> = A::Add<B, B0>;
            type Drop8 = Half<Half<Half<Half<Half<Half<H::Half>>>>>>;
            type Divide<N: Natural> = <$low as Bit>::Divide<N, H>;
            type DivideOdd<N: Natural> = N::LongDivision<UInt<Self, B1>>;
            type LongDivision<D: Natural> =
                <<H::LongDivision<D> as Pair>::PushSecond<$low> as Pair>::Reduce<D>;
        }
    };
}

ending_in!(B0 {
    type Increment = UInt<H, B1>;
    type Plus<R: Natural> = R::PlusEven<H>;
    type PlusOne<R: Natural> = R::PlusOdd<H>;
    type PlusEven<A: Natural> = UInt<A::Plus<H>, B0>;
    type PlusOdd<A: Natural> = UInt<A::Plus<H>, B1>;
    type PlusOddAndOne<A: Natural> = UInt<A::PlusOne<H>, B0>;
    type Add<R: Natural, Carry: Bit> =
        Onto<H::Add<R::Half, Carry::And<R::Low>>, Carry::Xor<R::Low>>;
    type Sub<R: Natural, Borrow: Bit> =
        Push<H::Sub<R::Half, Borrow::Or<R::Low>>, Borrow::Xor<R::Low>>;
    type Below<R: Natural, Borrow: Bit> = H::Below<R::Half, Borrow::Or<R::Low>>;
    type Mult<R: Natural> = Push<H::Mult<R>, B0>;
    type And<R: Natural> = Push<H::And<R::Half>, B0>;
    type Or<R: Natural> = Onto<H::Or<R::Half>, R::Low>;
    type Xor<R: Natural> = Push<H::Xor<R::Half>, R::Low>;
    type ShiftLeft<N: Natural> = H::ShiftLeft<H::ShiftLeft<N>>;
    type ShiftRight<N: Natural> = H::ShiftRight<H::ShiftRight<N>>;
});

ending_in!(B1 {
    type Increment = UInt<H::Increment, B0>;
    type Plus<R: Natural> = R::PlusOdd<H>;
    type PlusOne<R: Natural> = R::PlusOddAndOne<H>;
    type PlusEven<A: Natural> = UInt<A::Plus<H>, B1>;
    type PlusOdd<A: Natural> = UInt<A::PlusOne<H>, B0>;
    type PlusOddAndOne<A: Natural> = UInt<A::PlusOne<H>, B1>;
    type Add<R: Natural, Carry: Bit> =
        Onto<H::Add<R::Half, Carry::Or<R::Low>>, Carry::Same<R::Low>>;
    type Sub<R: Natural, Borrow: Bit> =
        Push<H::Sub<R::Half, Borrow::And<R::Low>>, Borrow::Same<R::Low>>;
    type Below<R: Natural, Borrow: Bit> = H::Below<R::Half, Borrow::And<R::Low>>;
    type Mult<R: Natural> = Sum<Push<H::Mult<R>, B0>, R>;
    type And<R: Natural> = Push<H::And<R::Half>, R::Low>;
    type Or<R: Natural> = UInt<H::Or<R::Half>, B1>;
    type Xor<R: Natural> = Push<H::Xor<R::Half>, <R::Low as Bit>::Not>;
    type ShiftLeft<N: Natural> = H::ShiftLeft<H::ShiftLeft<N::Push<B0>>>;
    type ShiftRight<N: Natural> = H::ShiftRight<H::ShiftRight<N::Half>>;
});

/// A quotient and a remainder.
pub trait Pair {
    type Quotient: Natural;
    type Remainder: Natural;
    type PushSecond<B: Bit>: Pair;
    /// Takes `D` from the remainder if it goes, and notes that as the quotient's next bit.
    type Reduce<D: Natural>: Pair;
}

impl<Q: Natural, R: Natural> Pair for (Q, R) {
    type Quotient = Q;
    type Remainder = R;
    type PushSecond<B: Bit> = (Q, R::Push<B>);
    type Reduce<D: Natural> =
        (Q::Push<<R::Below<D, B0> as Bit>::Not>, <R::Below<D, B0> as Bit>::If<R, R::Sub<D, B0>>);
}
