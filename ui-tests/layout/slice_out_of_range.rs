// error: passes the end of axis 0
use tilex::{Const, Layout, RowMajor};

fn main() {
    let _ = RowMajor::new((Const::<8>,)).slice(Const::<0>, Const::<2>, Const::<4>, Const::<2>);
}
