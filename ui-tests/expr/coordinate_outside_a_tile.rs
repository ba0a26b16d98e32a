// error: the coordinate k[1] is outside a tile
use tilex::{eval, expr};

fn main() {
    eval::<expr!(k + k[1])>(7);
}
