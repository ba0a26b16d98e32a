use tilex::consts::U32;
use tilex::{AnyLayout, Const, Cpu, Cuda, Device, RowMajor, Strided, Tile, View, ViewMut, expr, op};

fn run<D: Device>(dev: &D, host: &[f32], rows: usize) -> tilex::Result<Vec<f32>> {
    let x = dev.upload(host)?;                                  // a D::Buffer<f32>: on Cpu, a Vec<f32>

    // An extent or a stride is a typenum number or Const<N> (baked into the kernel) or a usize (a kernel argument).
    let matrix = View::new(&x, RowMajor::new((rows, Const::<1056>)))?;
    let total: f32 = dev.reduce(op::Sum, matrix)?;              // to a host scalar; waits for the result

    let mut peaks = dev.zeros::<f32>(rows)?;                    // the destination has the kept axes, in order
    dev.reduce_axes(op::Max, matrix, [1], ViewMut::new(&mut peaks, RowMajor::new((rows,)))?)?;

    // A tile maps k, an element's row-major position in its shape, to an offset. `repeat` adds a leading axis.
    type Padded = Tile<(U32, U32), expr!(k / 32 * 33 + k % 32)>;
    let tiles = View::new(&x, Padded::new().repeat(rows, Const::<1056>))?;
    let mut dense = dev.zeros::<tilex::f16>(rows * 1024)?;
    let shape = (rows, Const::<32>, Const::<32>);
    dev.transform(op::Identity, tiles, ViewMut::new(&mut dense, RowMajor::new(shape))?)?;

    let columns = Strided::new((Const::<1056>, rows), (Const::<1>, Const::<1056>));
    let _ = dev.reduce(op::Min, View::new(&x, columns)?)?;

    // For ranks known only at run time: shape, signed strides, offset of the first element.
    // `specialized` bakes every entry in, and so gets the same kernel as the all-static type.
    let any = AnyLayout::new(&[rows, 1056], &[1056, 1], 0)?.specialized();
    let _ = (total, dev.reduce(op::Product, View::new(&x, &any)?)?);
    dev.download(&peaks)
}

fn main() -> tilex::Result<()> {
    let host = vec![1.0; 8 * 1056];
    let peaks = match Cuda::new(0) {                            // an error, never a panic, where there is no driver
        Ok(gpu) => run(&gpu, &host, 8)?,
        Err(_) => run(&Cpu::new(), &host, 8)?,
    };
    assert_eq!(peaks, [1.0; 8]);
    Ok(())
}

/// The bound that the manual gives for a conversion lets a formula set an output.
pub fn convert<T: tilex::ConvertTo<U>, U: tilex::Element>(x: tilex::Value<T::Widened>, y: tilex::Output<U>) {
    y.set(x);
}
