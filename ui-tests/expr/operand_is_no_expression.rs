// error: `f32` is not an index expression
use tilex::consts::U2;
use tilex::{Add, Ik, Mult, eval};

fn main() {
    eval::<Mult<Add<Ik, f32>, U2>>(7);
}
