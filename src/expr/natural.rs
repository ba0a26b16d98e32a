//! Total arithmetic on typenum's numbers.
//!
//! typenum's own operators need a bound for each step, have no answer for `7 / 0`, and divide
//! slowly. These are generic associated types, so they always have an answer and need no bounds.
//! Both arms of an `If` are computed, so where one is long the choice is a member of [`Bit`] instead.
//! But a recursion over all the bits may take only one level a bit: the compiler's limit is 128.

use typenum::{B0, B1, U0, U1, UInt, UTerm};

use super::outcome::{Fault, Fine, Outcome, Overflow};

/// A binary digit, or a truth value.
pub trait Bit: 'static {
    const VALUE: u64;
    type Not: Bit;
    type And<B: Bit>: Bit;
    type Or<B: Bit>: Bit;
    type Xor<B: Bit>: Bit;
    /// Whether at least two of the three are set.
    type Majority<A: Bit, B: Bit>: Bit;
    type Number: Natural;
    /// `Then` if set, otherwise `Else`.
    type If<Then: Natural, Else: Natural>: Natural;
    /// `F` if set, otherwise no fault.
    type Raise<F: Fault>: Fault;
    /// The outcome `N` if set, otherwise an overflow.
    type Keep<N: Natural>: Outcome;
    /// `A + B·Self`.
    type AddIf<A: Natural, B: Natural>: Natural;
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
    type Majority<A: Bit, B: Bit> = A::And<B>;
    type Number = U0;
    type If<Then: Natural, Else: Natural> = Else;
    type Raise<F: Fault> = Fine;
    type Keep<N: Natural> = (U0, Overflow);
    type AddIf<A: Natural, B: Natural> = A;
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
    type Majority<A: Bit, B: Bit> = A::Or<B>;
    type Number = U1;
    type If<Then: Natural, Else: Natural> = Then;
    type Raise<F: Fault> = F;
    type Keep<N: Natural> = (N, Fine);
    type AddIf<A: Natural, B: Natural> = A::Add<B, B0>;
    type AddTo<N: Natural> = N::Increment;
    type Divide<N: Natural, H: Natural> = H::DivideOdd<N>;
}

type Push<N, B> = <N as Natural>::Push<B>;
type Half<N> = <N as Natural>::Half;

/// A typenum number.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a typenum number",
    label = "expected a number such as `U3`"
)]
pub trait Natural: 'static {
    /// Unlike typenum's `U64`, this does not wrap.
    const VALUE: u64;
    type IsZero: Bit;
    type Low: Bit;
    type Half: Natural;
    /// `2·Self + B`.
    type Push<B: Bit>: Natural;
    /// `16·Self + N`, where `N` has the bits `A` to `D`.
    type PushNibble<N: Natural, A: Bit, B: Bit, C: Bit, D: Bit>: Natural;
    type Increment: Natural;
    type Add<R: Natural, Carry: Bit>: Natural;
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
    const VALUE: u64 = 0;
    type IsZero = B1;
    type Low = B0;
    type Half = U0;
    type Push<B: Bit> = B::Number;
    type PushNibble<N: Natural, A: Bit, B: Bit, C: Bit, D: Bit> = N;
    type Increment = U1;
    type Add<R: Natural, Carry: Bit> = Carry::AddTo<R>;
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

impl<H: Natural, L: Bit> Natural for UInt<H, L> {
    const VALUE: u64 = {
        assert!(H::VALUE >> 63 == 0, "overflow: a number must fit in 64 bits");
        H::VALUE << 1 | L::VALUE
    };
    type IsZero = B0;
    type Low = L;
    type Half = H;
    type Push<B: Bit> = UInt<Self, B>;
    type PushNibble<N: Natural, A: Bit, B: Bit, C: Bit, D: Bit> =
        UInt<UInt<UInt<UInt<Self, A>, B>, C>, D>;
    type Increment = UInt<L::If<H::Increment, H>, L::Not>;
    type Add<R: Natural, Carry: Bit> =
        UInt<H::Add<R::Half, L::Majority<R::Low, Carry>>, L::Xor<Carry::Xor<R::Low>>>;
    type Drop8 = Half<Half<Half<Half<Half<Half<H::Half>>>>>>;
    type Sub<R: Natural, Borrow: Bit> =
        Push<H::Sub<R::Half, Borrow::Majority<L::Not, R::Low>>, L::Xor<Borrow::Xor<R::Low>>>;
    type Below<R: Natural, Borrow: Bit> = H::Below<R::Half, Borrow::Majority<L::Not, R::Low>>;
    type Mult<R: Natural> = L::AddIf<Push<H::Mult<R>, B0>, R>;
    type And<R: Natural> = Push<H::And<R::Half>, L::And<R::Low>>;
    type Or<R: Natural> = UInt<H::Or<R::Half>, L::Or<R::Low>>;
    type Xor<R: Natural> = Push<H::Xor<R::Half>, L::Xor<R::Low>>;
    type ShiftLeft<N: Natural> = H::ShiftLeft<H::ShiftLeft<L::If<Push<N, B0>, N>>>;
    type ShiftRight<N: Natural> = H::ShiftRight<H::ShiftRight<L::If<Half<N>, N>>>;
    type Divide<N: Natural> = L::Divide<N, H>;
    type DivideOdd<N: Natural> = N::LongDivision<UInt<Self, B1>>;
    type LongDivision<D: Natural> =
        <<H::LongDivision<D> as Pair>::PushSecond<L> as Pair>::Reduce<D>;
}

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
