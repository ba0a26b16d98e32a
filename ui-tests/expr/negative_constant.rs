// error: negative result at k = 3: 3 - 5
use tilex::{eval, expr};

const OFFSET: usize = eval::<expr!(k - 5)>(3);

fn main() {
    let _ = OFFSET;
}
