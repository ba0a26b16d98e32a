// error: `f32` is not an index expression
use tilex::consts::U2;
use tilex::{Add, Eval, Ik};

fn main() {
    let _: Eval<Add<Ik, f32>, U2>;
}
