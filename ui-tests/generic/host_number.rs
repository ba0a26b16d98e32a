// error: mixed types in a formula
use tilex::{Float, Value};

pub fn halve<T: Float>(x: Value<T>) -> Value<T> {
    x * 0.5
}

fn main() {}
