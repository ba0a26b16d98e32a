//! Reads a table of workloads: tab-separated, with a header that names its columns.

use std::error::Error;

use tilex::AnyLayout;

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

pub fn parse(text: &str) -> Result<Vec<Workload>, Box<dyn Error>> {
    let lines = text.trim_start_matches('\u{feff}').lines().enumerate();
    let mut rows = lines
        .map(|(index, line)| {
            (
                index + 1,
                line.split('\t').map(|cell| cell.trim().trim_matches('"')).collect::<Vec<_>>(),
            )
        })
        .filter(|(_, cells)| {
            !cells[0].starts_with('#') && cells.iter().any(|cell| !cell.is_empty())
        });
    let (_, header) = rows.next().ok_or("the table is empty")?;
    let workload = |(line, cells): (usize, Vec<&str>)| {
        let column = |name: &str| header.iter().position(|title| title.eq_ignore_ascii_case(name));
        let cell = |name: &str| {
            let cell = column(name).and_then(|index| cells.get(index));
            cell.map(|cell| cell.to_lowercase())
                .ok_or(format!("line {line} has no `{name}` column; cells are separated by tabs"))
        };
        let numbers = |name: &str| {
            let number = |text: &str| {
                text.trim()
                    .parse()
                    .map_err(|_| format!("line {line}: `{text}` in `{name}` is not a whole number"))
            };
            cell(name)?.split(',').map(number).collect::<Result<Vec<usize>, String>>()
        };
        let workload = Workload {
            name: cell("name")?,
            op: cell("op")?,
            input: cell("in")?,
            output: cell("out")?,
            shape: numbers("shape")?,
            axes: numbers("axes")?,
            offset: if column("offset").is_some() { numbers("offset")?[0] } else { 0 },
        };
        workload.check().map_err(|reason| format!("line {line}: {reason}"))?;
        Ok(workload)
    };
    rows.map(workload).collect()
}

impl Workload {
    fn check(&self) -> Result<(), String> {
        let rank = self.shape.len();
        let distinct = (0..rank).filter(|axis| self.axes.contains(axis)).count();
        if distinct != self.axes.len() || (self.is_transform() && distinct != rank) {
            return Err(format!("the axes {:?} do not suit {rank} dimensions", self.axes));
        }
        let len = self.shape.iter().try_fold(1_usize, |len, &extent| len.checked_mul(extent));
        len.filter(|len| (1..1 << 40).contains(len))
            .map(drop)
            .ok_or(format!("the shape {:?} is empty or too large", self.shape))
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
