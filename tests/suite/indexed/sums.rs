//! The repeatable `add` of floats in random calls, against a plain loop. Values are quarters, so that sums are exact.

use std::collections::BTreeMap;

use tilex::{DataError, Device, Result, Storable, TableMut, Value, bf16};

use super::bad_data;
use super::case::{Verdict, for_each_seed};
use super::domain::{Domain, Frame};
use super::memory::Memory;
use super::offsets::Offsets;
use crate::harness::random::Random;
use crate::random_layout::Baking;

/// The second coordinate of a write. The first is an id.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Column {
    First,
    /// The position along the last axis.
    Position,
    /// That plus the id, modulo the width.
    Skewed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mask {
    None,
    OddIds,
    PositiveValues,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Addend {
    Plain,
    WithPosition,
    BelowMaximum,
    RunningMaximum,
}

/// What else is added to the table.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Second {
    None,
    /// A host number, in the row of half the id.
    PerElement,
    /// Each result's least value, in the row of its greatest id.
    PerResult,
}

#[derive(Clone, Copy, Debug)]
struct Program {
    last_axis: usize,
    width: usize,
    column: Column,
    mask: Mask,
    addend: Addend,
    second: Second,
    number: f32,
}

impl Program {
    fn record<T: Storable>(self, x: Value<f32>, id: Value<i32>, table: TableMut<T>) {
        let position = Value::position(self.last_axis);
        let add = |table: TableMut<T>, row: Value<i32>, value: Value<f32>| match self.column {
            Column::First => table.add((row, 0), value),
            Column::Position => table.add((row, position), value),
            Column::Skewed => {
                table.add((row, (position + id.abs().to::<u64>()) % self.width as u64), value)
            }
        };
        let masked = match self.mask {
            Mask::None => table,
            Mask::OddIds => table.when((id & 1).eq(1)),
            Mask::PositiveValues => table.when(x.gt(0.0)),
        };
        let value = match self.addend {
            Addend::Plain => x,
            Addend::WithPosition => x + (position % 3).to::<f32>(),
            Addend::BelowMaximum => x - x.max(),
            Addend::RunningMaximum => x.cummax(),
        };
        add(masked, id, value);
        match self.second {
            Second::None => {}
            Second::PerElement => add(table, id / 2, x.minimum(self.number)),
            Second::PerResult => table.when(id.max().ge(0)).add((id.max(), 0), x.min()),
        }
    }

    /// Each write's row, column and value, given the position, the id and the value of each element of a result.
    fn writes(self, elements: &[(usize, i32, f32)]) -> Vec<(i32, usize, f32)> {
        let values = elements.iter().map(|&(.., x)| x);
        let (least, greatest) =
            (values.clone().fold(f32::MAX, f32::min), values.fold(f32::MIN, f32::max));
        let (mut writes, mut running) = (Vec::new(), f32::MIN);
        for &(position, id, x) in elements {
            running = running.max(x);
            let column = match self.column {
                Column::First => 0,
                Column::Position => position,
                Column::Skewed => (position + id.unsigned_abs() as usize) % self.width,
            };
            let is_live = match self.mask {
                Mask::None => true,
                Mask::OddIds => id & 1 == 1,
                Mask::PositiveValues => x > 0.0,
            };
            let value = match self.addend {
                Addend::Plain => x,
                Addend::WithPosition => x + (position % 3) as f32,
                Addend::BelowMaximum => x - greatest,
                Addend::RunningMaximum => running,
            };
            writes.extend(is_live.then_some((id, column, value)));
            writes.extend((self.second == Second::PerElement).then_some((
                id / 2,
                column,
                x.min(self.number),
            )));
        }
        let id = elements.iter().map(|&(_, id, _)| id).max();
        writes.extend(
            id.filter(|&id| id >= 0 && self.second == Second::PerResult).map(|id| (id, 0, least)),
        );
        writes
    }
}

/// A table's type, with the bits to which it rounds a number.
trait Rounds: Storable {
    fn round(x: f64) -> u128;
}

impl Rounds for f64 {
    fn round(x: f64) -> u128 {
        x.to_bits().into()
    }
}

impl Rounds for f32 {
    fn round(x: f64) -> u128 {
        (x as f32).to_bits().into()
    }
}

impl Rounds for bf16 {
    fn round(x: f64) -> u128 {
        bf16::from_f32(x as f32).to_bits().into()
    }
}

fn run<D: Device, T: Rounds>(device: &D, domain: &Domain, random: &mut Random) -> Verdict {
    let (baking, last_axis, is_ragged) =
        (Baking::new(random), domain.shape.len() - 1, domain.rows.is_some());
    let column = random.pick(&[Column::First, Column::Position, Column::Position, Column::Skewed]);
    let extent = domain.shape[last_axis];
    let width = match column {
        Column::Position => random.pick(&[extent, extent, extent, extent + 3, (extent - 1).max(1)]),
        _ => random.within(1..=9),
    };
    let addends = [
        Addend::Plain,
        Addend::Plain,
        Addend::WithPosition,
        Addend::BelowMaximum,
        Addend::RunningMaximum,
    ];
    let can_scan = !(domain.places() == Some(2) && domain.reduced.contains(&0));
    let program = Program {
        last_axis,
        width,
        column,
        mask: random.pick(&[Mask::None, Mask::None, Mask::OddIds, Mask::PositiveValues]),
        addend: random.pick(&addends[..addends.len() - usize::from(!can_scan)]),
        second: random.pick(&[Second::None, Second::None, Second::PerElement, Second::PerResult]),
        number: random.below(5) as f32,
    };
    // The smaller tables are summed in fixed point on a GPU, and the larger by a sort.
    let rows = (random.pick(&[1, 60, 3000, 40_000, 70_000]) / width).max(random.within(1..=3));

    let frame = domain.frame(is_ragged, |_| true);
    let (ids_are_ragged, names_rows) =
        (domain.places() == Some(1) && !random.one_in(3), !random.one_in(3));
    let id_frame = domain.frame(ids_are_ragged, |axis| !(names_rows && axis == last_axis));
    let mut values = Memory::draw(&frame.shape(), 32, false, baking, random);
    values.fill(|_| (random.below(33) as f32 / 4.0 - 4.0).to_bits().into());
    let mut ids = Memory::draw(&id_frame.shape(), 32, false, baking, random);
    let (skew, has_bad_ids) = (random.pick(&[1, 4, 30]), random.one_in(5));
    ids.fill(|_| match has_bad_ids && random.one_in(10) {
        true => random.pick(&[-1, rows as i32, -70_000, i32::MAX]) as u128,
        false => (random.fraction().powi(skew) * rows as f64) as u128,
    });

    let (mut sums, mut is_bad) = (BTreeMap::new(), false);
    for members in &domain.members {
        let element = |&member: &usize| {
            let index = &domain.elements[member];
            let get =
                |memory: &Memory, frame: &Frame| memory.get(domain.position(frame, index)) as u32;
            (index[last_axis], get(&ids, &id_frame) as i32, f32::from_bits(get(&values, &frame)))
        };
        for (row, column, value) in program.writes(&Vec::from_iter(members.iter().map(element))) {
            match (0..rows as i32).contains(&row) && column < width {
                true => {
                    *sums.entry(row as usize * width + column).or_insert(0.0) += f64::from(value)
                }
                false => is_bad = true,
            }
        }
    }
    // Every other place has any bits, and must keep them.
    let mut table = Memory::draw(&[rows, width], 8 * size_of::<T>(), true, baking, random);
    let mut expected = table.clone();
    for (&place, sum) in &sums {
        let old = random.below(200) as f64;
        table.set(place, T::round(old));
        expected.set(place, T::round(old + sum));
    }

    let offsets = Offsets::draw(domain, baking, random);
    let (ends, x, id) =
        (offsets.memory.upload(device)?, values.upload(device)?, ids.upload(device)?);
    let (mut uploaded, axes) = (table.upload(device)?, &domain.reduced[..]);
    let (x, id, sums) = (x.view::<f32>(), id.view::<i32>(), uploaded.view_mut::<T>().table_mut());
    let record = |(x, id, sums)| program.record::<T>(x, id, sums);
    let call = match (is_ragged, ids_are_ragged) {
        (false, _) => device.map_axes((x, id, sums), axes, record),
        (true, false) => device.map_axes((offsets.cut(&ends, x), id, sums), axes, record),
        (true, true) => {
            device.map_axes((offsets.cut(&ends, x), offsets.cut(&ends, id), sums), axes, record)
        }
    };
    let context = || format!("{program:?} of {} into {rows} rows", domain.describe());
    match bad_data(device, call)? {
        None if !is_bad => {}
        Some(DataError::Coordinate { operand: 2, .. }) if is_bad => {}
        found => return Err(format!("{}: found {found:?}", context()).into()),
    }
    let found = table.download(device, &uploaded)?;
    expected.compare(&found).map_err(|fault| format!("{}: {fault}", context()).into())
}

fn check<D: Device>(
    device: &D,
    name: &str,
    draw: impl Fn(usize, &mut Random) -> Domain,
) -> Result<()> {
    for_each_seed(name, 2, |seed, mut random| {
        let domain = draw(random.pick(&[10, 400, 5000]), &mut random);
        [run::<D, f32>, run::<D, bf16>, run::<D, f64>][seed as usize % 3](
            device,
            &domain,
            &mut random,
        )
    });
    Ok(())
}

fn sums_of_dense_elements<D: Device>(device: &D) -> Result<()> {
    check(device, "dense sums", |budget, random| Domain::dense(budget, 1, true, random))
}

fn sums_of_ragged_elements<D: Device>(device: &D) -> Result<()> {
    check(device, "ragged sums", Domain::ragged)
}

on_every_device!(sums_of_dense_elements, sums_of_ragged_elements);
