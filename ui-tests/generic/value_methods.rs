use tilex::{Element, Real, TableMut, Value};

pub fn logic<T: Element>(x: Value<T>) {
    let _ = x & x;
}

pub fn power<T: Element>(x: Value<T>) {
    let _ = x.exp();
}

pub fn bits<T: Real>(x: Value<T>) {
    let _ = x.to_bits();
}

pub fn scatter<T: Element>(sums: TableMut<T>) {
    sums.add_unordered(0, 1.0_f32);
}

fn main() {}
