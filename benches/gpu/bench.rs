//! Runs jobs: checks each against the CPU, and times it. The memory is kept from one to the next.

use std::any::TypeId;
use std::collections::HashMap;
use std::error::Error;
use std::time::Instant;

use rayon::prelude::*;
use tilex::interop::cudarc_019::CudaExt;
use tilex::{Cpu, Cuda, CudaBuffer, Device, Explanation};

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

    pub fn measure(&mut self, job: &Job, options: &Options) -> Result<Measurement, Box<dyn Error>> {
        let input_bytes = job.inputs.iter().map(|input| input.operand.spacing()).sum();
        let copies =
            if options.times() { timing::rotation(input_bytes).min(MOST_COPIES) } else { 1 };
        let starts = self.reserve_inputs(job, copies, options.checks())?;
        self.reserve_outputs(job, copies)?;
        let Bench { gpu, pools, outputs, expected, actual } = self;
        let sources = |copy: usize| {
            job.inputs
                .iter()
                .zip(&starts)
                .map(move |(input, start)| (input.element, start + copy * input.operand.spacing()))
        };
        let call = |outputs: &mut [CudaBuffer<u8>], copy| {
            let sources = sources(copy).map(|(element, start)| (&pools[&element].gpu, start));
            (job.on_gpu)(gpu, Views::new(job, sources, outputs, copy))
        };

        let lens = job.outputs.iter().map(|output| output.operand.spacing());
        let mut fresh = lens.clone().map(|len| gpu.zeros(len)).collect::<Result<Vec<_>, _>>()?;
        gpu.synchronize()?;
        let start = Instant::now();
        call(&mut fresh, 0)?;
        let first_call_milliseconds = start.elapsed().as_secs_f64() * 1e3;
        gpu.synchronize()?;

        if options.checks() {
            expected.resize_with(expected.len().max(job.outputs.len()), Vec::new);
            expected.iter_mut().zip(lens.clone()).for_each(|(bytes, len)| zeroed(bytes, len));
            let sources = sources(0).map(|(element, start)| (&pools[&element].host, start));
            (job.on_cpu)(&Cpu::new(), Views::new(job, sources, expected, 0))?;
            for (number, (output, len)) in job.outputs.iter().zip(lens).enumerate() {
                zeroed(actual, len);
                gpu.stream().memcpy_dtoh(&fresh[number], &mut actual[..len])?;
                gpu.synchronize()?;
                let (layout, expected) = (&output.operand.layout, &expected[number][..len]);
                if let Some(fault) = (output.difference)(layout, expected, &actual[..len])? {
                    return Err(format!("output {number}: {fault}").into());
                }
            }
        }
        let timed =
            options.times().then(|| timing::in_graph(gpu, copies, |copy| call(outputs, copy)));
        Ok(Measurement { microseconds: timed.transpose()?, first_call_milliseconds })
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

/// What the job would launch on an H100.
pub fn explain(job: &Job) -> tilex::Result<Vec<Explanation>> {
    tilex::explain(|dry| {
        let inputs = job.inputs.iter().map(|input| dry.zeros(input.operand.spacing()));
        let outputs = job.outputs.iter().map(|output| dry.zeros(output.operand.spacing()));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        let mut outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        (job.dry)(dry, Views::new(job, inputs.iter().map(|bytes| (bytes, 0)), &mut outputs, 0))
    })
}
