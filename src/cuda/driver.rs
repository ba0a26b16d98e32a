//! Finding the driver, and turning its results into errors. cudarc panics where there is no driver.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::DriverError;
use cudarc::driver::sys::{self, CUresult};
use libloading::Library;

use crate::{Error, Result};

/// CUDA 11.8, which driver 520 brought.
const OLDEST_VERSION: i32 = 11_080;
const LIBRARY_NAMES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };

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
    pub stream_get_capture_info: StreamGetCaptureInfo,
    _library: Library,
}

impl Driver {
    pub fn get() -> Result<&'static Driver> {
        static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
        let driver = DRIVER.get_or_init(|| Driver::open(LIBRARY_NAMES));
        driver.as_ref().map_err(|reason| Error::NoGpu { reason: reason.clone() })
    }

    fn open(names: &[&str]) -> Result<Driver, String> {
        let needed = "tilex needs NVIDIA driver 520 or newer";
        // SAFETY: the driver's initialisers are sound to run, and cudarc loads the same file.
        let library = names.iter().find_map(|name| unsafe { Library::new(*name) }.ok());
        let library = library
            .ok_or_else(|| format!("cannot load the driver ({}); {needed}", names.join(" or ")))?;
        let missing = |_| format!("the driver lacks a function of CUDA 11.8; {needed}");
        let mut version = 0;
        // SAFETY: each type is the one that cuda.h gives the symbol, and `Driver` keeps the library loaded.
        unsafe {
            library
                .get::<unsafe extern "C" fn(*mut i32) -> c_uint>("cuDriverGetVersion")
                .map_err(missing)?(&mut version);
            if version < OLDEST_VERSION {
                return Err(format!(
                    "the driver supports CUDA {}.{} only; {needed}",
                    version / 1000,
                    version % 1000 / 10
                ));
            }
            Ok(Driver {
                version,
                launch_kernel_ex: *library.get("cuLaunchKernelEx").map_err(missing)?,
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
        self.map_err(|error| Error::Driver { action, cause: describe(error) })
    }
}

impl Doing<()> for CUresult {
    fn doing(self, action: &'static str) -> Result<()> {
        self.result().doing(action)
    }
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
        let reason = Driver::open(&["libno-such-driver.so"]).err().unwrap();
        assert_eq!(
            reason,
            "cannot load the driver (libno-such-driver.so); tilex needs NVIDIA driver 520 or newer"
        );
    }

    #[test]
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    fn a_library_without_the_functions_is_refused() {
        assert!(
            Driver::open(&["libm.so.6"]).err().unwrap().starts_with("the driver lacks a function")
        );
    }
}
