//! Letting go of what queued work may still use, also while a capture holds the stream.

use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::graph::Resource;
use super::queue::{BLOCKED, INVALIDATED, Queue, Turn, lock};

/// What could not be freed when it was let go: a graph's callback may not call the driver, and a captured stream cannot free.
static RELEASED: Mutex<Vec<Resource>> = Mutex::new(Vec::new());
/// Whether there is any, which each launch can ask without taking the lock. It changes only under the lock.
static IS_ANY_RELEASED: AtomicBool = AtomicBool::new(false);

pub fn free_later(resource: Resource) {
    let mut released = lock(&RELEASED);
    released.push(resource);
    IS_ANY_RELEASED.store(true, Relaxed);
}

/// Frees what is waiting to be. Freeing takes a turn, so the caller must not hold one.
pub fn free_released() {
    let mut waiting = lock(&RELEASED);
    IS_ANY_RELEASED.store(false, Relaxed);
    let released = take(&mut *waiting);
    // In this order, since what cannot be freed yet comes back to the list.
    drop(waiting);
    drop(released);
}

/// The same, unless a capture holds the queue. Then its own memory must wait, and may yet be used again.
pub fn free_released_unless_captured(queue: &Queue) {
    if IS_ANY_RELEASED.load(Relaxed) && !queue.is_captured(&queue.stream) {
        free_released();
    }
}

/// A turn in which to free. If a capture is in the way there is none, and the value of `again` is dropped later.
pub fn turn_or_later<T: Send + Sync + 'static>(
    queue: &Queue,
    again: impl FnOnce() -> T,
) -> Option<Turn<'_>> {
    match queue.quiet_turn() {
        Ok(turn) if turn.capture.is_none() => Some(turn),
        Ok(_) | Err(INVALIDATED | BLOCKED) => {
            free_later(Arc::new(again()));
            None
        }
        // A context that cannot be used any more runs nothing, and takes its memory with it.
        Err(_) => None,
    }
}

/// Drops `resources` once the work queued so far has run. The caller must not hold a turn.
pub fn retire(queue: &Arc<Queue>, resources: Vec<Resource>) {
    drop(Retired { queue: queue.clone(), resources });
}

struct Retired {
    queue: Arc<Queue>,
    resources: Vec<Resource>,
}

impl Drop for Retired {
    fn drop(&mut self) {
        let again = || Retired { queue: self.queue.clone(), resources: take(&mut self.resources) };
        if let Some(turn) = turn_or_later(&self.queue, again) {
            // A fault in the work stays with the context, whose next call reports it.
            let _ = turn.finish();
        }
    }
}
