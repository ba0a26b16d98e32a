//! The `expr!` macro.

use typenum::{B0, B1, UTerm};

use super::natural::Natural;

/// An index expression, written in infix.
///
/// | Syntax | Meaning |
/// |---|---|
/// | `k` | the index, [`Ik`](crate::Ik) |
/// | `1056`, `0xff`, `WIDTH`, `sizes::WIDTH` | a `usize` literal or constant, which becomes a typenum number |
/// | `{Type}` | any expression type; a generic constant is `{Const<N>}` |
/// | `* / %`, `+ -`, `<< >>`, `&`, `^`, <code>&#124;</code>, `( )` | as in Rust, tightest first |
/// | `min(a, b)`, `max(a, b)`, `div_ceil(a, b)`, `round_up(a, b)` | [`Min`](crate::Min), [`Max`](crate::Max), [`DivCeil`](crate::DivCeil), [`RoundUp`](crate::RoundUp) |
/// | `substitute(a, b)` | `a` with `b` in place of its `k`, [`Substitute`](crate::Substitute) |
///
/// ```
/// use tilex::{eval, expr};
///
/// const WIDTH: usize = 1000;
/// type Row = expr!(k / WIDTH);
/// type Padded = expr!({Row} * round_up(WIDTH, 128) + k % WIDTH);
/// assert_eq!(eval::<Padded>(1001), 1025);
/// ```
#[macro_export]
macro_rules! expr {
    ($($token:tt)*) => { $crate::__infix!(operand [] $($token)*) };
}

/// A shunting yard. The stack holds, top first, `(left operand, operator, precedence)`; a
/// precedence is a count of `+` signs, which patterns can compare. An operator takes two steps of
/// the compiler's recursion limit.
#[doc(hidden)]
#[macro_export]
macro_rules! __infix {
    (operand $stack:tt $function:ident ($($arguments:tt)*) $($rest:tt)*) => {
        $crate::__infix!(operator $stack [$crate::__infix!(call $function [] $($arguments)*)] $($rest)*)
    };
    (operand $stack:tt k $($rest:tt)*) => { $crate::__infix!(operator $stack [$crate::Ik] $($rest)*) };
    (operand $stack:tt ($($inner:tt)*) $($rest:tt)*) => {
        $crate::__infix!(operator $stack [$crate::__infix!(operand [] $($inner)*)] $($rest)*)
    };
    (operand $stack:tt {$type:ty} $($rest:tt)*) => { $crate::__infix!(operator $stack [$type] $($rest)*) };
    (operand $stack:tt - $($rest:tt)*) => {
        $crate::__infix!(error "negative number in an index expression: values are unsigned")
    };
    (operand $stack:tt $first:ident :: $($rest:tt)*) => { $crate::__infix!(path $stack [$first] :: $($rest)*) };
    (operand $stack:tt $name:ident $($rest:tt)*) => {
        $crate::__infix!(operator $stack [$crate::__infix!(number $name)] $($rest)*)
    };
    (operand $stack:tt $number:literal $($rest:tt)*) => {
        $crate::__infix!(operator $stack [$crate::__infix!(number $number)] $($rest)*)
    };
    (operand $($rest:tt)*) => {
        $crate::__infix!(error "expected `k`, a number, a constant, `{Type}`, `(...)` or a function in `expr!`")
    };

    (path $stack:tt [$($path:tt)*] :: $next:ident $($rest:tt)*) => {
        $crate::__infix!(path $stack [$($path)* :: $next] $($rest)*)
    };
    (path $stack:tt [$($path:tt)*] $($rest:tt)*) => {
        $crate::__infix!(operator $stack [$crate::__infix!(number $($path)*)] $($rest)*)
    };

    (call $function:ident [$($left:tt)*] , $($right:tt)*) => {
        $crate::__infix!(
            function $function [$crate::__infix!(operand [] $($left)*)] [$crate::__infix!(operand [] $($right)*)]
        )
    };
    (call $function:ident [$($left:tt)*] $next:tt $($rest:tt)*) => {
        $crate::__infix!(call $function [$($left)* $next] $($rest)*)
    };
    (call $($rest:tt)*) => { $crate::__infix!(error "a function in `expr!` takes two arguments") };

    (function min [$a:ty] [$b:ty]) => { $crate::Min<$a, $b> };
    (function max [$a:ty] [$b:ty]) => { $crate::Max<$a, $b> };
    (function div_ceil [$a:ty] [$b:ty]) => { $crate::DivCeil<$a, $b> };
    (function round_up [$a:ty] [$b:ty]) => { $crate::RoundUp<$a, $b> };
    (function substitute [$a:ty] [$b:ty]) => { $crate::Substitute<$a, $b> };
    (function $($rest:tt)*) => {
        $crate::__infix!(error "the functions of `expr!` are min, max, div_ceil, round_up and substitute")
    };

    (operator [] [$value:ty]) => { $value };
    (operator [($left:ty, $op:ident, $level:tt) $($stack:tt)*] [$right:ty]) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>])
    };
    // The top of the stack binds at least as tightly as the next operator, so it is complete.
    (operator [($left:ty, $op:ident, [+ + + + + + $(+)*]) $($stack:tt)*] [$right:ty] * $($rest:tt)*) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>] * $($rest)*)
    };
    (operator [($left:ty, $op:ident, [+ + + + + + $(+)*]) $($stack:tt)*] [$right:ty] / $($rest:tt)*) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>] / $($rest)*)
    };
    (operator [($left:ty, $op:ident, [+ + + + + + $(+)*]) $($stack:tt)*] [$right:ty] % $($rest:tt)*) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>] % $($rest)*)
    };
    (operator [($left:ty, $op:ident, [+ + + + + $(+)*]) $($stack:tt)*] [$right:ty] + $($rest:tt)*) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>] + $($rest)*)
    };
    (operator [($left:ty, $op:ident, [+ + + + + $(+)*]) $($stack:tt)*] [$right:ty] - $($rest:tt)*) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>] - $($rest)*)
    };
    (operator [($left:ty, $op:ident, [+ + + + $(+)*]) $($stack:tt)*] [$right:ty] << $($rest:tt)*) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>] << $($rest)*)
    };
    (operator [($left:ty, $op:ident, [+ + + + $(+)*]) $($stack:tt)*] [$right:ty] >> $($rest:tt)*) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>] >> $($rest)*)
    };
    (operator [($left:ty, $op:ident, [+ + + $(+)*]) $($stack:tt)*] [$right:ty] & $($rest:tt)*) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>] & $($rest)*)
    };
    (operator [($left:ty, $op:ident, [+ + $(+)*]) $($stack:tt)*] [$right:ty] ^ $($rest:tt)*) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>] ^ $($rest)*)
    };
    (operator [($left:ty, $op:ident, [+ $(+)*]) $($stack:tt)*] [$right:ty] | $($rest:tt)*) => {
        $crate::__infix!(operator [$($stack)*] [$crate::$op<$left, $right>] | $($rest)*)
    };
    // Otherwise the next operator goes on the stack.
    (operator [$($stack:tt)*] [$left:ty] * $($rest:tt)*) => {
        $crate::__infix!(operand [($left, Mult, [+ + + + + +]) $($stack)*] $($rest)*)
    };
    (operator [$($stack:tt)*] [$left:ty] / $($rest:tt)*) => {
        $crate::__infix!(operand [($left, Div, [+ + + + + +]) $($stack)*] $($rest)*)
    };
    (operator [$($stack:tt)*] [$left:ty] % $($rest:tt)*) => {
        $crate::__infix!(operand [($left, Mod, [+ + + + + +]) $($stack)*] $($rest)*)
    };
    (operator [$($stack:tt)*] [$left:ty] + $($rest:tt)*) => {
        $crate::__infix!(operand [($left, Add, [+ + + + +]) $($stack)*] $($rest)*)
    };
    (operator [$($stack:tt)*] [$left:ty] - $($rest:tt)*) => {
        $crate::__infix!(operand [($left, Sub, [+ + + + +]) $($stack)*] $($rest)*)
    };
    (operator [$($stack:tt)*] [$left:ty] << $($rest:tt)*) => {
        $crate::__infix!(operand [($left, Shl, [+ + + +]) $($stack)*] $($rest)*)
    };
    (operator [$($stack:tt)*] [$left:ty] >> $($rest:tt)*) => {
        $crate::__infix!(operand [($left, Shr, [+ + + +]) $($stack)*] $($rest)*)
    };
    (operator [$($stack:tt)*] [$left:ty] & $($rest:tt)*) => {
        $crate::__infix!(operand [($left, And, [+ + +]) $($stack)*] $($rest)*)
    };
    (operator [$($stack:tt)*] [$left:ty] ^ $($rest:tt)*) => {
        $crate::__infix!(operand [($left, Xor, [+ +]) $($stack)*] $($rest)*)
    };
    (operator [$($stack:tt)*] [$left:ty] | $($rest:tt)*) => {
        $crate::__infix!(operand [($left, Or, [+]) $($stack)*] $($rest)*)
    };
    (operator $($rest:tt)*) => {
        $crate::__infix!(error "expected one of `* / % + - << >> & ^ |` in `expr!`")
    };

    // In a constant, so that no second error follows about the type.
    (error $text:literal) => { $crate::Const<{ ::core::compile_error!($text) }> };

    (number $value:expr) => {
        $crate::__infix!(nibbles $value, 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0)
    };
    (nibbles $value:expr, $($place:literal)*) => {
        $crate::__private::Literal<$({ $crate::__private::nibble($value, $place) }),*>
    };
}

/// Hexadecimal digit `place` of `value`.
pub const fn nibble(value: usize, place: u32) -> u8 {
    ((value as u64 >> (4 * place)) & 15) as u8
}

/// A hexadecimal digit.
pub struct Nibble<const DIGIT: u8>;

/// Writes a digit after those of a number.
pub trait Append {
    type To<N: Natural>: Natural;
}

type Push<N, B> = <N as Natural>::Push<B>;

macro_rules! nibbles {
    ($($digit:literal: $a:ident $b:ident $c:ident $d:ident,)*) => {$(
        impl Append for Nibble<$digit> {
            type To<N: Natural> = Push<Push<Push<Push<N, $a>, $b>, $c>, $d>;
        }
    )*};
}

nibbles! {
    0: B0 B0 B0 B0, 1: B0 B0 B0 B1, 2: B0 B0 B1 B0, 3: B0 B0 B1 B1,
    4: B0 B1 B0 B0, 5: B0 B1 B0 B1, 6: B0 B1 B1 B0, 7: B0 B1 B1 B1,
    8: B1 B0 B0 B0, 9: B1 B0 B0 B1, 10: B1 B0 B1 B0, 11: B1 B0 B1 B1,
    12: B1 B1 B0 B0, 13: B1 B1 B0 B1, 14: B1 B1 B1 B0, 15: B1 B1 B1 B1,
}

type Then<N, const DIGIT: u8> = <Nibble<DIGIT> as Append>::To<N>;
type Four<N, const A: u8, const B: u8, const C: u8, const D: u8> =
    Then<Then<Then<Then<N, A>, B>, C>, D>;

/// The typenum number with these sixteen hexadecimal digits.
#[rustfmt::skip]
pub type Literal<
    const A: u8, const B: u8, const C: u8, const D: u8, const E: u8, const F: u8, const G: u8, const H: u8,
    const I: u8, const J: u8, const K: u8, const L: u8, const M: u8, const N: u8, const O: u8, const P: u8,
> = Four<Four<Four<Four<UTerm, A, B, C, D>, E, F, G, H>, I, J, K, L>, M, N, O, P>;
