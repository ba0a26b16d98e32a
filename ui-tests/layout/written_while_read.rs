// error: cannot borrow
use tilex::{Cpu, Device, RowMajor, View, ViewMut, op};

fn main() {
    let mut data = vec![0_u8; 4];
    let source = View::new(&data, RowMajor::new((4,))).unwrap();
    let destination = ViewMut::new(&mut data, RowMajor::new((4,))).unwrap();
    let _ = Cpu::new().transform(op::Identity, source, destination);
}
