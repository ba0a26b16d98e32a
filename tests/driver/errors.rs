use std::sync::atomic::Ordering::SeqCst;

use tilex::interop::cudarc_019::CudaExt;
use tilex::interop::cudarc_019::cudarc::driver::CudaContext;
use tilex::interop::cudarc_019::cudarc::driver::sys::CUresult::*;
use tilex::{Cuda, Device, Error};

use crate::mock::state::{ACTIVE, INVALIDATED, State};
use crate::{Outcome, negate, set_capture};

on_the_mock!(
    the_stub_library_is_named_with_its_remedy,
    a_driver_that_will_not_tell_its_version_gives_its_code,
    a_driver_that_will_not_start_gives_its_code,
    only_the_compiler_refuses_kernels,
    a_recorded_error_is_reported_once,
    an_invalidated_capture_has_no_graph,
    a_blocked_default_stream_spares_the_capture,
    each_emulation_loads_its_own_kernels,
);

fn code<T>(result: tilex::Result<T>) -> Option<u32> {
    result.err()?.driver_code()
}

fn the_stub_library_is_named_with_its_remedy(driver: &State) -> Outcome {
    driver.version_result.store(CUDA_ERROR_STUB_LIBRARY as u32, SeqCst);
    let error = Cuda::new(0).unwrap_err();
    assert_eq!(
        error.to_string(),
        "no usable GPU: the libcuda that was found is the CUDA toolkit's stub, not a driver \
         (CUDA_ERROR_STUB_LIBRARY): take its `stubs` folder off the library path, such as \
         LD_LIBRARY_PATH; tilex needs NVIDIA driver 520 or newer"
    );
    assert_eq!(error.driver_code(), Some(34));
    Ok(())
}

fn a_driver_that_will_not_tell_its_version_gives_its_code(driver: &State) -> Outcome {
    driver.version_result.store(CUDA_ERROR_UNKNOWN as u32, SeqCst);
    let error = Cuda::new(0).unwrap_err();
    assert!(error.to_string().contains("did not tell its version (CUDA error 999)"), "{error}");
    assert_eq!(error.driver_code(), Some(999));
    Ok(())
}

fn a_driver_that_will_not_start_gives_its_code(driver: &State) -> Outcome {
    assert!(matches!(Cuda::new(1), Err(Error::NoGpu { code: None, .. })));
    driver.init_result.store(CUDA_ERROR_NO_DEVICE as u32, SeqCst);
    assert!(matches!(Cuda::new(0), Err(Error::NoGpu { code: Some(100), .. })));
    Ok(())
}

fn only_the_compiler_refuses_kernels(driver: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let mut x = gpu.zeros(64)?;
    for (result, start) in [
        (CUDA_ERROR_INVALID_PTX, "the driver refused a kernel (ERROR_218, mocked): oops"),
        (CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the driver refused a kernel (ERROR_222"),
        (CUDA_ERROR_OUT_OF_MEMORY, "the driver failed to load a kernel: ERROR_2, mocked"),
        (CUDA_ERROR_ILLEGAL_ADDRESS, "the driver failed to load a kernel: ERROR_700"),
    ] {
        driver.load_result.store(result as u32, SeqCst);
        let error = negate(&gpu, &mut x).unwrap_err();
        assert!(error.to_string().starts_with(start), "{error}");
        assert_eq!(error.driver_code(), Some(result as u32));
    }
    driver.load_result.store(0, SeqCst);
    negate(&gpu, &mut x)?;
    assert_eq!(gpu.kernel_count(), 1);
    Ok(())
}

fn a_recorded_error_is_reported_once(_: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let mut x = gpu.zeros(64)?;
    let record = || gpu.stream().context().record_err(CUDA_ERROR_INVALID_VALUE.result());
    record();
    assert_eq!([code(gpu.synchronize()), code(gpu.synchronize())], [Some(1), None]);
    record();
    assert_eq!(code(negate(&gpu, &mut x)), Some(1));
    Ok(negate(&gpu, &mut x)?)
}

fn an_invalidated_capture_has_no_graph(driver: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let mut x = gpu.zeros(64)?;
    set_capture(driver, &gpu, INVALIDATED);
    assert_eq!(code(negate(&gpu, &mut x)), Some(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED as u32));
    assert!(matches!(gpu.synchronize(), Err(Error::Capturing { call: "synchronize", .. })));
    set_capture(driver, &gpu, 0);
    Ok(negate(&gpu, &mut x)?)
}

fn a_blocked_default_stream_spares_the_capture(driver: &State) -> Outcome {
    let context = CudaContext::new(0)?;
    let blocked = Cuda::from_stream(context.default_stream())?;
    let captured = Cuda::from_stream(context.per_thread_stream())?;
    let bystander = Cuda::new(0)?;
    let (mut x, mut slice) = (blocked.zeros(64)?, blocked.stream().alloc_zeros::<f32>(64)?);
    set_capture(driver, &captured, ACTIVE);

    let implicit = Some(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT as u32);
    assert_eq!(code(negate(&blocked, &mut x)), implicit);
    // These cannot be ordered after the default stream's work.
    assert_eq!(code(negate(&bystander, &mut x)), implicit);
    let view = tilex::ViewMut::new(&mut slice, tilex::RowMajor::new((64,)))?;
    assert_eq!(code(bystander.transform_in_place(tilex::op::Neg, view)), implicit);
    // A capture is ordered with no other stream, so it can take that stream's memory.
    negate(&captured, &mut x)?;
    set_capture(driver, &captured, 0);
    Ok(())
}

fn each_emulation_loads_its_own_kernels(driver: &State) -> Outcome {
    let devices = [Cuda::emulating_sm_75(0)?, Cuda::emulating_sm_80(0)?, Cuda::new(0)?];
    for (gpu, architecture) in devices.iter().zip([75, 80, 90]) {
        negate(gpu, &mut gpu.zeros(64)?)?;
        assert_eq!(driver.architecture.load(SeqCst), architecture);
    }
    Ok(())
}
