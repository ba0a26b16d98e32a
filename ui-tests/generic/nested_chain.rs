use tilex::{AnyLayout, Cpu, Device, View, op};

pub fn total<O: op::Transform<f32>>(step: O, x: View<Cpu, f32, AnyLayout>) {
    let _ = Cpu::new().reduce::<_, f32, _>(op::Abs.then(op::Neg.then(step)).then(op::Sum), x);
}

fn main() {}
