// error: mismatched types
#![allow(coherence_leak_check)]

use tilex::algebra::{ConstLayout, Layout, Lifted, layout};
use tilex::{Const, Cpu, Tile, View};

struct Marker<F>(F);

// The first is a subtype of the second.
type Near = Marker<for<'a> fn(&'a ())>;
type Far = Marker<fn(&'static ())>;

impl ConstLayout for Near {
    const LAYOUT: Layout = layout("4:1");
}

impl ConstLayout for Far {
    const LAYOUT: Layout = layout("4:1000");
}

type Viewed<'a, L> = View<'a, Cpu, u8, Tile<(Const<4>,), Lifted<L>>>;

fn main() {
    let near: Viewed<Near> = View::new(&[0; 4], Tile::new()).unwrap();
    let _far: Viewed<Far> = near;
}
