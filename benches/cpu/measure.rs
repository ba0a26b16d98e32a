//! Random inputs, and the clock.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// The least time of one call, in seconds, over as many calls as fit in a short spell.
pub fn fastest(mut call: impl FnMut()) -> f64 {
    const SPELL: Duration = Duration::from_millis(300);

    let (begin, mut best) = (Instant::now(), Duration::MAX);
    while begin.elapsed() < SPELL {
        let start = Instant::now();
        black_box(&mut call)();
        best = best.min(start.elapsed());
    }
    best.as_secs_f64()
}

/// `len` values, each made of a seeded number that is uniform in `[0, 1)`.
pub fn random<T>(len: usize, make: impl Fn(f32) -> T) -> Vec<T> {
    let mut state = 0x2545_F491_4F6C_DD1D_u64;
    let mut next = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 40) as f32 / (1 << 24) as f32
    };
    (0..len).map(|_| make(next())).collect()
}
