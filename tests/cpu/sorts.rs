//! Short lines, which go through a network side by side.

use tilex::Order::Ascending;
use tilex::{Cpu, Device, indices};

use crate::common::{Random, view, view_mut};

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
