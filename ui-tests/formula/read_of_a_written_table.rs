// error: cannot read a table that it writes
use tilex::{TableMut, Value};

pub fn count(counts: TableMut<u32>, id: Value<u32>) {
    counts.put(id, counts.at(id) + 1);
}

fn main() {}
