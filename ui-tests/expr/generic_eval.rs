// error: is not known to have a value at `K`
use tilex::consts::U1;
use tilex::generic_array::GenericArray;
use tilex::{Add, Eval, EvalAt};

pub fn one_more<E: EvalAt<K>, K>() -> GenericArray<f32, Eval<Add<E, U1>, K>> {
    GenericArray::default()
}

fn main() {}
