// error: division by zero
use tilex::consts::U0;
use tilex::{Div, Ik, eval};

fn main() {
    eval::<Div<Ik, U0>>(7);
}
