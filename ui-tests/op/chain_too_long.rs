// error: more than 16 transforms
use tilex::{Cpu, Device, RowMajor, View, op};

fn main() -> tilex::Result<()> {
    let source = View::new(&[1.0_f32; 6], RowMajor::new((2, 3)))?;
    let two = op::Neg.then(op::Abs);
    let eight = two.then(two).then(two).then(two);
    Cpu::new().reduce(eight.then(eight).then(op::Neg).then(op::Sum), source)?;
    Ok(())
}
