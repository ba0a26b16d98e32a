// error: overflow at k = 31
use tilex::consts::U32;
use tilex::{Tile, expr};

fn main() {
    Tile::<(U32,), expr!(k << 60)>::new();
}
