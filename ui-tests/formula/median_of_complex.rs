// error: needs real elements
use tilex::{Complex, Value};

pub fn middle(z: Value<Complex<f32>>) {
    z.median();
}

fn main() {}
