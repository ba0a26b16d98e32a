//! Tensors as cudarc's memory.

use tilex::interop::cudarc_019::CudaExt;
use tilex::interop::cudarc_019::cudarc::driver::{DevicePtrMut, result};
use tilex::{ColMajor, Cuda, Device};

use crate::{Outcome, State};

fn cudarc_fills_and_reads_a_tensors_buffer(_: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let mut x = gpu.zero_tensor::<i32, _>(ColMajor::new((2, 2)))?;
    gpu.stream().memcpy_htod(&[1, 2, 3, 4], &mut x)?;
    assert_eq!(gpu.download(x.buffer())?, [1, 2, 3, 4]);
    assert_eq!(gpu.stream().clone_dtoh(&x)?, [1, 2, 3, 4]);
    Ok(())
}

fn stray_bytes_never_reach_the_host_as_bools(_: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let mut mask = gpu.zero_tensor::<bool, _>((3,))?;
    let (address, guard) = mask.device_ptr_mut(gpu.stream());
    // SAFETY: the tensor has three bytes.
    unsafe { result::memset_d8_async(address, 0xFE, 2, gpu.stream().cu_stream()) }?;
    drop(guard);
    let bools = gpu.download(mask.buffer())?;
    // SAFETY: a bool is an initialised byte.
    assert_eq!(unsafe { bools.as_ptr().cast::<[u8; 3]>().read() }, [1, 1, 0]);
    Ok(())
}

on_the_mock!(cudarc_fills_and_reads_a_tensors_buffer, stray_bytes_never_reach_the_host_as_bools);
