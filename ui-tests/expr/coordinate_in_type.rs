// error: is not an index expression that `Eval` can take
use tilex::consts::U3;
use tilex::{Eval, expr};

fn main() {
    let _: Eval<expr!(k[0]), U3>;
}
