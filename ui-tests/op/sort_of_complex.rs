use tilex::{Complex, Cpu, Device, Order};

fn main() -> tilex::Result<()> {
    let cpu = Cpu::new();
    let keys = cpu.tensor(&[Complex::new(3.0_f32, 4.0)], (1,))?;
    let mut places = cpu.zero_tensor::<u32, _>((1,))?;
    cpu.argsort(&keys, 0, Order::Ascending, &mut places)
}
