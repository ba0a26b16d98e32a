// error: modulo by zero
use tilex::{eval, expr};

type Deep = expr!(((k + 1) * 3 + (k % (4 - 2 * 2) + 5) * 7) / 2 + 1000);

fn main() {
    eval::<Deep>(7);
}
