//! One specialised kernel, compiled by the driver.

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use cudarc::driver::sys::{self, CUjit_option, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::driver::{
    Doing, Driver, LaunchAttribute, LaunchConfig, beside_captures, bind, describe,
};
use super::queue::Turn;
use crate::plan::gpu::bind::Launch;
use crate::plan::gpu::call::MAX_THREADS;
use crate::plan::gpu::target::Target;
use crate::{Error, Result};

const LOG_BYTES: usize = 8 << 10;
/// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`: the kernel may start before the one ahead of it ends.
const OVERLAP: LaunchAttribute = LaunchAttribute { id: 6, value: [1, 0, 0, 0, 0, 0, 0, 0] };
/// `CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION`, whose value is three 32-bit extents.
const CLUSTER: u32 = 4;
/// The failures to load that are the compiler's. Any other is the context's, such as a lack of memory or an earlier fault.
const REFUSALS: [CUresult; 8] = [
    CUresult::CUDA_ERROR_INVALID_IMAGE,
    CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU,
    CUresult::CUDA_ERROR_INVALID_PTX,
    CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
    CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
    CUresult::CUDA_ERROR_JIT_COMPILATION_DISABLED,
    CUresult::CUDA_ERROR_INVALID_SOURCE,
    CUresult::CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND,
];

pub struct Module {
    module: sys::CUmodule,
    function: sys::CUfunction,
    context: Arc<CudaContext>,
    /// The number of the last call that used it.
    pub last_used: AtomicU64,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Module {
    pub fn load(
        context: &Arc<CudaContext>,
        text: String,
        entry_point: &str,
        shared_bytes: i64,
    ) -> Result<Self> {
        context.bind_to_thread().doing("bind the context")?;
        let [text, entry_point] =
            [text, entry_point.into()].map(|text| CString::new(text).expect("PTX has no NUL"));
        let mut log = vec![0_u8; LOG_BYTES];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values =
            [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(LOG_BYTES)];
        let mut module = ptr::null_mut();
        beside_captures(|| {
            // SAFETY: the text ends in a NUL, and the log is as long as its option says.
            let outcome = unsafe {
                sys::cuModuleLoadDataEx(
                    &mut module,
                    text.as_ptr().cast(),
                    2,
                    options.as_mut_ptr(),
                    values.as_mut_ptr(),
                )
            };
            if REFUSALS.contains(&outcome) {
                let written = log.split(|&byte| byte == 0).next().unwrap_or_default();
                return Err(Error::KernelRefused {
                    cause: describe(DriverError(outcome)),
                    log: String::from_utf8_lossy(written).into_owned(),
                    code: outcome as u32,
                });
            }
            outcome.doing("load a kernel")?;
            let mut loaded = Module {
                module,
                function: ptr::null_mut(),
                context: context.clone(),
                last_used: 0.into(),
            };
            let shared = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the module has just been loaded.
            unsafe {
                loaded.function =
                    result::module::get_function(module, entry_point).doing("find a kernel")?;
                sys::cuFuncSetAttribute(loaded.function, shared, shared_bytes as i32)
                    .doing("reserve shared memory")?;
            }
            Ok(loaded)
        })
    }

    /// The most blocks that a cluster can have, each with all the threads and shared memory that it may.
    pub fn largest_cluster(
        &self,
        driver: &Driver,
        stream: &CudaStream,
        target: &Target,
    ) -> Result<i64> {
        let config = LaunchConfig {
            grid: [target.cluster as u32, 1, 1],
            block: [MAX_THREADS as u32, 1, 1],
            shared_bytes: target.shared_bytes as u32,
            stream: stream.cu_stream(),
            attributes: ptr::null(),
            attribute_count: 0,
        };
        let mut blocks = 0;
        // SAFETY: the function and the stream are live, and the driver only reads `config`.
        beside_captures(|| unsafe {
            (driver.largest_cluster)(&mut blocks, self.function, &config)
        })
        .doing("find the size of a cluster")?;
        Ok(blocks.into())
    }

    /// # Safety
    /// `launch` and `arguments` come from a plan for this kernel, with pointers to the memory that it was planned for.
    /// With `overlap`, the kernel was written for sm_90.
    pub unsafe fn launch(
        &self,
        turn: &Turn<'_>,
        launch: &Launch,
        arguments: &mut [u64],
        overlap: bool,
    ) -> Result<()> {
        let cluster = LaunchAttribute {
            id: CLUSTER,
            value: [launch.cluster as u64 | 1 << 32, 1, 0, 0, 0, 0, 0, 0],
        };
        let attributes =
            &[OVERLAP, cluster][usize::from(!overlap)..1 + usize::from(launch.cluster > 1)];
        let config = LaunchConfig {
            // The driver refuses a grid that is too large.
            grid: [u32::try_from(launch.blocks).unwrap_or(u32::MAX), 1, 1],
            block: [launch.threads as u32, 1, 1],
            shared_bytes: launch.shared_bytes as u32,
            stream: turn.stream(),
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len() as u32,
        };
        let mut parameters = [arguments.as_mut_ptr().cast::<c_void>()];
        // SAFETY: the kernel has one parameter, as long as `arguments`; the caller vouches for its contents.
        unsafe {
            (turn.queue.driver.launch_kernel_ex)(
                &config,
                self.function,
                parameters.as_mut_ptr(),
                ptr::null_mut(),
            )
        }
        .doing("launch a kernel")
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if bind(&self.context).is_ok() {
            // SAFETY: a `Cuda` waits for its stream before it lets a module go, and a graph holds those that it uses.
            let _ = beside_captures(|| unsafe { result::module::unload(self.module) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Module;
    use crate::{Cuda, Error};

    #[test]
    #[ignore = "needs a GPU"]
    fn a_refused_kernel_comes_with_the_log() -> crate::Result<()> {
        let text = ".version 7.8\n.target sm_75\n.visible .entry broken() { nonsense; }";
        let refusal = Module::load(Cuda::new(0)?.queue.context(), text.into(), "broken", 0).err();
        assert!(
            matches!(&refusal, Some(Error::KernelRefused { log, .. }) if log.contains("nonsense")),
            "{refusal:?}"
        );
        Ok(())
    }
}
