//! Each fold that has kernels of its own, beside the same fold run from its definition.

use rayon::ThreadPoolBuilder;
use tilex::{Complex, ConvertTo, Cpu, Device, Element, bf16};

use crate::compare::{blank, view, view_mut};
use crate::measure::{fastest, random};

const SIDE: usize = 512;

pub fn report() {
    println!(
        "\n{:<18} {:>10} {:>10} {:>7} {:>10} {:>10} {:>7}",
        "folds", "rows", "defined", "ratio", "columns", "defined", "ratio"
    );
    macro_rules! rows {
        ($($name:literal: $from:ty => $to:ty, |$x:ident| $fold:expr;)*) => {$(
            row::<$from, $to>($name, |cpu, x, y, axis| {
                let operands = (view(x, [SIDE; 2]), view_mut(y, [SIDE]));
                cpu.map_axes(operands, [axis], |($x, y)| y.set($fold)).unwrap()
            });
        )*};
    }
    rows! {
        "sum_u8": u8 => u64, |x| x.sum();
        "sum_i16": i16 => i64, |x| x.sum();
        "sum_i32": i32 => i64, |x| x.sum();
        "sum_i64": i64 => i64, |x| x.sum();
        "sum_bf16": bf16 => f32, |x| x.sum();
        "sum_f32": f32 => f32, |x| x.sum();
        "sum_f64": f64 => f64, |x| x.sum();
        "sum_c32": Complex<f32> => Complex<f32>, |x| x.sum();
        "sum_c64": Complex<f64> => Complex<f64>, |x| x.sum();
        "product_i64": i64 => i64, |x| x.product();
        "product_f32": f32 => f32, |x| x.product();
        "product_f64": f64 => f64, |x| x.product();
        "product_c32": Complex<f32> => Complex<f32>, |x| x.product();
        "product_c64": Complex<f64> => Complex<f64>, |x| x.product();
        "exact_sum_i64": i64 => f64, |x| x.mean();
        "max_f32": f32 => f32, |x| x.max();
        "max_f64": f64 => f64, |x| x.max();
        "argmax_f32": f32 => u64, |x| x.argmax();
        "argmax_f64": f64 => u64, |x| x.argmax();
        "deviation_f32": f32 => f32, |x| x.variance(0);
        "deviation_f64": f64 => f64, |x| x.variance(0);
    }
}

fn row<T: Element, U: Element>(name: &str, call: impl Fn(Cpu, &[T], &mut [U], usize) + Sync) {
    // They are near 1, so that a product stays a normal number.
    let x = random::<T>(SIDE * SIDE, |x| (0.9 + 0.2 * x).convert());
    let one_thread = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    print!("{name:<18}");
    for axis in [1, 0] {
        let [fast, defined] = [Cpu::new(), Cpu::new().without_fast_folds()].map(|cpu| {
            let mut y = blank::<U>(SIDE);
            one_thread.install(|| fastest(|| call(cpu, &x, &mut y, axis)))
        });
        print!(" {:>10.4} {:>10.4} {:>7.2}", fast * 1e3, defined * 1e3, defined / fast);
    }
    println!();
}
