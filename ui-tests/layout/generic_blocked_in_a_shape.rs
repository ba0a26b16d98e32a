// error: not an index expression that is known to be nonzero
use tilex::StaticShape;
use tilex::consts::U2;
use tilex::layouts::Blocked;
use tilex::typenum::Unsigned;

pub fn blocked<R: Unsigned, C: Unsigned>() -> Blocked<R, C, U2, U2> where (R, C): StaticShape {
    Blocked::new()
}

fn main() {}
