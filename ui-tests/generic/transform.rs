// error: `T` does not convert to `U`
use tilex::{AnyLayout, Cpu, Device, Element, Result, View, ViewMut, op};

pub fn copy<T: Element, U: Element>(x: View<Cpu, T, AnyLayout>, y: ViewMut<Cpu, U, AnyLayout>) -> Result<()> {
    Cpu::new().transform(op::Identity, x, y)
}

fn main() {}
