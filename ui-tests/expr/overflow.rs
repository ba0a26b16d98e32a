// error: overflow
use tilex::consts::U4294967296;
use tilex::{Eval, Ik, Mult};

fn main() {
    let _: Eval<Mult<Ik, Ik>, U4294967296>;
}
