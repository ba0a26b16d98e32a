// error: division by zero
use tilex::consts::U32;
use tilex::{Tile, View, expr};

type Broken = Tile<(U32,), expr!(k / 0 + 1)>;

fn main() {
    let data = vec![0.0_f32; 64];
    let _ = View::new(&data, Broken::new().repeat(2, 32));
}
