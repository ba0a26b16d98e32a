//! Runs jobs: checks each against the CPU, and times it. The memory is kept from one to the next.

use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use tilex::interop::cudarc_019::CudaExt;
use tilex::{Cpu, Cuda, CudaBuffer, Device, op};

use crate::failure::Outcome;
use crate::inputs::Inputs;
use crate::job::{Job, Views, job};
use crate::options::Options;
use crate::runner::Measurement;
use crate::timing;

const MOST_COPIES: usize = 64;

pub struct Bench {
    pub gpu: Cuda,
    inputs: Inputs,
    outputs: Vec<CudaBuffer<u8>>,
    expected: Vec<Vec<u8>>,
    actual: Vec<u8>,
}

impl Bench {
    pub fn new() -> tilex::Result<Self> {
        let (inputs, outputs, expected, actual) = Default::default();
        Ok(Bench { gpu: Cuda::new(0)?, inputs, outputs, expected, actual })
    }

    /// Measures jobs that differ only in what is baked in, so one result of the CPU serves them all.
    pub fn measure<const N: usize>(
        &mut self,
        variants: [&Job; N],
        options: &Options,
    ) -> Outcome<[Outcome<Measurement>; N]> {
        let job = variants[0];
        let input_bytes = job.inputs.iter().map(|input| input.operand.spacing()).sum();
        let copies =
            if options.times() { timing::rotation(input_bytes).min(MOST_COPIES) } else { 1 };
        self.inputs.reserve(&self.gpu, job, copies, options.checks())?;
        self.reserve_outputs(job, copies)?;
        if options.checks() {
            let Bench { inputs, expected, .. } = self;
            expected.resize_with(expected.len().max(job.outputs.len()), Vec::new);
            for (bytes, output) in expected.iter_mut().zip(&job.outputs) {
                zeroed(bytes, output.operand.spacing());
            }
            (job.on_cpu)(&Cpu::new(), Views::new(job, inputs.on_host(), expected, 0))?;
        }
        Ok(variants.map(|job| self.measure_variant(job, copies, options)))
    }

    /// A copy's speed, in bytes for each microsecond, read and written.
    pub fn measure_copy(&mut self, options: &Options) -> Outcome<Option<f64>> {
        let shape = [(1_usize << 26).div_ceil(options.shrink.get())];
        let copy = job!("copy", (x: f32 = shape) -> (y: f32 = shape), |dev| dev.transform(op::Identity, x, y));
        // The first measurement wakes an idle card.
        let [_, measured] = self.measure([&copy; 2], options)?;
        Ok(measured?.microseconds.map(|time| copy.bytes() as f64 / time))
    }

    /// On every core. A failure here is left for the job's own call to report.
    pub fn compile<'a>(&self, jobs: impl ParallelIterator<Item = &'a Job>) -> Duration {
        let (gpu, start) = (&self.gpu, Instant::now());
        jobs.for_each(|job| {
            let _ = panic::catch_unwind(AssertUnwindSafe(|| gpu.prepare(|dry| job.rehearse(dry))));
        });
        start.elapsed()
    }

    fn measure_variant(
        &mut self,
        job: &Job,
        copies: usize,
        options: &Options,
    ) -> Outcome<Measurement> {
        let Bench { gpu, inputs, outputs, expected, actual } = self;
        let call = |outputs: &mut [CudaBuffer<u8>], copy: usize| {
            (job.on_gpu)(gpu, Views::new(job, inputs.on_gpu(copy), outputs, copy))
        };

        // Only a check needs outputs of zeros, which are slow to allocate.
        let checked = if options.checks() { &job.outputs[..] } else { &[] };
        let fresh = checked.iter().map(|output| gpu.zeros(output.operand.spacing()));
        let mut fresh = fresh.collect::<Result<Vec<_>, _>>()?;
        gpu.synchronize()?;
        let start = Instant::now();
        call(if options.checks() { &mut fresh } else { outputs }, 0)?;
        let first_call_milliseconds = start.elapsed().as_secs_f64() * 1e3;
        gpu.synchronize()?;

        for (number, output) in checked.iter().enumerate() {
            let len = output.operand.spacing();
            zeroed(actual, len);
            gpu.stream().memcpy_dtoh(&fresh[number], &mut actual[..len])?;
            gpu.synchronize()?;
            let (layout, expected) = (&output.operand.layout, &expected[number][..len]);
            let fault = match &output.judge {
                Some(judge) => {
                    let inputs: Vec<_> = inputs.on_host().map(|(bytes, at)| &bytes[at..]).collect();
                    let on_cpu =
                        || judge(&inputs, expected).map(|fault| format!("{fault}, on the CPU"));
                    judge(&inputs, &actual[..len]).or_else(on_cpu)
                }
                None => (output.difference)(layout, expected, &actual[..len], job.slack)?,
            };
            if let Some(fault) = fault {
                return Err(format!("output {number}: {fault}").into());
            }
        }
        let timed = |copy| call(outputs, copy);
        let time = || match options.is_indexed() {
            true => timing::within_budget(gpu, copies, timed),
            false => timing::in_graph(gpu, copies, options.replays(), timed),
        };
        let microseconds = options.times().then(time).transpose()?;
        Ok(Measurement { microseconds, first_call_milliseconds })
    }

    fn reserve_outputs(&mut self, job: &Job, copies: usize) -> tilex::Result<()> {
        for (number, output) in job.outputs.iter().enumerate() {
            let len = copies * output.operand.spacing();
            match self.outputs.get_mut(number) {
                Some(buffer) if buffer.len() >= len => {}
                Some(buffer) => *buffer = self.gpu.zeros(len)?,
                None => self.outputs.push(self.gpu.zeros(len)?),
            }
        }
        Ok(())
    }
}

/// Makes the first `len` bytes zeros, on every core, since the first touch of a page is slow.
fn zeroed(bytes: &mut Vec<u8>, len: usize) {
    if bytes.len() < len {
        *bytes = vec![0; len.next_power_of_two()];
    }
    bytes[..len].par_chunks_mut(1 << 20).for_each(|chunk| chunk.fill(0));
}
