// error: this operation needs floats
use tilex::Value;

pub fn root(x: Value<i32>) {
    let _ = x.sqrt();
}

fn main() {}
