//! A `libcuda.so` with one emulated sm_90 GPU. It counts what is live, and the calls that CUDA forbids.
//!
//! A function leaves out the trailing parameters that it ignores, which the C calling convention allows.
#![allow(non_snake_case)]

#[path = "card.rs"]
mod card;
#[path = "emulator/mod.rs"]
pub mod emulator;
#[path = "state.rs"]
pub mod state;

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char};
use std::mem::{MaybeUninit, take};
use std::slice;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};
use std::sync::{LazyLock, Mutex};

use card::{Kernel, card};
use emulator::{Launch, MAX_CLUSTER, MAX_SHARED_BYTES};
use state::{ACTIVE, GRAPH, INVALIDATED, PER_THREAD_STREAM, State};

const INVALID_VALUE: u32 = 1;
const INVALID_PTX: u32 = 218;
const NOT_FOUND: u32 = 500;
static STATE: LazyLock<State> = LazyLock::new(State::default);
/// What the graph keeps alive, each with its destructor.
static KEPT: Mutex<Vec<(usize, extern "C" fn(usize))>> = Mutex::new(Vec::new());
/// The launches of the capture that `cuStreamBeginCapture` began.
static CAPTURED: Mutex<Vec<Node>> = Mutex::new(Vec::new());

struct Executable(Vec<Node>);

/// A launch in a graph. Its kernel is only an address, since a graph does not keep a module loaded.
#[derive(Clone)]
struct Node {
    kernel: usize,
    launch: Launch,
    arguments: Vec<Vec<u8>>,
}

thread_local! {
    static CONTEXT: AtomicUsize = const { AtomicUsize::new(0) };
    /// Whether this thread's last work was a kernel that lets the next start early.
    static HAS_LED: Cell<bool> = const { Cell::new(false) };
}

#[repr(C)]
struct LaunchConfig {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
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
    /// The first 32 bits of an attribute.
    fn attribute(&self, id: u32) -> Option<u32> {
        // SAFETY: the list is as long as its count says.
        let mut attributes =
            (0..self.attribute_count as usize).map(|at| unsafe { &*self.attributes.add(at) });
        attributes.find(|each| each.id == id).map(|each| each.value[0] as u32)
    }

    fn launch(&self, kernel: &Kernel) -> Launch {
        const CLUSTER_DIMENSION: u32 = 4;
        const OVERLAP: u32 = 6;
        let ([blocks, 1, 1], [threads, 1, 1]) = (self.grid, self.block) else {
            panic!("the emulator's launches have one dimension")
        };
        Launch {
            blocks,
            threads,
            cluster: self.attribute(CLUSTER_DIMENSION).unwrap_or(1),
            shared_bytes: self.shared_bytes,
            reserved_shared_bytes: kernel.reserved_shared_bytes,
            overlaps: self.attribute(OVERLAP) == Some(1),
        }
    }
}

fn setting(value: &AtomicU32, default: u32) -> u32 {
    Some(value.load(SeqCst)).filter(|&value| value > 0).unwrap_or(default)
}

fn cluster_limit() -> u32 {
    setting(&STATE.cluster_limit, MAX_CLUSTER)
}

fn multiprocessors() -> u32 {
    setting(&STATE.multiprocessors, 132)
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
    // The next kernel could then be another library's, which may read memory before it waits.
    if HAS_LED.take() {
        return card()
            .complain(INVALID_VALUE, "a call's last launch lets the next start early".into());
    }
    in_context(|| if is_blocked(stream) || capture_of(stream) != 0 { misuse(900) } else { work() })
}

fn wait() -> u32 {
    STATE.running.store(0, SeqCst);
    STATE.leading.store(0, SeqCst);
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
    cuGetErrorString(_code: u32, text: &mut *const c_char) { set(text, card().complaint.as_ptr()) }

    cuDeviceGetCount(count: &mut i32) { set(count, 1) }
    cuDeviceGet(device: &mut i32) { set(device, 0) }
    cuDeviceGetName(name: &mut [u8; 5]) { set(name, *b"mock\0") }
    cuDeviceGetAttribute(value: &mut u32, attribute: u32) {
        const MULTIPROCESSORS: u32 = 16;
        const MAJOR: u32 = 75;
        const SHARED_BYTES: u32 = 97;
        const MEMORY_POOLS: u32 = 115;
        set(value, match attribute {
            MULTIPROCESSORS => multiprocessors(),
            MAJOR => 9,
            SHARED_BYTES => MAX_SHARED_BYTES,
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
    cuStreamBeginCapture_v2(stream: usize) {
        CAPTURED.lock().unwrap().clear();
        STATE.captured_stream.store(stream, SeqCst);
        if STATE.capture.swap(ACTIVE, SeqCst) == 0 { 0 } else { misuse(401) }
    }
    cuStreamEndCapture(_stream: usize, graph: &mut usize) {
        if STATE.capture.swap(0, SeqCst) == ACTIVE { set(graph, GRAPH) } else { misuse(401) }
    }
    cuGraphInstantiateWithFlags(executable: &mut *mut Executable) {
        match STATE.instantiate_result.load(SeqCst) {
            0 => set(executable, Box::into_raw(Box::new(Executable(CAPTURED.lock().unwrap().clone())))) | add(&STATE.graphs, 1),
            failure => failure,
        }
    }
    cuGraphLaunch(executable: &Executable, stream: usize) {
        let run = |Node { kernel, launch, arguments }: &Node| {
            let arguments: Vec<&[u8]> = arguments.iter().map(Vec::as_slice).collect();
            // SAFETY: tilex keeps a graph's modules loaded, which the tests check by their number.
            add(&STATE.running, 1) | card().launch(unsafe { &*(*kernel as *const Kernel) }, launch, &arguments)
        };
        on_stream(stream, || {
            card().begin_graph();
            executable.0.iter().map(run).find(|&code| code != 0).unwrap_or(0) | card().end_graph()
        })
    }
    cuGraphExecDestroy(_executable: Box<Executable>) { add(&STATE.graphs, -1) }
    cuUserObjectCreate(object: &mut usize, data: usize, destroy: extern "C" fn(usize)) {
        KEPT.lock().unwrap().push((data, destroy));
        create(object)
    }
    cuGraphRetainUserObject(graph: usize) { if graph == GRAPH { 0 } else { misuse(1) } }
    cuUserObjectRelease() { 0 }
    cuGraphDestroy() {
        let kept = take(&mut *KEPT.lock().unwrap());
        kept.into_iter().for_each(|(data, destroy)| destroy(data));
        0
    }

    cuMemAllocAsync(address: &mut u64, bytes: usize, stream: usize) { on_stream(stream, || card().allocate(address, bytes)) }
    cuMemFreeAsync(address: u64, stream: usize) { on_stream(stream, || card().free(address)) }
    cuMemAlloc_v2(address: &mut u64, bytes: usize) { in_context(|| card().allocate(address, bytes)) }
    cuMemFree_v2(address: u64) { in_context(|| card().free(address)) }
    cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: usize) {
        on_stream(stream, || card().fill(address, bytes, value))
    }
    cuMemcpyHtoDAsync_v2(address: u64, host: *const u8, bytes: usize, stream: usize) {
        // SAFETY: the caller has that many bytes there.
        let host = unsafe { slice::from_raw_parts(host, bytes) };
        on_stream(stream, || card().write(address, host) | add(&STATE.copying, 1))
    }
    cuMemcpyDtoHAsync_v2(host: *mut MaybeUninit<u8>, address: u64, bytes: usize, stream: usize) {
        // SAFETY: the caller has room for that many bytes there.
        let host = unsafe { slice::from_raw_parts_mut(host, bytes) };
        on_stream(stream, || card().read(address, host))
    }
    cuMemHostAlloc(host: &mut *mut u8, bytes: usize) { set(host, card().pin(bytes)) | add(&STATE.pinned, 1) }
    cuMemHostGetDevicePointer_v2(address: &mut u64, host: usize) { set(address, card().pinned[&host]) }
    cuMemFreeHost(host: usize) { in_context(|| card().unpin(host) | add(&STATE.pinned, -1)) }

    cuModuleLoadDataEx(module: &mut *mut Kernel, text: *const c_char, _count: u32, _options: usize, values: &[*mut u8; 2]) {
        // SAFETY: tilex passes a C string, and its options are a log and the size of that.
        let (text, log) = unsafe { (CStr::from_ptr(text), slice::from_raw_parts_mut(values[0], values[1].addr())) };
        let text = text.to_str().unwrap();
        let (_, target) = text.split_once(".target sm_").unwrap();
        STATE.architecture.store(target[..2].parse().unwrap(), SeqCst);
        let mut refuse = |code, message: &str| {
            log.iter_mut().zip(message.bytes()).for_each(|(place, byte)| *place = byte);
            code
        };
        match STATE.load_result.load(SeqCst) {
            0 => in_context(|| match card().load(text) {
                Ok(kernel) => set(module, Box::into_raw(kernel)) | add(&STATE.modules, 1),
                Err(message) => refuse(INVALID_PTX, &message),
            }),
            failure => refuse(failure, "oops"),
        }
    }
    cuModuleGetFunction(function: &mut *mut Kernel, module: *mut Kernel, name: *const c_char) {
        // SAFETY: the module is loaded, and the name is a C string.
        let is_its_kernel = unsafe { CStr::from_ptr(name).to_str() == Ok(&(*module).program.name) };
        if is_its_kernel { set(function, module) } else { NOT_FOUND }
    }
    cuFuncSetAttribute(kernel: &mut Kernel, attribute: u32, value: u32) {
        const DYNAMIC_SHARED_BYTES: u32 = 8;
        match (attribute, value) {
            (DYNAMIC_SHARED_BYTES, ..=MAX_SHARED_BYTES) => set(&mut kernel.reserved_shared_bytes, value),
            _ => INVALID_VALUE,
        }
    }
    cuModuleUnload(module: Box<Kernel>) {
        card().unload(&module);
        in_context(|| add(&STATE.modules, -1) | if STATE.running.load(SeqCst) > 0 { misuse(0) } else { 0 })
    }
    cuOccupancyMaxPotentialClusterSize(blocks: &mut u32) { set(blocks, cluster_limit()) }
    cuLaunchKernelEx(config: &LaunchConfig, kernel: &Kernel, pointers: *const *const u8) {
        let launch = config.launch(kernel);
        // SAFETY: the caller has a pointer to each of the kernel's parameters.
        let argument = |(index, &(_, size))| unsafe { slice::from_raw_parts(*pointers.add(index), size) };
        let arguments: Vec<&[u8]> = kernel.program.parameters.iter().enumerate().map(argument).collect();
        STATE.cluster.store(launch.cluster, SeqCst);
        HAS_LED.set(false);
        let code = match capture_of(config.stream) {
            _ if launch.cluster > cluster_limit() => 912,
            ACTIVE => {
                let arguments = arguments.iter().map(|bytes| bytes.to_vec()).collect();
                CAPTURED.lock().unwrap().push(Node { kernel: kernel as *const Kernel as usize, launch, arguments });
                0
            }
            INVALIDATED => 901,
            _ => on_stream(config.stream, || add(&STATE.running, 1) | card().launch(kernel, &launch, &arguments)),
        };
        HAS_LED.set(code == 0 && kernel.leads);
        code | add(&STATE.leading, HAS_LED.get().into())
    }
}
