// error: mixed types in a formula
use tilex::{Output, Value};

pub fn accumulate(x: Value<f32>, y: Output<f32>) {
    y.set(x + y);
}

fn main() {}
