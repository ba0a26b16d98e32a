// error: must be known at build time
use tilex::consts::U1;
use tilex::generic_array::arr;
use tilex::{Ik, RowMajor, fragment};

fn main() {
    fragment::gather_at::<RowMajor<(usize,)>, (Ik,), U1, _, _>(&arr![0; 6]);
}
