//! A matrix times several vectors, beside the same matrix times one.

use ndarray::Zip;
use tilex::{Device, bf16};

use crate::compare::{Timing, array, array_mut, blank, compare, values, view, view_mut, wide};

const SHAPE: [usize; 2] = [8192, 4096];
const BATCH: usize = 8;

pub fn report() {
    let [one, several] = [1, BATCH].map(matrix_times);
    println!("\n{:<18} {:>10} {:>10}", "reuse", "tilex", "1 thread");
    for (batch, Timing { tilex, one_thread, .. }) in [(1, &one), (BATCH, &several)] {
        println!(
            "{:<18} {:>10.4} {:>10.4}",
            format!("matvec_batch_{batch}"),
            tilex * 1e3,
            one_thread * 1e3
        );
    }
    let ratios = [several.tilex / one.tilex, several.one_thread / one.one_thread];
    println!("{:<18} {:>10.2} {:>10.2}", format!("{BATCH} over 1"), ratios[0], ratios[1]);
}

fn matrix_times(batch: usize) -> Timing {
    let [rows, len] = SHAPE;
    let (weights, x) = (values::<bf16>(rows * len, 0), values::<f32>(batch * len, 1));
    compare(
        size_of_val(&weights[..]),
        blank::<f32>(batch * rows),
        1e-4,
        |cpu, y| {
            cpu.map_axes(
                (view(&weights, SHAPE), view(&x, [batch, 1, len]), view_mut(y, [batch, rows])),
                [2],
                |(w, x, y)| y.set((w * x).sum()),
            )
        },
        |y| {
            for (y, x) in array_mut(y, [batch, rows]).rows_mut().into_iter().zip(x.chunks(len)) {
                Zip::from(y).and(array(&weights, SHAPE).rows()).for_each(|y, row| {
                    *y = Zip::from(row).and(x).fold(0.0, |sum, w, x| sum + wide(w) * x)
                });
            }
        },
    )
}
