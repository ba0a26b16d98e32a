// error: both k = 0 and k = 31 to offset 0
use tilex::consts::U32;
use tilex::{Tile, ViewMut, expr};

fn main() {
    let _ = ViewMut::new(&mut vec![0_u8; 32], Tile::<(U32,), expr!(k % 31)>::new());
}
