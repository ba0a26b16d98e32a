// error: `C` is not an index expression that is known to be nonzero
use tilex::consts::U2;
use tilex::layouts::Blocked;
use tilex::{Expr, Layout};

pub fn blocked<R: Expr, C: Expr>() -> impl Layout {
    Blocked::<R, C, U2, U2>::new()
}

fn main() {}
