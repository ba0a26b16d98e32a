use tilex::{Cpu, Device, RowMajor, View, ViewMut, op};

fn main() -> tilex::Result<()> {
    let source = View::new(&[1.0_f32; 6], RowMajor::new((2, 3)))?;
    let mut output = [0.0_f32; 2];
    let destination = ViewMut::new(&mut output, RowMajor::new((2,)))?;
    Cpu::new().reduce_axes(op::ArgMax, source, [1], destination)
}
