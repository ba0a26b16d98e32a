//! Runs a test in a process of its own, whose `libcuda.so` is the mock. No other process ever loads that.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;

use crate::state::State;

/// The mock's path. It is set in the process that runs one test.
const MOCK: &str = "TILEX_MOCK_DRIVER";

fn hash_sources(path: &Path, hasher: &mut DefaultHasher) {
    let Ok(entries) = fs::read_dir(path) else { return fs::read(path).unwrap().hash(hasher) };
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().for_each(|path| hash_sources(path, hasher));
}

/// Builds it unless these very sources have been built.
fn build_mock() -> PathBuf {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/driver");
    let mut options = vec!["--edition=2024", "--crate-type=cdylib", "--crate-name=cuda", "-O"];
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        options.push("-Ctarget-feature=+avx2,+fma");
    }
    let mut hasher = DefaultHasher::new();
    options.hash(&mut hasher);
    for name in ["mock.rs", "card.rs", "state.rs", "emulator"] {
        hash_sources(&sources.join(name), &mut hasher);
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(format!("mock-driver/{:016x}", hasher.finish()));
    let (library, unfinished) = (folder.join("libcuda.so"), folder.join("unfinished"));
    fs::create_dir_all(&folder).unwrap();
    // Another process may be building it, or have been stopped halfway.
    let turn = File::create(folder.join("lock")).unwrap();
    turn.lock().unwrap();
    if !library.exists() {
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
        let status =
            rustc.args(options).arg("-o").arg(&unfinished).arg(sources.join("mock.rs")).status();
        assert!(status.unwrap().success(), "the mock driver does not compile");
        fs::rename(unfinished, &library).unwrap();
    }
    library
}

/// `None` in a process that does not run on the mock.
pub fn mock() -> Option<&'static State> {
    let (mock, mut state) = (env::var_os(MOCK)?, std::ptr::null());
    // SAFETY: the library is the mock, which stays loaded, and whose `mock_state` gives a static.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(mock).unwrap()));
        library.get::<extern "C" fn(&mut *const State) -> u32>("mock_state").unwrap()(&mut state);
        Some(&*state)
    }
}

/// `path` is the test's own, with its crate.
pub fn run_on_the_mock<E>(path: &str, test: fn(&State) -> Result<(), E>) -> Result<(), E> {
    if let Some(state) = mock() {
        test(state)?;
        assert_eq!(state.misuses.load(SeqCst), 0, "the driver was misused");
        return Ok(());
    }
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(build_mock);
    let (_crate, name) = path.split_once("::").unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", name])
        .env(MOCK, &*LIBRARY)
        .env("LD_LIBRARY_PATH", LIBRARY.parent().unwrap())
        .output()
        .unwrap();
    let [report, errors] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}{errors}");
    Ok(())
}
