// error: division by zero
use tilex::consts::U3;
use tilex::{Eval, expr};

fn main() {
    let _ = Eval::<expr!(1 + 12 / (k - 3)), U3>::default();
}
