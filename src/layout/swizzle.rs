//! CuTe's swizzle.

use core::marker::PhantomData;

use typenum::{B0, B1, ToUInt, U, U0, U1, U64};

use crate::expr::constant::Message;
use crate::expr::coordinate::Scope;
use crate::expr::declare::{leaf, subexpr};
use crate::expr::evaluate::{Spelled, spellable};
use crate::expr::natural::{Bit, Natural, Sum};
use crate::expr::node::{BinaryOp, Node};
use crate::expr::outcome::{Opaque, Outcome};
use crate::expr::tree::{End, Role, Term, Tree};
use crate::{Add, And, Ik, Shl, Shr, Sub, Xor};

/// CuTe's swizzle, as an index expression: it xors the `B` bits of `k` that start at bit `M + S` into
/// the `B` bits that start at bit `M`. A negative `S` xors those at `M` into those at `M - S`.
///
/// So it keeps runs of `2^M` elements together. `|S|` must be at least `B`. To swizzle another
/// expression, [`Substitute`](crate::Substitute) it.
///
/// ```
/// use tilex::consts::U64;
/// use tilex::{Tile, layouts::Swizzle};
///
/// // Lanes that go down a column, eight f16 each, meet no conflict.
/// type Shared = Tile<(U64, U64), Swizzle<3, 3, 3>>;
/// const _: () = assert!(Shared::WIDEST_VECTOR == 8 && Shared::worst_bank_conflict(0, 2, 8) == 1);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Swizzle<const B: usize, const M: usize, const S: isize>;

impl<const B: usize, const M: usize, const S: isize> Swizzle<B, M, S> {
    /// The bit that is read from, the mask, and the bit that is written to.
    const NUMBERS: [u64; 3] = {
        let (b, m, s) = (B as i128, M as i128, S as i128);
        if s.abs() < b || b + m + s.abs() > 63 {
            let text = "Swizzle<{}, {}, {}> is not valid: \
                        |S| must be at least B, and B + M + |S| at most 63";
            Message::new(text, &[b, m, s]).panic();
        }
        let (near, far) = (M as u64, (m + s.abs()) as u64);
        if S < 0 { [near, (1 << B) - 1, far] } else { [far, (1 << B) - 1, near] }
    };
}

/// One of a swizzle's numbers, as an expression.
#[derive(Clone, Copy, Debug, Default)]
pub struct Number<Of, const INDEX: usize>(PhantomData<Of>);

subexpr!([Of, const INDEX: usize] Number<Of, INDEX>);
leaf! {
    [const B: usize, const M: usize, const S: isize, const INDEX: usize]
    Number<Swizzle<B, M, S>, INDEX> = &Node::Literal(Swizzle::<B, M, S>::NUMBERS[INDEX])
}

/// The bits of `k` that `Mask` keeps from bit `From` on, moved to bit `To`.
type Moved<From, Mask, To> = Shl<And<Shr<Ik, From>, Mask>, To>;

subexpr!([const B: usize, const M: usize, const S: isize] Swizzle<B, M, S>);

// It has operands, so that `eval` compiles to the plain arithmetic.
impl<const B: usize, const M: usize, const S: isize> Term for Swizzle<B, M, S> {
    const ROLE: Role = Role::Binary(BinaryOp::Xor);
    type Left = Ik;
    type Right = Moved<Number<Self, 0>, Number<Self, 1>, Number<Self, 2>>;
    type Divisor = End;
    type ByZero = ();
    type IsNumber = typenum::B0;
    type MayVanish<L: Tree, R: Tree> = typenum::B1;
    type Within<L: Tree, R: Tree, Shape: Scope> = Self;
    type At<L: Tree, R: Tree, K: Outcome> = Opaque;
}

spellable!([const B: usize, const M: usize, const S: isize] Swizzle<B, M, S>);

impl<const B: usize, const M: usize, const S: isize, Bits, Base, Down, Up> Spelled
    for Swizzle<B, M, S>
where
    typenum::Const<B>: ToUInt<Output = Bits>,
    typenum::Const<M>: ToUInt<Output = Base>,
    Shift<S>: Direction<Down = Down, Up = Up>,
    Bits: Natural,
    Base: Natural,
    Down: Natural,
    Up: Natural,
    IsValid<Bits, Base, Sum<Down, Up>>: ValidSwizzle,
{
    type InTypenum = Xor<Ik, Moved<Add<Base, Down>, Sub<Shl<U1, Bits>, U1>, Add<Base, Up>>>;
}

/// The rule of `Swizzle::NUMBERS`, in types.
type IsValid<Bits, Base, Distance> = <<Bits as Natural>::Below<Distance, B1> as Bit>::And<
    <Sum<Sum<Bits, Base>, Distance> as Natural>::Below<U64, B0>,
>;

#[diagnostic::on_unimplemented(
    message = "the swizzle is not valid",
    label = "in `Swizzle<B, M, S>`, |S| must be at least B, and B + M + |S| at most 63"
)]
pub trait ValidSwizzle {}

#[diagnostic::do_not_recommend]
impl ValidSwizzle for B1 {}

/// A swizzle's `S`.
pub struct Shift<const S: isize>;

/// How far bits move each way. One of the two is zero.
#[diagnostic::on_unimplemented(
    message = "the swizzle is not valid",
    label = "in `Swizzle<B, M, S>`, |S| must be at least B, and B + M + |S| at most 63"
)]
pub trait Direction {
    type Down;
    type Up;
}

macro_rules! directions {
    (@one $shift:expr, $down:ty, $up:ty) => {
        #[diagnostic::do_not_recommend]
        impl Direction for Shift<{ $shift }> {
            type Down = $down;
            type Up = $up;
        }
    };
    ($($distance:literal)*) => {
        directions!(@one 0, U0, U0);
        $(
            directions!(@one $distance, U<$distance>, U0);
            directions!(@one -$distance, U0, U<$distance>);
        )*
    };
}

directions!(
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
    33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
);
