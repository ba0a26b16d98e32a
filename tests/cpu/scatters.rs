//! Scatters that are large enough for threads: to copies of a small table, and under locks to a large one.

use tilex::{AnyLayout, Complex, Cpu, Device, Value, ViewMut};

use crate::common::{Random, on_threads, view, view_mut};

/// Enough for several threads.
const WRITES: usize = 1 << 19;

/// Half of them are one place, at which threads meet.
fn places(count: usize, below: usize) -> Vec<u32> {
    let mut random = Random(3);
    (0..count).map(|_| (random.below(2) * random.below(below)) as u32).collect()
}

#[test]
fn no_write_is_lost_and_no_gap_is_touched() {
    for (rows, width) in
        [(300, 1), (200_000, 1), (300, 2), (90_000, 8), (40, 64), (5000, 64), (70, 8192)]
    {
        let (ids, mut random) = (places(WRITES / width, rows), Random(4));
        let x: Vec<i32> = (0..WRITES).map(|_| random.bits() as i32).collect();
        // The rows run backwards, with a gap after each.
        let (pitch, len) = (width + 1, rows * (width + 1));
        let layout = AnyLayout::new(&[rows, width], &[-(pitch as isize), 1], len - pitch).unwrap();
        let (mut expected, mut got) =
            ([(); 2].map(|()| vec![5_i32; len]), [(); 2].map(|()| vec![5; len]));
        for (index, &x) in x.iter().enumerate() {
            let place = len - pitch * (ids[index / width] as usize + 1) + index % width;
            expected[0][place] = expected[0][place].wrapping_add(x).wrapping_add(1);
            expected[1][place] = expected[1][place].min(x);
        }
        let [sums, least] =
            got.each_mut().map(|table| ViewMut::new(table, &layout).unwrap().table_mut());
        let operands = (view(&x, &[ids.len(), width]), view(&ids, &[ids.len(), 1]), sums, least);
        on_threads(4, || {
            Cpu::new().map(operands, |(x, id, sums, least)| {
                let place = (id, Value::position(1));
                sums.add(place, x);
                sums.add(place, 1);
                least.minimum(place, x);
            })
        })
        .unwrap();
        assert!(got == expected, "{rows} rows of {width}");
    }
}

/// Complex numbers are put under locks, and real ones by atomic stores.
#[test]
fn a_put_stores_one_value_whole() {
    const LEN: usize = 20_000;

    let ids = places(WRITES, LEN);
    let (mut pairs, mut reals) = (vec![Complex::new(-1.0, 1.0); LEN], vec![-1.0; LEN]);
    let operands = (
        view(&ids, &[WRITES]),
        view_mut(&mut pairs, &[LEN]).table_mut(),
        view_mut(&mut reals, &[LEN]).table_mut(),
    );
    on_threads(4, || {
        Cpu::new().map(operands, |(id, pairs, reals)| {
            let i = Value::position(0).to::<f64>();
            pairs.put(id, Value::complex(i, -i));
            reals.put(id, i);
        })
    })
    .unwrap();
    for (place, (z, &x)) in pairs.iter().zip(&reals).enumerate() {
        assert_eq!(z.re, -z.im);
        for stored in [z.re, x] {
            match stored {
                -1.0 => assert!(!ids.contains(&(place as u32))),
                writer => assert_eq!(ids[writer as usize], place as u32),
            }
        }
    }
}

#[test]
fn copies_keep_the_sign_of_a_zero_and_the_bits_of_a_nan() {
    let (ids, nan) = (vec![0_u8; WRITES], f32::from_bits(0xFF80_0001));
    let (mut sums, mut greatest) = ([1.0, -0.0, nan], [f32::NEG_INFINITY, -0.0, nan]);
    let operands = (
        view(&ids, &[WRITES]),
        view_mut(&mut sums, &[3]).table_mut(),
        view_mut(&mut greatest, &[3]).table_mut(),
    );
    on_threads(4, || {
        Cpu::new().map(operands, |(id, sums, greatest)| {
            sums.add_unordered(id, 1.0);
            greatest.maximum(id, -2.0);
        })
    })
    .unwrap();
    assert_eq!(sums.map(f32::to_bits), [1.0 + WRITES as f32, -0.0, nan].map(f32::to_bits));
    assert_eq!(greatest.map(f32::to_bits), [-2.0, -0.0, nan].map(f32::to_bits));
}

#[test]
fn a_sum_of_floats_has_the_same_bits_on_any_number_of_threads() {
    let mut random = Random(5);
    // Doubles of many sizes show any change in the order of their sums.
    let x = Vec::from_iter(
        (0..WRITES).map(|_| random.bits() as i64 as f64 / (1 << random.below(30)) as f64),
    );
    for (rows, width) in [(300, 1), (20_000, 1), (200_000, 1), (40, 64), (5000, 64)] {
        let ids = places(WRITES / width, rows);
        let sums = |threads| {
            let mut table = vec![0.0_f64; rows * width];
            let (x, ids) = (view(&x, &[ids.len(), width]), view(&ids, &[ids.len(), 1]));
            let operands = (x, ids, view_mut(&mut table, &[rows, width]).table_mut());
            on_threads(threads, || {
                Cpu::new().map_reduce(operands, |(x, id, sums)| {
                    sums.add((id, Value::position(1)), x);
                    x.max()
                })
            })
            .unwrap();
            table
        };
        let (alone, mut plain) = (sums(1), vec![0.0; rows * width]);
        x.iter()
            .enumerate()
            .for_each(|(at, x)| plain[ids[at / width] as usize * width + at % width] += x);
        assert!(alone.iter().zip(plain).all(|(found, plain)| (found - plain).abs() < 1e9));
        assert!(
            [2, 3, 7].into_iter().all(|threads| sums(threads) == alone),
            "{rows} rows of {width}"
        );
    }
}

#[test]
fn short_rows_of_every_width_are_written_but_for_those_outside() {
    const ROWS: usize = 50;

    for width in 2..=33 {
        let (mut ids, mut random) = (places(3000, ROWS), Random(8));
        ids[2000] = ROWS as u32;
        let x = Vec::from_iter((0..ids.len() * width).map(|_| random.bits() as u16));
        let [mut sums, mut last, mut expected] = [(); 3].map(|()| vec![0_u16; (ROWS + 1) * width]);
        for (at, &x) in x.iter().enumerate().filter(|(at, _)| at / width != 2000) {
            let sum = &mut expected[ids[at / width] as usize * width + at % width];
            *sum = sum.wrapping_add(x);
        }
        let [first, second] =
            [&mut sums, &mut last].map(|y| view_mut(y, &[ROWS, width]).table_mut());
        let operands = (view(&x, &[ids.len(), width]), view(&ids, &[ids.len(), 1]), first, second);
        let call = Cpu::new().map(operands, |(x, id, sums, last)| {
            let column = Value::position(1);
            sums.add((id, column), x);
            last.put((id, column), (id.to::<u64>() * width as u64 + column).to::<u16>());
        });
        assert!(call.is_err() && sums == expected, "{width}");
        let own = |at: usize| if at < ROWS * width { at as u16 } else { 0 };
        assert!(last.into_iter().eq((0..(ROWS + 1) * width).map(own)), "{width}");
    }
}

/// Each place is written in one stretch of the job, so only one thread's copy has it. The odd rows are never written.
#[test]
fn puts_to_copies_of_a_small_table_keep_what_none_wrote() {
    const ROWS: usize = 256;

    let ids = Vec::from_iter((0..2 * WRITES).map(|at| (at * ROWS / (2 * WRITES)) as u32 & !1));
    let old = Vec::from_iter((0..3 * ROWS as u32 + 1).map(|at| at * 0x0101));
    let mut table = old.clone();
    let layout = AnyLayout::new(&[ROWS, 3], &[3, 1], 1).unwrap();
    let operands = (
        view(&ids, &[ids.len(), 1]),
        view(&[0_u32, 1, 2], &[3]),
        ViewMut::new(&mut table, layout).unwrap().table_mut(),
    );
    on_threads(4, || {
        Cpu::new().map(operands, |(id, column, table)| table.put((id, column), id * column))
    })
    .unwrap();
    let mut expected = old;
    for at in (0..3 * ROWS).filter(|at| (at / 3).is_multiple_of(2)) {
        expected[at + 1] = (at / 3 * (at % 3)) as u32;
    }
    assert_eq!(table, expected);
}
