//! Tables, as a formula's closure sees them.

use std::marker::PhantomData;

use super::Value;
use super::coordinates::Coordinates;
use super::recording::Mark;
use super::recording::tables::{self, Access};
use super::types::IntoValue;
use crate::formula::{Combine, Function, Outside};
use crate::{ConvertTo, Float, Real, Storable};

/// A view that a formula reads at coordinates that it computes. It comes from [`View::table`](crate::View::table).
///
/// A coordinate outside the table is a [`DataError`](crate::DataError), and the read gives 0, unless the table has a
/// border: [`or`](Self::or), [`clamped`](Self::clamped), [`wrapped`](Self::wrapped) or [`mirrored`](Self::mirrored).
/// A border holds at any distance and on every axis, and replaces an earlier one. An empty table can have none.
///
/// ```
/// use tilex::{Cpu, Device, Value};
///
/// let dev = Cpu::new();
/// let (x, mut y) = (dev.tensor(&[1, 2, 3], (3,))?, dev.zero_tensor::<i32, _>((3,))?);
/// dev.map((x.table(), &mut y), |(x, y)| {
///     let i = Value::position(0);
///     y.set(x.wrapped().at(i - 1) * 10 + x.or(0).at(i + 1));
/// })?;
/// assert_eq!(dev.read(&y)?, [32, 13, 20]);
/// # Ok::<(), tilex::Error>(())
/// ```
#[must_use = "a table does nothing until it is read with `at`"]
pub struct Table<T> {
    access: Access,
    outside: Outside,
    fill: Option<Mark>,
    element: PhantomData<fn() -> T>,
}

impl<T: Storable> Table<T> {
    pub(super) fn new(access: Access) -> Self {
        Table { access, outside: Outside::Reported, fill: None, element: PhantomData }
    }

    /// The element at these coordinates, [widened](Storable::Widened).
    ///
    /// The call is refused unless there is one coordinate for each axis.
    pub fn at(self, coordinates: impl Coordinates) -> Value<T::Widened> {
        let marks = coordinates.marks();
        Value::new(tables::read(self.access, marks.as_ref(), self.outside, self.fill))
    }

    /// Skips the reads where `mask` is false. They give 0, or the fill of [`or`](Self::or), and their coordinates are
    /// not checked. [`select`](Value::select) skips nothing, since it computes both sides.
    pub fn when(self, mask: impl IntoValue<bool>) -> Self {
        Table { access: self.access.when(mask.mark()), ..self }
    }

    /// The table with `fill` all around it.
    pub fn or(self, fill: impl IntoValue<T::Widened>) -> Self {
        Table { outside: Outside::Skipped, fill: Some(fill.mark()), ..self }
    }

    /// The table with its edges repeated: `a a | a b c | c c`.
    pub fn clamped(self) -> Self {
        self.moved(Function::Clamped)
    }

    /// The table repeated: `b c | a b c | a b`.
    pub fn wrapped(self) -> Self {
        self.moved(Function::Wrapped)
    }

    /// The table reflected in its edges, which are not repeated: `c b | a b c | b a`.
    pub fn mirrored(self) -> Self {
        self.moved(Function::Mirrored)
    }

    fn moved(self, border: Function) -> Self {
        Table { outside: Outside::Moved(border), fill: None, ..self }
    }
}

/// A view that a formula writes at coordinates that it computes. It comes from
/// [`ViewMut::table_mut`](crate::ViewMut::table_mut).
///
/// A call uses one kind of write on a table, once or more, and cannot read it. Other elements keep their values.
/// A write happens once for each result if its coordinates, mask and value are all per result, and otherwise once for
/// each element. Its value is first converted to `T`, as by [`Output::set`](crate::Output::set). A coordinate outside
/// the table is a [`DataError`](crate::DataError), and that write is dropped.
///
/// ```
/// use tilex::{Cpu, Device};
///
/// let dev = Cpu::new();
/// let (labels, mut counts) = (dev.tensor(&[2, -1, 2, 0], (4,))?, dev.zero_tensor::<u32, _>((3,))?);
/// dev.map((&labels, counts.table_mut()), |(label, counts)| counts.when(label.ge(0)).add(label, 1))?;
/// assert_eq!(dev.read(&counts)?, [1, 0, 2]);
/// # Ok::<(), tilex::Error>(())
/// ```
#[must_use = "a table does nothing until it is written"]
pub struct TableMut<T> {
    access: Access,
    /// It is not `Send`: on another thread, a write would record nothing.
    element: PhantomData<*const T>,
}

impl<T: Storable> TableMut<T> {
    pub(super) fn new(access: Access) -> Self {
        TableMut { access, element: PhantomData }
    }

    /// Skips the writes where `mask` is false. Their coordinates are not checked.
    pub fn when(self, mask: impl IntoValue<bool>) -> Self {
        TableMut::new(self.access.when(mask.mark()))
    }

    /// Replaces an element. Of several values for one place, one is stored, whole; which one may change between calls.
    pub fn put<U>(self, coordinates: impl Coordinates, value: impl IntoValue<U>)
    where
        U: ConvertTo<T>,
    {
        tables::write(self.access, coordinates.marks().as_ref(), Combine::Put, value.mark());
    }

    /// Adds to an element, with the same result in every call. Integers wrap in `T`, and the sum of bools is their `|`.
    ///
    /// Floats are converted only to [`T::Widened`](Storable::Widened), are summed in that or better, and are rounded to
    /// `T` once. On a GPU that takes several launches and a workspace, so [`add_unordered`](Self::add_unordered) is faster.
    ///
    /// ```
    /// use tilex::{Cpu, Device, bf16, indices};
    ///
    /// let dev = Cpu::new();
    /// let mut sums = dev.zero_tensor::<bf16, _>((2,))?;
    /// dev.map((indices((1536,)), sums.table_mut()), |(i, sums)| sums.add((i % 3).minimum(1), 1.0_f32))?;
    /// assert_eq!(dev.read(&sums)?, [512.0, 1024.0].map(bf16::from_f32));
    /// # Ok::<(), tilex::Error>(())
    /// ```
    pub fn add<U>(self, coordinates: impl Coordinates, value: impl IntoValue<U>)
    where
        U: ConvertTo<T>,
    {
        tables::write(self.access, coordinates.marks().as_ref(), Combine::Sum, value.mark());
    }

    /// Adds to an `f32` or an `f64` in any order, so the last bits may change between calls.
    pub fn add_unordered<U>(self, coordinates: impl Coordinates, value: impl IntoValue<U>)
    where
        U: ConvertTo<T>,
        T: Float,
    {
        tables::write(self.access, coordinates.marks().as_ref(), Combine::Add, value.mark());
    }

    /// Keeps the lesser of an element and the value, by the rules of [`Value::minimum`].
    pub fn minimum<U>(self, coordinates: impl Coordinates, value: impl IntoValue<U>)
    where
        U: ConvertTo<T>,
        T::Widened: Real,
    {
        tables::write(self.access, coordinates.marks().as_ref(), Combine::Min, value.mark());
    }

    /// Keeps the greater of an element and the value, by the rules of [`Value::maximum`].
    pub fn maximum<U>(self, coordinates: impl Coordinates, value: impl IntoValue<U>)
    where
        U: ConvertTo<T>,
        T::Widened: Real,
    {
        tables::write(self.access, coordinates.marks().as_ref(), Combine::Max, value.mark());
    }

    /// Gives a read an error that says what to write.
    #[doc(hidden)]
    pub fn at(self, coordinates: impl ReadWhileWritten) -> Value<T::Widened> {
        coordinates.never()
    }
}

/// Nothing implements it.
#[diagnostic::on_unimplemented(
    message = "a call cannot read a table that it writes",
    label = "this table comes from `table_mut()`",
    note = "to change an element, use `add`, `minimum` or `maximum`; to read it, pass `table()` to another call"
)]
pub trait ReadWhileWritten {
    fn never(&self) -> !;
}
