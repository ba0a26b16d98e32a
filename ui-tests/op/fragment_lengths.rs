// error: mismatched types
use tilex::generic_array::arr;
use tilex::{fragment, op};

fn main() {
    fragment::transform(op::Identity, &arr![1_u8, 2], &mut arr![0.0_f32]);
}
