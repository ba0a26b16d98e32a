//! Loops that are unrolled at build time, with a type for an index.

use core::marker::PhantomData;

use typenum::{B0, B1, U0, U65536};

use super::natural::Natural;
use super::tree::number;
use crate::error::build::refuse_build;
use crate::{Constant, Expr};

/// An unrolled loop, whose index is a type: `static_for!(I in 0..4 { ... })`.
///
/// The body is written out once for each index, with `I` as `U0`, `U1` and so on. It can use the
/// variables around it, `return` and `?`, but not a bare `break` or `continue`.
///
/// The count is a literal, up to 32. For a generic, named or larger count, see the function
/// [`static_for`](fn@crate::static_for).
///
/// ```
/// use tilex::consts::U2;
/// use tilex::generic_array::arr;
/// use tilex::{expr, fragment, static_for};
///
/// let (pairs, mut total) = (arr![1, 2, 3, 4, 5, 6], 0);
/// static_for!(I in 0..3 {
///     let pair = fragment::gather::<expr!({I} * 2 + k), U2, _, _>(&pairs);
///     total += pair[0] * pair[1];
/// });
/// assert_eq!(total, 2 + 12 + 30);
/// ```
#[macro_export]
macro_rules! static_for {
    ($index:ident in 0..$count:tt $body:block) => {{
        $crate::__unroll!($count $index $body);
    }};
    ($($other:tt)*) => {
        $crate::__unroll!(refuse)
    };
}

#[doc(hidden)]
#[macro_export]
#[rustfmt::skip]
macro_rules! __unroll {
    // The label makes a bare `break` an error, where it would leave a loop around this one.
    (@ $number:ident $i:ident $body:block) => {
        #[allow(unused_labels)]
        let () = 'step: {
            #[allow(dead_code)]
            type $i = $crate::consts::$number;
            $body
        };
    };
    (0 $i:ident $body:block) => {};
    (1 $i:ident $body:block) => { $crate::__unroll!(0 $i $body); $crate::__unroll!(@ U0 $i $body) };
    (2 $i:ident $body:block) => { $crate::__unroll!(1 $i $body); $crate::__unroll!(@ U1 $i $body) };
    (3 $i:ident $body:block) => { $crate::__unroll!(2 $i $body); $crate::__unroll!(@ U2 $i $body) };
    (4 $i:ident $body:block) => { $crate::__unroll!(3 $i $body); $crate::__unroll!(@ U3 $i $body) };
    (5 $i:ident $body:block) => { $crate::__unroll!(4 $i $body); $crate::__unroll!(@ U4 $i $body) };
    (6 $i:ident $body:block) => { $crate::__unroll!(5 $i $body); $crate::__unroll!(@ U5 $i $body) };
    (7 $i:ident $body:block) => { $crate::__unroll!(6 $i $body); $crate::__unroll!(@ U6 $i $body) };
    (8 $i:ident $body:block) => { $crate::__unroll!(7 $i $body); $crate::__unroll!(@ U7 $i $body) };
    (9 $i:ident $body:block) => { $crate::__unroll!(8 $i $body); $crate::__unroll!(@ U8 $i $body) };
    (10 $i:ident $body:block) => { $crate::__unroll!(9 $i $body); $crate::__unroll!(@ U9 $i $body) };
    (11 $i:ident $body:block) => { $crate::__unroll!(10 $i $body); $crate::__unroll!(@ U10 $i $body) };
    (12 $i:ident $body:block) => { $crate::__unroll!(11 $i $body); $crate::__unroll!(@ U11 $i $body) };
    (13 $i:ident $body:block) => { $crate::__unroll!(12 $i $body); $crate::__unroll!(@ U12 $i $body) };
    (14 $i:ident $body:block) => { $crate::__unroll!(13 $i $body); $crate::__unroll!(@ U13 $i $body) };
    (15 $i:ident $body:block) => { $crate::__unroll!(14 $i $body); $crate::__unroll!(@ U14 $i $body) };
    (16 $i:ident $body:block) => { $crate::__unroll!(15 $i $body); $crate::__unroll!(@ U15 $i $body) };
    (17 $i:ident $body:block) => { $crate::__unroll!(16 $i $body); $crate::__unroll!(@ U16 $i $body) };
    (18 $i:ident $body:block) => { $crate::__unroll!(17 $i $body); $crate::__unroll!(@ U17 $i $body) };
    (19 $i:ident $body:block) => { $crate::__unroll!(18 $i $body); $crate::__unroll!(@ U18 $i $body) };
    (20 $i:ident $body:block) => { $crate::__unroll!(19 $i $body); $crate::__unroll!(@ U19 $i $body) };
    (21 $i:ident $body:block) => { $crate::__unroll!(20 $i $body); $crate::__unroll!(@ U20 $i $body) };
    (22 $i:ident $body:block) => { $crate::__unroll!(21 $i $body); $crate::__unroll!(@ U21 $i $body) };
    (23 $i:ident $body:block) => { $crate::__unroll!(22 $i $body); $crate::__unroll!(@ U22 $i $body) };
    (24 $i:ident $body:block) => { $crate::__unroll!(23 $i $body); $crate::__unroll!(@ U23 $i $body) };
    (25 $i:ident $body:block) => { $crate::__unroll!(24 $i $body); $crate::__unroll!(@ U24 $i $body) };
    (26 $i:ident $body:block) => { $crate::__unroll!(25 $i $body); $crate::__unroll!(@ U25 $i $body) };
    (27 $i:ident $body:block) => { $crate::__unroll!(26 $i $body); $crate::__unroll!(@ U26 $i $body) };
    (28 $i:ident $body:block) => { $crate::__unroll!(27 $i $body); $crate::__unroll!(@ U27 $i $body) };
    (29 $i:ident $body:block) => { $crate::__unroll!(28 $i $body); $crate::__unroll!(@ U28 $i $body) };
    (30 $i:ident $body:block) => { $crate::__unroll!(29 $i $body); $crate::__unroll!(@ U29 $i $body) };
    (31 $i:ident $body:block) => { $crate::__unroll!(30 $i $body); $crate::__unroll!(@ U30 $i $body) };
    (32 $i:ident $body:block) => { $crate::__unroll!(31 $i $body); $crate::__unroll!(@ U31 $i $body) };
    ($($other:tt)*) => {
        ::core::compile_error!(
            "`static_for!` takes `I in 0..COUNT { ... }`, with a literal count up to 32; \
             for any other count, implement `LoopBody` and call the function `static_for`"
        )
    };
}

/// The body of a [`static_for`](fn@static_for) loop: a closure cannot be generic over a type.
pub trait LoopBody {
    /// Runs once for each index `I`, in order. Mark it `#[inline(always)]` to have it written out in
    /// the caller however large it is.
    fn step<I: Constant>(&mut self);
}

/// An unrolled loop of a generic count: calls `body.step::<I>()` for each `I` from 0 up to `Count`.
///
/// `Count` is any expression with no `k`, up to 65,536. The body is built only for the indices below
/// it, so a proof in the body need hold only for those. For a literal count, the macro
/// [`static_for!`](crate::static_for!) is shorter.
///
/// ```
/// use tilex::consts::{U2, U8};
/// use tilex::generic_array::{GenericArray, arr};
/// use tilex::{Const, Constant, LoopBody, expr, fragment, static_for};
///
/// struct Products<'a> {
///     pairs: &'a GenericArray<i32, U8>,
///     total: i32,
/// }
///
/// impl LoopBody for Products<'_> {
///     fn step<I: Constant>(&mut self) {
///         let pair = fragment::gather::<expr!({I} * 2 + k), U2, _, _>(self.pairs);
///         self.total += pair[0] * pair[1];
///     }
/// }
///
/// fn first<const N: usize>(pairs: &GenericArray<i32, U8>) -> i32 {
///     let mut body = Products { pairs, total: 0 };
///     static_for::<Const<N>>(&mut body);
///     body.total
/// }
/// assert_eq!(first::<3>(&arr![1, 2, 3, 4, 5, 6, 7, 8]), 2 + 12 + 30);
/// ```
#[inline(always)]
pub fn static_for<Count: Expr>(body: &mut impl LoopBody) {
    let _ = Counted::<Count>::COUNT;
    unroll::<Counted<Count>, _>(body);
}

/// How many steps a loop has: at most `MaxCount`.
pub(crate) trait Steps {
    const COUNT: usize;
}

type MaxCount = U65536;

struct Counted<Count>(PhantomData<Count>);

impl<Count: Expr> Steps for Counted<Count> {
    const COUNT: usize = match number::<Count>() {
        count if count as u64 <= MaxCount::WIDE => count,
        count => refuse_build!(
            "cannot unroll {} steps; the count may be at most {}",
            count,
            MaxCount::WIDE
        ),
    };
}

#[inline(always)]
pub(crate) fn unroll<S: Steps, B: LoopBody>(body: &mut B) {
    run::<S, U0, MaxCount, B>(body);
}

/// Runs the steps from `Block * Size` up to the next block or the count. `Size` is a power of two.
///
/// The compiler builds every function that a body calls, even in an arm that is not taken, but of a
/// constant it builds only the one pointed to. That ends the recursion, and builds no step too many.
#[inline(always)]
fn run<S: Steps, Block: Natural, Size: Natural, B: LoopBody>(body: &mut B) {
    let chosen: fn(&mut B) = const {
        match Size::VALUE {
            size if Block::VALUE * size >= S::COUNT => skip,
            1 => B::step::<Block>,
            _ => halves::<S, Block, Size, B>,
        }
    };
    chosen(body);
}

#[inline(always)]
fn halves<S: Steps, Block: Natural, Size: Natural, B: LoopBody>(body: &mut B) {
    run::<S, Block::Push<B0>, Size::Half, B>(body);
    run::<S, Block::Push<B1>, Size::Half, B>(body);
}

#[inline(always)]
fn skip<B>(_: &mut B) {}
