//! Shares tasks with rayon's threads.
//!
//! A thread that waits in `rayon::join` runs other jobs meanwhile, which may be whole calls that wait in
//! turn, until the stack overflows. So here the caller does the tasks itself, idle threads may help, and
//! the caller then waits, running nothing, for those tasks alone that a helper has begun.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

use crate::lean::Lean;

/// A helper's last task ends about when the caller's does, which is sooner than a sleeper would wake.
const SPINS: usize = 2000;

type Work<'a> = dyn Fn(usize) + Sync + 'a;

struct Tasks {
    /// It is live until every task is done.
    work: *const Work<'static>,
    count: usize,
    begun: AtomicUsize,
    done: AtomicUsize,
    caller: Thread,
}

// SAFETY: `work` is only called, and is `Sync`.
unsafe impl Send for Tasks {}
// SAFETY: as above.
unsafe impl Sync for Tasks {}

/// Counts a task as done even if it panics, so that the caller never waits for it.
struct Begun<'a>(&'a Tasks);

impl Drop for Begun<'_> {
    fn drop(&mut self) {
        self.0.done.fetch_add(1, Release);
    }
}

/// Keeps the caller, even one that unwinds, until no helper can reach its work.
struct Waiting<'a>(&'a Tasks);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let begun = self.0.begun.swap(self.0.count, Relaxed).min(self.0.count);
        let mut spins = 0..SPINS;
        while self.0.done.load(Acquire) < begun {
            if spins.next().is_some() { std::hint::spin_loop() } else { thread::park() }
        }
    }
}

/// Wakes the caller when a helper leaves.
struct Helping<'a>(&'a Tasks);

impl Drop for Helping<'_> {
    fn drop(&mut self) {
        self.0.caller.unpark();
    }
}

impl Tasks {
    fn drain(&self) {
        while let index = self.begun.fetch_add(1, Relaxed)
            && index < self.count
        {
            let _begun = Begun(self);
            // SAFETY: the caller of `share` waits for each task that has begun.
            unsafe { (*self.work)(index) };
        }
    }

    /// Each helper asks for the next ones, so a busy pool is left with one stale job and not with many.
    fn ask_for(self: &Arc<Self>, helpers: usize) {
        if helpers == 0 {
            return;
        }
        let tasks = Arc::clone(self);
        rayon_core::spawn(move || {
            if tasks.begun.load(Relaxed) < tasks.count {
                let _helping = Helping(&tasks);
                tasks.ask_for(helpers / 2);
                tasks.ask_for((helpers - 1) / 2);
                tasks.drain();
            }
        });
    }
}

/// Who may run the tasks that this thread shares.
#[derive(Clone, Copy)]
enum Rota {
    Anyone,
    /// They are cut into this many shifts.
    Shifts(usize),
    /// This thread does, since it is working that shift.
    Within(usize),
}

thread_local! {
    static ROTA: Cell<Rota> = const { Cell::new(Rota::Anyone) };
}

/// While it lives, the tasks that this thread shares are cut into a fixed number of *shifts*, each of which one thread
/// runs in order. So what a shift does, and in what order, does not depend on the number of threads.
pub struct Shifts {
    before: Rota,
}

impl Shifts {
    pub fn new(count: usize) -> Self {
        Shifts { before: ROTA.replace(Rota::Shifts(count)) }
    }
}

impl Drop for Shifts {
    fn drop(&mut self) {
        ROTA.set(self.before);
    }
}

/// The shift that this thread is working. What is not shared belongs to the first.
pub fn shift() -> usize {
    if let Rota::Within(shift) = ROTA.get() { shift } else { 0 }
}

/// The number of threads to cut work for.
pub fn count() -> usize {
    match ROTA.get() {
        Rota::Anyone => rayon_core::current_num_threads(),
        Rota::Shifts(shifts) => shifts,
        Rota::Within(_) => 1,
    }
}

/// Calls `work` once with each number below `count`.
pub fn share(count: usize, work: &Work<'_>) {
    match ROTA.get() {
        Rota::Anyone => share_freely(count, work),
        Rota::Shifts(shifts) if count > 1 => share_freely(shifts, &|shift| {
            let _within = Shifts { before: ROTA.replace(Rota::Within(shift)) };
            (shift * count / shifts..(shift + 1) * count / shifts).for_each(work);
        }),
        Rota::Shifts(_) | Rota::Within(_) => (0..count).for_each(work),
    }
}

fn share_freely(count: usize, work: &Work<'_>) {
    let threads = if count > 1 { rayon_core::current_num_threads().min(count) } else { 1 };
    if threads == 1 {
        return (0..count).for_each(work);
    }
    let tasks = Arc::new(Tasks {
        // SAFETY: only the lifetime changes, and `Waiting` outlasts every use.
        work: unsafe { std::mem::transmute::<*const Work<'_>, *const Work<'static>>(work) },
        count,
        begun: AtomicUsize::new(0),
        done: AtomicUsize::new(0),
        caller: thread::current(),
    });
    let _waiting = Waiting(&tasks);
    tasks.ask_for(threads - 1);
    tasks.drain();
}

/// Takes a lock, even one whose holder panicked: none of them guards a value that could be left half made.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that shares its cache lines with no other.
#[derive(Default)]
#[repr(align(128))]
pub struct Apart<T>(pub T);

/// A value for each thread of the current pool, and one for a caller from outside it.
pub struct PerThread<T>(Vec<Apart<Mutex<T>>>);

impl<T: Default> PerThread<T> {
    pub fn new(threads: usize) -> Self {
        PerThread((0..=threads).map(|_| Apart::default()).listed())
    }

    pub fn own(&self) -> MutexGuard<'_, T> {
        let index = rayon_core::current_thread_index().map_or(0, |index| index + 1);
        lock(&self.0[index % self.0.len()].0)
    }

    pub fn each(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().map(|slot| slot.0.get_mut().unwrap_or_else(PoisonError::into_inner))
    }
}
