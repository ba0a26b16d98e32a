use tilex::interop::cudarc_019::CudaExt;
use tilex::interop::cudarc_019::cudarc::driver::CudaContext;
use tilex::{AnyLayout, ColMajor, Cuda, CudaBuffer, Device, Error, RowMajor, View, ViewMut, op};

use crate::{Outcome, own_process, share_process, sum};

const LEN: usize = 1 << 22;
const CALLS_PER_ROUND: usize = 10;

/// Ten calls a round, on values that no other thread has.
fn mixed_calls(gpu: &Cuda, x: &CudaBuffer<f32>, value: f32, rounds: usize) -> tilex::Result<()> {
    for round in 0..rounds {
        let (rows, columns) = (1000 + round % 700, 3 + round % 5 * 25);
        let (mut copy, mut sums) =
            (gpu.zeros::<f32>(rows * columns)?, gpu.zeros::<f32>(columns + 1)?);
        let (matrix, transposed) = (RowMajor::new((rows, columns)), ColMajor::new((rows, columns)));
        gpu.transform(op::Neg, View::new(x, transposed)?, ViewMut::new(&mut copy, matrix)?)?;
        gpu.transform_in_place(
            op::Affine { scale: -2.0, shift: 0.0 },
            ViewMut::new(&mut copy, matrix)?,
        )?;
        gpu.reduce_axes(
            op::Sum,
            View::new(&copy, matrix)?,
            [0],
            ViewMut::new(&mut sums, RowMajor::new((columns,)))?,
        )?;
        let last = ViewMut::with_offset(&mut sums, columns, RowMajor::new(()))?;
        gpu.reduce_axes(op::Sum, View::new(x, RowMajor::new((LEN,)))?, [0], last)?;
        assert_eq!(sum(gpu, x, LEN)?, value * LEN as f32);
        assert_eq!(gpu.reduce(op::Max, View::new(&copy, matrix)?)?, 2.0 * value);
        assert_eq!(gpu.reduce(op::ArgMin, View::new(&sums, RowMajor::new((columns + 1,)))?)?, 0);
        let expected =
            [vec![2.0 * value * rows as f32; columns], vec![value * LEN as f32]].concat();
        assert_eq!(gpu.download(&sums)?, expected);
    }
    Ok(())
}

/// The process's resident bytes, where the system tells, and the GPU's free bytes.
fn memory(context: &CudaContext) -> Result<[usize; 2], Box<dyn std::error::Error>> {
    context.synchronize()?;
    let pages = std::fs::read_to_string("/proc/self/statm")
        .ok()
        .and_then(|text| text.split(' ').nth(1)?.parse::<usize>().ok());
    Ok([pages.unwrap_or(0) * 4096, context.mem_get_info()?.0])
}

#[test]
#[ignore = "needs a GPU"]
fn eight_threads_on_shared_separate_and_per_thread_streams() -> Outcome {
    let _alone = own_process();
    let context = CudaContext::new(0)?;
    let (shared, per_thread) = (Cuda::new(0)?, Cuda::from_stream(context.per_thread_stream())?);
    let separate = [Cuda::new(0)?, Cuda::new(0)?];
    let gpus = [
        &separate[0],
        &separate[1],
        &shared,
        &shared,
        &shared,
        &per_thread,
        &per_thread,
        &per_thread,
    ];
    // Made once: the host's allocator keeps such vectors after they are freed, which would pass for a leak.
    let value = |index: usize| (index % 4 + 1) as f32;
    let upload = |(index, gpu): (usize, &&Cuda)| gpu.upload(&vec![value(index); LEN]);
    let inputs = &gpus.iter().enumerate().map(upload).collect::<tilex::Result<Vec<_>>>()?;
    let run = |rounds| {
        std::thread::scope(|scope| {
            let start = |(index, &gpu)| {
                scope.spawn(move || mixed_calls(gpu, &inputs[index], value(index), rounds))
            };
            let threads: Vec<_> = gpus.iter().enumerate().map(start).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("a wrong result"))
        })
    };
    run(700)?;
    let before = memory(&context)?;
    run(100_000 / gpus.len() / CALLS_PER_ROUND)?;
    let after = memory(&context)?;
    println!("resident and free device bytes: {before:?} before, {after:?} after");
    assert!(
        after[0] < before[0] + (16 << 20) && after[1] + (16 << 20) > before[1],
        "{before:?} became {after:?}; other processes on the GPU change its free memory too"
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_kernel_cache_is_bounded() -> Outcome {
    let _shared = share_process();
    let gpu = Cuda::new(0)?;
    let x = gpu.upload(&Vec::from_iter(0..4000_i32))?;
    let copy_with_step = |step: usize| -> tilex::Result<()> {
        let (from, mut y) =
            (AnyLayout::new(&[2], &[step as isize], 0)?.specialized(), gpu.zeros::<i32>(2)?);
        gpu.transform(
            op::Identity,
            View::new(&x, from)?,
            ViewMut::new(&mut y, RowMajor::new((2,)))?,
        )?;
        assert_eq!(gpu.download(&y)?, [0, step as i32]);
        assert!(gpu.kernel_count() <= 1024);
        Ok(())
    };
    (2..1026).try_for_each(copy_with_step)?;
    assert_eq!(gpu.kernel_count(), 1024);
    // The first of these evicts the second.
    [1026, 2, 1025].into_iter().try_for_each(copy_with_step)?;
    assert!(gpu.kernel_count() < 800);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_device_works_after_running_out_of_memory() -> Outcome {
    let _alone = own_process();
    let gpu = Cuda::new(0)?;
    let x = gpu.upload(&[1.0_f32, 2.0])?;
    for len in [1 << 40, usize::MAX / 4, usize::MAX] {
        assert!(matches!(gpu.zeros::<f32>(len), Err(Error::OutOfMemory { element_size: 4, .. })));
        assert_eq!(sum(&gpu, &x, 2)?, 3.0);
    }
    Ok(())
}
