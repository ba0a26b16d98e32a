//! What the driver says that a GPU can launch.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
};

use super::driver::{Doing, Driver};
use super::graph::Resource;
use super::module::Module;
use crate::Result;
use crate::plan::gpu::target::Target;

/// The driver tells the size of a cluster only for a given kernel.
const EMPTY_KERNEL: &str =
    ".version 7.8\n.target sm_90\n.address_size 64\n.visible .entry empty()\n{\n\tret;\n}\n";

/// With the kernel that was loaded to ask, which the caller keeps: to unload it now could wait for other streams.
pub fn target(driver: &Driver, stream: &CudaStream) -> Result<(Target, Option<Resource>)> {
    let (context, reading) = (stream.context(), "read the GPU's properties");
    let (major, minor) = context.compute_capability().doing(reading)?;
    let multiprocessors =
        context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).doing(reading)?;
    let shared_bytes =
        context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN).doing(reading)?;
    let mut target = Target::new((major as u32, minor as u32), multiprocessors as u32)?;
    target.shared_bytes = shared_bytes.into();
    if target.cluster == 1 {
        return Ok((target, None));
    }
    // Each block is given a whole multiprocessor, so that the answer holds for any kernel.
    let empty = Module::load(context, EMPTY_KERNEL.into(), "empty", target.shared_bytes)?;
    target.limit_cluster(empty.largest_cluster(driver, stream, &target)?);
    Ok((target, Some(Arc::new(empty))))
}
