// error: cannot unroll 65537 steps
use tilex::{Const, Constant, LoopBody, static_for};

struct Nothing;

impl LoopBody for Nothing {
    fn step<I: Constant>(&mut self) {}
}

fn main() {
    static_for::<Const<65537>>(&mut Nothing);
}
