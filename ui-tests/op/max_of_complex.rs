use tilex::{Complex, Cpu, Device, RowMajor, View, op};

fn main() -> tilex::Result<()> {
    let data = [Complex::new(3.0_f32, 4.0)];
    let source = View::new(&data, RowMajor::new((1,)))?;
    Cpu::new().reduce(op::Max, source)?;
    Ok(())
}
