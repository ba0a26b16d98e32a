// error: negative number
use tilex::{eval, expr};

fn main() {
    eval::<expr!(k + -1)>(7);
}
