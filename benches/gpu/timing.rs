//! The method: the median of 9 replays of a CUDA graph that rotates over up to 1 GiB of inputs.

use std::error::Error;
use std::time::Instant;

use tilex::interop::cudarc_019::CudaExt;
use tilex::interop::cudarc_019::cudarc::driver::sys::{
    CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode,
};
use tilex::{Cuda, Device};

pub const REPLAYS: usize = 9;
/// Enough calls in a graph that the cost of starting it is lost among them.
const LEAST_CALLS: usize = 16;
const MOST_INPUTS: usize = 256;
/// What [`within_budget`] may spend on one job.
const BUDGET_SECONDS: f64 = 0.3;

/// The number of inputs to rotate over.
pub fn rotation(input_bytes: usize) -> usize {
    ((1 << 30) / input_bytes).clamp(1, MOST_INPUTS)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Microseconds for one `call`, which gets the number of the input to use.
pub fn in_graph(
    gpu: &Cuda,
    inputs: usize,
    replays: usize,
    call: impl FnMut(usize) -> tilex::Result<()>,
) -> Result<f64, Box<dyn Error>> {
    replay(gpu, inputs, LEAST_CALLS.next_multiple_of(inputs), replays, call)
}

/// As [`in_graph`], but a slow job has fewer calls in its graph, and a very slow one is called once.
pub fn within_budget(
    gpu: &Cuda,
    inputs: usize,
    mut call: impl FnMut(usize) -> tilex::Result<()>,
) -> Result<f64, Box<dyn Error>> {
    let start = Instant::now();
    call(0)?;
    gpu.synchronize()?;
    let seconds = start.elapsed().as_secs_f64();
    let affordable = (BUDGET_SECONDS / seconds) as usize;
    if affordable < 3 {
        return Ok(seconds * 1e6);
    }
    let calls = (affordable / (REPLAYS + 1)).clamp(1, LEAST_CALLS.next_multiple_of(inputs));
    replay(gpu, inputs, calls, REPLAYS.min(affordable - 1), call)
}

fn replay(
    gpu: &Cuda,
    inputs: usize,
    calls: usize,
    replays: usize,
    mut call: impl FnMut(usize) -> tilex::Result<()>,
) -> Result<f64, Box<dyn Error>> {
    let stream = gpu.stream();
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let captured = (0..calls).try_for_each(|index| call(index % inputs));
    let graph = stream
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    captured?;
    let graph = graph?.ok_or("the capture is empty")?;
    graph.launch()?;
    let mut marks = vec![stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?];
    for _ in 0..replays {
        graph.launch()?;
        marks.push(stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?);
    }
    let times = marks
        .windows(2)
        .map(|pair| Ok(f64::from(pair[0].elapsed_ms(&pair[1])?) * 1e3 / calls as f64));
    Ok(median(times.collect::<Result<_, Box<dyn Error>>>()?))
}
