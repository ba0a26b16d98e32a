// error: negative result at k = 16777215
use tilex::consts::U4096;
use tilex::{Tile, expr};

fn main() {
    Tile::<(U4096, U4096), expr!(1000 - k)>::new();
}
