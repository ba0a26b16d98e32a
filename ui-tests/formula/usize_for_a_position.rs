// error: mixed types in a formula
use tilex::Value;

pub fn is_early(n: usize) -> Value<bool> {
    Value::position(0).lt(n)
}

fn main() {}
