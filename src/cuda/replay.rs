//! Replaces a closure by a graph of its launches, once it has made the same ones twice running.
//!
//! The graph is captured from the tape, on a stream of its own. So no code of the user's runs inside a capture, where
//! a copy from host memory would outlive its borrow.

use std::mem::take;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys;

use super::buffer::Allocation;
use super::driver::{Doing, beside_captures, bind};
use super::graph::Resource;
use super::module::Module;
use super::queue::{Queue, lock};
use super::release::retire;
use super::tape::{Noted, Tape};
use super::{Cuda, IdleStream};
use crate::Result;
use crate::lean::Lean;
use crate::plan::gpu::kernel::Kernel;

/// What is known of a closure. Unnameable outside the crate.
#[derive(Default)]
pub struct History {
    /// That of its last run, if that was whole.
    tape: Option<Tape>,
    /// Whether the run before it had the same tape.
    repeats: bool,
    graph: Option<Graph>,
}

struct Graph {
    executable: sys::CUgraphExec,
    queue: Arc<Queue>,
    /// Its kernels, buffers and workspace.
    resources: Vec<Resource>,
}

// SAFETY: the driver's handles may be used from any thread, and only `&mut History` reaches this one.
unsafe impl Send for Graph {}
// SAFETY: as above.
unsafe impl Sync for Graph {}

impl Drop for Graph {
    fn drop(&mut self) {
        if bind(self.queue.context()).is_ok() {
            // SAFETY: it is not used again, and the driver lets a launch in flight finish.
            beside_captures(|| unsafe { sys::cuGraphExecDestroy(self.executable) });
        }
        retire(&self.queue, take(&mut self.resources));
    }
}

impl Cuda {
    /// As `Backend::replay`.
    #[inline]
    pub(super) fn run_or_replay(
        &self,
        history: &mut History,
        calls: &mut dyn FnMut() -> Result<()>,
    ) -> Result<bool> {
        if self.launch_graph(history)? {
            return Ok(true);
        }
        let earlier = take(history).tape;
        let (outcome, tape) = self.queue.witness.watch(calls);
        outcome?;
        history.repeats = tape.as_ref().zip(earlier).is_some_and(|(now, then)| now.repeats(&then));
        history.tape = tape;
        Ok(false)
    }

    /// Whether a graph could stand for the closure, and did.
    #[inline]
    fn launch_graph(&self, history: &mut History) -> Result<bool> {
        let History { tape: Some(tape), repeats: true, graph } = history else { return Ok(false) };
        // A capture of the user's own gets the calls themselves.
        if self.queue.turn()?.capture.is_some() {
            return Ok(false);
        }
        let graph = match graph {
            Some(graph) => graph,
            None => graph.insert(self.instantiate(tape)?),
        };
        let turn = self.queue.turn()?;
        // No other call's launches may be parted, since they share the scratch.
        let _cache = lock(&self.cache);
        let mut seen = self.queue.witness.lock();
        if seen.loans != tape.loans {
            return Ok(false);
        }
        seen.interrupt();
        // SAFETY: the graph keeps its buffers, which are this queue's, and have been on no other stream since the closure
        // borrowed them. A loan from now on waits for this launch. No kernel counts on what an operand holds.
        unsafe { sys::cuGraphLaunch(graph.executable, turn.stream()) }.doing("launch a graph")?;
        Ok(true)
    }

    /// The kernel of a tape's launch, made to overlap its neighbours. Only in a graph is it known that the next is
    /// ours, and will wait, and what those ahead write.
    #[inline]
    fn overlapping(&self, tape: &Tape, index: usize) -> Result<Arc<Module>> {
        let noted = &tape.launches[index];
        let kernel = lock(&self.cache).kernel_of(&noted.module).filter(|_| self.overlaps);
        let Some(kernel) = kernel else { return Ok(noted.module.clone()) };
        let is_followed = index + 1 < tape.launches.len();
        let is_settled = |argument| tape.is_settled(noted, argument);
        let early_operands = kernel.early_operands(&noted.launch, &self.target, &is_settled);
        self.module_of(&Kernel { is_followed, early_operands, ..Kernel::clone(&kernel) })
    }

    #[inline]
    fn instantiate(&self, tape: &Tape) -> Result<Graph> {
        let mut modules = Vec::new();
        for index in 0..tape.launches.len() {
            modules.push(self.overlapping(tape, index)?);
        }
        let workspace = Allocation::new(&self.queue, tape.workspace_bytes as usize, 1, "replay")?;
        let unseen = IdleStream::new(self.queue.context())?;
        let unseen_queue = Queue::new(self.queue.driver, unseen.stream.clone())?;
        let turn = unseen_queue.turn()?;
        let launch =
            |(Noted { launch, arguments, in_workspace, .. }, module): (&Noted, &Arc<Module>)| {
                let mut arguments = arguments.clone();
                for &at in in_workspace {
                    arguments[at] = arguments[at].wrapping_add(workspace.address);
                }
                // SAFETY: a call made this launch, on memory that the graph will keep. Only the workspace is another.
                unsafe { module.launch(&turn, launch, &mut arguments, self.overlaps) }
            };
        let (mut captured, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is live, its capture is always ended, and the graph that gives is destroyed once.
        beside_captures(|| unsafe {
            let relaxed = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
            sys::cuStreamBeginCapture_v2(turn.stream(), relaxed).doing("capture a graph")?;
            let launched = tape.launches.iter().zip(&modules).try_for_each(launch);
            let ended = sys::cuStreamEndCapture(turn.stream(), &mut captured);
            let outcome = launched.and(ended.doing("capture a graph")).and_then(|()| {
                sys::cuGraphInstantiateWithFlags(&mut executable, captured, 0)
                    .doing("instantiate a graph")
            });
            if !captured.is_null() {
                sys::cuGraphDestroy(captured);
            }
            outcome
        })?;
        let modules = modules.into_iter().map(|module| module as Resource);
        let buffers = tape.buffers.iter().chain([&workspace]).map(|each| each.clone() as Resource);
        let resources = modules.chain(buffers).listed();
        Ok(Graph { executable, queue: self.queue.clone(), resources })
    }
}
