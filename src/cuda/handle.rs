//! The memory behind a view, and the ordering of a call with the stream that the memory belongs to.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};

use cudarc::driver::{CudaContext, CudaEvent, CudaStream, SyncOnDrop};

use super::buffer::Allocation;
use super::driver::Doing;
use super::queue::{Queue, lock};
use crate::{Error, Result};

/// One of cudarc's slices or views, whatever its element type.
pub trait Foreign {
    fn stream(&self) -> &Arc<CudaStream>;
    fn read<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>);
    fn write<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>);
}

/// Each pointer is valid for as long as the view that holds the handle borrows its target.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(feature = "cudarc-019"),
    allow(dead_code, reason = "`interop` makes the other handles")
)]
pub enum Handle {
    Owned(NonNull<Arc<Allocation>>),
    Foreign(NonNull<dyn Foreign>),
    /// The same, of one side of a split: another thread may have a handle to the same slice.
    Split(NonNull<dyn Foreign>),
    /// An address in this context, whose user orders it with the caller's stream.
    Raw(u64, NonNull<CudaContext>),
    /// Of an operand that has no memory.
    Nowhere,
}

// SAFETY: a handle stands for a reference to a `Send + Sync` value, and its view enforces the borrow.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// The stream that all work on a piece of memory is ordered with.
#[derive(Clone, Copy)]
pub enum Home<'a> {
    Queue(&'a Queue),
    Stream(&'a CudaStream),
}

impl Handle {
    /// The memory's home, unless that is `caller`.
    ///
    /// # Safety
    /// The handle is valid for `'a`, here and in the methods below.
    pub unsafe fn other_home<'a>(self, caller: &Queue) -> Result<Option<Home<'a>>> {
        // SAFETY: the caller's promise.
        let (context, home) = unsafe {
            match self {
                Handle::Owned(allocation) => {
                    let queue = &*allocation.as_ref().queue;
                    (
                        &**queue.context(),
                        (!std::ptr::eq(queue, caller)).then_some(Home::Queue(queue)),
                    )
                }
                Handle::Foreign(memory) | Handle::Split(memory) => {
                    let stream = memory.as_ref().stream();
                    (&**stream.context(), (!caller.runs_on(stream)).then_some(Home::Stream(stream)))
                }
                Handle::Raw(_, context) => (context.as_ref(), None),
                Handle::Nowhere => return Ok(None),
            }
        };
        if context.cu_ctx() != caller.context().cu_ctx() {
            return Err(Error::ForeignMemory {
                owner: context.ordinal(),
                caller: caller.context().ordinal(),
            });
        }
        Ok(home)
    }

    /// The address. cudarc makes `stream` wait for the memory's events, and records them when the guard drops.
    ///
    /// # Safety
    /// With `write`, the handle comes from an exclusive borrow, and has no other guard.
    pub unsafe fn acquire(self, stream: &CudaStream, write: bool) -> (u64, SyncOnDrop<'_>) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Handle::Owned(allocation) => {
                    (allocation.as_ref().address, SyncOnDrop::Record(None))
                }
                Handle::Foreign(mut memory) | Handle::Split(mut memory) if write => {
                    memory.as_mut().write(stream)
                }
                Handle::Foreign(memory) | Handle::Split(memory) => memory.as_ref().read(stream),
                Handle::Raw(address, _) => (address, SyncOnDrop::Record(None)),
                Handle::Nowhere => (0, SyncOnDrop::Record(None)),
            }
        }
    }

    /// What a graph must keep alive, if the memory is ours to keep.
    ///
    /// # Safety
    /// The handle is valid.
    pub unsafe fn allocation(self) -> Option<Arc<Allocation>> {
        let Handle::Owned(allocation) = self else { return None };
        // SAFETY: the caller's promise.
        Some(unsafe { allocation.as_ref() }.clone())
    }

    pub fn is_same(self, other: Handle) -> bool {
        match (self, other) {
            (Handle::Owned(a), Handle::Owned(b)) => a == b,
            (Handle::Raw(a, _), Handle::Raw(b, _)) => a == b,
            _ => self.same_foreign(other),
        }
    }

    pub fn same_foreign(self, other: Handle) -> bool {
        use Handle::{Foreign, Split};
        matches!((self, other), (Foreign(a) | Split(a), Foreign(b) | Split(b)) if std::ptr::addr_eq(a.as_ptr(), b.as_ptr()))
    }

    pub fn split(self) -> Handle {
        if let Handle::Foreign(memory) = self { Handle::Split(memory) } else { self }
    }

    /// cudarc wants `&mut` to a slice that is written, so the sides of a split must take turns with it.
    pub fn exclude_other_halves(handles: &[Handle]) -> Option<MutexGuard<'static, ()>> {
        static TURN: Mutex<()> = Mutex::new(());
        handles.iter().any(|handle| matches!(handle, Handle::Split(_))).then(|| lock(&TURN))
    }
}

impl Home<'_> {
    /// Makes `later` wait for the work queued here so far. A capture orders only its own calls, so it is left alone.
    pub fn precede(self, later: Home<'_>, asker: &Queue) -> Result<()> {
        let streams = [self.stream(), later.stream()];
        if streams.iter().any(|stream| asker.is_captured(stream)) {
            return Ok(());
        }
        // An event on the default stream would invalidate the capture that blocks it.
        for stream in streams {
            asker.capture_of(stream).doing("order two streams")?;
        }
        // One turn at a time, so that two devices that use each other's buffers cannot deadlock.
        let event: CudaEvent =
            self.in_turn(|stream| stream.record_event(None).doing("order two streams"))?;
        later.in_turn(|stream| stream.wait(&event).doing("order two streams"))
    }

    fn stream(&self) -> &CudaStream {
        match self {
            Home::Queue(queue) => &queue.stream,
            Home::Stream(stream) => stream,
        }
    }

    fn in_turn<T>(self, work: impl FnOnce(&CudaStream) -> Result<T>) -> Result<T> {
        let _turn = if let Home::Queue(queue) = self { Some(queue.turn()?) } else { None };
        work(self.stream())
    }
}
