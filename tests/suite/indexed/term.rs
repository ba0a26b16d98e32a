//! A part of a formula of `i64`, with the values that a plain loop gives it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tilex::{Table, Value};

use super::domain::Domain;

/// What a closure gets of the operands that every case has.
pub struct Handles {
    pub inputs: [Value<i64>; 3],
    pub tables: [Table<i32>; 2],
    recorded: RefCell<HashMap<*const Parts, Value<i64>>>,
}

pub type Shared = (Value<i32>, Value<u64>, Value<u16>, Table<i32>, Table<i32>);

impl Handles {
    pub fn new((a, b, c, first, second): Shared) -> Self {
        let inputs = [a.to::<i64>(), b.to::<i64>(), c.to::<i64>()];
        Handles { inputs, tables: [first, second], recorded: RefCell::default() }
    }
}

#[derive(Clone)]
pub struct Term(Rc<Parts>);

type Recorder = dyn Fn(&Handles) -> Value<i64>;

struct Parts {
    text: String,
    per_element: bool,
    values: Vec<i64>,
    record: Box<Recorder>,
}

/// A function of two numbers: its name, and itself on the host and in a formula.
pub type Operator = (&'static str, fn(i64, i64) -> i64, fn(Value<i64>, Value<i64>) -> Value<i64>);

pub const ADD: Operator = ("+", i64::wrapping_add, |a, b| a + b);
pub const SUB: Operator = ("-", i64::wrapping_sub, |a, b| a - b);
pub const MUL: Operator = ("*", i64::wrapping_mul, |a, b| a * b);
pub const MODULO: Operator = ("mod", i64::rem_euclid, |a, b| (a % b + b) % b);

pub type Cast = (&'static str, fn(i64) -> i64, fn(Value<i64>) -> Value<i64>);

/// A table sees through the exact conversion back, so each of these is a coordinate of the narrow type.
macro_rules! casts {
    ($($type:ident)*) => {
        [$((stringify!($type), |x| x as $type as i64, |x| x.to::<$type>().to::<i64>())),*]
    };
}
pub const CASTS: [Cast; 6] = casts!(i8 u8 i16 u16 i32 u32);

pub type Fold = (&'static str, fn(&[i64]) -> i64, fn(Value<i64>) -> Value<i64>);

fn first(x: &[i64], best: Option<&i64>) -> i64 {
    x.iter().position(|x| Some(x) == best).unwrap_or(0) as i64
}

fn mean(x: &[i64]) -> f64 {
    x.iter().map(|&x| i128::from(x)).sum::<i128>() as f64 / x.len() as f64
}

/// The last two find positions.
pub const FOLDS: [Fold; 11] = [
    ("sum", |x| x.iter().fold(0, |sum, &x| sum.wrapping_add(x)), |x| x.sum()),
    ("sum", |x| x.iter().map(|&x| i64::from(x as i32)).sum(), |x| x.to::<i32>().sum()),
    ("product", |x| x.iter().fold(1, |all, &x| all.wrapping_mul(x | 1)), |x| (x | 1).product()),
    ("max", |x| x.iter().copied().max().unwrap_or(i64::MIN), |x| x.max()),
    ("min", |x| x.iter().copied().min().unwrap_or(i64::MAX), |x| x.min()),
    ("mean", |x| (mean(x) * 64.0) as i64, |x| (x.mean() * 64.0).to::<i64>()),
    ("count", |x| x.iter().filter(|&&x| x > 1).count() as i64, |x| x.gt(1).count().to::<i64>()),
    ("any", |x| x.contains(&3).into(), |x| x.eq(3).any().to::<i64>()),
    ("all", |x| x.iter().all(|&x| x != 2).into(), |x| x.ne(2).all().to::<i64>()),
    ("argmax", |x| first(x, x.iter().max()), |x| x.argmax().to::<i64>()),
    ("argmin", |x| first(x, x.iter().min()), |x| x.argmin().to::<i64>()),
];

impl Term {
    /// It has a value for each element of the domain, or for each result.
    pub fn new(
        text: String,
        per_element: bool,
        values: Vec<i64>,
        record: impl Fn(&Handles) -> Value<i64> + 'static,
    ) -> Self {
        Term(Rc::new(Parts { text, per_element, values, record: Box::new(record) }))
    }

    pub fn host(domain: &Domain, number: i64) -> Self {
        Term::new(number.to_string(), false, vec![number; domain.results.len()], move |_| {
            number.into()
        })
    }

    pub fn position(domain: &Domain, axis: usize) -> Self {
        let per_element = domain.varies_along(axis);
        let values = domain.indices(per_element).iter().map(|index| index[axis] as i64).collect();
        Term::new(format!("p{axis}"), per_element, values, move |_| {
            Value::position(axis).to::<i64>()
        })
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub fn is_per_element(&self) -> bool {
        self.0.per_element
    }

    pub fn values(&self) -> &[i64] {
        &self.0.values
    }

    /// Its value at an element, if `per_element`, or else at a result.
    pub fn at(&self, domain: &Domain, per_element: bool, at: usize) -> i64 {
        self.values()[if per_element == self.is_per_element() { at } else { domain.owners[at] }]
    }

    /// Records it once, so that a term that is used twice counts once towards the limits.
    pub fn record(&self, handles: &Handles) -> Value<i64> {
        let known = handles.recorded.borrow().get(&Rc::as_ptr(&self.0)).copied();
        let value = known.unwrap_or_else(|| (self.0.record)(handles));
        handles.recorded.borrow_mut().insert(Rc::as_ptr(&self.0), value);
        value
    }

    pub fn cast(self, (name, plain, recorded): Cast) -> Term {
        let values = self.values().iter().map(|&x| plain(x)).collect();
        let text = format!("{name}({})", self.text());
        Term::new(text, self.is_per_element(), values, move |handles| {
            recorded(self.record(handles))
        })
    }

    pub fn with(self, domain: &Domain, (name, plain, recorded): Operator, other: Term) -> Term {
        let per_element = self.is_per_element() || other.is_per_element();
        let value = |at| plain(self.at(domain, per_element, at), other.at(domain, per_element, at));
        let values = (0..domain.indices(per_element).len()).map(value).collect();
        let text = format!("({} {name} {})", self.text(), other.text());
        Term::new(text, per_element, values, move |handles| {
            recorded(self.record(handles), other.record(handles))
        })
    }

    pub fn fold(self, domain: &Domain, (name, plain, recorded): Fold) -> Term {
        let row = |members: &Vec<usize>| {
            plain(&members.iter().map(|&at| self.at(domain, true, at)).collect::<Vec<_>>())
        };
        let (text, values) =
            (format!("{name}({})", self.text()), domain.members.iter().map(row).collect());
        Term::new(text, false, values, move |handles| recorded(self.record(handles)))
    }
}
