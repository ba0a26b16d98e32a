// error: mixed types in a formula
use tilex::Value;

pub fn scaled(x: Value<f32>, count: Value<i32>) -> Value<f32> {
    x * count
}

fn main() {}
