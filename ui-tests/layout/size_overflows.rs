// error: size overflows
use tilex::{Const, RowMajor};

fn main() {
    RowMajor::new((Const::<{ 1 << 32 }>, Const::<{ 1 << 32 }>));
}
