// error: out of bounds at k = 2: it is 3 on axis 1, of extent 3
use tilex::consts::U3;
use tilex::generic_array::arr;
use tilex::{Const, RowMajor, expr, fragment};

type Matrix = RowMajor<(Const<2>, Const<3>)>;

fn main() {
    fragment::gather_at::<Matrix, (Const<0>, expr!(k + 1)), U3, _, _>(&arr![0; 6]);
}
