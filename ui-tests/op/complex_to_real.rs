// error: does not convert to `f32`
use tilex::{Complex, Cpu, Device, RowMajor, View, ViewMut, op};

fn main() -> tilex::Result<()> {
    let data = [Complex::new(3.0_f32, 4.0)];
    let source = View::new(&data, RowMajor::new((1,)))?;
    let mut output = [0.0_f32];
    let destination = ViewMut::new(&mut output, RowMajor::new((1,)))?;
    Cpu::new().transform(op::Identity, source, destination)
}
