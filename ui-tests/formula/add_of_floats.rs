// error: `add` needs a table of integers
use tilex::{TableMut, Value};

pub fn accumulate(sums: TableMut<f32>, id: Value<u32>, x: Value<f32>) {
    sums.add(id, x);
}

fn main() {}
