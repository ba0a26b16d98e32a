//! Scans, filters and selections repeat to the bit on a busy card, and are replayed on other data.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tilex::{Cuda, DataError, Device, Error, RowMajor, Tensor, Value, indices, random};

use crate::graphs::capture;
use crate::{Outcome, own_process};

const LEN: usize = 1 << 22;
const RUNS: usize = 100;

type Matrix = Tensor<Cuda, f32, RowMajor<(usize, usize)>>;

/// Launches kernels of many sizes on a stream of its own, so that another's blocks start in ever new orders.
fn keep_busy(is_done: &AtomicBool) -> tilex::Result<()> {
    let gpu = Cuda::new(0)?;
    let mut tensors = Vec::new();
    for len in [1 << 12, 1 << 24, 1 << 17, 3 << 20] {
        tensors.push(gpu.zero_tensor::<f32, _>((len,))?);
    }
    while !is_done.load(Relaxed) {
        for turn in 0..64 {
            gpu.map(&mut tensors[turn % 4], |x| {
                x.set((0..20).fold(x.get(), |x, _| (x + 1.0).sin()))
            })?;
        }
        gpu.synchronize()?;
    }
    Ok(())
}

/// Weights of many sizes, whose sums depend on how they are grouped.
fn weights(gpu: &Cuda, shape: (usize, usize)) -> tilex::Result<Matrix> {
    let mut x = gpu.zero_tensor::<f32, _>(shape)?;
    gpu.map((indices(shape), &mut x), |(i, x)| x.set((random::normal(1, i) * 3.0).exp()))?;
    Ok(x)
}

/// The first run in which `call` writes other bits than in the one before any.
fn first_change(
    gpu: &Cuda,
    shape: (usize, usize),
    call: &dyn Fn(&mut Matrix) -> tilex::Result<()>,
) -> tilex::Result<Option<usize>> {
    let (mut first, mut later) = (gpu.zero_tensor(shape)?, gpu.zero_tensor(shape)?);
    call(&mut first)?;
    for run in 0..RUNS {
        gpu.map(&mut later, |y: tilex::Output<f32>| y.set(0.0))?;
        call(&mut later)?;
        if gpu.map_reduce((&first, &later), |(a, b)| a.to_bits().ne(b.to_bits()).count())? > 0 {
            return Ok(Some(run));
        }
    }
    Ok(None)
}

/// Each call that did not repeat.
fn changes(gpu: &Cuda) -> tilex::Result<Vec<String>> {
    type Formula = fn(Value<f32>) -> Value<f32>;
    let formulas: [(&str, Formula); 4] = [
        ("cumsum", Value::cumsum),
        // The difference keeps the low bits, which the conversion would drop.
        ("cumsum of f64", |x| {
            let sums = x.to::<f64>().sqrt().cumsum();
            (sums - sums.to::<f32>().to::<f64>()).to::<f32>()
        }),
        ("recurrence", |x| Value::recurrence(0.99999, x - 90.0)),
        ("nucleus", |x| x.ge(x.nucleus(0.9)).select(x, 0.0).cumsum() / x.median()),
    ];
    let ends = [0, 5, 5, 70_000, 70_001, LEN as u32 - 900, LEN as u32];
    let (offsets, mut changes) = (gpu.tensor(&ends, (ends.len(),))?, Vec::new());
    for (name, formula) in formulas {
        for (shape, axis) in [((1, LEN), 1), ((32, LEN / 32), 1), ((LEN / 8, 8), 0)] {
            let x = weights(gpu, shape)?;
            let call = |y: &mut Matrix| gpu.map_axes((&x, y), [axis], |(x, y)| y.set(formula(x)));
            let run = first_change(gpu, shape, &call)?;
            changes.extend(run.map(|run| format!("{name} along {axis} of {shape:?} in run {run}")));
        }
        let x = weights(gpu, (LEN, 1))?;
        let run = first_change(gpu, (LEN, 1), &|y| {
            let operands = (x.view().ragged(&offsets)?, y.view_mut().ragged(&offsets)?);
            gpu.map_axes(operands, [1], |(x, y)| y.set(formula(x)))
        })?;
        changes.extend(run.map(|run| format!("{name} of ragged rows in run {run}")));
    }
    let x = weights(gpu, (1, LEN))?;
    let run = first_change(gpu, (1, LEN), &|y| {
        gpu.map_axes((&x, y.table_mut()), [1], |(x, y)| {
            y.when(x.gt(1.0)).put((0, x.gt(1.0).count_before()), x)
        })
    })?;
    changes.extend(run.map(|run| format!("a filter in run {run}")));
    Ok(changes)
}

#[test]
#[ignore = "needs a GPU"]
fn results_repeat_while_another_stream_keeps_the_card_busy() -> Outcome {
    // Another test's many loads of a kernel would each wait for the busy stream.
    let _alone = own_process();
    let (gpu, is_done) = (Cuda::new(0)?, AtomicBool::new(false));
    let changes = std::thread::scope(|scope| {
        let (other, tests) = (scope.spawn(|| keep_busy(&is_done)), scope.spawn(|| changes(&gpu)));
        let changes = tests.join();
        is_done.store(true, Relaxed);
        other.join().expect("the other stream ran").and(changes.expect("the calls ran"))
    })?;
    assert_eq!(changes, [""; 0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_scans_filters_and_selects_new_data() -> Outcome {
    let _alone = own_process();
    let gpu = Cuda::new(0)?;
    let (mut x, mut kept) =
        (gpu.zero_tensor::<i32, _>((LEN,))?, gpu.zero_tensor::<i32, _>((LEN,))?);
    let (mut k, mut least) = (gpu.zero_tensor::<i32, _>((1,))?, gpu.zero_tensor::<i32, _>((1,))?);
    let (mut offsets, mut sums) =
        (gpu.zero_tensor::<u32, _>((4,))?, gpu.zero_tensor::<i64, _>((LEN,))?);
    let graph = capture(&gpu, || {
        gpu.map_axes((&x, &k, &mut least, kept.table_mut()), [0], |(x, k, least, kept)| {
            let cut = x.kth_largest(k);
            least.set(cut);
            kept.when(x.ge(cut)).put(x.ge(cut).count_before(), x);
        })?;
        let operands = (x.view().ragged(&offsets)?, sums.view_mut().ragged(&offsets)?);
        gpu.map_axes(operands, [1], |(x, sums)| sums.set(x.cumsum()))
    })?;

    let len = LEN as u32;
    for (factor, rank, ends) in [
        (12_345_679, 1000, [0, 5, 5, len]),
        (3, 0, [0, 1, 2, len]),
        (-7, LEN as i32 / 2, [0, len / 2, len - 1, len]),
    ] {
        let values = Vec::from_iter((0..LEN as i32).map(|at| at.wrapping_mul(factor)));
        gpu.write(&mut x, &values)?;
        gpu.write(&mut k, &[rank])?;
        gpu.write(&mut offsets, &ends)?;
        graph.launch()?;
        if rank == 0 {
            let found = gpu.synchronize();
            assert!(matches!(found, Err(Error::Data(DataError::Selection { .. }))), "{found:?}");
            continue;
        }
        let cut = *values.clone().select_nth_unstable(LEN - rank as usize).1;
        assert_eq!(gpu.read(&least)?, [cut]);
        let expected = Vec::from_iter(values.iter().copied().filter(|&x| x >= cut));
        assert!(gpu.read(&kept)?.starts_with(&expected));
        let expected = ends.windows(2).flat_map(|row| {
            values[row[0] as usize..row[1] as usize].iter().scan(0, |sum, &x| {
                *sum += i64::from(x);
                Some(*sum)
            })
        });
        assert!(gpu.read(&sums)?.into_iter().eq(expected));
    }
    Ok(())
}
