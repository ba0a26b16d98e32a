//! From a job to a launch.

use super::Cuda;
use super::driver::Doing;
use super::graph::Resource;
use super::handle::{Handle, Home};
use super::module::Module;
use super::queue::lock;
use super::release::retire;
use crate::plan::Job;
use crate::plan::gpu::builder::set_call_arguments;
use crate::plan::gpu::kernel::Kernel;
use crate::{Error, Result, ptx};

/// Where a job's result goes.
#[derive(Clone, Copy)]
pub enum Sink {
    Memory(Handle),
    /// The address of the slot that the host reads.
    Host(u64),
}

fn element_address(address: u64, offset: isize, element_size: usize) -> Result<u64> {
    if address & (element_size as u64 - 1) != 0 {
        return Err(Error::Misaligned { address, element_size });
    }
    Ok(address.wrapping_add((offset as u64).wrapping_mul(element_size as u64)))
}

impl Cuda {
    /// Runs `work` after all that is queued on the handles' memory, and before all that follows.
    ///
    /// # Safety
    /// The handles are valid.
    pub(super) unsafe fn ordered<T>(
        &self,
        handles: [Option<Handle>; 2],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let [first, second] = handles.map(|handle| {
            // SAFETY: the caller's promise.
            handle.map_or(Ok(None), |handle| unsafe { handle.other_home(&self.queue) })
        });
        let (homes, own) = ([first?, second?], Home::Queue(&self.queue));
        if homes.iter().any(Option::is_some) {
            self.queue.context().bind_to_thread().doing("bind the context")?;
        }
        homes.iter().flatten().try_for_each(|home| home.precede(own, &self.queue))?;
        let result = work()?;
        homes.iter().flatten().try_for_each(|&home| own.precede(home, &self.queue))?;
        Ok(result)
    }

    /// # Safety
    /// As `Backend::run`.
    pub(super) unsafe fn launch(&self, job: &Job<'_>, source: Handle, sink: Sink) -> Result<()> {
        let destination = if let Sink::Memory(handle) = sink { Some(handle) } else { None };
        // SAFETY: the caller's promise.
        unsafe {
            self.ordered([Some(source), destination], || {
                while let Some(kernel) = self.try_launch(job, source, sink)? {
                    self.load(*kernel)?;
                }
                Ok(())
            })
        }
    }

    /// Launches the job, or returns the kernel that it lacks.
    ///
    /// # Safety
    /// As `Backend::run`.
    unsafe fn try_launch(
        &self,
        job: &Job<'_>,
        source: Handle,
        sink: Sink,
    ) -> Result<Option<Box<Kernel>>> {
        let turn = if let Sink::Host(_) = sink {
            self.queue.uncaptured_turn("reduce")?
        } else {
            self.queue.turn()?
        };
        // A capture may not wait for events from before it, so cudarc's tracking is pointed at an idle stream.
        let tracked = if turn.capture.is_some() { &self.idle.stream } else { &self.queue.stream };
        // SAFETY: the handles are valid, a destination is borrowed exclusively, and in place it is acquired only once.
        let (destination_address, destination_guard, source_address, source_guard) = unsafe {
            let (destination, guard, in_place) = match sink {
                Sink::Memory(handle) => {
                    let (address, guard) = handle.acquire(tracked, true);
                    (address, Some(guard), handle.same_foreign(source))
                }
                Sink::Host(address) => (address, None, false),
            };
            let (source, source_guard) =
                (!in_place).then(|| source.acquire(tracked, false)).unzip();
            (destination, guard, source.unwrap_or(destination), source_guard)
        };
        let mut guards = [source_guard, destination_guard];
        if turn.capture.is_some() {
            std::mem::forget(std::mem::take(&mut guards));
        }

        let addresses = [
            element_address(source_address, job.source.offset, job.pipeline.source.size())?,
            element_address(
                destination_address,
                job.destination.offset,
                job.pipeline.destination.size(),
            )?,
        ];
        let mut cache = lock(&self.cache);
        let ready = match cache.find(job, addresses.map(|address| address % 16), &self.target) {
            Ok(ready) => ready,
            Err(kernel) => return Ok(Some(kernel)),
        };
        let module = ready.module.as_ref().expect("a call that is ready has its module");
        if let Some(capture) = turn.capture {
            let memory =
                [Some(source), if let Sink::Memory(handle) = sink { Some(handle) } else { None }];
            // SAFETY: the handles are valid.
            let buffers =
                memory.into_iter().flatten().filter_map(|handle| unsafe { handle.resource() });
            capture.keep(
                buffers.chain([module.clone() as Resource, self.scratch.clone()]).collect(),
            )?;
        }
        let [source, destination] =
            [0, 1].map(|side| addresses[side].wrapping_add_signed(ready.launch.starts[side]));
        set_call_arguments(
            &mut ready.arguments,
            [source, destination, self.scratch.address],
            job.pipeline,
            job.parameters,
        );
        // SAFETY: the plan is for this job at these alignments, and turns keep launches apart on the scratch.
        unsafe { module.launch(&turn, &ready.launch, &mut ready.arguments, self.overlaps) }?;
        Ok(None)
    }

    /// Compiles with no lock held, so that other threads' calls go on.
    pub(super) fn load(&self, kernel: Kernel) -> Result<()> {
        if lock(&self.cache).holds(&kernel) {
            return Ok(());
        }
        let module = Module::load(
            self.queue.context(),
            ptx::specialize(&kernel),
            ptx::entry_point(kernel.skeleton),
        )?;
        let evicted = lock(&self.cache).insert(kernel, module);
        if !evicted.is_empty() {
            retire(&self.queue, evicted.into_iter().map(|module| module as Resource).collect());
        }
        Ok(())
    }
}
