//! Ragged rows that span several batches: tiny, empty and giant ones together.

use std::ops::Range;

use tilex::{Cpu, DataError, Device, Error, Value};

use crate::common::{Random, on_threads, view, view_mut};

/// Lengths on each side of every threshold, for rows whose elements have `width` values each.
fn uneven(width: usize) -> Vec<u32> {
    let mut random = Random(6);
    let mut lengths: Vec<usize> =
        (0..6000 / width).map(|_| random.below(2) * random.below(70)).collect();
    for len in [128, 129, 1024, 1025, 9000, 60_000 / width, 150_000 / width] {
        lengths.insert(random.below(lengths.len()), len);
    }
    lengths.splice(50..50, vec![0; 140_000 / width]);
    let ends = lengths.iter().scan(3, |end, &len| {
        *end += len as u32;
        Some(*end)
    });
    [3].into_iter().chain(ends).collect()
}

fn rows(offsets: &[u32]) -> impl Iterator<Item = (usize, Range<usize>)> {
    offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize).enumerate()
}

fn capacity(offsets: &[u32]) -> usize {
    offsets[offsets.len() - 1] as usize + 2
}

fn integers(len: usize) -> Vec<i32> {
    let mut random = Random(len as u64);
    (0..len).map(|_| random.below(2001) as i32 - 1000).collect()
}

#[test]
fn folds_of_several_passes_with_inner_axes() {
    for (cpu, kept, reduced) in [
        (Cpu::new(), 1, 1),
        (Cpu::new(), 3, 2),
        (Cpu::new(), 9, 1),
        (Cpu::new().without_fast_folds(), 8, 2),
    ] {
        let (offsets, width) = (uneven(kept * reduced), kept * reduced);
        let (count, len) = (offsets.len() - 1, capacity(&offsets));
        let (x, shifts) = (integers(len * width), integers(count * kept));
        let (mut below, mut got) =
            (vec![-1; x.len()], [(); 2].map(|()| vec![-1_i64; count * kept]));
        let [sums, places] = got.each_mut().map(|y| view_mut(y, &[count, 1, kept, 1]));
        let cut = || view(&offsets, &[count + 1]);
        let operands = (
            view(&x, &[len, kept, reduced]).ragged(cut()).unwrap(),
            view(&shifts, &[count, 1, kept, 1]),
            view_mut(&mut below, &[len, kept, reduced]).ragged(cut()).unwrap(),
            sums,
            places,
        );
        on_threads(3, || {
            cpu.map_axes(operands, [1, 3], |(x, shift, below, sum, place)| {
                let gap = x.max() - x + shift;
                below.set(gap + Value::position(1).to::<i32>());
                sum.set(gap.sum() + Value::position(0).to::<i64>());
                place.set(x.argmax().to::<i64>());
            })
        })
        .unwrap();

        let mut expected = vec![-1; x.len()];
        for (row, elements) in rows(&offsets) {
            for column in 0..kept {
                let at = |index: usize| {
                    ((elements.start + index / reduced) * kept + column) * reduced + index % reduced
                };
                let (all, result) = (0..elements.len() * reduced, row * kept + column);
                let place = all.clone().rev().max_by_key(|&index| x[at(index)]).unwrap_or(0);
                let mut sum = row as i64;
                for index in all {
                    let gap = x[at(place)] - x[at(index)] + shifts[result];
                    (expected[at(index)], sum) =
                        (gap + (index / reduced) as i32, sum + i64::from(gap));
                }
                assert_eq!(
                    [got[0][result], got[1][result]],
                    [sum, place as i64],
                    "row {row} of width {width}"
                );
            }
        }
        assert!(below == expected, "width {width}");
    }
}

#[test]
fn each_element_finds_its_row() {
    let mostly_empty = uneven(1);
    // Without most of the empty rows, the mean length is enough for rows to be taken one at a time.
    let mostly_long = [&mostly_empty[..90], &mostly_empty[140_000..]].concat();
    [mostly_empty, mostly_long].into_iter().for_each(scale_rows);
}

fn scale_rows(offsets: Vec<u32>) {
    let (count, len) = (offsets.len() - 1, capacity(&offsets));
    let (x, weights, mut y) = (integers(len), integers(count), vec![-1; len]);
    let (mut expected, mut total) = (y.clone(), 0);
    for (row, elements) in rows(&offsets) {
        for (place, at) in elements.enumerate() {
            expected[at] = x[at] * weights[row] + place as i32;
            total += i64::from(expected[at]);
        }
    }
    let cut = || view(&offsets, &[count + 1]);
    let inputs = || (view(&x, &[len]).ragged(cut()).unwrap(), view(&weights, &[count, 1]));
    let rule = |x: Value<i32>, weight: Value<i32>| x * weight + Value::position(1).to::<i32>();
    on_threads(3, || {
        let ((x, weights), y) = (inputs(), view_mut(&mut y, &[len]).ragged(cut()).unwrap());
        Cpu::new().map((x, weights, y), |(x, weight, y)| y.set(rule(x, weight))).unwrap();
        assert_eq!(
            Cpu::new().map_reduce(inputs(), |(x, weight)| rule(x, weight).sum()).unwrap(),
            total
        );
    });
    assert!(y == expected);
}

#[test]
fn float_sums_are_close_and_repeat() {
    let (offsets, mut random) = (uneven(1), Random(7));
    let (count, len) = (offsets.len() - 1, capacity(&offsets));
    let x: Vec<f32> = (0..len).map(|_| 1.0 + random.below(1 << 20) as f32 / 1e6).collect();
    let means = |cpu: Cpu| {
        let mut y = vec![0.0_f32; count];
        let x = view(&x, &[len]).ragged(view(&offsets, &[count + 1])).unwrap();
        cpu.map_axes((x, view_mut(&mut y, &[count])), [1], |(x, y)| y.set(x.mean())).unwrap();
        y.into_iter().map(f32::to_bits).collect::<Vec<_>>()
    };
    let first = on_threads(1, || means(Cpu::new()));
    for (row, elements) in rows(&offsets) {
        let exact =
            x[elements.clone()].iter().map(|&x| f64::from(x)).sum::<f64>() / elements.len() as f64;
        let got = f64::from(f32::from_bits(first[row]));
        assert!(
            if elements.is_empty() { got.is_nan() } else { (got - exact).abs() < 1e-6 },
            "{got}, not {exact}"
        );
    }
    for cpu in Cpu::with_each_instruction_set() {
        assert!(on_threads(4, || means(cpu)) == first, "{cpu:?}");
    }
}

#[test]
fn the_first_bad_offset_is_named_and_nothing_is_written() {
    const COUNT: usize = 300_000;

    for bad in [1, 131_071, 131_072, 131_073, COUNT - 1] {
        let (mut offsets, mut y): (Vec<i64>, _) =
            ((1..=COUNT as i64 + 1).collect(), vec![0_u8; COUNT + 1]);
        (offsets[bad], offsets[COUNT]) = (0, -1);
        let rows = view_mut(&mut y, &[COUNT + 1]).ragged(view(&offsets, &[COUNT + 1])).unwrap();
        let outcome = on_threads(3, || Cpu::new().map(rows, |y| y.set(1)));
        let Err(Error::Data(DataError::Offset { index, offset: 0, least, .. })) = outcome else {
            panic!("{outcome:?}")
        };
        assert_eq!([index, least], [bad as u64; 2]);
        assert!(!y.contains(&1));
    }
}
