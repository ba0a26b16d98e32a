// error: 2 extents and 1 strides
use tilex::Strided;

fn main() {
    Strided::new((2, 3), (1,));
}
