//! What only `Cuda` does: streams, graphs, cudarc's memory, and life under load. Each test needs a GPU.
#![cfg(feature = "cudarc-019")]

mod formulas;
mod graphs;
mod indexed;
mod interop;
mod load;
mod order;
mod sorts;

use std::sync::{RwLock, RwLockReadGuard};

use tilex::{Buffer, Cuda, Device, RowMajor, View, op};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// A test that measures the whole process, or captures a graph, takes this for writing.
static PROCESS: RwLock<()> = RwLock::new(());

fn share_process() -> RwLockReadGuard<'static, ()> {
    PROCESS.read().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn own_process() -> impl Sized {
    PROCESS.write().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn sum(
    gpu: &Cuda,
    buffer: &impl Buffer<Device = Cuda, Element = f32>,
    len: usize,
) -> tilex::Result<f32> {
    gpu.reduce(op::Sum, View::new(buffer, RowMajor::new((len,)))?)
}

#[test]
fn a_gpu_that_is_not_there_is_an_error_that_says_why() {
    let message = Cuda::new(1 << 20).unwrap_err().to_string();
    assert!(message.starts_with("no usable GPU: ") && message.contains("driver"), "{message}");
}

static_assertions::assert_impl_all!(Cuda: Send, Sync);
static_assertions::assert_impl_all!(tilex::CudaBuffer<f32>: Send, Sync);
static_assertions::assert_impl_all!(View<'static, Cuda, f32, tilex::AnyLayout>: Send, Sync, Copy);
