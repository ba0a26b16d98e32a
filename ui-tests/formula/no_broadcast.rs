// error: the shapes do not broadcast
use tilex::{Const, Cpu, Device};

fn main() -> tilex::Result<()> {
    let dev = Cpu::new();
    let x = dev.zero_tensor::<f32, _>((Const::<2>, Const::<3>))?;
    let bias = dev.zero_tensor::<f32, _>((Const::<2>,))?;
    let mut y = dev.zero_tensor::<f32, _>((2, 3))?;
    dev.map((&x, &bias, &mut y), |(x, bias, y)| y.set(x + bias))
}
