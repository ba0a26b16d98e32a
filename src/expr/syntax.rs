//! The `expr!` macro.

use typenum::{B0, B1, UTerm};

use super::natural::Natural;

/// An index expression, written in infix.
///
/// A const generic `N` is written `{Const<N>}`, and a generic type `E` is written `{E}`:
///
/// ```
/// use tilex::{Const, eval, expr};
///
/// fn padded<const N: usize>(k: usize) -> usize {
///     eval::<expr!(k + k / {Const<N>})>(k)
/// }
/// assert_eq!(padded::<32>(64), 66);
/// ```
///
/// | Syntax | Meaning |
/// |---|---|
/// | `k` | the index, [`Ik`](crate::Ik) |
/// | `k[0]`, `k[1]`, ... | in a [`Tile`](crate::Tile), the element's [`Coordinate`](crate::Coordinate) along that axis |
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
/// precedence is a count of `+` signs, which patterns can compare. An operator takes three steps of
/// the compiler's recursion limit.
#[doc(hidden)]
#[macro_export]
macro_rules! __infix {
    (operand $stack:tt $function:ident ($($arguments:tt)*) $($rest:tt)*) => {
        $crate::__infix!(operator $stack [$crate::__infix!(call $function [] $($arguments)*)] $($rest)*)
    };
    (operand $stack:tt k [$axis:expr] $($rest:tt)*) => {
        $crate::__infix!(operator $stack [$crate::Coordinate<{ $axis }>] $($rest)*)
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
        $crate::__infix!(operator $stack [$crate::__number!(@named $name)] $($rest)*)
    };
    (operand $stack:tt $number:tt $($rest:tt)*) => {
        $crate::__infix!(operator $stack [$crate::__number!($number)] $($rest)*)
    };
    (operand $($rest:tt)*) => {
        $crate::__infix!(error "expected `k`, a number, a constant, `{Type}`, `(...)` or a function in `expr!`")
    };

    (path $stack:tt [$($path:tt)*] :: $next:ident $($rest:tt)*) => {
        $crate::__infix!(path $stack [$($path)* :: $next] $($rest)*)
    };
    (path $stack:tt [$($path:tt)*] $($rest:tt)*) => {
        $crate::__infix!(operator $stack [$crate::__number!($($path)*)] $($rest)*)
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
}

/// The typenum number of a literal or a constant.
///
/// The compiler works through the digits again at each use of an alias, which takes longer than
/// `eval` does. So the commonest numbers go by name.
#[doc(hidden)]
#[macro_export]
#[rustfmt::skip]
macro_rules! __number {
    (0) => { $crate::consts::U0 }; (1) => { $crate::consts::U1 }; (2) => { $crate::consts::U2 };
    (3) => { $crate::consts::U3 }; (4) => { $crate::consts::U4 }; (5) => { $crate::consts::U5 };
    (6) => { $crate::consts::U6 }; (7) => { $crate::consts::U7 }; (8) => { $crate::consts::U8 };
    (9) => { $crate::consts::U9 }; (10) => { $crate::consts::U10 }; (11) => { $crate::consts::U11 };
    (12) => { $crate::consts::U12 }; (13) => { $crate::consts::U13 }; (14) => { $crate::consts::U14 };
    (15) => { $crate::consts::U15 }; (16) => { $crate::consts::U16 }; (17) => { $crate::consts::U17 };
    (18) => { $crate::consts::U18 }; (19) => { $crate::consts::U19 }; (20) => { $crate::consts::U20 };
    (21) => { $crate::consts::U21 }; (22) => { $crate::consts::U22 }; (23) => { $crate::consts::U23 };
    (24) => { $crate::consts::U24 }; (25) => { $crate::consts::U25 }; (26) => { $crate::consts::U26 };
    (27) => { $crate::consts::U27 }; (28) => { $crate::consts::U28 }; (29) => { $crate::consts::U29 };
    (30) => { $crate::consts::U30 }; (31) => { $crate::consts::U31 }; (32) => { $crate::consts::U32 };
    (33) => { $crate::consts::U33 }; (34) => { $crate::consts::U34 }; (35) => { $crate::consts::U35 };
    (36) => { $crate::consts::U36 }; (37) => { $crate::consts::U37 }; (38) => { $crate::consts::U38 };
    (39) => { $crate::consts::U39 }; (40) => { $crate::consts::U40 }; (41) => { $crate::consts::U41 };
    (42) => { $crate::consts::U42 }; (43) => { $crate::consts::U43 }; (44) => { $crate::consts::U44 };
    (45) => { $crate::consts::U45 }; (46) => { $crate::consts::U46 }; (47) => { $crate::consts::U47 };
    (48) => { $crate::consts::U48 }; (49) => { $crate::consts::U49 }; (50) => { $crate::consts::U50 };
    (51) => { $crate::consts::U51 }; (52) => { $crate::consts::U52 }; (53) => { $crate::consts::U53 };
    (54) => { $crate::consts::U54 }; (55) => { $crate::consts::U55 }; (56) => { $crate::consts::U56 };
    (57) => { $crate::consts::U57 }; (58) => { $crate::consts::U58 }; (59) => { $crate::consts::U59 };
    (60) => { $crate::consts::U60 }; (61) => { $crate::consts::U61 }; (62) => { $crate::consts::U62 };
    (63) => { $crate::consts::U63 }; (64) => { $crate::consts::U64 }; (65) => { $crate::consts::U65 };
    (96) => { $crate::consts::U96 }; (100) => { $crate::consts::U100 }; (127) => { $crate::consts::U127 };
    (128) => { $crate::consts::U128 }; (129) => { $crate::consts::U129 }; (255) => { $crate::consts::U255 };
    (256) => { $crate::consts::U256 }; (511) => { $crate::consts::U511 }; (512) => { $crate::consts::U512 };
    (1000) => { $crate::consts::U1000 }; (1023) => { $crate::consts::U1023 }; (1024) => { $crate::consts::U1024 };
    (2048) => { $crate::consts::U2048 }; (4096) => { $crate::consts::U4096 };
    // As a pattern, the name of a constant makes the 0 a `usize`. Any other name is bound to it, and it stays an `i32`.
    (@named $name:ident) => {
        $crate::__private::Advised<$crate::__number!($name), {
            #[allow(dead_code, irrefutable_let_patterns, non_snake_case, non_upper_case_globals)]
            fn advise() {
                if let $name = 0 { $crate::__private::require_const_item($name) }
            }
            0
        }>
    };
    (@digits $value:expr, $($place:literal)*) => {
        $crate::__private::Literal<$({ $crate::__private::nibble($value, $place) }),*>
    };
    ($value:expr) => { $crate::__number!(@digits $value, 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0) };
    ($other:tt) => { $crate::__infix!(operand) };
}

/// `N`, with room for a block that the compiler checks.
pub type Advised<N, const BLOCK: u8> = N;

/// The type that a constant's name has as a pattern. With a second impl, the compiler cannot infer it from here.
#[diagnostic::on_unimplemented(
    message = "a bare name in `expr!` must be that of a `const` item",
    label = "write a const generic `N` as `{{Const<N>}}`, and a type `E` as `{{E}}`"
)]
pub trait ConstItem {}

#[diagnostic::do_not_recommend]
impl ConstItem for usize {}

#[diagnostic::do_not_recommend]
impl ConstItem for u64 {}

/// Adds advice to the compiler's own error for a const generic, which has none.
pub fn require_const_item(_: impl ConstItem) {}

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

macro_rules! nibbles {
    ($($digit:literal: $number:ident $a:ident $b:ident $c:ident $d:ident,)*) => {$(
        impl Append for Nibble<$digit> {
            type To<N: Natural> = N::PushNibble<typenum::$number, $a, $b, $c, $d>;
        }
    )*};
}

nibbles! {
    0: U0 B0 B0 B0 B0, 1: U1 B0 B0 B0 B1, 2: U2 B0 B0 B1 B0, 3: U3 B0 B0 B1 B1,
    4: U4 B0 B1 B0 B0, 5: U5 B0 B1 B0 B1, 6: U6 B0 B1 B1 B0, 7: U7 B0 B1 B1 B1,
    8: U8 B1 B0 B0 B0, 9: U9 B1 B0 B0 B1, 10: U10 B1 B0 B1 B0, 11: U11 B1 B0 B1 B1,
    12: U12 B1 B1 B0 B0, 13: U13 B1 B1 B0 B1, 14: U14 B1 B1 B1 B0, 15: U15 B1 B1 B1 B1,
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
