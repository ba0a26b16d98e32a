// error: does not convert to `U`
use tilex::{Element, Output, Value};

pub fn copy<T: Element, U: Element>(x: Value<T::Widened>, y: Output<U>) {
    y.set(x);
}

fn main() {}
