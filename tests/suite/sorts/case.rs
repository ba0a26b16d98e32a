//! One sort, whose whole buffers are compared with what a plain loop gives.

use std::any::type_name;
use std::ops::Range;

use tilex::{
    AnyLayout, Complex, Device, Element, Order, Real, Result, View, ViewMut, bf16, e4m3, e5m2,
    e8m0, f16, indices,
};

use super::keys::{Keys, any, compare, from_bits, to_bits};
use crate::harness::random::Random;
use crate::plain_loop::Place;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Sort,
    Argsort,
    ByKey,
    /// The values are `indices`, which count along the last axis.
    Indices,
}

impl Form {
    pub const ALL: [Form; 4] = [Form::Sort, Form::Argsort, Form::ByKey, Form::Indices];
}

pub struct Case {
    pub form: Form,
    pub keys: Keys,
    pub order: Order,
    /// Of the views. If they are ragged, the call's is one more.
    pub axis: usize,
    pub offsets: Option<Vec<i32>>,
    /// The keys and the values, and then their destinations. Those have an axis more if they are for the first keys of
    /// each ragged row.
    pub places: [Place; 4],
}

/// Runs a case with some types of keys and values.
pub type Check<D> = fn(&Case, &D, &mut Random) -> Result<()>;

/// Every type of key, and every size of value.
pub fn checks<D: Device>() -> [Check<D>; 15] {
    [
        Case::check::<D, f32, u32>,
        Case::check::<D, f64, u8>,
        Case::check::<D, bf16, Complex<f64>>,
        Case::check::<D, i32, Complex<f32>>,
        Case::check::<D, u8, f16>,
        Case::check::<D, i64, f64>,
        Case::check::<D, u16, u32>,
        Case::check::<D, f16, u8>,
        Case::check::<D, u32, f32>,
        Case::check::<D, u64, Complex<f64>>,
        Case::check::<D, i8, u32>,
        Case::check::<D, i16, u32>,
        Case::check::<D, e4m3, u32>,
        Case::check::<D, e5m2, u32>,
        Case::check::<D, e8m0, u32>,
    ]
}

fn noise<T: Element>(place: &Place, random: &mut Random) -> Vec<T> {
    let len = place.lead + place.offsets.iter().max().map_or(0, |last| last + 1) + place.trail;
    (0..len).map(|_| any(random)).collect()
}

fn at(place: &Place, index: usize) -> usize {
    place.lead + place.offsets[index]
}

fn view<'a, D: Device, T: Element>(
    buffer: &'a D::Buffer<T>,
    place: &Place,
) -> Result<View<'a, D, T, AnyLayout>> {
    View::with_offset(buffer, place.lead, place.layout)
}

/// A destination, and what it should hold.
struct Outcome<'a, D: Device, T: Element> {
    place: &'a Place,
    buffer: D::Buffer<T>,
    expected: Vec<T>,
}

impl<'a, D: Device, T: Element> Outcome<'a, D, T> {
    /// `moves` has the row-major index of each element that is written, and then that of its source.
    fn new(
        device: &D,
        place: &'a Place,
        moves: &[(usize, usize)],
        element: &dyn Fn(usize) -> T,
    ) -> Result<Self> {
        let mut expected = noise(place, &mut Random(1));
        let buffer = device.upload(&expected)?;
        moves.iter().for_each(|&(to, from)| expected[at(place, to)] = element(from));
        Ok(Outcome { place, buffer, expected })
    }

    fn view(&mut self) -> Result<ViewMut<'_, D, T, AnyLayout>> {
        ViewMut::with_offset(&mut self.buffer, self.place.lead, self.place.layout)
    }

    fn judge(&self, device: &D, text: &str) -> Result<()> {
        let found = device.download(&self.buffer)?;
        let differs = |&index: &usize| to_bits(found[index]) != to_bits(self.expected[index]);
        if let Some(index) = (0..found.len()).find(differs) {
            let [found, expected] = [found[index], self.expected[index]].map(to_bits);
            panic!(
                "{text}: element {index} of the {} is {found:#x}, not {expected:#x}",
                type_name::<T>()
            );
        }
        Ok(())
    }
}

impl Case {
    /// With row-major operands.
    pub fn dense(
        form: Form,
        keys: Keys,
        order: Order,
        shape: &[usize],
        axis: usize,
        kept: usize,
    ) -> Self {
        let mut short = shape.to_vec();
        short[axis] = kept;
        let place = |shape: &[usize]| {
            if shape.contains(&0) { Place::empty(shape) } else { Place::dense(shape) }
        };
        Case {
            form,
            keys,
            order,
            axis,
            offsets: None,
            places: [shape, shape, &short, &short].map(place),
        }
    }

    fn has_rows_apart(&self) -> bool {
        self.places[2].layout.rank() > self.places[0].layout.rank()
    }

    /// The elements that a step along the axis passes.
    fn inner(&self) -> usize {
        self.places[0].shape()[self.axis + 1..].iter().product()
    }

    /// The indices along the first axis of each row; and of all, if the rows are not sorted.
    fn rows(&self) -> Vec<Range<usize>> {
        let whole = vec![0, self.places[0].shape()[0] as i32];
        let ends = self.offsets.as_ref().unwrap_or(&whole);
        ends.windows(2).map(|pair| pair[0] as usize..pair[1] as usize).collect()
    }

    /// The row-major index of each element that is written, with that of its key and its place in its line.
    fn moves<K: Real>(&self, keys: &[K]) -> Vec<(usize, usize, usize)> {
        let (shape, inner, mut moves) = (self.places[0].shape(), self.inner(), Vec::new());
        let kept = self.places[2].shape()[self.axis + usize::from(self.has_rows_apart())];
        // The first key of each run of lines, their length, and where it goes.
        let mut runs = Vec::new();
        for (number, row) in self.rows().into_iter().enumerate() {
            if self.axis == 0 {
                runs.push((
                    row.start,
                    row.len(),
                    if self.has_rows_apart() { number * kept } else { row.start },
                ));
            } else {
                let (between, len) =
                    (shape[1..self.axis].iter().product::<usize>(), shape[self.axis]);
                runs.extend(
                    (row.start * between..row.end * between)
                        .map(|outer| (outer * len, len, outer * kept)),
                );
            }
        }
        for (first, len, to) in runs {
            for column in 0..inner {
                let index = |place: usize| place * inner + column;
                let mut places = Vec::from_iter(0..len);
                places.sort_by(|&a, &b| {
                    let ordering = compare(&keys[index(first + a)], &keys[index(first + b)]);
                    if self.order == Order::Ascending { ordering } else { ordering.reverse() }
                });
                let ranked = places.into_iter().take(kept).enumerate();
                moves.extend(
                    ranked.map(|(rank, place)| (index(to + rank), index(first + place), place)),
                );
            }
        }
        moves
    }

    pub fn check<D: Device, K: Real, V: Element>(
        &self,
        device: &D,
        random: &mut Random,
    ) -> Result<()> {
        let Case { form, order, places: [key_place, value_place, key_goal, value_goal], .. } = self;
        let text = &format!(
            "{form:?} of {:?} {}, {order:?} along {} of {:?}, with {:?} offsets, from state {}",
            self.keys,
            type_name::<K>(),
            self.axis,
            self.places.each_ref().map(Place::describe),
            self.offsets.as_ref().map(Vec::len),
            random.0,
        );
        let (mut keys, values) = (noise::<K>(key_place, random), noise::<V>(value_place, random));
        let drawn = self.keys.draw::<K>(key_place.offsets.len(), random);
        drawn.into_iter().enumerate().for_each(|(index, key)| keys[at(key_place, index)] = key);
        let listed =
            Vec::from_iter((0..key_place.offsets.len()).map(|index| keys[at(key_place, index)]));
        let (moves, places): (Vec<_>, Vec<_>) = self
            .moves(&listed)
            .into_iter()
            .map(|(to, from, place)| ((to, from), (to, place)))
            .unzip();

        let (key_buffer, value_buffer) = (device.upload(&keys)?, device.upload(&values)?);
        let (x, v) =
            (view::<D, K>(&key_buffer, key_place)?, view::<D, V>(&value_buffer, value_place)?);
        let offsets =
            self.offsets.as_ref().map(|ends| device.tensor(ends, (ends.len(),))).transpose()?;
        let (axis, order) = (self.axis + usize::from(offsets.is_some()), *order);
        // Each of the three calls has other types.
        macro_rules! call {
            ($($source:ident)*, $($goal:ident)*, $call:expr) => {{
                $(let $goal = $goal.view()?;)*
                match &offsets {
                    None => $call?,
                    Some(offsets) => {
                        $(let $source = $source.ragged(offsets)?;)*
                        if self.has_rows_apart() {
                            $call?
                        } else {
                            $(let $goal = $goal.ragged(offsets)?;)*
                            $call?
                        }
                    }
                }
            }
            $($goal.judge(device, text)?;)*};
        }
        let mut y = Outcome::<D, K>::new(device, key_goal, &moves, &|from| listed[from])?;
        match form {
            Form::Sort => {
                call!(x, y, device.sort(x, axis, order, y));
            }
            Form::Argsort => {
                let mut z =
                    Outcome::<D, i64>::new(device, value_goal, &places, &|place| place as i64)?;
                call!(x, z, device.argsort(x, axis, order, z));
            }
            Form::ByKey => {
                let mut z = Outcome::<D, V>::new(device, value_goal, &moves, &|from| {
                    values[at(value_place, from)]
                })?;
                call!(x v, y z, device.sort_by_key((x, v), axis, order, (y, z)));
            }
            Form::Indices => {
                let shape = key_place.shape();
                let width =
                    if offsets.is_some() && shape.len() == 1 { 1 } else { shape[shape.len() - 1] };
                let mut z = Outcome::<D, u32>::new(device, value_goal, &moves, &|from| {
                    from_bits((from % width) as u128)
                })?;
                call!(x, y z, device.sort_by_key((x, indices((width,))), axis, order, (y, z)));
            }
        }
        Ok(())
    }
}
