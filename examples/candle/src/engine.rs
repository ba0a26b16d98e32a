//! tilex's calls on candle's tensors. The input is read where it lies, whatever its strides and its type.

use candle_core::{DType, Error, Result, Storage, Tensor, WithDType};
use tilex::{AnyLayout, BufferMut, Converted, Cpu, Device, Element, View, ViewMut, bf16, f16};

/// A tensor of any of candle's types, which a formula sees as f32.
type Source<'a, D> = Converted<View<'a, D, f32, AnyLayout>>;

/// One call from a tensor to a dense view. It is a trait because a closure cannot be generic over the device.
trait Call {
    type Output: Output;

    fn run<D: Device>(
        &self,
        device: &D,
        source: Source<'_, D>,
        destination: ViewMut<'_, D, Self::Output, AnyLayout>,
    ) -> tilex::Result<()>;
}

/// An element type of both crates.
#[cfg(not(feature = "cuda"))]
trait Output: Element + WithDType {}
#[cfg(feature = "cuda")]
trait Output: Element + WithDType + gpu::Storable {}

impl Output for f32 {}
impl Output for f16 {}

struct AbsoluteMaximum<'a> {
    axes: &'a [usize],
}

impl Call for AbsoluteMaximum<'_> {
    type Output = f32;

    fn run<D: Device>(
        &self,
        device: &D,
        source: Source<'_, D>,
        destination: ViewMut<'_, D, f32, AnyLayout>,
    ) -> tilex::Result<()> {
        device.map_axes((source, destination), self.axes, |(x, y)| y.set(x.abs().max()))
    }
}

struct Repack;

impl Call for Repack {
    type Output = f16;

    fn run<D: Device>(
        &self,
        device: &D,
        source: Source<'_, D>,
        destination: ViewMut<'_, D, f16, AnyLayout>,
    ) -> tilex::Result<()> {
        device.map((source, destination), |(x, y)| y.set(x))
    }
}

/// The `Source` of a tensor, whose storage's method `$slice` lends its elements as one type.
macro_rules! source {
    ($tensor:ident, $storage:ident.$slice:ident) => {
        source!($tensor, $storage.$slice, U8: u8, U32: u32, I16: i16, I32: i32, I64: i64, BF16: bf16, F16: f16, F32: f32, F64: f64)
    };
    ($tensor:ident, $storage:ident.$slice:ident, $($name:ident: $type:ty),*) => {
        match $tensor.dtype() {
            $(DType::$name => View::new($storage.$slice::<$type>()?, convert($tensor.layout())?).map_err(Error::wrap)?.converted(),)*
            other => candle_core::bail!("this engine does not read {other:?}"),
        }
    };
}

/// Runs tilex on one of candle's devices. Keep it, since on a GPU it holds the compiled kernels.
pub struct Engine {
    device: candle_core::Device,
    #[cfg(feature = "cuda")]
    gpu: Option<tilex::Cuda>,
}

impl Engine {
    pub fn new(device: &candle_core::Device) -> Result<Self> {
        Ok(Engine {
            device: device.clone(),
            #[cfg(feature = "cuda")]
            gpu: device.as_cuda_device().ok().map(gpu::adopt).transpose()?,
        })
    }

    /// The largest magnitude over `axes`, as f32, in one pass.
    pub fn absolute_maximum(&self, tensor: &Tensor, axes: &[usize]) -> Result<Tensor> {
        let kept = (0..tensor.rank()).filter(|axis| !axes.contains(axis));
        let shape: Vec<usize> = kept.map(|axis| tensor.dims()[axis]).collect();
        self.apply(&AbsoluteMaximum { axes }, tensor, &shape)
    }

    /// A contiguous copy in f16, in one pass.
    pub fn repack(&self, tensor: &Tensor) -> Result<Tensor> {
        self.apply(&Repack, tensor, tensor.dims())
    }

    fn apply<C: Call>(&self, call: &C, tensor: &Tensor, shape: &[usize]) -> Result<Tensor> {
        if !tensor.device().same_device(&self.device) {
            candle_core::bail!("the tensor is on {:?}, not {:?}", tensor.device(), self.device);
        }
        let (storage, _) = tensor.storage_and_layout();
        let to = candle_core::Layout::contiguous(shape);
        let len = to.shape().elem_count();
        match &*storage {
            Storage::Cpu(storage) => {
                let mut output = vec![C::Output::default(); len];
                run(call, &Cpu::new(), source!(tensor, storage.as_slice), &mut output, &to)?;
                Tensor::from_vec(output, shape, &self.device)
            }
            #[cfg(feature = "cuda")]
            Storage::Cuda(storage) => {
                let gpu = self.gpu.as_ref().expect("an engine for a GPU has adopted its stream");
                let mut output = storage.device.alloc_zeros::<C::Output>(len)?;
                run(call, gpu, source!(tensor, storage.as_cuda_slice), &mut output, &to)?;
                Ok(gpu::tensor(output, shape, &storage.device))
            }
            _ => candle_core::bail!("tilex runs on the CPU and on CUDA, not on {:?}", self.device),
        }
    }
}

/// candle counts strides and offsets in elements, as tilex does.
fn convert(layout: &candle_core::Layout) -> Result<AnyLayout> {
    let strides: Vec<isize> = layout.stride().iter().map(|&stride| stride as isize).collect();
    AnyLayout::new(layout.dims(), &strides, layout.start_offset()).map_err(Error::wrap)
}

fn run<C: Call, D: Device>(
    call: &C,
    device: &D,
    source: Source<'_, D>,
    output: &mut impl BufferMut<Device = D, Element = C::Output>,
    to: &candle_core::Layout,
) -> Result<()> {
    let destination = ViewMut::new(output, convert(to)?).map_err(Error::wrap)?;
    call.run(device, source, destination).map_err(Error::wrap)
}

#[cfg(feature = "cuda")]
mod gpu {
    use candle_core::cuda::CudaDType;
    use candle_core::cuda::cudarc::driver::{CudaSlice, DeviceRepr, ValidAsZeroBits};
    use candle_core::op::BackpropOp;
    use candle_core::{CudaDevice, CudaStorage, Error, Result, Storage, Tensor};
    use tilex::Cuda;
    use tilex::interop::cudarc_019::CudaExt;

    pub trait Storable: CudaDType + DeviceRepr + ValidAsZeroBits {}

    impl<T: CudaDType + DeviceRepr + ValidAsZeroBits> Storable for T {}

    /// On candle's own stream, the two crates' calls run in order with no wait between them.
    pub fn adopt(device: &CudaDevice) -> Result<Cuda> {
        Cuda::from_stream(device.cuda_stream()).map_err(Error::wrap)
    }

    pub fn tensor(memory: CudaSlice<impl Storable>, shape: &[usize], on: &CudaDevice) -> Tensor {
        let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(memory, on.clone()));
        Tensor::from_storage(storage, shape, BackpropOp::none(), false)
    }
}
