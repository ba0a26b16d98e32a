//! CuTe's layout algebra, as `const fn` on a value.
//!
//! A [`Layout`] is written `shape:stride`, may nest, and maps an index to an offset with its
//! **first mode fastest**. That is CuTe's order; everywhere else in this crate, tensors are
//! row-major. Each operation states a law, and either obeys it or returns an
//! [`AlgebraError`] with the mode and the numbers. In a constant, [`unwrap`] makes that a
//! build error. [`Lifted`] turns a constant layout into an index expression, for a tile.
//!
//! ```
//! use tilex::algebra::{Layout, layout, unwrap};
//!
//! const TILED: Layout = unwrap(layout("(6,2):(8,2)").compose(&layout("(4,3):(3,1)")));
//! assert_eq!(TILED.to_string(), "((2,2),3):((24,2),8)");
//!
//! // No layout gives the offsets 0, 6, 7, 8, 9, 15.
//! assert!(layout("(4,6,8):(2,3,5)").compose(&layout("6:3")).is_err());
//! ```

// Each function here is `#[inline]`, so that only a program that calls it at run time builds it.
mod builder;
mod complement;
mod compose;
mod inverse;
mod layout;
mod lift;
mod search;
mod text;
mod tiling;

pub use self::layout::Layout;
pub use self::lift::{ConstLayout, Lifted};
use crate::error::AlgebraError;
pub use crate::error::algebra::{MAX_DEPTH, MAX_MODES};
pub use crate::error::culprit::Culprit;
use crate::error::culprit::Operand;
use crate::math::gcd;

type Result<T> = core::result::Result<T, AlgebraError>;

/// The layout in a result: [`Result::unwrap`](core::result::Result::unwrap) for constants.
///
/// # Panics
///
/// With the error's message, which in a constant is a build error:
///
/// ```compile_fail,E0080
/// use tilex::algebra::{Layout, layout, unwrap};
///
/// const REFUSED: Layout = unwrap(layout("(4,6,8):(2,3,5)").compose(&layout("6:3")));
/// ```
#[track_caller]
#[inline]
pub const fn unwrap(result: Result<Layout>) -> Layout {
    match result {
        Ok(layout) => layout,
        Err(error) => panic!("{}", error.message().as_str()),
    }
}

/// The layout that a literal spells. For text from outside the program, use [`Layout::parse`].
///
/// # Panics
///
/// If the text is no layout; in a constant, that is a build error.
#[track_caller]
#[inline]
pub const fn layout(text: &str) -> Layout {
    unwrap(Layout::parse(text))
}
