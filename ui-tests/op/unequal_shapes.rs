// error: the shapes differ
use tilex::{Const, Cpu, Device, RowMajor, View, ViewMut, op};

fn main() -> tilex::Result<()> {
    let source = View::new(&[1.0_f32; 600], RowMajor::new((Const::<2>, Const::<300>)))?;
    let mut output = [0.0_f32; 600];
    let destination = ViewMut::new(&mut output, RowMajor::new((Const::<300>, Const::<2>)))?;
    Cpu::new().transform(op::Identity, source, destination)
}
