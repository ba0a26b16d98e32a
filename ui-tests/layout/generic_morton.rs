// error: `(R, C)` is not a static shape
use tilex::layouts::Morton;
use tilex::typenum::Unsigned;

pub fn morton<R: Unsigned, C: Unsigned>() -> Morton<R, C> {
    Morton::new()
}

fn main() {}
