// error: index 3 needs offset 10
use tilex::algebra::{ConstLayout, Layout, Lifted, layout, unwrap};

struct Picked;

impl ConstLayout for Picked {
    const LAYOUT: Layout = unwrap(layout("(2,2):(1,10)").compose(&layout("(2,2):(1,1)")));
}

const _: usize = tilex::eval::<Lifted<Picked>>(3);

fn main() {}
