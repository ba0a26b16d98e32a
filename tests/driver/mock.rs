//! A `libcuda.so` with one sm_90 GPU that runs nothing. It counts what is live, and the calls that CUDA forbids.
//!
//! A function leaves out the trailing parameters that it ignores, which the C calling convention allows.
#![allow(non_snake_case)]

#[path = "state.rs"]
pub mod state;

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use state::{ACTIVE, INVALIDATED, PER_THREAD_STREAM, State};

const GRAPH: usize = 0x6000;
static STATE: LazyLock<State> = LazyLock::new(State::default);

thread_local! {
    static CONTEXT: AtomicUsize = const { AtomicUsize::new(0) };
}

#[repr(C)]
struct LaunchConfig {
    sizes: [u32; 7],
    stream: usize,
    attributes: *const LaunchAttribute,
    attribute_count: u32,
}

#[repr(C)]
struct LaunchAttribute {
    id: u32,
    value: [u64; 8],
}

impl LaunchConfig {
    fn cluster(&self) -> u32 {
        const CLUSTER_DIMENSION: u32 = 4;
        // SAFETY: the list is as long as its count says.
        let attributes =
            (0..self.attribute_count as usize).map(|at| unsafe { &*self.attributes.add(at) });
        let mut sizes = attributes.filter(|each| each.id == CLUSTER_DIMENSION);
        sizes.next().map_or(1, |each| each.value[0] as u32)
    }
}

fn cluster_limit() -> u32 {
    Some(STATE.cluster_limit.load(SeqCst)).filter(|&limit| limit > 0).unwrap_or(8)
}

fn set<T>(output: &mut T, value: T) -> u32 {
    *output = value;
    0
}

fn add(counter: &AtomicI32, change: i32) -> u32 {
    counter.fetch_add(change, SeqCst);
    0
}

fn create(handle: &mut usize) -> u32 {
    static NEXT: AtomicUsize = AtomicUsize::new(1 << 32);
    set(handle, NEXT.fetch_add(1 << 32, SeqCst))
}

fn capture_of(stream: usize) -> u32 {
    if stream == STATE.captured_stream.load(SeqCst) { STATE.capture.load(SeqCst) } else { 0 }
}

/// The per-thread stream is the only blocking one here.
fn is_blocked(stream: usize) -> bool {
    stream == 0 && capture_of(PER_THREAD_STREAM) != 0
}

fn misuse(code: u32) -> u32 {
    add(&STATE.misuses, 1);
    code
}

fn in_context(work: impl FnOnce() -> u32) -> u32 {
    match (CONTEXT.with(|context| context.load(SeqCst)), STATE.fault.load(SeqCst)) {
        (0, _) => 201,
        (_, 0) => work(),
        (_, fault) => fault,
    }
}

/// Work that no graph should hold.
fn on_stream(stream: usize, work: impl FnOnce() -> u32) -> u32 {
    in_context(|| if is_blocked(stream) || capture_of(stream) != 0 { misuse(900) } else { work() })
}

fn wait() -> u32 {
    STATE.running.store(0, SeqCst);
    STATE.copying.store(0, SeqCst);
    0
}

macro_rules! export {
    ($($name:ident($($parameters:tt)*) $body:block)*) => {$(
        #[cfg_attr(not(test), unsafe(no_mangle))]
        extern "C" fn $name($($parameters)*) -> u32 $body
    )*};
}

export! {
    mock_state(state: &mut *const State) { set(state, &*STATE) }

    cuInit() { STATE.init_result.load(SeqCst) }
    cuDriverGetVersion(version: &mut i32) {
        match STATE.version_result.load(SeqCst) {
            0 => set(version, 12_080),
            failure => failure,
        }
    }
    cuGetErrorName(code: u32, name: &mut *const c_char) {
        set(name, CString::new(format!("ERROR_{code}")).unwrap().into_raw())
    }
    cuGetErrorString(_code: u32, text: &mut *const c_char) { set(text, c"mocked".as_ptr()) }

    cuDeviceGetCount(count: &mut i32) { set(count, 1) }
    cuDeviceGet(device: &mut i32) { set(device, 0) }
    cuDeviceGetName(name: &mut [u8; 5]) { set(name, *b"mock\0") }
    cuDeviceGetAttribute(value: &mut u32, attribute: u32) {
        const MULTIPROCESSORS: u32 = 16;
        const MAJOR: u32 = 75;
        const SHARED_BYTES: u32 = 97;
        const MEMORY_POOLS: u32 = 115;
        set(value, match attribute {
            MULTIPROCESSORS => 132,
            MAJOR => 9,
            SHARED_BYTES => 227 << 10,
            MEMORY_POOLS => (STATE.lacks_memory_pools.load(SeqCst) == 0).into(),
            _ => 0,
        })
    }
    cuDevicePrimaryCtxRetain(context: &mut usize) { set(context, 1) | add(&STATE.contexts, 1) }
    cuDevicePrimaryCtxRelease_v2() { add(&STATE.contexts, -1) }
    cuCtxGetCurrent(current: &mut usize) { set(current, CONTEXT.with(|context| context.load(SeqCst))) }
    cuCtxSetCurrent(current: usize) { CONTEXT.with(|context| context.store(current, SeqCst)); 0 }
    cuCtxSynchronize() { in_context(wait) }

    cuStreamCreate(stream: &mut usize) { create(stream) }
    cuStreamDestroy_v2() { 0 }
    cuStreamSynchronize(stream: usize) { on_stream(stream, wait) }
    cuStreamWaitEvent(stream: usize) { on_stream(stream, || 0) }
    cuEventCreate(event: &mut usize) { create(event) }
    cuEventRecord(_event: usize, stream: usize) { on_stream(stream, || 0) }
    cuEventDestroy_v2() { 0 }

    cuThreadExchangeStreamCaptureMode() { 0 }
    cuStreamGetCaptureInfo_v2(stream: usize, status: &mut u32, _id: usize, graph: &mut usize) {
        *graph = if capture_of(stream) == ACTIVE { GRAPH } else { 0 };
        in_context(|| if is_blocked(stream) { 906 } else { set(status, capture_of(stream)) })
    }
    cuUserObjectCreate(object: &mut usize) { create(object) }
    cuGraphRetainUserObject(graph: usize) { if graph == GRAPH { 0 } else { misuse(1) } }
    cuUserObjectRelease() { 0 }

    cuMemAllocAsync(address: &mut usize, _bytes: usize, stream: usize) {
        on_stream(stream, || create(address) | add(&STATE.buffers, 1))
    }
    cuMemFreeAsync(_address: usize, stream: usize) { on_stream(stream, || add(&STATE.buffers, -1)) }
    cuMemAlloc_v2(address: &mut usize) { in_context(|| create(address) | add(&STATE.buffers, 1)) }
    cuMemFree_v2() { in_context(|| add(&STATE.buffers, -1)) }
    cuMemsetD8Async(_address: usize, _value: u8, _bytes: usize, stream: usize) { on_stream(stream, || 0) }
    cuMemcpyHtoDAsync_v2(_address: usize, _host: usize, _bytes: usize, stream: usize) {
        on_stream(stream, || add(&STATE.copying, 1))
    }
    cuMemHostAlloc(host: &mut *mut u8, bytes: usize) {
        set(host, vec![0_u128; bytes.div_ceil(16)].leak().as_mut_ptr().cast()) | add(&STATE.pinned, 1)
    }
    cuMemHostGetDevicePointer_v2(address: &mut usize, host: usize) { set(address, host) }
    cuMemFreeHost() { in_context(|| add(&STATE.pinned, -1)) }

    cuModuleLoadDataEx(module: &mut usize, text: *const c_char, _count: u32, _options: usize, values: &[*mut c_void; 2]) {
        // SAFETY: tilex passes a C string, and its first option is a log of more than 5 bytes.
        let (text, log) = unsafe { (CStr::from_ptr(text), &mut *values[0].cast::<[u8; 5]>()) };
        let (_, target) = text.to_str().unwrap().split_once(".target sm_").unwrap();
        STATE.architecture.store(target[..2].parse().unwrap(), SeqCst);
        match STATE.load_result.load(SeqCst) {
            0 => in_context(|| create(module) | add(&STATE.modules, 1)),
            failure => set(log, *b"oops\0") | failure,
        }
    }
    cuModuleGetFunction(function: &mut usize) { create(function) }
    cuFuncSetAttribute() { 0 }
    cuModuleUnload() {
        in_context(|| add(&STATE.modules, -1) | if STATE.running.load(SeqCst) > 0 { misuse(0) } else { 0 })
    }
    cuOccupancyMaxPotentialClusterSize(blocks: &mut u32) { set(blocks, cluster_limit()) }
    cuLaunchKernelEx(config: &LaunchConfig) {
        STATE.cluster.store(config.cluster(), SeqCst);
        match capture_of(config.stream) {
            _ if config.cluster() > cluster_limit() => 912,
            ACTIVE => 0,
            INVALIDATED => 901,
            _ => on_stream(config.stream, || add(&STATE.running, 1)),
        }
    }
}
