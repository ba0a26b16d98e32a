//! What may name an element of a table.

use super::Value;
use super::operands::for_each_tuple;
use super::recording::Mark;
use super::types::Marked;
use crate::Integer;

/// The place of an element in a [`Table`](crate::Table): one coordinate, or a tuple or an array with one for each
/// axis. The trait is sealed.
///
/// Each is a [`Value`] of any integer type, or a host integer. A `u64` or a `usize` is read as an `i64`, so
/// `position - 1` is -1 at the edge. A negative coordinate never means "from the end".
#[diagnostic::on_unimplemented(
    message = "a table's coordinates are integers, and these are `{Self}`",
    label = "expected an integer `Value` or a host integer, or a tuple or an array of them",
    note = "round a float and convert it, as in `x.floor().to::<i32>()`"
)]
pub trait Coordinates: Listed + Copy {}

#[diagnostic::do_not_recommend]
impl<C: Listed + Copy> Coordinates for C {}

/// Seals [`Coordinates`].
pub trait Listed {
    #[doc(hidden)]
    fn marks(self) -> impl AsRef<[Mark]>;
}

/// One coordinate. Unnameable outside the crate.
pub trait Whole {
    fn whole(self) -> Mark;
}

impl<T: Integer> Whole for Value<T> {
    fn whole(self) -> Mark {
        self.mark
    }
}

macro_rules! hosts {
    ($($host:ty as $passed:ty),*) => {$(
        impl Whole for $host {
            fn whole(self) -> Mark {
                (self as $passed).mark()
            }
        }
    )*};
}
hosts!(i8 as i32, u8 as i32, i16 as i32, u16 as i32, i32 as i32, u32 as u32);
hosts!(i64 as i64, u64 as i64, isize as i64, usize as i64);

impl<C: Whole> Listed for C {
    fn marks(self) -> impl AsRef<[Mark]> {
        [self.whole()]
    }
}

impl<C: Whole, const N: usize> Listed for [C; N] {
    fn marks(self) -> impl AsRef<[Mark]> {
        self.map(C::whole)
    }
}

macro_rules! tuple {
    ($($name:ident $axis:tt)*) => {
        impl<$($name: Whole),*> Listed for ($($name,)*) {
            fn marks(self) -> impl AsRef<[Mark]> {
                [$(self.$axis.whole()),*]
            }
        }
    };
}
tuple!();
for_each_tuple!(tuple [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
