// error: coordinates are integers
use tilex::{Table, Value};

pub fn pixel(image: Table<f32>, row: Value<i32>, x: Value<f32>) -> Value<f32> {
    image.at((row, x))
}

fn main() {}
