//! Runs jobs: checks each against the CPU, and times it. The memory is kept from one to the next.

use std::any::TypeId;
use std::collections::HashMap;
use std::time::Instant;

use rayon::prelude::*;
use tilex::interop::cudarc_019::CudaExt;
use tilex::{Cpu, Cuda, CudaBuffer, Device};

use crate::failure::Outcome;
use crate::job::{Job, Views};
use crate::options::Options;
use crate::runner::Measurement;
use crate::timing;

const MOST_COPIES: usize = 64;
/// Inputs that are not checked repeat after this many bytes, which is quicker to make.
const UNCHECKED_PERIOD: usize = 1 << 22;

/// The same random elements on both devices.
struct Pool {
    host: Vec<u8>,
    gpu: CudaBuffer<u8>,
}

pub struct Bench {
    pub gpu: Cuda,
    pools: HashMap<TypeId, Pool>,
    outputs: Vec<CudaBuffer<u8>>,
    expected: Vec<Vec<u8>>,
    actual: Vec<u8>,
}

impl Bench {
    pub fn new() -> tilex::Result<Self> {
        let (pools, outputs, expected, actual) = Default::default();
        Ok(Bench { gpu: Cuda::new(0)?, pools, outputs, expected, actual })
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
        let starts = self.reserve_inputs(job, copies, options.checks())?;
        self.reserve_outputs(job, copies)?;
        if options.checks() {
            let Bench { pools, expected, .. } = self;
            expected.resize_with(expected.len().max(job.outputs.len()), Vec::new);
            for (bytes, output) in expected.iter_mut().zip(&job.outputs) {
                zeroed(bytes, output.operand.spacing());
            }
            let sources = job.inputs.iter().zip(&starts);
            let sources = sources.map(|(input, &start)| (&pools[&input.element].host, start));
            (job.on_cpu)(&Cpu::new(), Views::new(job, sources, expected, 0))?;
        }
        Ok(variants.map(|job| self.measure_variant(job, &starts, copies, options)))
    }

    fn measure_variant(
        &mut self,
        job: &Job,
        starts: &[usize],
        copies: usize,
        options: &Options,
    ) -> Outcome<Measurement> {
        let Bench { gpu, pools, outputs, expected, actual } = self;
        let call = |outputs: &mut [CudaBuffer<u8>], copy: usize| {
            let sources = job.inputs.iter().zip(starts).map(|(input, start)| {
                (&pools[&input.element].gpu, start + copy * input.operand.spacing())
            });
            (job.on_gpu)(gpu, Views::new(job, sources, outputs, copy))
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
            if let Some(fault) = (output.difference)(layout, expected, &actual[..len], job.slack)? {
                return Err(format!("output {number}: {fault}").into());
            }
        }
        let time = || timing::in_graph(gpu, copies, options.replays(), |copy| call(outputs, copy));
        let microseconds = options.times().then(time).transpose()?;
        Ok(Measurement { microseconds, first_call_milliseconds })
    }

    /// The first byte of each input's first copy, in the pool of its type. No two copies overlap.
    fn reserve_inputs(
        &mut self,
        job: &Job,
        copies: usize,
        checks: bool,
    ) -> tilex::Result<Vec<usize>> {
        let (mut used, mut starts) = (HashMap::<TypeId, usize>::new(), Vec::new());
        for input in &job.inputs {
            let used = used.entry(input.element).or_default();
            starts.push(*used);
            *used += copies * input.operand.spacing();
        }
        for input in &job.inputs {
            let len = used[&input.element];
            if self.pools.get(&input.element).is_none_or(|pool| pool.host.len() < len) {
                let len = len.next_power_of_two();
                let host = match checks {
                    true => (input.random_bytes)(len),
                    false => repeated(&(input.random_bytes)(UNCHECKED_PERIOD), len),
                };
                self.pools.insert(input.element, Pool { gpu: self.gpu.upload(&host)?, host });
            }
        }
        Ok(starts)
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

fn repeated(period: &[u8], len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    let chunks = bytes.par_chunks_mut(period.len());
    chunks.for_each(|chunk| chunk.copy_from_slice(&period[..chunk.len()]));
    bytes
}

/// Makes the first `len` bytes zeros, on every core, since the first touch of a page is slow.
fn zeroed(bytes: &mut Vec<u8>, len: usize) {
    if bytes.len() < len {
        *bytes = vec![0; len.next_power_of_two()];
    }
    bytes[..len].par_chunks_mut(1 << 20).for_each(|chunk| chunk.fill(0));
}
