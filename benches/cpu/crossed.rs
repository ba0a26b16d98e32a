//! A softmax of rows whose input and output have different fastest axes, beside a softmax and a transposing copy.

use std::cell::RefCell;

use tilex::{AnyLayout, Cpu, Device, Result, View, ViewMut};

use crate::compare::{Job, Timing, blank, compare, dense, values};

pub const JOBS: &[Job] = &[
    ("to_columns_256", || crossed(256, false)),
    ("to_columns_4096", || crossed(4096, false)),
    ("from_columns_256", || crossed(256, true)),
    ("from_columns_4096", || crossed(4096, true)),
];

const LEN: usize = 1 << 22;

fn softmax(cpu: Cpu, x: &[f32], from: &AnyLayout, y: &mut [f32], to: &AnyLayout) -> Result<()> {
    cpu.map_axes((View::new(x, from)?, ViewMut::new(y, to)?), [1], |(x, y)| y.set(x.softmax()))
}

fn crossed(len: usize, reads_columns: bool) -> Timing {
    let shape = [LEN / len, len];
    let rows = dense(&shape);
    let columns = AnyLayout::new(&shape, &[1, shape[0] as isize], 0).unwrap();
    let (from, to) = if reads_columns { (&columns, &rows) } else { (&rows, &columns) };
    let (x, between) = (values::<f32>(LEN, 0), RefCell::new(blank::<f32>(LEN)));
    let parts = |y: &mut [f32]| {
        let (cpu, between) = (Cpu::new(), &mut between.borrow_mut()[..]);
        softmax(cpu, &x, from, between, from)?;
        cpu.map((View::new(&*between, from)?, ViewMut::new(y, to)?), |(x, y)| y.set(x))
    };
    compare(
        4 * LEN,
        blank::<f32>(LEN),
        1e-5,
        |cpu, y| softmax(cpu, &x, from, y, to),
        |y| parts(y).unwrap(),
    )
}
