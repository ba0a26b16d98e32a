//! A stream, used in an order that holds across threads.

use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::{self, CUresult, CUstreamCaptureStatus};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DriverError, result};

use super::driver::{Doing, Driver, beside_captures, bind};
use super::graph::Capture;
use super::tape::Witness;
use crate::{Error, Result};

/// One handle, but a different stream in each thread.
const PER_THREAD_STREAM: usize = 2;
/// The stream's capture has failed, and has yet to be ended. It has no graph.
pub const INVALIDATED: DriverError = DriverError(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
/// The stream is the default one, which cannot be used while a blocking stream is captured.
pub const BLOCKED: DriverError = DriverError(CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);

pub struct Queue {
    pub driver: &'static Driver,
    pub stream: Arc<CudaStream>,
    pub witness: Witness,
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
        Ok(Queue {
            driver,
            stream,
            witness: Witness::default(),
            last_turn: last_turn.map(Mutex::new),
        })
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        self.stream.context()
    }

    pub fn runs_on(&self, stream: &CudaStream) -> bool {
        self.stream.cu_stream() == stream.cu_stream()
    }

    /// A turn for a user's call, which reports the error that cudarc has recorded, if there is one.
    pub fn turn(&self) -> Result<Turn<'_>> {
        self.context().check_err().doing("do earlier work")?;
        self.quiet_turn().doing("use the stream")
    }

    /// A turn for a call that a graph cannot hold.
    pub fn uncaptured_turn(&self, call: &'static str) -> Result<Turn<'_>> {
        self.witness.lock().interrupt();
        self.context().check_err().doing("do earlier work")?;
        match self.quiet_turn() {
            Ok(Turn { capture: Some(_), .. }) | Err(INVALIDATED) => Err(Error::Capturing { call }),
            turn => turn.doing("use the stream"),
        }
    }

    /// A turn for code that can report nothing: an error that cudarc has recorded neither stops it nor is lost.
    pub fn quiet_turn(&self) -> Result<Turn<'_>, DriverError> {
        bind(self.context())?;
        let capture = self.capture_of(&self.stream)?;
        let last_turn = self.last_turn.as_ref().filter(|_| capture.is_none()).map(lock);
        if let Some(event) = &last_turn {
            let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
            // SAFETY: the stream and the event are live.
            unsafe {
                result::stream::wait_event(self.stream.cu_stream(), event.cu_event(), flags)
            }?;
        }
        Ok(Turn { queue: self, capture, last_turn })
    }

    /// Waits for the work that this thread's turns have queued.
    pub fn wait(&self) -> Result<()> {
        bind(self.context()).doing("bind the context")?;
        // SAFETY: the stream is live.
        beside_captures(|| unsafe { result::stream::synchronize(self.stream.cu_stream()) })
            .doing("finish the stream's work")
    }

    /// Orders a user's work on `stream`, from now until the guard drops, with this queue's.
    #[cfg(feature = "cudarc-019")]
    pub fn lend<'a>(&self, stream: &'a CudaStream) -> cudarc::driver::SyncOnDrop<'a> {
        use cudarc::driver::SyncOnDrop;
        if self.runs_on(stream) && self.last_turn.is_none() {
            self.witness.lock().interrupt();
            return SyncOnDrop::Record(None);
        }
        self.witness.note_loan();
        if self.is_captured(stream) || self.is_captured(&self.stream) {
            return SyncOnDrop::Record(None);
        }
        // cudarc reports a failure at the next call.
        stream.context().record_err(self.quiet_turn().and_then(|_turn| stream.join(&self.stream)));
        SyncOnDrop::sync_stream(stream)
    }

    /// Whether a capture of `stream` has begun and not ended, be it still valid or not.
    pub fn is_captured(&self, stream: &CudaStream) -> bool {
        matches!(self.capture_of(stream), Ok(Some(_)) | Err(INVALIDATED))
    }

    pub fn capture_of(&self, stream: &CudaStream) -> Result<Option<Capture>, DriverError> {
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
        .result()?;
        match status {
            CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE => Ok(None),
            CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE => Ok(Some(Capture(graph))),
            CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_INVALIDATED => Err(INVALIDATED),
        }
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
        queue.wait()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(event) = &self.last_turn {
            // SAFETY: the stream and the event are live, and the turn has bound their context.
            let recorded = unsafe { result::event::record(event.cu_event(), self.stream()) };
            // cudarc reports this at the next call.
            self.queue.context().record_err(recorded);
        }
    }
}
