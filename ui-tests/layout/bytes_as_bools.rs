// error: not every byte is a bool
use tilex::View;

fn main() {
    let _ = View::from_bytes::<bool>(&[2_u8], 0, (1,));
}
