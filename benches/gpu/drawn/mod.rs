//! Jobs drawn at random by `benches/draw.py`, which says what its table's columns mean.

mod formulas;
mod indexed;
pub mod shares;

use std::num::NonZero;

use tilex::{AnyLayout, Layout, RowMajor};

use crate::job::{AsGiven, Job};
use crate::table::Baking;
use crate::tsv::{self, Row};

pub const BAKINGS: [Baking; 2] = [Baking::All, Baking::Nothing];

pub struct Drawn {
    pub name: String,
    pub formula: String,
    /// One for each of `BAKINGS`.
    pub variants: [Job; 2],
}

/// The jobs of a table, each with its longest extent divided by `shrink`.
pub fn parse(text: &str, shrink: NonZero<usize>) -> Result<Vec<Drawn>, String> {
    tsv::parse(text, |row| {
        let (name, formula, element) = (row.text("name")?, row.text("formula")?, row.text("type")?);
        let mut geometry = Geometry::read(row)?;
        let least_bytes = row.number::<f64>("least_MB")? * 1e6 * geometry.shrink(shrink);
        let [baked, run_time] = BAKINGS.map(|baking| {
            let job = match row.has("access") {
                true => indexed::job(row, &geometry, baking),
                false => formulas::job(&name, &formula, &element, &geometry, baking),
            };
            let job = job.map_err(|error| error.to_string())?;
            Ok::<_, String>(Job { least_bytes: Some(least_bytes as usize), ..job })
        });
        let formula = match row.text("access") {
            Ok(access) if access != "plain" => format!("{access}/{formula}"),
            _ => formula,
        };
        Ok(Drawn { name, formula, variants: [baked?, run_time?] })
    })
}

#[derive(Clone)]
struct Geometry {
    extents: Vec<usize>,
    /// The first input's axes in memory, slowest first.
    order: Vec<usize>,
    reduced: Vec<usize>,
    /// The axes along which weights and masks are broadcast.
    shared: Vec<usize>,
}

struct Layouts {
    first: AsGiven,
    whole: AsGiven,
    weights: AsGiven,
    results: AsGiven,
}

impl Geometry {
    fn read(row: &Row) -> Result<Self, String> {
        let extents = row.list("extents")?;
        tsv::check_shape(&extents)?;
        let rank = extents.len();
        let axes = |column: &str, least: usize| match row.list(column)? {
            axes if axes.len() >= least && tsv::are_axes(&axes, rank) => Ok(axes),
            axes => Err(format!("{axes:?} in `{column}` does not suit {rank} dimensions")),
        };
        let (order, reduced, shared) = (axes("order", rank)?, axes("axes", 0)?, axes("shared", 0)?);
        Ok(Geometry { extents, order, reduced, shared })
    }

    /// Returns the part of the elements that is left.
    fn shrink(&mut self, divisor: NonZero<usize>) -> f64 {
        let longest = self.extents.iter_mut().max().expect("an axis");
        let before = *longest;
        *longest = before.div_ceil(divisor.get()).max(before.min(2));
        *longest as f64 / before as f64
    }

    fn layouts(&self, baking: Baking) -> tilex::Result<Layouts> {
        let all = 0..self.extents.len();
        let stored: Vec<usize> = self.order.iter().map(|&axis| self.extents[axis]).collect();
        let mut places: Vec<usize> = all.clone().collect();
        places.sort_by_key(|&place| self.order[place]);
        let collapsed = |axes: &[usize]| {
            let extent = |axis| if axes.contains(&axis) { 1 } else { self.extents[axis] };
            plain(&all.clone().map(extent).collect::<Vec<_>>())
        };
        let bake = |layout| baked(layout, baking);
        Ok(Layouts {
            first: bake(plain(&stored)?.permute(&places[..])?),
            whole: bake(plain(&self.extents)?),
            weights: bake(collapsed(&self.shared)?),
            results: bake(collapsed(&self.reduced)?),
        })
    }
}

fn baked(layout: AnyLayout, baking: Baking) -> AsGiven {
    AsGiven(if baking == Baking::All { layout.specialized() } else { layout })
}

/// What a tuple of `usize` stands for, at any rank: only the last stride is static, and no extent of 1 is.
fn plain(shape: &[usize]) -> tilex::Result<AnyLayout> {
    RowMajor::new((shape.iter().product::<usize>(),)).to_any()?.split(0, shape)
}
