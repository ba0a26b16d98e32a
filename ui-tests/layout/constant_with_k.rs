// error: has a `k` where a constant is needed
use tilex::{Constant, expr};

fn value<N: Constant>() -> usize {
    N::VALUE
}

fn main() {
    value::<expr!(k + 1)>();
}
