// error: `k` is an integer
use tilex::Value;

pub fn cut(logits: Value<f32>, k: Value<f32>) -> Value<f32> {
    logits.kth_largest(k)
}

fn main() {}
