use tilex::{eval, expr};

pub fn scaled<const N: usize>(k: usize) -> usize {
    eval::<expr!(k * N)>(k)
}

fn main() {}
