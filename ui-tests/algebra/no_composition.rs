// error: mode 0 (6:3) of the second layout needs offsets 0,6,7,8,9,15
use tilex::algebra::{Layout, layout, unwrap};

pub const PICKED: Layout = unwrap(layout("(4,6,8):(2,3,5)").compose(&layout("6:3")));

fn main() {}
