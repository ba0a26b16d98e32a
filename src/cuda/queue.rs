//! A stream, used in an order that holds across threads.

use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::{self, CUstreamCaptureStatus};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream};

use super::driver::{Doing, Driver, beside_captures};
use super::graph::Capture;
use crate::{Error, Result};

/// One handle, but a different stream in each thread.
const PER_THREAD_STREAM: usize = 2;

pub struct Queue {
    pub driver: &'static Driver,
    pub stream: Arc<CudaStream>,
    /// On the per-thread stream: the end of the last turn, which the next waits for.
    last_turn: Option<Mutex<CudaEvent>>,
}

/// Work queued in a turn follows that of every earlier turn.
pub struct Turn<'a> {
    pub queue: &'a Queue,
    pub capture: Option<Capture>,
    last_turn: Option<MutexGuard<'a, CudaEvent>>,
}

/// No lock here guards an invariant that a panic could break.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Queue {
    pub fn new(driver: &'static Driver, stream: Arc<CudaStream>) -> Result<Self> {
        let per_thread = stream.cu_stream() as usize == PER_THREAD_STREAM;
        let last_turn = per_thread
            .then(|| stream.context().new_event(None))
            .transpose()
            .doing("create an event")?;
        Ok(Queue { driver, stream, last_turn: last_turn.map(Mutex::new) })
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        self.stream.context()
    }

    pub fn runs_on(&self, stream: &CudaStream) -> bool {
        self.stream.cu_stream() == stream.cu_stream()
    }

    pub fn turn(&self) -> Result<Turn<'_>> {
        self.context().bind_to_thread().doing("bind the context")?;
        let capture = self.capture_of(&self.stream)?;
        let last_turn = self.last_turn.as_ref().filter(|_| capture.is_none()).map(lock);
        if let Some(event) = &last_turn {
            self.stream.wait(event).doing("order the threads' streams")?;
        }
        Ok(Turn { queue: self, capture, last_turn })
    }

    /// A turn for a call that a graph cannot hold.
    pub fn uncaptured_turn(&self, call: &'static str) -> Result<Turn<'_>> {
        let turn = self.turn()?;
        if turn.capture.is_some() { Err(Error::Capturing { call }) } else { Ok(turn) }
    }

    /// Orders a user's work on `stream`, from now until the guard drops, with this queue's.
    #[cfg(feature = "cudarc-019")]
    pub fn lend<'a>(&self, stream: &'a CudaStream) -> cudarc::driver::SyncOnDrop<'a> {
        use cudarc::driver::SyncOnDrop;
        let captured = |stream| matches!(self.capture_of(stream), Ok(Some(_)));
        if (self.runs_on(stream) && self.last_turn.is_none())
            || captured(stream)
            || captured(&self.stream)
        {
            return SyncOnDrop::Record(None);
        }
        // cudarc reports a failure at the next call; a turn fails only where every call does.
        let _turn = self.turn();
        stream.context().record_err(stream.join(&self.stream));
        SyncOnDrop::sync_stream(stream)
    }

    pub fn capture_of(&self, stream: &CudaStream) -> Result<Option<Capture>> {
        let (mut status, mut graph) =
            (CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE, ptr::null_mut());
        let get = self.driver.stream_get_capture_info;
        // SAFETY: the stream is live, and each output is a local or, where optional, null.
        unsafe {
            get(
                stream.cu_stream(),
                &mut status,
                ptr::null_mut(),
                &mut graph,
                ptr::null_mut(),
                ptr::null_mut(),
            )
        }
        .doing("ask whether the stream is captured")?;
        Ok((status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
            .then_some(Capture(graph)))
    }
}

impl Turn<'_> {
    pub fn stream(&self) -> sys::CUstream {
        self.queue.stream.cu_stream()
    }

    /// Ends the turn and waits for its work, without holding other threads up.
    pub fn finish(self) -> Result<()> {
        let queue = self.queue;
        drop(self);
        beside_captures(|| queue.stream.synchronize()).doing("finish the stream's work")
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(event) = &self.last_turn {
            // cudarc reports this at the next call.
            self.queue.context().record_err(event.record(&self.queue.stream));
        }
    }
}
