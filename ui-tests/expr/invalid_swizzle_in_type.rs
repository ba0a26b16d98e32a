// error: the swizzle is not valid
use tilex::Eval;
use tilex::consts::U3;
use tilex::layouts::Swizzle;

fn main() {
    let _: Eval<Swizzle<3, 0, 2>, U3>;
}
