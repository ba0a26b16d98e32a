// error: out of bounds at k = 2
use tilex::consts::U3;
use tilex::generic_array::arr;
use tilex::{expr, fragment};

fn main() {
    fragment::gather::<expr!(2 * k), U3, _, _>(&arr![1, 2, 3, 4]);
}
