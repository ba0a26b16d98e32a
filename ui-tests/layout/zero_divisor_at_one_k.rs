// error: division by zero at k = 17
use tilex::consts::U32;
use tilex::{Tile, expr};

fn main() {
    Tile::<(U32,), expr!(100 / (k ^ 17))>::new();
}
