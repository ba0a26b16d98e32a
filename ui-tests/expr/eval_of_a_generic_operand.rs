// error: `E` is not an index expression that `Eval` can take
use tilex::consts::{U1, U3};
use tilex::typenum::Unsigned;
use tilex::{Add, Eval, EvalAt};

pub fn one_more<E: EvalAt<U3>>() -> usize {
    Eval::<Add<E, U1>, U3>::USIZE
}

fn main() {}
