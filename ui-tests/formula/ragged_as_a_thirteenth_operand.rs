use tilex::{Cpu, Device, RowMajor, View};

fn main() -> tilex::Result<()> {
    let x = View::new(&[0_u32], RowMajor::new((1,)))?;
    Cpu::new().map((x.ragged(x)?, x, x, x, x, x, x, x, x, x, x, x), |_| ())
}
