//! cudarc's streams and memory.
//!
//! - A [`CudaSlice`], a [`CudaView`] or a [`CudaViewMut`] goes to [`View::new`] or [`ViewMut::new`] as it is.
//! - A [`CudaBuffer`] or a [`Tensor`] is a kernel argument, and has [`DevicePtr`] and [`DevicePtrMut`] for copies and for
//!   cuBLAS or NCCL. cudarc sees a tensor's whole buffer, and nothing of its layout.
//! - [`CudaExt`] adopts a stream, and lends out tilex's own.

use std::ptr::NonNull;
use std::sync::Arc;

pub use cudarc;
use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut,
    DeviceSlice, LaunchArgs, PushKernelArg, SyncOnDrop,
};

use crate::cuda::handle::{Foreign, Handle};
use crate::memory::{Region, Sealed};
use crate::plan::gpu::target::allocation_bytes;
use crate::{
    Buffer, BufferMut, Cuda, CudaBuffer, Element, IntoLayout, Layout, Result, Tensor, View, ViewMut,
};

/// The methods of [`Cuda`] that name cudarc's types.
pub trait CudaExt: Sealed + Sized {
    /// A device that queues its work on `stream`. The default and the per-thread streams serve too.
    fn from_stream(stream: Arc<CudaStream>) -> Result<Self>;

    /// The stream that calls are queued on: for your own kernels, or to capture a graph.
    fn stream(&self) -> &Arc<CudaStream>;
}

impl Sealed for Cuda {}

impl CudaExt for Cuda {
    fn from_stream(stream: Arc<CudaStream>) -> Result<Self> {
        Cuda::on_stream(stream)
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.cuda_stream()
    }
}

/// Views `len` elements at a device address.
///
/// # Safety
/// For `'a`, and until the work queued through the view has run:
/// 1. The elements are one live, initialised allocation of `context`.
/// 2. Nothing writes the elements that `layout` names.
/// 3. Earlier writes are ordered before the stream of each [`Cuda`] that uses the view.
pub unsafe fn view_from_raw<'a, T: Element, L: Layout>(
    context: &'a CudaContext,
    address: u64,
    len: usize,
    layout: impl IntoLayout<Layout = L>,
) -> Result<View<'a, Cuda, T, L>> {
    // SAFETY: the caller's promise.
    unsafe { View::from_region(raw_region::<T>(context, address, len)?, 0, layout.into_layout()?) }
}

/// Views `len` elements at a device address, to write them.
///
/// # Safety
/// As [`view_from_raw`], and nothing else reads the elements that `layout` names either.
pub unsafe fn view_mut_from_raw<'a, T: Element, L: Layout>(
    context: &'a CudaContext,
    address: u64,
    len: usize,
    layout: impl IntoLayout<Layout = L>,
) -> Result<ViewMut<'a, Cuda, T, L>> {
    // SAFETY: the caller's promise.
    unsafe {
        ViewMut::from_region(raw_region::<T>(context, address, len)?, 0, layout.into_layout()?)
    }
}

fn raw_region<T>(context: &CudaContext, address: u64, len: usize) -> Result<Region<Cuda>> {
    allocation_bytes(len, size_of::<T>())?;
    Ok(Region { handle: Handle::Raw(address, NonNull::from(context)), len })
}

fn foreign_region<'a>(memory: NonNull<dyn Foreign + 'a>, len: usize) -> Region<Cuda> {
    // SAFETY: only the lifetime changes, and the view that gets the handle carries it.
    let memory =
        unsafe { std::mem::transmute::<NonNull<dyn Foreign + 'a>, NonNull<dyn Foreign>>(memory) };
    Region { handle: Handle::Foreign(memory), len }
}

macro_rules! readable {
    ($($memory:ty, $write:ident;)*) => {$(
        impl<T: Element> Foreign for $memory {
            fn stream(&self) -> &Arc<CudaStream> {
                DeviceSlice::stream(self)
            }

            fn read<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                self.device_ptr(stream)
            }

            fn write<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                self.$write(stream)
            }
        }

        impl<T: Element> Sealed for $memory {}

        impl<T: Element> Buffer for $memory {
            type Device = Cuda;
            type Element = T;

            fn region(&self) -> Region<Cuda> {
                foreign_region(NonNull::from(self as &dyn Foreign), self.len())
            }
        }
    )*};
}

// A `CudaView` is no `BufferMut`, so its `write` is never called.
readable! {
    CudaSlice<T>, device_ptr_mut;
    CudaViewMut<'_, T>, device_ptr_mut;
    CudaView<'_, T>, device_ptr;
}

macro_rules! writable {
    ($($memory:ty),*) => {$(
        impl<T: Element> BufferMut for $memory {
            fn region_mut(&mut self) -> Region<Cuda> {
                let len = self.len();
                foreign_region(NonNull::from(self as &mut dyn Foreign), len)
            }
        }
    )*};
}

writable!(CudaSlice<T>, CudaViewMut<'_, T>);

impl<T> DeviceSlice<T> for CudaBuffer<T> {
    fn len(&self) -> usize {
        CudaBuffer::len(self)
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.allocation.queue.stream
    }
}

/// On a stream other than the buffer's own, the guard waits for that stream when it drops.
impl<T> DevicePtr<T> for CudaBuffer<T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        (self.allocation.address, self.allocation.queue.lend(stream))
    }
}

impl<T> DevicePtrMut<T> for CudaBuffer<T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.device_ptr(stream)
    }
}

/// Passes the buffer's address. Launch on the buffer's own stream, or order the two streams yourself.
// SAFETY: the argument is a device pointer, stored in the buffer, which outlives the launch.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b CudaBuffer<T>> for LaunchArgs<'a> {
    fn arg(&mut self, buffer: &'b CudaBuffer<T>) -> &mut Self {
        buffer.allocation.queue.witness.lock().interrupt();
        self.arg(&buffer.allocation.address)
    }
}

// SAFETY: as above.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b mut CudaBuffer<T>> for LaunchArgs<'a> {
    fn arg(&mut self, buffer: &'b mut CudaBuffer<T>) -> &mut Self {
        self.arg(&*buffer)
    }
}

impl<T: Element, L: Layout> DeviceSlice<T> for Tensor<Cuda, T, L> {
    fn len(&self) -> usize {
        self.buffer().len()
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.buffer().stream()
    }
}

impl<T: Element, L: Layout> DevicePtr<T> for Tensor<Cuda, T, L> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.buffer().device_ptr(stream)
    }
}

impl<T: Element, L: Layout> DevicePtrMut<T> for Tensor<Cuda, T, L> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.buffer().device_ptr(stream)
    }
}

// SAFETY: as for the tensor's buffer.
unsafe impl<'a, 'b: 'a, T: Element, L: Layout> PushKernelArg<&'b Tensor<Cuda, T, L>>
    for LaunchArgs<'a>
{
    fn arg(&mut self, tensor: &'b Tensor<Cuda, T, L>) -> &mut Self {
        self.arg(tensor.buffer())
    }
}

// SAFETY: as above.
unsafe impl<'a, 'b: 'a, T: Element, L: Layout> PushKernelArg<&'b mut Tensor<Cuda, T, L>>
    for LaunchArgs<'a>
{
    fn arg(&mut self, tensor: &'b mut Tensor<Cuda, T, L>) -> &mut Self {
        self.arg(&*tensor)
    }
}
