// error: positions reach 299
use tilex::{Const, Cpu, Device, RowMajor, View, ViewMut, op};

fn main() -> tilex::Result<()> {
    let source = View::new(&[1.0_f32; 600], RowMajor::new((Const::<2>, Const::<300>)))?;
    let mut output = [0_u8; 2];
    let destination = ViewMut::new(&mut output, RowMajor::new((Const::<2>,)))?;
    Cpu::new().reduce_axes(op::ArgMax, source, (Const::<1>,), destination)
}
