// error: `(usize,)` is not a static shape
use tilex::{Ik, Tile};

fn main() {
    Tile::<(usize,), Ik>::new();
}
