// error: may overlap
use tilex::{Const, Strided, ViewMut};

fn main() {
    let layout = Strided::new((Const::<2>, Const::<3>), (Const::<3>, Const::<2>));
    let _ = ViewMut::new(&mut vec![0_u8; 32], layout);
}
