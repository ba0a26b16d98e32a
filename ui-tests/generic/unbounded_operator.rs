use tilex::{AnyLayout, Cpu, Device, View, op};

pub fn total<O>(reduction: O, x: View<Cpu, f32, AnyLayout>) {
    let _ = Cpu::new().reduce(op::Abs.then(reduction), x);
}

fn main() {}
