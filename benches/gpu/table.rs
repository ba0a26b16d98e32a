//! A table of workloads.

use tilex::AnyLayout;

use crate::tsv;

#[derive(Clone, Debug)]
pub struct Workload {
    pub name: String,
    pub op: String,
    pub input: String,
    pub output: String,
    pub shape: Vec<usize>,
    /// The reduced axes, or the permutation.
    pub axes: Vec<usize>,
    /// Elements by which the input and the output start late; an optional column.
    pub offset: usize,
}

/// Which extents a kernel may bake in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Baking {
    All,
    AllButLeading,
    Nothing,
}

impl Baking {
    pub fn name(self) -> &'static str {
        match self {
            Baking::All => "baked",
            Baking::AllButLeading => "leading",
            Baking::Nothing => "run_time",
        }
    }
}

pub fn parse(text: &str) -> Result<Vec<Workload>, String> {
    tsv::parse(text, |row| {
        let workload = Workload {
            name: row.text("name")?,
            op: row.text("op")?,
            input: row.text("in")?,
            output: row.text("out")?,
            shape: row.list("shape")?,
            axes: row.list("axes")?,
            offset: if row.has("offset") { row.number("offset")? } else { 0 },
        };
        workload.check()?;
        Ok(workload)
    })
}

impl Workload {
    fn check(&self) -> Result<(), String> {
        let rank = self.shape.len();
        if !tsv::are_axes(&self.axes, rank) || (self.is_transform() && self.axes.len() != rank) {
            return Err(format!("the axes {:?} do not suit {rank} dimensions", self.axes));
        }
        tsv::check_shape(&self.shape)
    }

    pub fn is_transform(&self) -> bool {
        matches!(self.op.as_str(), "identity" | "conjugate")
    }

    /// The input's axis behind each axis of the source view, and behind each of the destination.
    fn orders(&self) -> [Vec<usize>; 2] {
        let all = 0..self.shape.len();
        match self.is_transform() {
            true => [self.axes.clone(), self.axes.clone()],
            false => {
                [all.clone().collect(), all.filter(|axis| !self.axes.contains(axis)).collect()]
            }
        }
    }

    /// The elements of the input and of the output.
    pub fn lens(&self) -> [usize; 2] {
        self.orders().map(|order| order.iter().map(|&axis| self.shape[axis]).product())
    }

    /// The source's layout and the destination's.
    pub fn layouts(&self, baking: Baking) -> tilex::Result<[AnyLayout; 2]> {
        let dense = |shape: &[usize]| {
            (1..=shape.len())
                .map(|next| shape[next..].iter().product::<usize>() as isize)
                .collect::<Vec<_>>()
        };
        let layout = |order: &[usize], is_source: bool| {
            let shape: Vec<usize> = order.iter().map(|&axis| self.shape[axis]).collect();
            let input_strides = dense(&self.shape);
            let strides = if is_source {
                order.iter().map(|&axis| input_strides[axis]).collect()
            } else {
                dense(&shape)
            };
            let layout = AnyLayout::new(&shape, &strides, 0)?;
            let leading = order.iter().position(|&axis| axis == 0);
            Ok::<_, tilex::Error>(match baking {
                Baking::All => layout.specialized(),
                // In a dense output, the strides outside the leading axis depend on its extent.
                Baking::AllButLeading if !is_source => {
                    layout.specialized_except(leading.map_or(vec![], |last| (0..=last).collect()))
                }
                Baking::AllButLeading => layout.specialized_except(leading.as_slice()),
                Baking::Nothing => layout,
            })
        };
        let [source, destination] = self.orders();
        Ok([layout(&source, true)?, layout(&destination, false)?])
    }
}
