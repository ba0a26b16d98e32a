//! Notes the launches that a closure makes, and whatever else would make a graph of them differ from it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

use super::buffer::Allocation;
use super::cache::Ready;
use super::module::Module;
use super::queue::lock;
use crate::lean::Lean;
use crate::plan::gpu::bind::{Launch, Memory};

#[derive(Default)]
pub struct Tape {
    pub launches: Vec<Noted>,
    pub buffers: Vec<Arc<Allocation>>,
    /// The most that any of its calls needs.
    pub workspace_bytes: i64,
    /// The queue's [`Seen::loans`] when it began.
    pub loans: u64,
}

pub struct Noted {
    pub module: Arc<Module>,
    pub launch: Launch,
    pub arguments: Vec<u64>,
    /// The arguments that count from the workspace's start, which moves from call to call.
    pub in_workspace: Vec<usize>,
}

impl Tape {
    /// A tape keeps its kernels and buffers, so no others can have had their addresses.
    pub fn repeats(&self, earlier: &Tape) -> bool {
        let is_same = |(a, b): (&Noted, &Noted)| {
            Arc::ptr_eq(&a.module, &b.module)
                && (a.launch, &a.arguments) == (b.launch, &b.arguments)
        };
        (self.loans, self.launches.len()) == (earlier.loans, earlier.launches.len())
            && self.launches.iter().zip(&earlier.launches).all(is_same)
    }

    fn add(&mut self, launches: &[Ready], workspace: u64) {
        for Ready { module, binding } in launches {
            let Some(module) = module.clone() else { break };
            let pointers = binding.pointers.iter();
            let in_workspace: Vec<usize> = pointers
                .filter(|pointer| matches!(pointer.memory, Memory::Workspace))
                .map(|pointer| pointer.argument)
                .listed();
            let mut arguments = binding.arguments.clone();
            in_workspace
                .iter()
                .for_each(|&at| arguments[at] = arguments[at].wrapping_sub(workspace));
            self.launches.push(Noted { module, launch: binding.launch, arguments, in_workspace });
            self.workspace_bytes = self.workspace_bytes.max(binding.workspace_bytes);
        }
    }
}

/// What a queue is told of its use. No other lock is taken while its own is held.
#[derive(Default)]
pub struct Witness(Mutex<Seen>);

#[derive(Default)]
pub struct Seen {
    /// How often another stream has been given one of the queue's buffers.
    ///
    /// A graph uses buffers that it has not borrowed, so only its place in the stream keeps it apart from their other
    /// uses. That is no guard against another stream. So after a loan, the closure must run and borrow them again.
    pub loans: u64,
    running: Option<Running>,
}

struct Running {
    tape: Tape,
    thread: ThreadId,
    is_whole: bool,
}

impl Seen {
    /// Something is being done that no tape can hold.
    pub fn interrupt(&mut self) {
        self.running.iter_mut().for_each(|running| running.is_whole = false);
    }
}

impl Witness {
    pub fn lock(&self) -> MutexGuard<'_, Seen> {
        lock(&self.0)
    }

    /// To be called before the other stream is made to wait for the queue.
    pub fn note_loan(&self) {
        let mut seen = self.lock();
        seen.loans += 1;
        seen.interrupt();
    }

    /// Notes a call that has been launched. `buffers` gives `None` if a graph could not keep them all.
    pub fn note_call(
        &self,
        launches: &[Ready],
        workspace: u64,
        buffers: impl FnOnce() -> Option<Vec<Arc<Allocation>>>,
    ) {
        let Some(running) = &mut self.lock().running else { return };
        // Nothing tells whether another thread's call is the closure's.
        match (running.thread == thread::current().id()).then(buffers).flatten() {
            Some(buffers) => {
                running.tape.buffers.extend(buffers);
                running.tape.add(launches, workspace);
            }
            None => running.is_whole = false,
        }
    }

    /// Runs `calls`, and gives their tape if that holds all that they did on the queue.
    pub fn watch<T>(&self, calls: impl FnOnce() -> T) -> (T, Option<Tape>) {
        let mut seen = self.lock();
        if seen.running.is_some() {
            seen.interrupt();
            drop(seen);
            return (calls(), None);
        }
        let tape = Tape { loans: seen.loans, ..Tape::default() };
        seen.running = Some(Running { tape, thread: thread::current().id(), is_whole: true });
        drop(seen);

        let stop_on_panic = Stop(self);
        let outcome = calls();
        std::mem::forget(stop_on_panic);
        (outcome, self.stop())
    }

    fn stop(&self) -> Option<Tape> {
        // To drop a tape may free buffers, which takes other locks.
        let running = self.lock().running.take();
        running.filter(|running| running.is_whole).map(|running| running.tape)
    }
}

struct Stop<'a>(&'a Witness);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}
