// error: the reduction is empty
use tilex::{Const, Cpu, Device, RowMajor, View, op};

fn main() -> tilex::Result<()> {
    let source = View::new(&[1.0_f32], RowMajor::new((Const::<3>, Const::<0>)))?;
    Cpu::new().reduce(op::Max, source)?;
    Ok(())
}
