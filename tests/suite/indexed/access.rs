//! A read or a write of a table, in a formula and in a plain loop.

use std::collections::HashMap;

use tilex::{Storable, Table, TableMut, Value};

use super::memory::Memory;
use super::term::{Handles, Term};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Border {
    None,
    Or,
    Clamped,
    Wrapped,
    Mirrored,
}

impl Border {
    pub const ALL: [Border; 4] = [Border::Or, Border::Clamped, Border::Wrapped, Border::Mirrored];

    /// The index that a coordinate names, if any.
    pub fn index(self, coordinate: i64, extent: usize) -> Option<usize> {
        let (x, extent) = (i128::from(coordinate), extent as i128);
        let period = (2 * extent - 2).max(1);
        let index = match self {
            Border::None | Border::Or => x,
            Border::Clamped => x.clamp(0, extent - 1),
            Border::Wrapped => x.rem_euclid(extent),
            Border::Mirrored => x.rem_euclid(period).min(period - x.rem_euclid(period)),
        };
        (0..extent).contains(&index).then_some(index as usize)
    }

    pub fn around<T: Storable>(self, table: Table<T>, fill: Value<T::Widened>) -> Table<T> {
        match self {
            Border::None => table,
            Border::Or => table.or(fill),
            Border::Clamped => table.clamped(),
            Border::Wrapped => table.wrapped(),
            Border::Mirrored => table.mirrored(),
        }
    }
}

#[derive(Clone)]
pub struct Access {
    pub shape: Vec<usize>,
    pub coordinates: Vec<Term>,
    /// The access is made where this is even.
    pub mask: Option<Term>,
    pub border: Border,
}

/// Evaluates `$body` with `$place` as an array of the coordinates in a slice.
macro_rules! with_place {
    ($coordinates:expr, |$place:ident| $body:expr) => {
        match *$coordinates {
            [a] => {
                let $place = [a];
                $body
            }
            [a, b] => {
                let $place = [a, b];
                $body
            }
            [a, b, c] => {
                let $place = [a, b, c];
                $body
            }
            _ => unreachable!("a table has one to three axes"),
        }
    };
}
pub(super) use with_place;

/// One kind of write, at some coordinates.
pub type Write<T> = fn(TableMut<T>, &[Value<i64>], Value<<T as Storable>::Widened>);

/// The [`Write`] that calls a method.
macro_rules! write_by {
    ($method:ident) => {
        |table, at, value| super::access::with_place!(at, |place| table.$method(place, value))
    };
}
pub(super) use write_by;

impl Access {
    pub fn is_per_element(&self) -> bool {
        self.coordinates.iter().chain(&self.mask).any(Term::is_per_element)
    }

    fn record(&self, handles: &Handles) -> (Vec<Value<i64>>, Option<Value<bool>>) {
        let coordinates = self.coordinates.iter().map(|term| term.record(handles)).collect();
        (coordinates, self.mask.as_ref().map(|mask| (mask.record(handles) & 1).eq(0)))
    }

    pub fn read<T: Storable>(
        &self,
        handles: &Handles,
        table: Table<T>,
        fill: Value<T::Widened>,
    ) -> Value<T::Widened> {
        let (coordinates, mask) = self.record(handles);
        let table = self.border.around(mask.map_or(table, |mask| table.when(mask)), fill);
        with_place!(coordinates, |place| table.at(place))
    }

    pub fn write<T: Storable>(
        &self,
        handles: &Handles,
        table: TableMut<T>,
        write: Write<T>,
        value: Value<T::Widened>,
    ) {
        let (coordinates, mask) = self.record(handles);
        write(mask.map_or(table, |mask| table.when(mask)), &coordinates, value);
    }

    pub fn describe(&self) -> String {
        let coordinates: Vec<_> = self.coordinates.iter().map(Term::text).collect();
        let mask = self.mask.as_ref().map(|mask| format!(" if even {}", mask.text()));
        format!("{:?}[{}{}]", self.border, coordinates.join(", "), mask.unwrap_or_default())
    }
}

/// How the bits of a value join those of an element. `None` replaces them.
pub type Combine = Option<fn(u128, u128) -> u128>;

/// Makes writes, each of a position and a value. Where several are put in one place, any that `found` has will do.
pub fn scatter(table: &mut Memory, writes: &[(usize, u128)], combine: Combine, found: &Memory) {
    let mut matches = HashMap::new();
    for &(position, value) in writes {
        if let Some(combine) = combine {
            table.set(position, combine(table.get(position), value));
        } else if matches.get(&position) != Some(&true) {
            table.set(position, value);
            matches.insert(position, table.get(position) == found.get(position));
        }
    }
}
