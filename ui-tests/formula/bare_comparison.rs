// error: compared by a method
use tilex::Value;

pub fn positive(x: Value<f32>) {
    let _ = x > 0.0;
}

fn main() {}
