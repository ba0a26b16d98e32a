// error: division by zero
use tilex::consts::{U0, U3};
use tilex::{Div, Eval, Ik};

fn main() {
    let _: Eval<Div<Ik, U0>, U3>;
}
