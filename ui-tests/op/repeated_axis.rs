// error: axis 1 is repeated
use tilex::{Const, Cpu, Device, RowMajor, View, ViewMut, op};

fn main() -> tilex::Result<()> {
    let source = View::new(&[1.0_f32; 6], RowMajor::new((2, 3)))?;
    let mut output = [0_u8; 2];
    let destination = ViewMut::new(&mut output, RowMajor::new((Const::<2>,)))?;
    Cpu::new().reduce_axes(op::Sum, source, (Const::<1>, Const::<1>), destination)
}
