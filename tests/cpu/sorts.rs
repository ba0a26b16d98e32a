//! Short lines, which go through a network side by side, and long ones of narrow keys, which are counted.

use tilex::Order::{Ascending, Descending};
use tilex::{Cpu, Device, f16, indices};

use crate::common::{Random, view, view_mut};
use crate::heap::LARGEST;

/// A network that sorts every line of zeros and ones sorts every line.
#[test]
fn every_short_line_of_two_keys_is_sorted() {
    for len in 1..=13 {
        let x = Vec::from_iter((0..len << len).map(|at| ((at / len) >> (at % len) & 1) as u8));
        let (mut expected, mut y, shape) = (x.clone(), x.clone(), [1 << len, len]);
        expected.chunks_mut(len).for_each(<[u8]>::sort);
        Cpu::new().sort(view(&x, &shape), 1, Ascending, view_mut(&mut y, &shape)).unwrap();
        assert!(y == expected, "{len}");
    }
}

#[test]
fn short_lines_keep_their_ties_zeros_and_nans_along_any_axis() {
    const KEYS: [f32; 6] = [0.0, -0.0, f32::NAN, -f32::NAN, 1.5, -2.0];

    let mut random = Random(7);
    for (len, cpu) in
        (1..=33_usize).zip(Cpu::with_each_instruction_set().collect::<Vec<_>>().into_iter().cycle())
    {
        for (outer, inner, kept) in [(75, 1, len), (3, 41, len), (2, 9, len.div_ceil(3))] {
            let key = |_| KEYS.get(random.below(12)).copied().unwrap_or(random.below(99) as f32);
            let x = Vec::from_iter((0..outer * len * inner).map(key));
            let (from, to) = ([outer, len, inner], [outer, kept, inner]);
            let (mut keys, mut places) =
                (vec![0.0_f32; outer * kept * inner], vec![0_u32; outer * kept * inner]);
            let sources = (view(&x, &from), indices((outer, len, inner)));
            cpu.sort_by_key(
                sources,
                1,
                Ascending,
                (view_mut(&mut keys, &to), view_mut(&mut places, &to)),
            )
            .unwrap();
            for (row, column) in (0..outer * inner).map(|line| (line / inner, line % inner)) {
                let mut order =
                    Vec::from_iter((0..len).map(|at| (row * len + at) * inner + column));
                let rank = |at: usize| if x[at].is_nan() { f32::INFINITY } else { x[at] + 0.0 };
                order.sort_by(|&a, &b| rank(a).total_cmp(&rank(b)));
                for (at, &source) in order[..kept].iter().enumerate() {
                    let at = (row * kept + at) * inner + column;
                    assert_eq!(
                        (keys[at].to_bits(), places[at] as usize),
                        (x[source].to_bits(), source),
                        "{from:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn long_lines_of_bytes_take_less_than_twice_their_memory() {
    let mut random = Random(3);
    for (lines, len, kept) in [(1, 100_003, 100_003), (40, 1025, 1025), (3, 50_000, 20_000)] {
        let x = Vec::from_iter((0..lines * len).map(|_| random.below(256) as i8));
        let (mut expected, mut y) = (x.clone(), vec![0; lines * kept]);
        expected.chunks_mut(len).for_each(|line| line.sort_by(|a, b| b.cmp(a)));
        LARGEST.set(0);
        let (keys, sorted) = (view(&x, &[lines, len]), view_mut(&mut y, &[lines, kept]));
        Cpu::new().sort(keys, 1, Descending, sorted).unwrap();
        assert!(LARGEST.get() <= 2 * x.len() + 1024, "{} bytes for {len}", LARGEST.get());
        assert!(y.chunks(kept).eq(expected.chunks(len).map(|line| &line[..kept])), "{len}");
    }
}

#[test]
fn a_long_line_of_halves_keeps_its_ties_zeros_and_nans() {
    let (mut random, len) = (Random(5), 600_001);
    let x = Vec::from_iter((0..len).map(|_| f16::from_bits(random.below(1 << 16) as u16)));
    let (mut keys, mut places) = (x.clone(), vec![0_u32; len]);
    let sorted = (view_mut(&mut keys, &[len]), view_mut(&mut places, &[len]));
    LARGEST.set(0);
    Cpu::new().sort_by_key((view(&x, &[len]), indices((len,))), 0, Ascending, sorted).unwrap();
    assert!(LARGEST.get() <= 4 * len, "{} bytes", LARGEST.get());
    let rank = |at: u32| match x[at as usize].to_f32() {
        key if key.is_nan() => f32::NAN.abs(),
        key => key + 0.0,
    };
    let mut expected = Vec::from_iter(0..len as u32);
    expected.sort_by(|&a, &b| rank(a).total_cmp(&rank(b)));
    assert!(places == expected);
    assert!(keys.iter().zip(expected).all(|(key, at)| key.to_bits() == x[at as usize].to_bits()));
}
