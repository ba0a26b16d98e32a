//! What `Cuda` does on the host, when the driver fails and when a capture is in the way, on a mock driver. No GPU is needed or used.
#![cfg(all(feature = "cudarc-019", target_os = "linux"))]

/// Makes a test of each `fn name(&State) -> Outcome`, in a process of its own whose `libcuda.so` is the mock.
macro_rules! on_the_mock {
    ($($name:ident),* $(,)?) => {
        mod mocked {$(
            #[test]
            fn $name() -> crate::Outcome {
                crate::process::run_on_the_mock(concat!(module_path!(), "::", stringify!($name)), super::$name)
            }
        )*}
    };
}

mod allocations;
mod drops;
mod errors;
mod lending;
mod limits;
#[expect(dead_code, reason = "its functions are called in the library that `process` builds")]
mod mock;
mod process;
mod replays;
mod sequences;
mod traps;

use std::sync::atomic::Ordering::SeqCst;

use mock::emulator;
use mock::state::{self, State};
use tilex::interop::cudarc_019::CudaExt;
use tilex::{Cuda, CudaBuffer, Device, RowMajor, ViewMut, op};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn negate(gpu: &Cuda, x: &mut CudaBuffer<f32>) -> tilex::Result<()> {
    let layout = RowMajor::new((x.len(),));
    gpu.transform_in_place(op::Neg, ViewMut::new(x, layout)?)
}

fn set_capture(driver: &State, gpu: &Cuda, status: u32) {
    driver.captured_stream.store(gpu.stream().cu_stream().addr(), SeqCst);
    driver.capture.store(status, SeqCst);
}
