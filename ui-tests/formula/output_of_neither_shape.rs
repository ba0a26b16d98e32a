// error: operand 1 is an output whose axis 0 has extent 1
use tilex::{Const, Cpu, Device};

fn main() -> tilex::Result<()> {
    let dev = Cpu::new();
    let x = dev.zero_tensor::<f32, _>((Const::<2>, Const::<3>))?;
    let mut y = dev.zero_tensor::<f32, _>((Const::<1>, Const::<3>))?;
    dev.map_axes((&x, &mut y), (Const::<1>,), |(x, y)| y.set(x.softmax()))
}
