use tilex::interop::cudarc_019::CudaExt;
use tilex::interop::cudarc_019::cudarc::driver::sys::{
    CUgraphInstantiate_flags, CUstreamCaptureMode,
};
use tilex::interop::cudarc_019::cudarc::driver::{CudaContext, CudaGraph};
use tilex::{BufferMut, Cuda, Device, Error, RowMajor, View, ViewMut, op};

use crate::{Outcome, own_process, sum};

const LEN: usize = 1 << 22;

pub fn capture(
    gpu: &Cuda,
    calls: impl FnOnce() -> tilex::Result<()>,
) -> Result<CudaGraph, Box<dyn std::error::Error>> {
    gpu.stream().begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let outcome = calls();
    let graph = gpu
        .stream()
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    outcome?;
    Ok(graph?.ok_or("no graph")?)
}

/// Adds 1 to each of `x`, and leaves their sum in `total`.
fn bump_and_sum<B: BufferMut<Device = Cuda, Element = f32>>(
    gpu: &Cuda,
    x: &mut B,
    total: &mut B,
) -> tilex::Result<()> {
    gpu.transform_in_place(
        op::Affine { scale: 1.0, shift: 1.0 },
        ViewMut::new(x, RowMajor::new((LEN,)))?,
    )?;
    gpu.reduce_axes(
        op::Sum,
        View::new(x, RowMajor::new((LEN,)))?,
        [0],
        ViewMut::new(total, RowMajor::new(()))?,
    )
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_replays_after_the_input_changes_and_after_larger_calls() -> Outcome {
    let _alone = own_process();
    let per_thread = Cuda::from_stream(CudaContext::new(0)?.per_thread_stream())?;
    for gpu in [Cuda::new(0)?, per_thread] {
        let (mut x, mut total) = (gpu.zeros::<f32>(LEN)?, gpu.zeros::<f32>(1)?);
        // The kernels are compiled during the capture.
        let graph = capture(&gpu, || bump_and_sum(&gpu, &mut x, &mut total))?;
        assert_eq!(gpu.download(&total)?, [0.0]);
        graph.launch()?;
        assert_eq!(gpu.download(&total)?, [LEN as f32]);

        gpu.transform_in_place(
            op::Affine { scale: 3.0, shift: 0.0 },
            ViewMut::new(&mut x, RowMajor::new((LEN,)))?,
        )?;
        assert_eq!(sum(&gpu, &gpu.upload(&vec![2.0; 8 * LEN])?, 8 * LEN)?, 16.0 * LEN as f32);
        graph.launch()?;
        assert_eq!(gpu.download(&total)?, [4.0 * LEN as f32]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn tracked_cudarc_slices_can_be_captured() -> Outcome {
    let _alone = own_process();
    let stream = CudaContext::new(0)?.new_stream()?;
    assert!(stream.context().is_managing_stream_synchronization());
    let gpu = Cuda::from_stream(stream.clone())?;
    let (mut x, mut total) = (stream.alloc_zeros::<f32>(LEN)?, stream.alloc_zeros::<f32>(1)?);
    let graph = capture(&gpu, || bump_and_sum(&gpu, &mut x, &mut total))?;
    graph.launch()?;
    graph.launch()?;
    assert_eq!(stream.clone_dtoh(&total)?, [2.0 * LEN as f32]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn calls_that_a_graph_cannot_hold_are_refused_and_spare_the_capture() -> Outcome {
    let _alone = own_process();
    let gpu = Cuda::new(0)?;
    let (mut x, mut total, unused) =
        (gpu.zeros::<f32>(LEN)?, gpu.zeros::<f32>(1)?, gpu.zeros::<f32>(9)?);
    let graph = capture(&gpu, || {
        let refusals = [
            sum(&gpu, &x, LEN).err(),
            gpu.download(&x).err(),
            gpu.upload(&[1.0_f32]).err(),
            gpu.zeros::<f32>(1).err(),
            gpu.synchronize().err(),
        ];
        assert!(
            refusals.iter().all(|refusal| matches!(refusal, Some(Error::Capturing { .. }))),
            "{refusals:?}"
        );
        drop(unused);
        bump_and_sum(&gpu, &mut x, &mut total)
    })?;
    graph.launch()?;
    assert_eq!(gpu.download(&total)?, [LEN as f32]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_outlives_its_device_and_its_buffers() -> Outcome {
    let _alone = own_process();
    let gpu = Cuda::new(0)?;
    let (mut x, mut total) = (gpu.zeros::<f32>(LEN)?, gpu.zeros::<f32>(1)?);
    let graph = capture(&gpu, || bump_and_sum(&gpu, &mut x, &mut total))?;
    let stream = gpu.stream().clone();
    drop((gpu, x));

    // Had the graph's input been freed, this would take its place.
    let gpu = Cuda::from_stream(stream)?;
    let bystander = gpu.upload(&vec![5.0_f32; LEN])?;
    graph.launch()?;
    assert_eq!(gpu.download(&total)?, [LEN as f32]);
    assert_eq!(sum(&gpu, &bystander, LEN)?, 5.0 * LEN as f32);
    Ok(())
}
