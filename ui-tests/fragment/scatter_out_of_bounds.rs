// error: out of bounds at k = 1: it writes element 3, but the fragment has 3
use tilex::generic_array::arr;
use tilex::{Const, Ik, RowMajor, fragment};

type Matrix = RowMajor<(Const<2>, Const<3>)>;

fn main() {
    fragment::scatter_at::<Matrix, (Ik, Const<0>), _, _, _>(&arr![1, 2], &mut arr![0; 3]);
}
