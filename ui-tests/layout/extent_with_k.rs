// error: cannot depend on `k`
use tilex::{Add, Const, Ik, RowMajor};

fn main() {
    RowMajor::new((4, Add::<Ik, Const<1>>::default()));
}
