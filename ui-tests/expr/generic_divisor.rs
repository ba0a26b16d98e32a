// error: `W` is not an index expression that is known to be nonzero
use tilex::{Div, Expr, Ik, eval};

pub fn row<W: Expr>(k: usize) -> usize {
    eval::<Div<Ik, W>>(k)
}

fn main() {}
