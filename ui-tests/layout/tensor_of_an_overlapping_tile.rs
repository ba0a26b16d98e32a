// error: both k = 0 and k = 1 to offset 0
use tilex::{Const, Cpu, Device, Tile, expr};

fn main() {
    let _ = Cpu::new().zero_tensor::<f32, _>(Tile::<(Const<8>,), expr!(k / 2)>::new());
}
