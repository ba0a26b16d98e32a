// error: call the function `static_for`
use tilex::static_for;

pub fn unrolled<const N: usize>() {
    static_for!(I in 0..N {});
}

fn main() {}
