// error: mismatched types
use tilex::{eval, expr};

fn main() {
    eval::<expr!(k * 1.9)>(7);
}
