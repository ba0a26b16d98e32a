// error: there is no coordinate k[2]: the tile's shape has rank 2
use tilex::{Const, Tile, expr};

fn main() {
    Tile::<(Const<4>, Const<4>), expr!(k[0] + k[2])>::new();
}
