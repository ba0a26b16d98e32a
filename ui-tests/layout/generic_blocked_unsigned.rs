// error: `(R, C)` is not a static shape
use tilex::consts::U2;
use tilex::layouts::Blocked;
use tilex::typenum::Unsigned;

pub fn blocked<R: Unsigned, C: Unsigned>() -> Blocked<R, C, U2, U2> {
    Blocked::new()
}

fn main() {}
