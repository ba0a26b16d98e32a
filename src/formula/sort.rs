//! What a sort does with its ports, and the order of each type's keys.

use std::fmt;
use std::hint::select_unpredictable;

use super::{Axes, Formula};
use crate::element::kind::{Class, Format, Kind};

/// The direction of a sort. Equal keys keep their order in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The least key comes first, and NaN last.
    Ascending,
    /// NaN comes first, and the least key last.
    Descending,
}

/// Where the keys or the values of a sort come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The elements of a port.
    Elements(u8),
    /// The offsets that a port's layout names, each a u64. The port has no memory.
    Offsets(u8),
    /// Each element's place along the sorted axis, as a u64.
    Places,
}

impl Source {
    pub fn port(self) -> Option<usize> {
        match self {
            Source::Elements(port) | Source::Offsets(port) => Some(port.into()),
            Source::Places => None,
        }
    }
}

/// A stable sort along the one reduced axis of a job.
///
/// The job's shape is that of the keys, and the values may broadcast to it. The destinations have one shape, which may
/// be shorter along that axis. A destination has its source's type, or else is of integers, and gets the low bits of a
/// source of unsigned ones. If the places of ragged rows are sorted, the destinations are ragged or have any extent
/// along them; and a source that is not ragged varies along neither of their axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sort {
    pub keys: Source,
    /// The port that gets the keys, if any does.
    pub sorted_keys: Option<u8>,
    /// The values, and the port that gets them.
    pub values: Option<(Source, u8)>,
    pub order: Order,
    /// The low bits of an unsigned key that are enough to order it. A back end may look at the others, or may not.
    pub bits: u32,
}

impl Sort {
    pub fn sources(&self) -> impl Iterator<Item = Source> + use<> {
        [self.keys].into_iter().chain(self.values.map(|(source, _)| source))
    }

    pub fn destinations(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        self.sorted_keys.into_iter().chain(self.values.map(|(_, port)| port)).map(usize::from)
    }
}

impl Formula {
    /// That of a sort along `axis`. It has no terms, and needs no analysis.
    pub fn of_sort(sort: Sort, axis: usize) -> Formula {
        let bit = |source| if let Source::Elements(port) = source { 1 << port } else { 0 };
        Formula {
            read: sort.sources().fold(0, |set, source| set | bit(source)),
            written: sort.destinations().fold(0, |set, port| set | 1 << port),
            reduced: (1 as Axes) << axis,
            sort: Some(sort),
            ..Formula::default()
        }
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |source| match source {
            Source::Elements(port) => format!("operand{port}"),
            Source::Offsets(_) => "indices".into(),
            Source::Places => "places".into(),
        };
        let direction = if self.order == Order::Ascending { "ascending" } else { "descending" };
        let keys = self.sorted_keys.map(|port| (self.keys, port));
        keys.into_iter().chain(self.values).try_for_each(|(source, port)| {
            writeln!(f, "operand{port} = {}, by {direction} {}", name(source), name(self.keys))
        })
    }
}

/// How a key's bits become its *code*: an unsigned number of as many bits, which is less for a key that comes first.
#[derive(Clone, Copy, Debug)]
pub struct Coding {
    /// All of a key's bits.
    pub mask: u64,
    /// Its sign bit, or 0.
    pub sign: u64,
    /// Of a float with a sign: the greatest magnitude that is not NaN.
    pub greatest: Option<u64>,
    /// The bits that are inverted last: all of them in a descending order, and else none.
    pub inverted: u64,
}

impl Coding {
    pub fn new(kind: Kind, order: Order) -> Self {
        let mask = u64::MAX >> (64 - kind.bits());
        let greatest = match kind.format() {
            Format::Whole | Format::Powers => None,
            Format::Ieee | Format::Saturating => Some(kind.largest_code() + 1),
            Format::OneNan | Format::Finite => Some(kind.largest_code()),
        };
        let has_sign = greatest.is_some() || kind.class() == Class::Signed;
        Coding {
            mask,
            sign: if has_sign { mask / 2 + 1 } else { 0 },
            greatest,
            inverted: if order == Order::Descending { mask } else { 0 },
        }
    }

    /// Both zeros have one code, and so has every NaN.
    #[inline]
    pub fn encode(&self, key: u64) -> u64 {
        let Some(greatest) = self.greatest else { return key ^ self.sign ^ self.inverted };
        let magnitude = key & !self.sign;
        let number =
            select_unpredictable(key < self.sign, self.sign + magnitude, self.sign - magnitude);
        select_unpredictable(magnitude > greatest, self.mask, number) ^ self.inverted
    }

    /// The key with a code, unless several have it.
    #[inline]
    pub fn decode(&self, code: u64) -> Option<u64> {
        let ascending = code ^ self.inverted;
        if self.greatest.is_none() {
            return Some(ascending ^ self.sign);
        }
        let negative = self.sign.wrapping_sub(ascending) | self.sign;
        let key = select_unpredictable(ascending < self.sign, negative, ascending ^ self.sign);
        (ascending != self.sign && ascending != self.mask).then_some(key)
    }
}
