// error: rank 2, but the tuple of coordinates has length 1
use tilex::consts::U1;
use tilex::generic_array::arr;
use tilex::{Const, Ik, RowMajor, fragment};

fn main() {
    fragment::gather_at::<RowMajor<(Const<2>, Const<3>)>, (Ik,), U1, _, _>(&arr![0; 6]);
}
