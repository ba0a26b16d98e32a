//! The second table: gathers, ragged rows, scans and 8-bit types. Its element types are run-time values.

mod calls;
mod operands;

use tilex::{Output, Value};

use self::operands::{Access, Operands, Second, Written};
use super::Geometry;
use crate::failure::Outcome;
use crate::job::Job;
use crate::jobs::rms_norm;
use crate::table::Baking;
use crate::tsv::Row;

/// The error of a long ragged row's sum is far above that of a typical row's.
const RAGGED_SLACK: f64 = 30.0;

pub fn job(row: &Row, geometry: &Geometry, baking: Baking) -> Outcome<Job> {
    use {Second::*, Written::*};

    let (formula, access) = (row.text("formula")?, Access::read(row, geometry)?);
    let operands = |second, written| Operands::new(row, geometry, access, second, written, baking);
    let float =
        |written, f: fn(Value<f32>) -> Value<f32>| calls::of_floats(operands(None, written)?, f);
    let pair = |second, written, f: fn(Value<f32>, Value<f32>) -> Value<f32>| {
        calls::of_pairs(operands(Some(second), written)?, f)
    };
    let byte = |written, f: fn(Value<u8>, Output<u8>)| calls::of_one(operands(None, written)?, f);
    let job = match formula.as_str() {
        "copy" => float(Elements, |x| x),
        "scale" => pair(Weights, Elements, |x, w| x * w),
        "average" => pair(Whole, Elements, |x, z| (x + z) * 0.5),
        "sum" => float(Results, |x| x.sum()),
        // An empty row gives 0.
        "largest" => float(Results, |x| x.abs().max().maximum(0.0)),
        "dot" => pair(Weights, Results, |x, w| (x * w).sum()),
        "distance" => pair(Whole, Results, |x, z| {
            let difference = x - z;
            (difference * difference).sum()
        }),
        "rms_norm" => pair(Weights, Elements, rms_norm),
        "softmax" => float(Elements, |x| x.softmax()),
        "cumsum" => float(Elements, |x| x.cumsum()),
        "cummax" => float(Elements, |x| x.cummax()),
        "decay" => float(Elements, |x| Value::recurrence(Value::from(0.9_f32), x)),
        // Factors below 1 keep it finite.
        "recurrence" => pair(Whole, Elements, |x, z| Value::recurrence(z * 0.25, x)),
        "offsets" => {
            calls::of_one::<i32>(operands(None, Elements)?, |x, y| y.set(x.exclusive_cumsum()))
        }
        "count_before" => byte(Elements, |x, y| y.set(x.lt(128).count_before())),
        "move" => byte(Elements, |x, y| y.set(x)),
        "total" => byte(Results, |x, y| y.set(x.sum())),
        "max" => byte(Results, |x, y| y.set(x.max())),
        "argmax" => byte(Results, |x, y| y.set(x.argmax())),
        _ => Err(format!("there is no formula `{formula}`").into()),
    }?;
    let is_ragged = matches!(access, Access::Ragged(_) | Access::Bags(_));
    Ok(if is_ragged { Job { slack: RAGGED_SLACK, ..job } } else { job })
}
