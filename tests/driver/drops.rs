use std::sync::atomic::Ordering::SeqCst;

use tilex::interop::cudarc_019::CudaExt;
use tilex::interop::cudarc_019::cudarc::driver::sys::CUresult;
use tilex::interop::cudarc_019::cudarc::driver::{CudaContext, DevicePtr, DriverError};
use tilex::{Cuda, CudaBuffer, Device};

use crate::mock::state::{ACTIVE, INVALIDATED, PER_THREAD_STREAM, State};
use crate::{Outcome, negate, set_capture};

on_the_mock!(
    a_recorded_error_neither_stops_a_drop_nor_is_lost,
    lending_a_buffer_keeps_a_recorded_error,
    drops_on_the_default_stream_wait_for_the_capture_that_blocks_it,
    drops_on_a_captured_stream_wait_for_the_end_of_the_capture,
    a_dead_context_is_let_go,
);

const RECORDED: Result<(), DriverError> = Err(DriverError(CUresult::CUDA_ERROR_INVALID_VALUE));

/// The buffers, the kernels and the slots in pinned memory. A device starts with one, one and two: for a result and a report.
fn live(driver: &State) -> [i32; 3] {
    [&driver.buffers, &driver.modules, &driver.pinned].map(|count| count.load(SeqCst))
}

/// A device with a kernel running on a buffer.
fn busy(gpu: Cuda) -> tilex::Result<(Cuda, CudaBuffer<f32>)> {
    let mut x = gpu.zeros(64)?;
    negate(&gpu, &mut x)?;
    Ok((gpu, x))
}

fn a_recorded_error_neither_stops_a_drop_nor_is_lost(driver: &State) -> Outcome {
    for lacks_memory_pools in [0, 1] {
        driver.lacks_memory_pools.store(lacks_memory_pools, SeqCst);
        let context = CudaContext::new(0)?;
        for stream in [context.new_stream()?, context.default_stream(), context.per_thread_stream()]
        {
            let (gpu, x) = busy(Cuda::from_stream(stream)?)?;
            let empty = gpu.zeros::<f32>(0)?;
            assert_eq!(live(driver), [2, 2, 2]);
            context.record_err(RECORDED);
            // A new thread has no context bound.
            std::thread::spawn(|| drop((empty, x))).join().unwrap();
            assert_eq!(live(driver), [1, 2, 2]);
            std::thread::spawn(|| drop(gpu)).join().unwrap();
            assert_eq!(live(driver), [0, 0, 0]);
            assert_eq!(context.check_err(), RECORDED);
        }
    }
    Ok(())
}

fn lending_a_buffer_keeps_a_recorded_error(_: &State) -> Outcome {
    let (gpu, x) = busy(Cuda::new(0)?)?;
    let context = gpu.stream().context();
    let other = context.new_stream()?;
    context.record_err(RECORDED);
    drop(x.device_ptr(&other));
    assert_eq!(context.check_err(), RECORDED);
    Ok(())
}

/// Checks that the drop frees nothing during the capture, and that all is freed after it.
fn drop_during_capture(driver: &State, device: (Cuda, CudaBuffer<f32>)) -> Outcome {
    drop(device);
    assert_eq!(live(driver), [2, 2, 2]);
    // This tries them again, too soon.
    drop(Cuda::new(0)?);
    assert_eq!(live(driver), [2, 2, 2]);
    driver.capture.store(0, SeqCst);
    driver.running.store(1, SeqCst);
    drop(Cuda::new(0)?);
    assert_eq!((live(driver), driver.contexts.load(SeqCst)), ([0, 0, 0], 0));
    Ok(())
}

fn drops_on_the_default_stream_wait_for_the_capture_that_blocks_it(driver: &State) -> Outcome {
    for status in [ACTIVE, INVALIDATED] {
        let device = busy(Cuda::from_stream(CudaContext::new(0)?.default_stream())?)?;
        driver.captured_stream.store(PER_THREAD_STREAM, SeqCst);
        driver.capture.store(status, SeqCst);
        drop_during_capture(driver, device)?;
    }
    Ok(())
}

fn drops_on_a_captured_stream_wait_for_the_end_of_the_capture(driver: &State) -> Outcome {
    for status in [ACTIVE, INVALIDATED] {
        let device = busy(Cuda::new(0)?)?;
        set_capture(driver, &device.0, status);
        drop_during_capture(driver, device)?;
    }
    Ok(())
}

fn a_dead_context_is_let_go(driver: &State) -> Outcome {
    let device = busy(Cuda::new(0)?)?;
    driver.fault.store(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS as u32, SeqCst);
    drop(device);
    assert_eq!(driver.contexts.load(SeqCst), 0);
    Ok(())
}
