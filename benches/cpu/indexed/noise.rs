//! Random numbers. The plain loops use all four words of each block of the generator.

use std::iter::zip;

use tilex::{ConvertTo, Device, bf16, indices, random};

use crate::compare::{Job, Timing, blank, compare, values, view, view_mut, wide};

pub const JOBS: &[Job] = &[("dropout", dropout), ("add_noise", add_noise)];

const LEN: usize = 1 << 22;
const SEED: u64 = 0x1234_5678_9ABC;

fn philox(block: usize) -> [u32; 4] {
    let (mut words, mut key) = ([block as u32, 0, 0, 0], [SEED as u32, (SEED >> 32) as u32]);
    for _ in 0..10 {
        let (a, b) = (u64::from(words[0]) * 0xD251_1F53, u64::from(words[2]) * 0xCD9E_8D57);
        words = [
            (b >> 32) as u32 ^ words[1] ^ key[0],
            b as u32,
            (a >> 32) as u32 ^ words[3] ^ key[1],
            a as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    words
}

fn with_bits<T: Copy>(x: &[T], y: &mut [T], rule: impl Fn(T, u32) -> T) {
    for (block, (y, x)) in zip(y.chunks_exact_mut(4), x.chunks_exact(4)).enumerate() {
        zip(y, zip(x, philox(block))).for_each(|(y, (&x, bits))| *y = rule(x, bits));
    }
}

fn dropout() -> Timing {
    let x = values::<bf16>(LEN, 0);
    compare(
        2 * LEN,
        blank::<bf16>(LEN),
        0.0,
        |cpu, y| {
            cpu.map((view(&x, [LEN]), indices((LEN,)), view_mut(y, [LEN])), |(x, i, y)| {
                y.set(random::uniform(SEED, i).ge(0.1).select(x * (1.0 / 0.9), 0.0))
            })
        },
        |y| {
            with_bits(&x, y, |x, bits| {
                let is_kept = (bits >> 8) as f32 / (1 << 24) as f32 >= 0.1;
                (if is_kept { wide(&x) * (1.0 / 0.9) } else { 0.0 }).convert()
            })
        },
    )
}

/// By Giles's polynomials for the inverse of the error function, highest power first.
fn normal(bits: u32) -> f32 {
    const CENTRE: [f32; 9] = [
        2.8102264e-8,
        3.4327394e-7,
        -3.5233877e-6,
        -4.3915065e-6,
        2.1858087e-4,
        -1.253725e-3,
        -4.1776816e-3,
        0.24664073,
        1.5014094,
    ];
    const TAIL: [f32; 9] = [
        -2.0021426e-4,
        1.0095056e-4,
        1.3493432e-3,
        -3.6734284e-3,
        5.7395077e-3,
        -7.6224613e-3,
        9.4388705e-3,
        1.001674,
        2.8329768,
    ];

    let x = (f64::from(bits) + 0.5) / f64::from(1_u32 << 31) - 1.0;
    let w = -((1.0 - x * x) as f32).ln();
    let (w, factors) = if w < 5.0 { (w - 2.5, &CENTRE) } else { (w.sqrt() - 3.0, &TAIL) };
    factors.iter().fold(0.0, |sum, factor| sum * w + factor) * x as f32 * std::f32::consts::SQRT_2
}

fn add_noise() -> Timing {
    let x = values::<f32>(LEN, 0);
    compare(
        4 * LEN,
        blank::<f32>(LEN),
        2e-3,
        |cpu, y| {
            cpu.map((view(&x, [LEN]), indices((LEN,)), view_mut(y, [LEN])), |(x, i, y)| {
                y.set(x + random::normal(SEED, i) * 0.1)
            })
        },
        |y| with_bits(&x, y, |x, bits| x + normal(bits) * 0.1),
    )
}
