// error: `W` is not an index expression
use tilex::typenum::Unsigned;
use tilex::{Add, Ik, eval};

pub fn shifted<W: Unsigned>(k: usize) -> usize {
    eval::<Add<Ik, W>>(k)
}

fn main() {}
