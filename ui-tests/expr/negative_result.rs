// error: negative result
use tilex::consts::{U3, U5};
use tilex::{Eval, Ik, Sub};

fn main() {
    let _: Eval<Sub<Ik, U5>, U3>;
}
