//! What a `Cuda` remembers: its kernels, and the plans of its recent calls.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrayvec::ArrayVec;
use rustc_hash::FxHashMap;

use super::graph::Resource;
use super::module::Module;
use crate::layout::description::{Description, MAX_RANK};
use crate::op::pipeline::Pipeline;
use crate::plan::gpu::builder::{Launch, Lists};
use crate::plan::gpu::kernel::Kernel;
use crate::plan::gpu::target::Target;
use crate::plan::{Job, gpu};

/// The most kernels that stay loaded, those held by graphs aside.
pub const MAX_KERNELS: usize = 1024;
const SETS: usize = 64;
const WAYS: usize = 4;

/// All of a job that its plan depends on, its pipeline aside.
#[derive(Default, PartialEq)]
struct Signature(ArrayVec<u64, { 1 + 2 * (4 + 3 * MAX_RANK) }>);

impl Signature {
    fn fill(&mut self, job: &Job<'_>, phases: [u64; 2]) {
        self.0.clear();
        self.0.push(u64::from(job.reduced) | phases[0] << 32 | phases[1] << 40);
        self.add(job.source);
        self.add(job.destination);
    }

    fn add(&mut self, layout: &Description) {
        let flags = layout.axes().iter().fold(1, |flags, axis| {
            flags << 2 | u64::from(axis.static_extent) << 1 | u64::from(axis.static_stride)
        });
        self.0.push(flags << 1 | u64::from(layout.tile.is_some()));
        layout
            .axes()
            .iter()
            .for_each(|axis| self.0.extend([axis.extent as u64, axis.stride as u64]));
        if let Some(tile) = &layout.tile {
            // An expression is static, so its address names it.
            self.0.extend(
                [std::ptr::from_ref(tile.expr).addr(), tile.len, layout.tile_start]
                    .map(|word| word as u64),
            );
            self.0.extend(layout.axes().iter().map(|axis| axis.tile_stride as u64));
        }
    }

    fn set(&self, pipeline: &Pipeline) -> usize {
        let reducer = pipeline.reducer.map_or(0, |reducer| reducer as u64 + 1);
        let seed = pipeline.source as u64
            | (pipeline.destination as u64) << 4
            | reducer << 8
            | (pipeline.steps[0] as u64) << 12;
        let hash = self.0.iter().fold(seed, |hash, word| {
            (hash.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        });
        (hash >> (64 - SETS.ilog2())) as usize
    }
}

/// A call that is ready to launch.
pub struct Ready {
    signature: Signature,
    /// The pipeline and the module are absent together, in an entry that holds no call.
    pipeline: Option<Pipeline>,
    pub module: Option<Arc<Module>>,
    pub launch: Launch,
    pub arguments: Vec<u64>,
    last_used: u64,
}

pub struct Cache {
    /// With the standard hasher, a lookup here would cost more than the planning before it.
    kernels: FxHashMap<Kernel, Arc<Module>>,
    recent: Vec<Ready>,
    lists: Option<Lists>,
    signature: Signature,
    calls: u64,
}

impl Cache {
    pub fn new() -> Self {
        let empty = |_| Ready {
            signature: Signature::default(),
            pipeline: None,
            module: None,
            launch: Launch::default(),
            arguments: Vec::with_capacity(128),
            last_used: 0,
        };
        let recent = (0..SETS * WAYS).map(empty).collect();
        Cache {
            kernels: FxHashMap::default(),
            recent,
            lists: Some(Lists::with_room()),
            signature: Signature::default(),
            calls: 0,
        }
    }

    /// The call, planned anew if it is not a recent one; or else the kernel that must be loaded first.
    pub fn find(
        &mut self,
        job: &Job<'_>,
        phases: [u64; 2],
        target: &Target,
    ) -> Result<&mut Ready, Box<Kernel>> {
        self.calls += 1;
        self.signature.fill(job, phases);
        let set = &mut self.recent[self.signature.set(job.pipeline) * WAYS..][..WAYS];
        let known = set.iter().position(|ready| {
            ready.signature == self.signature && ready.pipeline.as_ref() == Some(job.pipeline)
        });
        let way = known.or((0..WAYS).min_by_key(|&way| set[way].last_used)).unwrap_or(0);
        let ready = &mut set[way];
        if known.is_none() {
            let plan =
                gpu::plan(job, target, phases, self.lists.take().unwrap_or_else(Lists::with_room));
            let module =
                self.kernels.get(&plan.kernel).ok_or_else(|| Box::new(plan.kernel.clone()));
            if let Ok(module) = module {
                std::mem::swap(&mut ready.signature, &mut self.signature);
                (ready.pipeline, ready.module, ready.launch) =
                    (Some(*job.pipeline), Some(module.clone()), plan.launch);
                ready.arguments.clone_from(&plan.arguments);
            }
            self.lists = Some(plan.into_lists());
            module?;
        }
        ready.last_used = self.calls;
        ready.module.iter().for_each(|module| module.last_used.store(self.calls, Relaxed));
        Ok(ready)
    }

    pub fn holds(&self, kernel: &Kernel) -> bool {
        self.kernels.contains_key(kernel)
    }

    pub fn modules(&self) -> Vec<Resource> {
        self.kernels.values().map(|module| module.clone() as Resource).collect()
    }

    pub fn kernel_count(&self) -> usize {
        self.kernels.len()
    }

    /// Adds a kernel. A full cache returns its least recently used quarter, which may still be running.
    #[must_use]
    pub fn insert(&mut self, kernel: Kernel, module: Module) -> Vec<Arc<Module>> {
        let mut evicted = Vec::new();
        if self.kernels.len() >= MAX_KERNELS {
            let mut ages: Vec<u64> =
                self.kernels.values().map(|module| module.last_used.load(Relaxed)).collect();
            let newest_evicted = *ages.select_nth_unstable(MAX_KERNELS / 4).1;
            let old = self
                .kernels
                .extract_if(|_, module| module.last_used.load(Relaxed) <= newest_evicted);
            evicted.extend(old.map(|(_, module)| module));
            self.recent.iter_mut().for_each(|ready| (ready.pipeline, ready.module) = (None, None));
        }
        self.calls += 1;
        module.last_used.store(self.calls, Relaxed);
        self.kernels.entry(kernel).or_insert_with(|| Arc::new(module));
        evicted
    }
}
