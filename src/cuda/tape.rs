//! Notes the launches that a closure makes, and whatever else would make a graph of them differ from it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

use super::buffer::Allocation;
use super::cache::Ready;
use super::module::Module;
use super::queue::lock;
use crate::plan::gpu::bind::{Launch, Memory, Pointer};
use crate::plan::members;

/// That of each of a call's ports, unless it has no memory.
type Buffers = Vec<Option<Arc<Allocation>>>;

#[derive(Default)]
pub struct Tape {
    pub launches: Vec<Noted>,
    pub buffers: Vec<Arc<Allocation>>,
    /// The addresses of those that it writes.
    pub written: Vec<u64>,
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
    /// Those that lead into a buffer, each with that buffer's address.
    pub in_buffers: Vec<(usize, u64)>,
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

    /// Whether an argument of a launch leads into a buffer that no launch writes.
    pub fn is_settled(&self, noted: &Noted, argument: usize) -> bool {
        let buffer = noted.in_buffers.iter().find(|&&(own, _)| own == argument);
        buffer.is_some_and(|(_, address)| !self.written.contains(address))
    }

    fn add(&mut self, launches: &[Ready], workspace: u64, buffers: Buffers, written: u64) {
        let address = |port: usize| Some(buffers.get(port)?.as_ref()?.address);
        self.written.extend(members(written).filter_map(address));
        for Ready { module, binding } in launches {
            let Some(module) = module.clone() else { break };
            let (launch, mut arguments) = (binding.launch, binding.arguments.clone());
            let (mut in_workspace, mut in_buffers) = (Vec::new(), Vec::new());
            for &Pointer { argument, memory, .. } in &binding.pointers {
                match memory {
                    Memory::Port(port) => {
                        in_buffers.extend(address(port).map(|own| (argument, own)))
                    }
                    Memory::Scratch => {}
                    Memory::Workspace => {
                        in_workspace.push(argument);
                        arguments[argument] = arguments[argument].wrapping_sub(workspace);
                    }
                }
            }
            self.launches.push(Noted { module, launch, arguments, in_workspace, in_buffers });
            self.workspace_bytes = self.workspace_bytes.max(binding.workspace_bytes);
        }
        self.buffers.extend(buffers.into_iter().flatten());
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

    /// Notes a call that has been launched, and has `written` some ports. `buffers` gives `None` if a graph could not keep them all.
    pub fn note_call(
        &self,
        launches: &[Ready],
        workspace: u64,
        written: u64,
        buffers: impl FnOnce() -> Option<Buffers>,
    ) {
        let Some(running) = &mut self.lock().running else { return };
        // Nothing tells whether another thread's call is the closure's.
        match (running.thread == thread::current().id()).then(buffers).flatten() {
            Some(buffers) => running.tape.add(launches, workspace, buffers, written),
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
