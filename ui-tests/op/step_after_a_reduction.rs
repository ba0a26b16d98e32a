use tilex::{Cpu, Device, RowMajor, View, op};

fn main() -> tilex::Result<()> {
    let source = View::new(&[1.0_f32; 6], RowMajor::new((2, 3)))?;
    Cpu::new().reduce(op::Square.then(op::Sum).then(op::Sqrt), source)?;
    Ok(())
}
