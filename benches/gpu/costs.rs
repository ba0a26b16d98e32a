//! What a table cannot say: a sum through a `Tile`, what a warm call costs the host, and the wait for a new formula.

use std::alloc::{GlobalAlloc, Layout, System};
use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use tilex::interop::cudarc_019::CudaExt;
use tilex::interop::cudarc_019::cudarc::driver::{LaunchConfig, PushKernelArg};
use tilex::interop::cudarc_019::cudarc::nvrtc::Ptx;
use tilex::{ColMajor, Const, Cuda, Device, RowMajor, Tile, Value, View, ViewMut, bf16, expr, op};

use crate::jobs::rms_norm;
use crate::timing;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: each call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const EMPTY_KERNEL: &str = ".version 7.8\n.target sm_75\n.address_size 64\n.visible .entry empty(.param .u64 a, .param .u64 b) { ret; }";

/// Row sums of 1000 elements padded to 1024.
pub fn padded_rows(gpu: &Cuda) -> Result<(), Box<dyn Error>> {
    const ROWS: usize = 65_536;
    type Padded = Tile<(Const<ROWS>, Const<1000>), expr!(k / 1000 * 1024 + k % 1000)>;
    let host: Vec<f32> = (0..ROWS * 1024)
        .map(|index| (index.wrapping_mul(0x9E37_79B9) >> 20 & 0x3FFF) as f32)
        .collect();
    let inputs = (0..timing::rotation(4 * host.len()))
        .map(|_| gpu.upload(&host))
        .collect::<Result<Vec<_>, _>>()?;
    let mut sums = gpu.zeros::<f32>(ROWS)?;
    let microseconds = timing::in_graph(gpu, inputs.len(), timing::REPLAYS, |index| {
        let destination = ViewMut::new(&mut sums, RowMajor::new((Const::<ROWS>,)))?;
        gpu.reduce_axes(op::Sum, View::new(&inputs[index], Padded::new())?, [1], destination)
    })?;
    // Whole numbers this small add exactly.
    if !host.chunks(1024).map(|row| row[..1000].iter().sum::<f32>()).eq(gpu.download(&sums)?) {
        return Err("the sums of padded rows are wrong".into());
    }
    println!(
        "# rows of 1000 padded to 1024, as a Tile: {microseconds:.2} us, {:.0} GB/s",
        (ROWS * 1001 * 4) as f64 / microseconds / 1e3
    );
    Ok(())
}

/// The median microseconds of host time for a call, and the allocations in all of them.
fn on_host(
    gpu: &Cuda,
    mut call: impl FnMut(usize) -> Result<(), Box<dyn Error>>,
) -> Result<(f64, usize), Box<dyn Error>> {
    // Few enough that the driver's queue does not fill.
    const BATCH: usize = 200;
    // Enough to meet every shape, and so to load every kernel.
    const WARM_UP: usize = 10;
    let (mut times, mut allocations) = (Vec::with_capacity(51), 0);
    for batch in 0..WARM_UP + 51 {
        gpu.synchronize()?;
        let (before, start) = (ALLOCATIONS.load(Relaxed), Instant::now());
        (batch * BATCH..(batch + 1) * BATCH).try_for_each(&mut call)?;
        if batch >= WARM_UP {
            times.push(start.elapsed().as_secs_f64() * 1e6 / BATCH as f64);
            allocations += ALLOCATIONS.load(Relaxed) - before;
        }
    }
    Ok((timing::median(times), allocations))
}

pub fn warm_calls(gpu: &Cuda) -> Result<(), Box<dyn Error>> {
    let (x, mut y) = (gpu.zeros::<f32>(16 << 12)?, gpu.zeros::<f32>(16 << 12)?);
    let empty =
        gpu.stream().context().load_module(Ptx::from_src(EMPTY_KERNEL))?.load_function("empty")?;
    let (bare, _) = on_host(gpu, |_| {
        // SAFETY: the kernel takes two pointers, and does nothing.
        unsafe {
            gpu.stream()
                .launch_builder(&empty)
                .arg(&x)
                .arg(&y)
                .launch(LaunchConfig::for_num_elems(1))
        }?;
        Ok(())
    })?;
    println!("# host time of a bare cudarc launch: {bare:.2} us");
    for transposes in [false, true] {
        for (extents, shapes) in [("one shape", 1), ("a new run-time extent each time", 2000)] {
            let (time, allocations) = on_host(gpu, |index| {
                let rows = 2048 + index % shapes;
                let source = View::new(&x, RowMajor::new((rows, Const::<16>)))?;
                if transposes {
                    let columns = ViewMut::new(&mut y, ColMajor::new((rows, Const::<16>)))?;
                    return Ok(gpu.transform(op::Identity, source, columns)?);
                }
                let sums = ViewMut::new(&mut y, RowMajor::new((rows,)))?;
                Ok(gpu.reduce_axes(op::Sum, source, [1], sums)?)
            })?;
            let call = if transposes { "transpose" } else { "reduction" };
            println!(
                "# host time of a warm {call}, {extents}: {time:.2} us, {allocations} allocations in 10,200 calls"
            );
        }
    }
    let shape = (4, Const::<1024>);
    let (x, mut y) = (gpu.zero_tensor::<bf16, _>(shape)?, gpu.zero_tensor::<bf16, _>(shape)?);
    let weight = gpu.zero_tensor::<bf16, _>((Const::<1024>,))?;
    let (time, allocations) = on_host(gpu, |_| {
        Ok(gpu.map_axes((&x, &weight, &mut y), [1], |(x, w, y)| y.set(rms_norm(x, w)))?)
    })?;
    println!(
        "# host time of a warm RMSNorm: {time:.2} us, {:.2} over the bare launch, {allocations} allocations in 10,200 calls",
        time - bare
    );
    Ok(())
}

/// From the call of a formula that has not run before to its result. The driver keeps kernels on disk from
/// one run to the next, unless `CUDA_CACHE_DISABLE=1`.
pub fn new_formulas(gpu: &Cuda) -> Result<(), Box<dyn Error>> {
    let functions: [fn(Value<f32>) -> Value<f32>; 7] =
        [Value::abs, Value::exp, Value::tanh, Value::silu, Value::gelu, Value::sin, Value::ln_1p];
    let shape = (64, Const::<4096>);
    let (x, mut y) = (gpu.zero_tensor::<bf16, _>(shape)?, gpu.zero_tensor::<bf16, _>(shape)?);
    let weight = gpu.zero_tensor::<bf16, _>((Const::<4096>,))?;
    let mut sums = gpu.zero_tensor::<f32, _>((64,))?;
    let mut times = Vec::new();
    for f in functions {
        for form in 0..3 {
            gpu.synchronize()?;
            let start = Instant::now();
            match form {
                0 => gpu.map((&x, &weight, &mut y), |(x, w, y)| y.set(f(x) * w))?,
                1 => gpu
                    .map_axes((&x, &weight, &mut sums), [1], |(x, w, y)| y.set((f(x) * w).sum()))?,
                _ => {
                    gpu.map_axes((&x, &weight, &mut y), [1], |(x, w, y)| y.set(rms_norm(f(x), w)))?
                }
            }
            gpu.synchronize()?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    let (count, worst) = (times.len(), times.iter().copied().fold(0.0, f64::max));
    println!(
        "# first result of {count} new formulas: median {:.1} ms, worst {worst:.1} ms",
        timing::median(times)
    );
    Ok(())
}
