//! The fixes that the errors of tables suggest.
use tilex::{Table, TableMut, Value};

pub fn pixel(image: Table<f32>, row: Value<i32>, x: Value<f32>) -> Value<f32> {
    image.at((row, x.floor().to::<i32>()))
}

pub fn count(counts: TableMut<u32>, id: Value<u32>) {
    counts.add(id, 1);
}

pub fn accumulate(sums: TableMut<f32>, id: Value<u32>, x: Value<f32>) {
    sums.add_unordered(id, x);
}

fn main() {}
