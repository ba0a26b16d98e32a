use tilex::{Layout, View};

pub fn rank<D, L: Layout>(x: View<D, f32, L>) {
    drop(x);
}

fn main() {}
