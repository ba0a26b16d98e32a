//! What `Cuda` does on the host, when the driver fails and when a capture is in the way, on a mock driver. No GPU is needed or used.
#![cfg(all(feature = "cudarc-019", target_os = "linux"))]

/// Makes a test of each `fn name(&State) -> Outcome`, in a process of its own whose `libcuda.so` is the mock.
macro_rules! on_the_mock {
    ($($name:ident),* $(,)?) => {
        mod mocked {$(
            #[test]
            fn $name() -> crate::Outcome {
                crate::run_on_the_mock(concat!(module_path!(), "::", stringify!($name)), super::$name)
            }
        )*}
    };
}

mod allocations;
mod drops;
mod errors;
mod limits;
#[expect(dead_code, reason = "its functions are called in the library that `build_mock` makes")]
mod mock;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;

use mock::state::State;
use tilex::interop::cudarc_019::CudaExt;
use tilex::{Cuda, CudaBuffer, Device, RowMajor, ViewMut, op};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// The mock's path. It is set in the process that runs one test.
const MOCK: &str = "TILEX_MOCK_DRIVER";

fn build_mock() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock-driver");
    // Another process may be building or loading it, so it appears in one step.
    let own_folder = folder.join(std::process::id().to_string());
    std::fs::create_dir_all(&own_folder).unwrap();
    let status = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=cdylib", "--crate-name=cuda", "--out-dir"])
        .arg(&own_folder)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/driver/mock.rs"))
        .status();
    assert!(status.unwrap().success(), "the mock driver does not compile");
    std::fs::rename(own_folder.join("libcuda.so"), folder.join("libcuda.so")).unwrap();
    std::fs::remove_dir_all(own_folder).unwrap();
    folder.join("libcuda.so")
}

fn run_on_the_mock(path: &str, test: fn(&State) -> Outcome) -> Outcome {
    if let Some(mock) = env::var_os(MOCK) {
        let mut state = std::ptr::null();
        // SAFETY: the library is the mock, which stays loaded, and whose `mock_state` gives a static.
        let state = unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(mock)?));
            library.get::<extern "C" fn(&mut *const State) -> u32>("mock_state")?(&mut state);
            &*state
        };
        test(state)?;
        assert_eq!(state.misuses.load(SeqCst), 0, "the driver was misused");
        return Ok(());
    }
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(build_mock);
    let (_crate, name) = path.split_once("::").unwrap();
    let output = Command::new(env::current_exe()?)
        .args(["--exact", name])
        .env(MOCK, &*LIBRARY)
        .env("LD_LIBRARY_PATH", LIBRARY.parent().unwrap())
        .output()?;
    let [report, errors] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}{errors}");
    Ok(())
}

fn negate(gpu: &Cuda, x: &mut CudaBuffer<f32>) -> tilex::Result<()> {
    let layout = RowMajor::new((x.len(),));
    gpu.transform_in_place(op::Neg, ViewMut::new(x, layout)?)
}

fn set_capture(driver: &State, gpu: &Cuda, status: u32) {
    driver.captured_stream.store(gpu.stream().cu_stream().addr(), SeqCst);
    driver.capture.store(status, SeqCst);
}
