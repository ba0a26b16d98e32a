// error: at column 5, expected `,` or `)`
use tilex::algebra::{Layout, layout};

pub const UNCLOSED: Layout = layout("(4,2:(1,4)");

fn main() {}
