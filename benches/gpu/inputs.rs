//! The memory of a job's inputs. Random elements are kept from one job to the next.

use std::any::TypeId;
use std::collections::HashMap;

use rayon::prelude::*;
use tilex::{AnyLayout, Cuda, CudaBuffer, Device, Result, View, ViewMut, op};

use crate::job::{ALIGNMENT, Elements, Job};
use crate::random::{self, Distribution};

/// Inputs that are not checked repeat after this many bytes, which is quicker to make.
const UNCHECKED_PERIOD: usize = 1 << 22;

/// The same elements on both devices. The host has only those that a check reads.
struct Pool {
    host: Vec<u8>,
    gpu: CudaBuffer<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Contents {
    Random(TypeId),
    Floats(Distribution),
    AddressesOfInput(usize),
}

/// Where the copies of one input are. No two overlap.
struct Copies {
    pool: Contents,
    start: usize,
    spacing: usize,
}

#[derive(Default)]
pub struct Inputs {
    pools: HashMap<Contents, Pool>,
    of_job: Vec<Copies>,
}

impl Inputs {
    /// Makes `copies` of each of the job's inputs on the GPU, and the first on the host if it `checks`.
    pub fn reserve(&mut self, gpu: &Cuda, job: &Job, copies: usize, checks: bool) -> Result<()> {
        let mut used = HashMap::<Contents, usize>::new();
        self.of_job.clear();
        for (number, input) in job.inputs.iter().enumerate() {
            let pool = match input.elements {
                Elements::Any => Contents::Random(input.element),
                Elements::Floats(distribution) => Contents::Floats(distribution),
                Elements::Addresses(_) => Contents::AddressesOfInput(number),
            };
            let (used, spacing) = (used.entry(pool).or_default(), input.operand.spacing());
            self.of_job.push(Copies { pool, start: *used, spacing });
            *used += copies * spacing;
        }
        for (input, Copies { pool, spacing, .. }) in job.inputs.iter().zip(&self.of_job) {
            let len = used[pool];
            if let Elements::Addresses(addresses) = &input.elements {
                let period = integer_bytes(&addresses(), input.operand.bits / 8);
                let host = repeated(&period, if checks { *spacing } else { 0 });
                self.pools.insert(*pool, Pool { gpu: repeated_on(gpu, &period, len)?, host });
            } else if self.pools.get(pool).is_none_or(|pool| pool.gpu.len() < len) {
                let len = len.next_power_of_two();
                let made = if let Elements::Floats(distribution) = input.elements {
                    let host = random::floats(distribution, len);
                    Pool { gpu: gpu.upload(&host)?, host }
                } else if checks {
                    let host = (input.random_bytes)(len);
                    Pool { gpu: gpu.upload(&host)?, host }
                } else {
                    let period = (input.random_bytes)(UNCHECKED_PERIOD);
                    Pool { gpu: repeated_on(gpu, &period, len)?, host: Vec::new() }
                };
                self.pools.insert(*pool, made);
            }
        }
        Ok(())
    }

    /// Each input's buffer and first byte.
    pub fn on_host(&self) -> impl Iterator<Item = (&Vec<u8>, usize)> {
        self.of_job.iter().map(|input| (&self.pools[&input.pool].host, input.start))
    }

    pub fn on_gpu(&self, copy: usize) -> impl Iterator<Item = (&CudaBuffer<u8>, usize)> {
        let start = move |input: &Copies| input.start + copy * input.spacing;
        self.of_job.iter().map(move |input| (&self.pools[&input.pool].gpu, start(input)))
    }
}

/// Each as an integer of `size` bytes, and then zeros up to where the next copy starts.
fn integer_bytes(integers: &[i32], size: usize) -> Vec<u8> {
    let mut bytes = vec![0; (integers.len() * size).next_multiple_of(ALIGNMENT)];
    bytes.par_chunks_exact_mut(size).zip(integers).for_each(|(element, &integer)| {
        element.copy_from_slice(&i64::from(integer).to_le_bytes()[..size]);
    });
    bytes
}

fn repeated(period: &[u8], len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    let chunks = bytes.par_chunks_mut(period.len());
    chunks.for_each(|chunk| chunk.copy_from_slice(&period[..chunk.len()]));
    bytes
}

/// At least `len` bytes, of which only one period crosses the bus.
fn repeated_on(gpu: &Cuda, period: &[u8], len: usize) -> Result<CudaBuffer<u8>> {
    let first = gpu.upload(period)?;
    if period.len() >= len {
        return Ok(first);
    }
    let shape = [len.div_ceil(period.len()), period.len()];
    let mut all = gpu.zeros(shape[0] * shape[1])?;
    let layout = |stride| AnyLayout::new(&shape, &[stride, 1], 0);
    let source = View::new(&first, layout(0)?)?;
    gpu.transform(op::Identity, source, ViewMut::new(&mut all, layout(shape[1] as isize)?)?)?;
    Ok(all)
}
