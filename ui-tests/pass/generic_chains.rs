use tilex::op::{self, Reduction, Then, Transform};
use tilex::{Cpu, Device, Result};

fn total<O>(step: O) -> Result<f32>
where
    Then<Then<op::Abs, O>, op::Sum>: Reduction<f32, Output = f32>,
{
    let dev = Cpu::new();
    dev.reduce(op::Abs.then(step).then(op::Sum), &dev.tensor(&[-3.0_f32, 4.0], (2,))?)
}

fn mapped<O: Transform<f32>>(step: O) -> Result<Vec<f32>> {
    let dev = Cpu::new();
    let x = dev.tensor(&[-9.0_f32, 4.0], (2,))?;
    let mut y = dev.zeros_like(&x)?;
    dev.transform(op::Abs.then(step), &x, &mut y)?;
    dev.read(&y)
}

fn main() -> Result<()> {
    assert_eq!((total(op::Square)?, mapped(op::Sqrt)?), (25.0, vec![3.0, 2.0]));
    Ok(())
}
