// error: not supported on fragments
use tilex::generic_array::arr;
use tilex::{fragment, op};

fn main() {
    fragment::transform_in_place(op::Sqrt, &mut arr![4.0_f32]);
}
