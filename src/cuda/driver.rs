//! Finding the driver, and turning its results into errors. cudarc panics where there is no driver.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};
use libloading::Library;

use crate::{Error, Result};

/// CUDA 11.8, which driver 520 brought.
const OLDEST_VERSION: i32 = 11_080;
const LIBRARY_NAMES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };
const STUB_FAULT: &str = "the libcuda that was found is the CUDA toolkit's stub, not a driver \
    (CUDA_ERROR_STUB_LIBRARY): take its `stubs` folder off the library path, such as LD_LIBRARY_PATH";

#[repr(C)]
pub struct LaunchAttribute {
    pub id: c_uint,
    pub value: [u64; 8],
}

#[repr(C)]
pub struct LaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: sys::CUstream,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

type LaunchKernelEx = unsafe extern "C" fn(
    *const LaunchConfig,
    sys::CUfunction,
    *mut *mut c_void,
    *mut *mut c_void,
) -> CUresult;
type LargestCluster =
    unsafe extern "C" fn(*mut i32, sys::CUfunction, *const LaunchConfig) -> CUresult;
type StreamGetCaptureInfo = unsafe extern "C" fn(
    sys::CUstream,
    *mut sys::CUstreamCaptureStatus,
    *mut u64,
    *mut sys::CUgraph,
    *mut c_void,
    *mut usize,
) -> CUresult;

/// The driver, with the functions that cudarc offers only under some toolkit versions.
pub struct Driver {
    pub version: i32,
    pub launch_kernel_ex: LaunchKernelEx,
    pub largest_cluster: LargestCluster,
    pub stream_get_capture_info: StreamGetCaptureInfo,
    _library: Library,
}

impl Driver {
    pub fn get() -> Result<&'static Driver> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        DRIVER.get_or_init(|| Driver::open(LIBRARY_NAMES)).as_ref().map_err(Error::clone)
    }

    fn open(names: &[&str]) -> Result<Driver> {
        let no_gpu = |fault: &str, code| Error::NoGpu {
            reason: format!("{fault}; tilex needs NVIDIA driver 520 or newer"),
            code,
        };
        // SAFETY: the driver's initialisers are sound to run, and cudarc loads the same file.
        let library = names.iter().find_map(|name| unsafe { Library::new(*name) }.ok());
        let library = library.ok_or_else(|| {
            no_gpu(&format!("cannot load the driver ({})", names.join(" or ")), None)
        })?;
        let missing = |_| no_gpu("the driver lacks a function of CUDA 11.8", None);
        let mut version = 0;
        // SAFETY: each type is the one that cuda.h gives the symbol, and `Driver` keeps the library loaded.
        unsafe {
            let code = library
                .get::<unsafe extern "C" fn(*mut i32) -> c_uint>("cuDriverGetVersion")
                .map_err(missing)?(&mut version);
            if code == CUresult::CUDA_ERROR_STUB_LIBRARY as u32 {
                return Err(no_gpu(STUB_FAULT, Some(code)));
            } else if code != 0 {
                let fault = format!("the driver did not tell its version (CUDA error {code})");
                return Err(no_gpu(&fault, Some(code)));
            } else if version < OLDEST_VERSION {
                let (major, minor) = (version / 1000, version % 1000 / 10);
                return Err(no_gpu(
                    &format!("the driver supports CUDA {major}.{minor} only"),
                    None,
                ));
            }
            Ok(Driver {
                version,
                launch_kernel_ex: *library.get("cuLaunchKernelEx").map_err(missing)?,
                largest_cluster: *library
                    .get("cuOccupancyMaxPotentialClusterSize")
                    .map_err(missing)?,
                stream_get_capture_info: *library
                    .get("cuStreamGetCaptureInfo_v2")
                    .map_err(missing)?,
                _library: library,
            })
        }
    }
}

/// The driver's name and description of an error.
pub fn describe(error: DriverError) -> String {
    let text = |lookup: unsafe fn(CUresult, *mut *const c_char) -> CUresult| {
        let mut text = ptr::null();
        // SAFETY: a `DriverError` comes from a loaded driver, which gives null or a static C string.
        unsafe {
            lookup(error.0, &mut text);
            if text.is_null() { "unknown".into() } else { CStr::from_ptr(text).to_string_lossy() }
        }
    };
    format!("{}, {}", text(sys::cuGetErrorName), text(sys::cuGetErrorString))
}

/// Names the action that a driver call was for.
pub trait Doing<T> {
    fn doing(self, action: &'static str) -> Result<T>;
}

impl<T> Doing<T> for Result<T, DriverError> {
    fn doing(self, action: &'static str) -> Result<T> {
        self.map_err(|error| Error::Driver { action, cause: describe(error), code: error.0 as u32 })
    }
}

impl Doing<()> for CUresult {
    fn doing(self, action: &'static str) -> Result<()> {
        self.result().doing(action)
    }
}

/// Binds the context to this thread. Unlike cudarc's methods, it leaves a recorded error for the user's next call.
pub fn bind(context: &CudaContext) -> Result<(), DriverError> {
    if result::ctx::get_current()? == Some(context.cu_ctx()) {
        return Ok(());
    }
    // SAFETY: the context is live.
    unsafe { result::ctx::set_current(context.cu_ctx()) }
}

/// Runs housekeeping that has no bearing on any graph, which a capture in any thread would otherwise forbid.
pub fn beside_captures<T>(work: impl FnOnce() -> T) -> T {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: this only swaps the thread's mode with `mode`.
    unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
    let result = work();
    // SAFETY: as above.
    unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
    result
}

#[cfg(test)]
mod tests {
    use super::Driver;

    #[test]
    fn a_missing_driver_is_named() {
        assert_eq!(
            Driver::open(&["libno-such-driver.so"]).err().unwrap().to_string(),
            "no usable GPU: cannot load the driver (libno-such-driver.so); tilex needs NVIDIA driver 520 or newer"
        );
    }

    #[test]
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    fn a_library_without_the_functions_is_refused() {
        let message = Driver::open(&["libm.so.6"]).err().unwrap().to_string();
        assert!(message.starts_with("no usable GPU: the driver lacks a function"), "{message}");
    }
}
