// error: cannot depend on `k`
use tilex::{Constant, Ik, LoopBody, static_for};

struct Nothing;

impl LoopBody for Nothing {
    fn step<I: Constant>(&mut self) {}
}

fn main() {
    static_for::<Ik>(&mut Nothing);
}
