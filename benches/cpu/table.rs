//! The table of workloads.

/// One row. The input is dense and row-major.
pub struct Workload {
    pub name: &'static str,
    pub op: &'static str,
    pub input: &'static str,
    pub output: &'static str,
    pub shape: Vec<usize>,
    /// The axes that a reduction removes, or the permutation of a transform.
    pub axes: Vec<usize>,
}

pub fn workloads() -> impl Iterator<Item = Workload> {
    let rows = include_str!("../workloads.tsv").lines().filter(|line| !line.starts_with('#'));
    rows.skip(1).map(|row| {
        let numbers =
            |list: &str| list.split(',').map(|number| number.parse().expect(row)).collect();
        let [name, op, input, output, shape, axes, ..] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("a workload needs six columns: {row}");
        };
        Workload { name, op, input, output, shape: numbers(shape), axes: numbers(axes) }
    })
}

impl Workload {
    pub fn input_len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The extents that a reduction keeps.
    pub fn kept(&self) -> Vec<usize> {
        let axes = (0..self.shape.len()).filter(|axis| !self.axes.contains(axis));
        axes.map(|axis| self.shape[axis]).collect()
    }

    /// A reduction's runs of adjacent axes, each merged into one, with whether it is reduced.
    pub fn merged(&self) -> Vec<(usize, bool)> {
        let axes: Vec<_> = (0..self.shape.len())
            .map(|axis| (self.shape[axis], self.axes.contains(&axis)))
            .collect();
        let runs = axes.chunk_by(|left, right| left.1 == right.1);
        runs.map(|run| (run.iter().map(|axis| axis.0).product(), run[0].1)).collect()
    }
}

/// The row-major strides of `shape`.
pub fn strides(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|axis| shape[axis..].iter().product::<usize>() as isize).collect()
}
