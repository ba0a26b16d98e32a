use tilex::interop::cudarc_019::CudaExt;
use tilex::interop::cudarc_019::cudarc::driver::CudaContext;
use tilex::{Cuda, Device, Error, RowMajor, Tensor, Value, View, ViewMut};

use crate::graphs::capture;
use crate::{Outcome, own_process, share_process};

type Matrix<D> = Tensor<D, f32, RowMajor<(usize, usize)>>;

/// A row in a block, in a cluster, and in several launches, which pass their results through the scratch.
const SHAPES: [(usize, usize); 3] = [(300, 512), (3, 1 << 16), (2, 1 << 20)];

/// Zeros, but for a `peak` that is in another place in each row.
fn peaks((rows, columns): (usize, usize), peak: f32) -> Vec<f32> {
    let mut values = vec![0.0; rows * columns];
    (0..rows).for_each(|row| values[(row + 1) * (columns - 1)] = peak);
    values
}

/// Makes each peak grow by `step`, through two reductions of which the second needs the first.
fn grow<D: Device>(device: &D, x: &mut Matrix<D>, step: f32) -> tilex::Result<()> {
    device.map_axes(x, [1], |x| {
        let shares = x.get() / x.get().max();
        x.set(x.get() + step * shares / shares.sum());
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_replays_a_formula_with_the_numbers_that_it_was_captured_with() -> Outcome {
    let _alone = own_process();
    let gpu = Cuda::new(0)?;
    for shape in SHAPES {
        let mut x = gpu.tensor(&peaks(shape, 1.0), shape)?;
        let graph = capture(&gpu, || {
            grow(&gpu, &mut x, 2.0)?;
            let refusal = gpu.map_reduce(&x, |x| x.sum());
            assert!(matches!(refusal, Err(Error::Capturing { .. })), "{refusal:?}");
            grow(&gpu, &mut x, 8.0)
        })?;
        assert!(gpu.read(&x)? == peaks(shape, 1.0), "{shape:?}");
        graph.launch()?;
        assert!(gpu.read(&x)? == peaks(shape, 11.0), "{shape:?}");

        gpu.write(&mut x, &peaks(shape, 100.0))?;
        grow(&gpu, &mut x, 0.5)?;
        graph.launch()?;
        graph.launch()?;
        assert!(gpu.read(&x)? == peaks(shape, 120.5), "{shape:?}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_prepared_formula_compiles_nothing() -> Outcome {
    fn total<D: Device>(device: &D, shape: (usize, usize)) -> tilex::Result<f32> {
        let mut x = device.tensor(&peaks(shape, 1.0), shape)?;
        grow(device, &mut x, 2.0)?;
        device.map_reduce(&x, |x| (x * x / x.max()).sum())
    }
    let _shared = share_process();
    for shape in SHAPES {
        let gpu = Cuda::new(0)?;
        gpu.prepare(|dry_run| total(dry_run, shape))?;
        let prepared = gpu.kernel_count();
        assert_eq!((total(&gpu, shape)?, gpu.kernel_count()), (3.0 * shape.0 as f32, prepared));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn changing_a_host_number_compiles_nothing() -> Outcome {
    let _shared = share_process();
    let gpu = Cuda::new(0)?;
    let (x, mut y) = (gpu.tensor(&[82_i32; 64], (64,))?, gpu.zero_tensor::<f64, _>((64,))?);
    gpu.read(&y)?;
    let for_reading = gpu.kernel_count();
    // Among them are those that invite a special case: 0, 1, a power of two, and two that are equal.
    for (a, b) in [(3, 41), (0, 1), (1, 2), (7, 7), (-1, -8)] {
        gpu.map((&x, &mut y), |(x, y)| {
            let floats = x.to::<f32>() * a as f32 / b as f32;
            let integers = Value::from(a > 0).select(x / b, x % b) + a;
            y.set(floats.to::<f64>() + integers.to::<f64>() * f64::from(b));
        })?;
        let integers = if a > 0 { 82 / b } else { 82 % b } + a;
        let expected = f64::from(82.0 * a as f32 / b as f32) + f64::from(integers * b);
        assert_eq!((gpu.read(&y)?, gpu.kernel_count()), (vec![expected; 64], for_reading + 1));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn operands_may_be_cudarcs_memory_of_any_stream() -> Outcome {
    let _shared = share_process();
    let context = CudaContext::new(0)?;
    for stream in [context.default_stream(), context.per_thread_stream(), context.new_stream()?] {
        for gpu in [Cuda::from_stream(stream.clone())?, Cuda::new(0)?] {
            let x = stream.clone_htod(&[9.0_f32, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0])?;
            let (mut y, mut sums) = (stream.alloc_zeros::<i32>(8)?, stream.alloc_zeros::<f32>(2)?);
            let weight = gpu.tensor(&[1.0_f32, 10.0, 100.0], (3,))?;
            let (from, mut to, matrix) = (x.slice(1..), y.slice_mut(1..7), RowMajor::new((2, 3)));
            let (from, to) = (View::new(&from, matrix)?, ViewMut::new(&mut to, matrix)?);
            let operands = (from, &weight, to, ViewMut::new(&mut sums, RowMajor::new((2,)))?);
            gpu.map_axes(operands, [1], |(x, weight, y, sums)| {
                y.set((x - x.mean()) * weight);
                sums.set(x.sum());
            })?;
            assert_eq!(stream.clone_dtoh(&y)?, [0, -1, 0, 100, -2, 0, 200, 0]);
            assert_eq!(stream.clone_dtoh(&sums)?, [6.0, 18.0]);
        }
    }
    Ok(())
}

/// Each call reads what two other streams wrote, and overwrites what they read.
#[test]
#[ignore = "needs a GPU"]
fn every_operand_stays_in_order_across_streams() -> Outcome {
    const LEN: usize = 1 << 22;
    let _shared = share_process();
    let gpus = [Cuda::new(0)?, Cuda::new(0)?, Cuda::new(0)?];
    let ones = |gpu: &Cuda| gpu.tensor(&vec![1_u64; LEN], (LEN,));
    let [mut older, mut old, mut new] = [ones(&gpus[0])?, ones(&gpus[1])?, ones(&gpus[2])?];
    for gpu in gpus.iter().cycle().take(48) {
        gpu.map((&older, &mut new, &old), |(a, sum, b)| sum.set(a + b))?;
        (older, old, new) = (old, new, older);
    }
    let fiftieth_fibonacci = 12_586_269_025;
    assert_eq!(gpus[0].map_reduce(&old, |x| x.eq(fiftieth_fibonacci).count())?, LEN as u64);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn threads_that_share_a_device_keep_their_formulas_and_their_scratch_apart() -> Outcome {
    let _shared = share_process();
    let shared = Cuda::new(0)?;
    let per_thread = Cuda::from_stream(CudaContext::new(0)?.per_thread_stream())?;
    let work = |gpu: &Cuda, step: f32| -> tilex::Result<()> {
        for shape in SHAPES {
            let mut x = gpu.tensor(&peaks(shape, step), shape)?;
            for round in 2..50 {
                grow(gpu, &mut x, step)?;
                let found = gpu.map_reduce(&x, |x| (x.max(), x.gt(0.0).count(), x.sum()))?;
                let peak = step * round as f32;
                assert_eq!(found, (peak, shape.0 as u64, peak * shape.0 as f32), "{shape:?}");
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let gpus = [&shared, &per_thread].into_iter().cycle();
        let threads =
            gpus.zip(1..=8).map(|(gpu, step)| scope.spawn(move || work(gpu, step as f32)));
        Vec::from_iter(threads)
            .into_iter()
            .try_for_each(|thread| thread.join().expect("a wrong result"))
    })?;
    Ok(())
}
