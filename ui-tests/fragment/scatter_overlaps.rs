// error: both k = 0 and k = 2 write element 0
use tilex::generic_array::arr;
use tilex::{expr, fragment};

fn main() {
    fragment::scatter::<expr!(k % 2), _, _, _>(&arr![1, 2, 3], &mut arr![0; 4]);
}
