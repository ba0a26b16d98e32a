//! Runs of cheap operations on `f32`, which AVX2 and AVX-512 join into chains.

use proptest::collection::vec;
use proptest::prelude::*;
use tilex::{AnyLayout, Cpu, Device, Value, View, ViewMut};

use crate::common::{Random, view, view_mut};

const SPECIALS: [f32; 6] = [0.0, -0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e-40];

/// An operation and its two operands, each counted back from the last value.
type Step = (u8, usize, usize);

fn least(a: f32, b: f32) -> f32 {
    if a.is_nan() || b.is_nan() { f32::NAN } else { std::cmp::min_by(a, b, f32::total_cmp) }
}

fn greatest(a: f32, b: f32) -> f32 {
    -least(-a, -b)
}

/// The last operation is one that no chain takes.
macro_rules! operations {
    ($type:ty, $least:expr, $greatest:expr) => {
        |operation, a: $type, b: $type| match operation {
            0 => a + b,
            1 => a - b,
            2 => a * b,
            3 => a / b,
            4 => $least(a, b),
            5 => $greatest(a, b),
            6 => a.abs(),
            7 => -a,
            8 => a.abs().sqrt(),
            9 => a * 0.3,
            10 => a * 0.3 + b,
            11 => a - 1.7 * b,
            12 => (a * 0.3) / (b * 1.7),
            _ => a.floor(),
        }
    };
}

/// The last value and one from the middle.
fn run<T: Copy>(inputs: [T; 5], steps: &[Step], apply: fn(u8, T, T) -> T) -> [T; 2] {
    let mut values = inputs.to_vec();
    for &(operation, a, b) in steps {
        let [a, b] = [a, b].map(|back| values[values.len() - 1 - back % values.len()]);
        values.push(apply(operation, a, b));
    }
    [values[values.len() - 1], values[values.len() / 2]]
}

fn numbers(len: usize, random: &mut Random) -> Vec<f32> {
    let mut one = || {
        SPECIALS.get(random.below(200)).copied().unwrap_or(random.below(999) as f32 / 64.0 - 2.0)
    };
    Vec::from_iter((0..len).map(|_| one()))
}

fn codes(values: &[f32]) -> Vec<Option<u32>> {
    values.iter().map(|x| (!x.is_nan()).then_some(x.to_bits())).collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(300))]

    /// The operands are a matrix, a row, a column, a number and an output whose rows have gaps between them.
    #[test]
    fn each_instruction_set_gives_the_bits_of_a_plain_loop(
        steps in vec((0..14_u8, prop_oneof![0..2_usize, 0..64_usize], 0..64_usize), 1..100),
        rows in 1..6_usize,
        len in prop_oneof![1..70_usize, 250..330_usize, 500..1100_usize],
        gap in 0..2_usize,
        seed: u64,
    ) {
        let (random, pitch) = (&mut Random(seed), len + gap);
        let [x, row, column, old] = [rows * len, len, rows, rows * pitch].map(|len| numbers(len, random));
        let mut expected = (old.clone(), x.clone());
        for (at, &x) in x.iter().enumerate() {
            let (i, j) = (at / len, at % len);
            let inputs = [row[j], column[i], 0.75, old[i * pitch + j], x];
            [expected.0[i * pitch + j], expected.1[at]] = run(inputs, &steps, operations!(f32, least, greatest));
        }
        for cpu in Cpu::with_each_instruction_set() {
            let (mut y, mut z) = (old.clone(), vec![0.0; x.len()]);
            let strided = |strides: [isize; 2]| AnyLayout::new(&[rows, len], &strides, 0).unwrap();
            let operands = (
                view(&x, &[rows, len]),
                View::new(&row, strided([0, 1])).unwrap(),
                View::new(&column, strided([1, 0])).unwrap(),
                ViewMut::new(&mut y, strided([pitch as isize, 1])).unwrap(),
                view_mut(&mut z, &[rows, len]),
            );
            let call = cpu.map(operands, |(x, row, column, y, z)| {
                let apply = operations!(Value<f32>, Value::minimum, Value::maximum);
                let [last, middle] = run([row, column, Value::from(0.75_f32), y.get(), x], &steps, apply);
                y.set(last);
                z.set(middle);
            });
            call.unwrap();
            prop_assert!(codes(&y) == codes(&expected.0) && codes(&z) == codes(&expected.1), "{cpu:?}");
        }
    }
}

/// Its ports are large enough to be asked for ahead, and a reduction follows the chain.
#[test]
fn a_long_update_in_place_gives_the_bits_of_a_plain_loop() {
    const LEN: usize = 600_001;

    let random = &mut Random(1);
    let [x, old] =
        [(); 2].map(|()| Vec::from_iter((0..LEN).map(|_| random.below(999) as f32 / 7.0)));
    let expected = Vec::from_iter(x.iter().zip(&old).map(|(x, y)| y - 0.1 * x / (y.sqrt() + 1.0)));
    let most = expected.iter().zip(&old).map(|(new, old)| (new - old).abs()).fold(0.0, f32::max);
    for cpu in Cpu::with_each_instruction_set() {
        let mut y = old.clone();
        let moved = cpu.map_reduce((view(&x, &[LEN]), view_mut(&mut y, &[LEN])), |(x, y)| {
            let new = y.get() - 0.1 * x / (y.get().sqrt() + 1.0);
            let moved = (new - y.get()).abs().max();
            y.set(new);
            moved
        });
        assert!(y == expected && moved == Ok(most), "{cpu:?}");
    }
}
