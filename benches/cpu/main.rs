//! Times `Cpu` beside ndarray on the table of workloads and on fused jobs, and beside a plain loop on
//! irregular tiles, tables, ragged rows and scans. It checks every result.
//!
//! `cargo bench --bench cpu [-- NAME...]` runs the rows whose names, or whose tables' names, contain any `NAME`.
//! ndarray uses one thread, so tilex is also timed on one. `numpy_times.py` gives NumPy's times.

mod compare;
mod crossed;
mod folds;
mod fused;
mod indexed;
mod measure;
mod order;
mod peer;
mod products;
mod quantise;
mod reuse;
mod rows;
mod sorts;
mod table;
mod tiles;

use std::convert::identity;

use rayon::ThreadPoolBuilder;
use tilex::op::{self, ReductionOp, Transform};
use tilex::{AnyLayout, Complex, ConvertTo, Cpu, Device, Element, Real, View, ViewMut, bf16, f16};

use crate::compare::{Job, Timing, dense};
use crate::measure::{fastest, random};
use crate::table::{Workload, strides};

/// Times `call` on all threads and on one, and checks the output of each.
fn time_tilex<U: Element>(
    len: usize,
    call: impl Fn(&mut [U]) + Sync,
    check: impl Fn(&[U]) + Sync,
) -> [f64; 2] {
    let time = || {
        let mut output = vec![U::default(); len];
        call(&mut output);
        check(&output);
        fastest(|| call(&mut output))
    };
    [time(), ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(time)]
}

/// A reduction by a plain loop, in `f64`.
fn reference<T: Copy + Into<f64>>(
    workload: &Workload,
    reducer: ReductionOp,
    input: &[T],
) -> Vec<f64> {
    let start = match reducer {
        ReductionOp::Sum => 0.0,
        ReductionOp::Product => 1.0,
        ReductionOp::Min => f64::INFINITY,
        _ => f64::NEG_INFINITY,
    };
    let mut totals = vec![start; workload.kept().iter().product()];
    let mut positions = vec![0.0; if reducer == ReductionOp::ArgMax { totals.len() } else { 0 }];
    let axes = workload.merged();
    let (&(len, last_is_reduced), outer) = axes.split_last().unwrap();
    for (mut number, row) in input.chunks(len).enumerate() {
        // Indexed by whether an axis is reduced: the result's place, then the position in its values.
        let (mut first, mut scale) = ([0, 0], if last_is_reduced { [1, len] } else { [len, 1] });
        for &(extent, is_reduced) in outer.iter().rev() {
            first[usize::from(is_reduced)] += number % extent * scale[usize::from(is_reduced)];
            scale[usize::from(is_reduced)] *= extent;
            number /= extent;
        }
        for (index, &item) in row.iter().enumerate() {
            let [place, position] = if last_is_reduced {
                [first[0], first[1] + index]
            } else {
                [first[0] + index, first[1]]
            };
            let (total, item) = (&mut totals[place], item.into());
            match reducer {
                ReductionOp::Sum => *total += item,
                ReductionOp::Product => *total *= item,
                ReductionOp::Min => *total = total.min(item),
                ReductionOp::ArgMax if item > *total => {
                    (*total, positions[place]) = (item, position as f64)
                }
                _ => *total = total.max(item),
            }
        }
    }
    if reducer == ReductionOp::ArgMax { positions } else { totals }
}

/// `tolerance` is relative. ndarray's long `f32` sums drift, so it is allowed more where any is.
fn reduce<R: peer::Reducer<T, A, U>, T: Real + Into<f64>, A: Copy, U: Real>(
    workload: &Workload,
    reducer: ReductionOp,
    tolerance: f64,
    make: impl Fn(f32) -> T,
) -> Timing {
    let input = random(workload.input_len(), make);
    let expected = reference(workload, reducer, &input);
    let check = |output: &[U], tolerance: f64| {
        for (index, (&got, wanted)) in output.iter().zip(&expected).enumerate() {
            let got: f64 = got.convert();
            let is_close = (got - wanted).abs() <= tolerance * wanted.abs();
            assert!(is_close, "{}: result {index} is {got}, not {wanted}", workload.name);
        }
    };
    let mut output = vec![U::default(); expected.len()];
    let peer = peer::reduce::<R, T, A, U>(workload, &input, &mut output);
    check(&output, if tolerance > 0.0 { 0.01 } else { 0.0 });

    let (cpu, from, to) = (Cpu::new(), dense(&workload.shape), dense(&workload.kept()));
    let call = |output: &mut [U]| {
        let (source, destination) = (View::new(&input, &from), ViewMut::new(output, &to));
        cpu.reduce_axes(reducer, source.unwrap(), &workload.axes[..], destination.unwrap())
            .unwrap();
    };
    let [tilex, one_thread] = time_tilex(output.len(), call, |output| check(output, tolerance));
    Timing { bytes: size_of_val(&input[..]) + size_of_val(&output[..]), tilex, one_thread, peer }
}

/// ndarray's output, by `rule`, is the reference.
fn transform<T: Element, U: Element>(
    workload: &Workload,
    operator: impl Transform<T, U> + Sync,
    rule: impl Fn(T) -> U,
    make: impl Fn(f32) -> T,
) -> Timing {
    let input = random(workload.input_len(), make);
    // Filled, so that ndarray is not timed while the pages are first touched.
    let mut expected = vec![rule(input[1]); input.len()];
    let peer = peer::transform(workload, &input, &mut expected, rule);

    let input_strides = strides(&workload.shape);
    let (shape, strides): (Vec<_>, Vec<_>) =
        workload.axes.iter().map(|&axis| (workload.shape[axis], input_strides[axis])).unzip();
    let (cpu, from, to) = (Cpu::new(), AnyLayout::new(&shape, &strides, 0).unwrap(), dense(&shape));
    let call = |output: &mut [U]| {
        let (source, destination) = (View::new(&input, &from), ViewMut::new(output, &to));
        cpu.transform(operator, source.unwrap(), destination.unwrap()).unwrap();
    };
    let check =
        |output: &[U]| assert!(output == expected, "{}: the result is wrong", workload.name);
    let [tilex, one_thread] = time_tilex(input.len(), call, check);
    Timing { bytes: input.len() * (size_of::<T>() + size_of::<U>()), tilex, one_thread, peer }
}

fn run(row: &Workload) -> Option<Timing> {
    use ReductionOp::{ArgMax, Max, Min, Product, Sum};

    let (half, brain) = (f16::from_f32, bf16::from_f32);
    let byte = |x: f32| (x * 256.0) as u8;
    let near_one = |x: f32| 1.0 + (f64::from(x) - 0.5) * 1e-4;
    Some(match (row.op, row.input, row.output) {
        ("sum", "f32", "f32") => reduce::<peer::Sum, f32, _, f32>(row, Sum, 1e-6, identity),
        ("sum", "f16", "f32") => reduce::<peer::Sum, f16, _, f32>(row, Sum, 1e-6, half),
        ("sum", "bf16", "f32") => reduce::<peer::Sum, bf16, _, f32>(row, Sum, 1e-6, brain),
        ("sum", "bf16", "bf16") => reduce::<peer::Sum, bf16, _, bf16>(row, Sum, 4e-3, brain),
        ("sum", "i8", "i64") => reduce::<peer::Sum, i8, _, i64>(row, Sum, 0.0, |x| byte(x) as i8),
        ("sum", "u8", "i64") => reduce::<peer::Sum, u8, _, i64>(row, Sum, 0.0, byte),
        ("product", "f64", "f64") => {
            reduce::<peer::Product, f64, _, f64>(row, Product, 1e-9, near_one)
        }
        ("max", "f16", "f16") => reduce::<peer::Max, f16, _, f16>(row, Max, 0.0, half),
        ("max", "bf16", "bf16") => reduce::<peer::Max, bf16, _, bf16>(row, Max, 0.0, brain),
        ("min", "f32", "f32") => reduce::<peer::Min, f32, _, f32>(row, Min, 0.0, identity),
        ("argmax", "bf16", "i64") => reduce::<peer::ArgMax, bf16, _, i64>(row, ArgMax, 0.0, brain),
        ("identity", "f32", "f32") => transform(row, op::Identity, identity::<f32>, identity),
        ("identity", "f32", "bf16") => transform(row, op::Identity, brain, identity),
        ("identity", "f16", "f16") => transform(row, op::Identity, identity, half),
        ("identity", "bf16", "bf16") => transform(row, op::Identity, identity, brain),
        ("identity", "u8", "u8") => transform(row, op::Identity, identity, byte),
        ("identity", "u8", "f32") => transform(row, op::Identity, f32::from, byte),
        ("identity", "u8", "f16") => transform(row, op::Identity, f16::from, byte),
        ("conjugate", "c32", "c32") => {
            transform(row, op::Conjugate, |z: Complex<f32>| z.conj(), |x| Complex::new(x, 1.0 - x))
        }
        _ => return None,
    })
}

fn main() {
    let (flags, names): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with('-'));
    if !flags.iter().any(|flag| flag == "--bench") {
        return;
    }
    let (set, threads) = (Cpu::new().instruction_set(), rayon::current_num_threads());
    println!(
        "{set}, {threads} threads; least times in ms; a ratio is the peer's time over tilex's"
    );
    let workloads = table::workloads().map(|row| (row.name, Box::new(move || run(&row)) as Row));
    report("workloads", "ndarray", &names, workloads);
    let rows = |jobs: &'static [Job]| {
        jobs.iter().map(|&(name, job)| (name, Box::new(move || Some(job())) as Row))
    };
    let fused = [fused::JOBS, rows::JOBS, quantise::JOBS].into_iter().flat_map(rows);
    report("fused", "Zip", &names, fused);
    report("products", "Zip", &names, rows(products::JOBS));
    report("crossed", "parts", &names, rows(crossed::JOBS));
    report("tiles", "eval", &names, rows(tiles::JOBS));
    report("sorts", "library", &names, rows(sorts::JOBS));
    report("indexed", "loop", &names, indexed::JOBS.into_iter().flat_map(rows));
    report("order", "loop", &names, rows(order::JOBS));
    if is_asked(&names, "reuse") {
        reuse::report();
    }
    if is_asked(&names, "folds") {
        folds::report();
    }
}

fn is_asked(names: &[String], name: &str) -> bool {
    names.is_empty() || names.iter().any(|part| name.contains(part))
}

type Row = Box<dyn Fn() -> Option<Timing>>;

/// Runs and prints those rows of a table that `names` asks for.
fn report(
    title: &str,
    peer: &str,
    names: &[String],
    rows: impl Iterator<Item = (&'static str, Row)>,
) {
    let mut rows =
        rows.filter(|(name, _)| is_asked(names, title) || is_asked(names, name)).peekable();
    if rows.peek().is_some() {
        println!(
            "\n{title:<20} {:>10} {:>7} {peer:>10} {:>7} {:>10} {:>7}",
            "tilex", "GB/s", "ratio", "1 thread", "ratio"
        );
    }
    let mut ratios = Vec::new();
    for (name, row) in rows {
        let Some(Timing { bytes, tilex, one_thread, peer }) = row() else {
            println!("{name:<20} skipped: there is no ndarray version of it");
            continue;
        };
        let [all, one] = [peer / tilex, peer / one_thread];
        println!(
            "{name:<20} {:>10.4} {:>7.1} {:>10.4} {all:>7.2} {:>10.4} {one:>7.2}",
            tilex * 1e3,
            bytes as f64 / tilex / 1e9,
            peer * 1e3,
            one_thread * 1e3
        );
        ratios.push([all, one]);
    }
    if ratios.is_empty() {
        return;
    }
    let column = |index: usize| ratios.iter().map(move |pair| pair[index]);
    let mean = |index| (column(index).map(f64::ln).sum::<f64>() / ratios.len() as f64).exp();
    let least = |index| column(index).fold(f64::INFINITY, f64::min);
    println!("{:<50} {:>7.2} {:>18.2}", "geometric mean", mean(0), mean(1));
    println!("{:<50} {:>7.2} {:>18.2}", "least", least(0), least(1));
}
