//! A call for each list of operands. Formulas share them, which keeps the build short.

use tilex::{Device, Element, Output, Table, Value};

use super::operands::{Access, Operands, Second, Written};
use crate::failure::Outcome;
use crate::job::Job;
use crate::table::Baking;

macro_rules! calling {
    ($operands:ident, |$dev:ident, $views:ident| $call:expr) => {
        Ok(Job {
            name: $operands.name,
            inputs: $operands.inputs,
            outputs: vec![$operands.output],
            least_bytes: None,
            slack: 1.0,
            baking: Baking::All,
            on_gpu: Box::new(move |$dev, mut $views| $call),
            on_cpu: Box::new(move |$dev, mut $views| $call),
            dry: Box::new(move |$dev, mut $views| $call),
        })
    };
}

const NO_CALL: &str = "this formula does not go with this access";

/// `f` writes its own output, since a sum or a position is wider than `W`.
pub fn of_one<W: Element<Widened = W>>(
    operands: Operands,
    f: impl Fn(Value<W>, Output<W>) + Copy + Send + Sync + 'static,
) -> Outcome<Job> {
    let Operands { axes, types: [from, _, to], .. } = operands;
    match operands.access {
        Access::Plain => calling!(operands, |dev, views| {
            dev.map_axes((views.input_as::<W>(from)?, views.output_as::<W>(to)?), axes, |(x, y)| {
                f(x, y)
            })
        }),
        Access::Gather { axis, rank } => calling!(operands, |dev, views| {
            let (id, x) = (views.input::<i32>()?, views.input_as::<W>(from)?.table());
            dev.map_axes((id, x, views.output_as::<W>(to)?), axes, |(id, x, y)| {
                f(gather(x, id, axis, rank), y)
            })
        }),
        _ => Err(NO_CALL.into()),
    }
}

pub fn of_floats(operands: Operands, f: fn(Value<f32>) -> Value<f32>) -> Outcome<Job> {
    let Operands { axes, types: [from, _, to], .. } = operands;
    match (operands.access, operands.written) {
        (Access::Ragged(_), Written::Elements) => calling!(operands, |dev, views| {
            let offsets = views.input::<i32>()?;
            let (x, y) = (views.input_as::<f32>(from)?, views.output_as::<f32>(to)?);
            dev.map_axes((x.ragged(offsets)?, y.ragged(offsets)?), axes, |(x, y)| y.set(f(x)))
        }),
        (Access::Ragged(_), Written::Results) => calling!(operands, |dev, views| {
            let offsets = views.input::<i32>()?;
            let (x, y) = (views.input_as::<f32>(from)?, views.output_as::<f32>(to)?);
            dev.map_axes((x.ragged(offsets)?, y), axes, |(x, y)| y.set(f(x)))
        }),
        (Access::Bags(_), Written::Results) => calling!(operands, |dev, views| {
            let (offsets, id) = (views.input::<i32>()?, views.input::<i32>()?);
            let (x, y) = (views.input_as::<f32>(from)?, views.output_as::<f32>(to)?);
            dev.map_axes((id.ragged(offsets)?, x.table(), y), axes, |(id, x, y)| {
                y.set(f(x.at((id, Value::position(2)))));
            })
        }),
        _ => of_one::<f32>(operands, move |x, y| y.set(f(x))),
    }
}

pub fn of_pairs(operands: Operands, f: fn(Value<f32>, Value<f32>) -> Value<f32>) -> Outcome<Job> {
    let Operands { axes, types: [from, other, to], .. } = operands;
    match (operands.access, operands.second, operands.written) {
        (Access::Plain, ..) => calling!(operands, |dev, views| {
            let (x, z) = (views.input_as::<f32>(from)?, views.input_as::<f32>(other)?);
            dev.map_axes((x, z, views.output_as::<f32>(to)?), axes, |(x, z, y)| y.set(f(x, z)))
        }),
        (Access::Gather { axis, rank }, ..) => calling!(operands, |dev, views| {
            let (id, x) = (views.input::<i32>()?, views.input_as::<f32>(from)?.table());
            let (z, y) = (views.input_as::<f32>(other)?, views.output_as::<f32>(to)?);
            dev.map_axes((id, x, z, y), axes, |(id, x, z, y)| {
                y.set(f(gather(x, id, axis, rank), z))
            })
        }),
        (Access::Ragged(_), Some(Second::Weights), Written::Elements) => {
            calling!(operands, |dev, views| {
                let (offsets, x) = (views.input::<i32>()?, views.input_as::<f32>(from)?);
                let (w, y) = (views.input_as::<f32>(other)?, views.output_as::<f32>(to)?);
                dev.map_axes((x.ragged(offsets)?, w, y.ragged(offsets)?), axes, |(x, w, y)| {
                    y.set(f(x, w))
                })
            })
        }
        (Access::Ragged(_), Some(Second::Whole), Written::Results) => {
            calling!(operands, |dev, views| {
                let (offsets, x) = (views.input::<i32>()?, views.input_as::<f32>(from)?);
                let (z, y) = (views.input_as::<f32>(other)?, views.output_as::<f32>(to)?);
                dev.map_axes((x.ragged(offsets)?, z.ragged(offsets)?, y), axes, |(x, z, y)| {
                    y.set(f(x, z))
                })
            })
        }
        _ => Err(NO_CALL.into()),
    }
}

fn gather<W: Element<Widened = W>>(
    table: Table<W>,
    id: Value<i32>,
    axis: usize,
    rank: usize,
) -> Value<W> {
    match (axis, rank) {
        (0, 2) => table.at((id, Value::position(1))),
        (0, _) => table.at((id, Value::position(1), Value::position(2))),
        _ => table.at((Value::position(0), id, Value::position(2))),
    }
}
