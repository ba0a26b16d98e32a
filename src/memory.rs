//! Memory that a view can borrow, and the sealed face of a back end.

use crate::Result;
use crate::plan::Job;

/// What a back end does behind `Device`. Unnameable outside the crate, which seals `Device`.
pub trait Backend: Send + Sync + 'static {
    /// Where a buffer starts, and whatever else the back end must know of it.
    type Handle: Copy + Send + Sync;

    /// Runs `job`, or queues it.
    ///
    /// # Safety
    /// 1. Each handle is live, and holds the job's element type at every place its description names.
    /// 2. The destination names no place twice, and nothing else reads or writes those places.
    /// 3. The source shares no place with the destination, unless both handles and descriptions are equal.
    unsafe fn run(
        &self,
        job: &Job<'_>,
        source: Self::Handle,
        destination: Self::Handle,
    ) -> Result<()>;

    /// Runs a job whose destination has rank 0, and waits for the bytes of its one element.
    ///
    /// # Safety
    /// As [`Backend::run`], for the source.
    unsafe fn run_to_host(&self, job: &Job<'_>, source: Self::Handle) -> Result<[u8; 16]>;
}

/// A buffer's start, and its length in elements. Unnameable outside the crate.
pub struct Region<D: Backend> {
    pub handle: D::Handle,
    pub len: usize,
}

/// Seals the buffer traits.
pub trait Sealed {}

/// Memory that a `View` can read.
pub trait Buffer: Sealed {
    /// The device that can reach it.
    type Device: Backend;
    /// The type of its elements.
    type Element;

    #[doc(hidden)]
    fn region(&self) -> Region<Self::Device>;
}

/// Memory that a `ViewMut` can write.
pub trait BufferMut: Buffer {
    #[doc(hidden)]
    fn region_mut(&mut self) -> Region<Self::Device>;
}
