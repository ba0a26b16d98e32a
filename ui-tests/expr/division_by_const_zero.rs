// error: division by zero
use tilex::{Const, Div, Ik, eval};

fn main() {
    eval::<Div<Ik, Const<0>>>(7);
}
