use tilex::{Complex, Cpu, Device, RowMajor, View, ViewMut, op};

fn main() -> tilex::Result<()> {
    let data = [Complex::new(3.0_f32, 4.0)];
    let source = View::new(&data, RowMajor::new((1,)))?;
    let mut output = data;
    let destination = ViewMut::new(&mut output, RowMajor::new((1,)))?;
    Cpu::new().transform(op::Neg.then(op::Sqrt), source, destination)
}
