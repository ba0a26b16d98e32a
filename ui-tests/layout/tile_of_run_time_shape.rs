// error: `usize` is not a static extent
use tilex::{Ik, Tile};

fn main() {
    Tile::<(usize,), Ik>::new();
}
