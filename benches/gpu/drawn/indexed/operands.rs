//! The operands that a row of the second table describes.

use tilex::{ElementType, Result, bf16, e4m3, e5m2, f16};

use crate::addresses::{Lengths, Rows, distinct_ids};
use crate::compare::Compared;
use crate::drawn::{Geometry, baked, plain};
use crate::failure::Outcome;
use crate::job::{Addresses, AsGiven, Elements, Input, Output};
use crate::random::Sample;
use crate::table::Baking;
use crate::tsv::Row;

/// A table has this many rows for each that is read.
const TABLE_FACTOR: usize = 2;

/// How the first input is reached.
#[derive(Clone, Copy)]
pub enum Access {
    Plain,
    Gather { axis: usize, rank: usize },
    Ragged(Rows),
    Bags(Rows),
}

impl Access {
    pub fn read(row: &Row, geometry: &Geometry) -> Outcome<Self> {
        let (extents, rank) = (&geometry.extents, geometry.extents.len());
        let rows = || -> Outcome<Rows> {
            let lengths = match row.text("lengths")?.as_str() {
                "even" => Lengths::Even,
                "near_mean" => Lengths::NearMean,
                "heavy_tailed" => Lengths::HeavyTailed,
                "mostly_empty" => Lengths::MostlyEmpty,
                other => return Err(format!("there are no lengths `{other}`").into()),
            };
            Ok(Rows { count: extents[0], elements: extents[0] * extents[1], lengths })
        };
        let is_row_major = geometry.order.is_sorted();
        Ok(match (row.text("access")?.as_str(), rank) {
            ("plain", _) => Access::Plain,
            ("gather_0", 2 | 3) => Access::Gather { axis: 0, rank },
            ("gather_1", 3) => Access::Gather { axis: 1, rank },
            ("ragged", 2..) if is_row_major => Access::Ragged(rows()?),
            ("bags", 3) if is_row_major => Access::Bags(rows()?),
            (other, _) => {
                return Err(format!(
                    "there is no access `{other}` in the order {:?}",
                    geometry.order
                )
                .into());
            }
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Second {
    Weights,
    Whole,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    Elements,
    Results,
}

pub struct Operands {
    pub name: String,
    pub access: Access,
    pub second: Option<Second>,
    pub written: Written,
    pub axes: &'static [usize],
    /// Of the first input, the second and the output.
    pub types: [ElementType; 3],
    /// Of these, those that there are: offsets, ids, the first input and the second.
    pub inputs: Vec<Input>,
    pub output: Output,
}

impl Operands {
    pub fn new(
        row: &Row,
        geometry: &Geometry,
        access: Access,
        second: Option<Second>,
        written: Written,
        baking: Baking,
    ) -> Outcome<Self> {
        let (from, to) = (Type::named(&row.text("type")?)?, Type::named(&row.text("output")?)?);
        let (extents, mut layouts) = (&geometry.extents, geometry.layouts(baking)?);
        let dense = |shape: &[usize]| plain(shape).map(|layout| baked(layout, baking));
        let addresses = |shape: &[usize], Addresses(_, draw): Addresses<1>| -> Result<Input> {
            Ok(Input { elements: Elements::Addresses(draw), ..Input::new::<i32>(dense(shape)?)? })
        };
        let ids = |shape: &[usize]| {
            let count = shape.iter().product();
            addresses(shape, distinct_ids([count], TABLE_FACTOR * count))
        };

        let mut inputs = Vec::new();
        match access {
            Access::Plain => {}
            Access::Gather { axis, rank } => {
                let (mut shape, mut table) = (vec![1; rank], geometry.clone());
                shape[axis] = extents[axis];
                table.extents[axis] *= TABLE_FACTOR;
                inputs.push(ids(&shape)?);
                layouts.first = table.layouts(baking)?.first;
            }
            Access::Ragged(rows) => {
                inputs.push(addresses(&[rows.count + 1], rows.offsets())?);
                layouts.first = dense(&[&[rows.elements], &extents[2..]].concat())?;
                layouts.whole = layouts.first;
            }
            Access::Bags(rows) => {
                inputs.push(addresses(&[rows.count + 1], rows.offsets())?);
                inputs.push(ids(&[rows.elements, 1])?);
                layouts.first = dense(&[TABLE_FACTOR * rows.elements, extents[2]])?;
            }
        }
        inputs.push((from.input)(layouts.first)?);
        let (other, layout) = match second {
            Some(Second::Weights) => (Type::of::<f32>(ElementType::F32), layouts.weights),
            _ => (from, layouts.whole),
        };
        if second.is_some() {
            inputs.push((other.input)(layout)?);
        }
        let output =
            (to.output)(if written == Written::Results { layouts.results } else { layouts.whole })?;
        let (axes, types) =
            (geometry.reduced.clone().leak(), [from, other, to].map(|each| each.element));
        Ok(Operands {
            name: row.text("name")?,
            access,
            second,
            written,
            axes,
            types,
            inputs,
            output,
        })
    }
}

#[derive(Clone, Copy)]
struct Type {
    element: ElementType,
    input: fn(AsGiven) -> Result<Input>,
    output: fn(AsGiven) -> Result<Output>,
}

impl Type {
    fn of<T: Sample + Compared>(element: ElementType) -> Self {
        Type { element, input: Input::new::<T>, output: Output::new::<T> }
    }

    fn named(name: &str) -> Result<Self, String> {
        Ok(match name {
            "u8" => Self::of::<u8>(ElementType::U8),
            "i8" => Self::of::<i8>(ElementType::I8),
            "e4m3" => Self::of::<e4m3>(ElementType::E4m3),
            "e5m2" => Self::of::<e5m2>(ElementType::E5m2),
            "f16" => Self::of::<f16>(ElementType::F16),
            "bf16" => Self::of::<bf16>(ElementType::Bf16),
            "i32" => Self::of::<i32>(ElementType::I32),
            "f32" => Self::of::<f32>(ElementType::F32),
            "i64" => Self::of::<i64>(ElementType::I64),
            _ => return Err(format!("there is no type `{name}` in the second table")),
        })
    }
}
