//! Planning calls with no GPU.

mod explanation;
#[cfg(feature = "cuda")]
pub(crate) mod ranges;
#[cfg(all(test, feature = "cuda"))]
mod ranges_tests;

use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

pub use self::explanation::Explanation;
use crate::memory::{Backend, Region, Returned, Sealed};
use crate::plan::gpu::builder::Plans;
pub use crate::plan::gpu::kernel::Skeleton;
use crate::plan::gpu::target::Target;
use crate::plan::{Job, gpu};
use crate::{Buffer, BufferMut, Device, Element, Error, Result};

/// Tells how each of `calls` would run on an H100. It needs no GPU.
///
/// ```
/// use tilex::{Const, Device, RowMajor, Skeleton, View, op};
///
/// let calls = tilex::explain(|device| {
///     let x = device.zeros::<f32>(1 << 30)?;
///     device.reduce(op::Sum, View::new(&x, RowMajor::new((1 << 20, Const::<1024>)))?)
/// })?;
/// assert_eq!((calls[0].skeleton(), calls[0].lanes()), (Skeleton::InnerReduce, 4));
/// println!("{}", calls[0]);
/// # Ok::<(), tilex::Error>(())
/// ```
pub fn explain<T>(calls: impl FnOnce(&DryRun) -> Result<T>) -> Result<Vec<Explanation>> {
    explain_for((9, 0), 132, calls)
}

/// As [`explain`], for a GPU of this compute capability and number of multiprocessors.
pub fn explain_for<T>(
    capability: (u32, u32),
    multiprocessors: u32,
    calls: impl FnOnce(&DryRun) -> Result<T>,
) -> Result<Vec<Explanation>> {
    DryRun::record(Target::new(capability, multiprocessors)?, calls)
}

/// The device that [`explain`] lends out. It checks and plans each call as a GPU would, and runs none.
///
/// Its buffers take no memory and are aligned. Whatever is read from it is zero.
#[derive(Debug)]
pub struct DryRun {
    target: Target,
    calls: Mutex<Vec<Explanation>>,
}

/// A buffer that is only a length.
#[derive(Debug)]
pub struct DryBuffer<T> {
    len: usize,
    element: PhantomData<T>,
}

impl DryRun {
    pub(crate) fn record<T>(
        target: Target,
        calls: impl FnOnce(&DryRun) -> Result<T>,
    ) -> Result<Vec<Explanation>> {
        let device = DryRun { target, calls: Mutex::default() };
        calls(&device)?;
        Ok(device.calls.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn note(&self, job: &Job<'_>) {
        let phases: Vec<u8> =
            job.ports.iter().map(|port| gpu::phase(port, gpu::position(port, 0))).collect();
        let mut plans = Plans::default();
        gpu::plan(job, &self.target, &phases, &mut plans);
        self.calls
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(Explanation::new(plans.launches()));
    }
}

impl Backend for DryRun {
    type Handle = ();

    unsafe fn run(&self, job: &Job<'_>, _: &[()]) -> Result<()> {
        self.note(job);
        Ok(())
    }

    unsafe fn run_to_host(&self, job: &Job<'_>, _: &[()]) -> Result<Returned> {
        self.note(job);
        Ok(Returned::default())
    }
}

impl Device for DryRun {
    type Buffer<T: Element> = DryBuffer<T>;

    fn upload<T: Element>(&self, host: &[T]) -> Result<DryBuffer<T>> {
        self.zeros(host.len())
    }

    fn zeros<T: Element>(&self, len: usize) -> Result<DryBuffer<T>> {
        gpu::target::allocation_bytes(len, size_of::<T>())
            .map(|_| DryBuffer { len, element: PhantomData })
    }

    fn download<T: Element>(&self, buffer: &DryBuffer<T>) -> Result<Vec<T>> {
        let (mut host, len) = (Vec::new(), buffer.len);
        host.try_reserve_exact(len)
            .map_err(|_| Error::OutOfMemory { len, element_size: size_of::<T>() })?;
        host.resize(len, T::default());
        Ok(host)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

impl<T: Element> Sealed for DryBuffer<T> {}

impl<T: Element> Buffer for DryBuffer<T> {
    type Device = DryRun;
    type Element = T;

    fn region(&self) -> Region<DryRun> {
        Region { handle: (), len: self.len }
    }
}

impl<T: Element> BufferMut for DryBuffer<T> {
    fn region_mut(&mut self) -> Region<DryRun> {
        self.region()
    }
}
