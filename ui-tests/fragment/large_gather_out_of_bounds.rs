// error: out of bounds at k = 2: it is 16 on axis 2, of extent 16
use tilex::consts::{U0, U2, U3, U4, U16, U96};
use tilex::generic_array::GenericArray;
use tilex::{RowMajor, expr, fragment};

fn main() {
    let source = GenericArray::<u8, U96>::default();
    fragment::gather_at::<RowMajor<(U2, U3, U16)>, (U0, U2, expr!(k + 14)), U4, _, _>(&source);
}
