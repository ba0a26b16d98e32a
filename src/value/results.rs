//! The values that a call returns to the host.

use super::Value;
use super::operands::for_each_tuple;
use super::recording::{self, CallId};
use crate::Element;
use crate::memory::{Returned, read_returned};

/// What the closure of [`map_reduce`](crate::Device::map_reduce) returns: a [`Value`], or a tuple of up
/// to 8. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`map_reduce` cannot return `{Self}`",
    note = "its closure returns a `Value`, such as `x.sum()`, or a tuple of up to 8 of them",
    note = "to return nothing, use `map_axes`"
)]
pub trait Results: Sealed {
    /// The same on the host: a `T` for each `Value<T>`.
    type Host;

    /// Gives the values to the ports from `first` on.
    #[doc(hidden)]
    fn store(self, call: CallId, first: usize);

    #[doc(hidden)]
    fn read(returned: &Returned) -> Self::Host;
}

/// Seals [`Results`].
pub trait Sealed {}

impl<T> Sealed for Value<T> {}

#[diagnostic::do_not_recommend]
impl<T: Element> Results for Value<T> {
    type Host = T;

    fn store(self, call: CallId, first: usize) {
        recording::store(call, first, T::KIND, self.mark);
    }

    fn read(returned: &Returned) -> T {
        read_returned(&returned[0])
    }
}

macro_rules! tuple {
    ($($name:ident $index:tt)*) => {
        impl<$($name),*> Sealed for ($(Value<$name>,)*) {}

        #[diagnostic::do_not_recommend]
        impl<$($name: Element),*> Results for ($(Value<$name>,)*) {
            type Host = ($($name,)*);

            fn store(self, call: CallId, first: usize) {
                $(self.$index.store(call, first + $index);)*
            }

            fn read(returned: &Returned) -> Self::Host {
                ($(read_returned::<$name>(&returned[$index]),)*)
            }
        }
    };
}
for_each_tuple!(tuple [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
