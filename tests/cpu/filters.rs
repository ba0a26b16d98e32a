//! Filters whose lines are long enough to be packed.

use tilex::{AnyLayout, Complex, Cpu, DataError, Device, Element, Error, Value, View};

use crate::common::{Random, on_threads, view, view_mut};

/// Numbers below 100, so that a bound keeps that percentage.
fn percentiles(len: usize) -> Vec<u8> {
    let mut random = Random(6);
    Vec::from_iter((0..len).map(|_| random.below(100) as u8))
}

fn kept_places(x: &[u8], bound: u8) -> impl Iterator<Item = usize> {
    (0..x.len()).filter(move |&at| x[at] < bound)
}

#[test]
fn each_row_keeps_its_own_elements_of_any_size() {
    fn check<T: Element>(make: fn(usize) -> T) {
        for (rows, len) in [(1, 600_001), (3, 2049), (40, 130)] {
            let (x, values) = (percentiles(rows * len), Vec::from_iter((0..rows * len).map(make)));
            for bound in [0, 1, 50, 100] {
                let mut expected = vec![make(7); rows * (len + 2)];
                for row in 0..rows {
                    for (to, from) in kept_places(&x[row * len..][..len], bound).enumerate() {
                        expected[row * (len + 2) + to + 2] = values[row * len + from];
                    }
                }
                for cpu in Cpu::with_each_instruction_set() {
                    let mut y = vec![make(7); expected.len()];
                    let table = view_mut(&mut y, &[rows, len + 2]).table_mut();
                    let operands = (view(&x, &[rows, len]), view(&values, &[rows, len]), table);
                    on_threads(3, || {
                        cpu.map_axes(operands, [1], |(x, value, y)| {
                            let keep = x.lt(bound);
                            y.when(keep).put((Value::position(0), keep.count_before() + 2), value)
                        })
                    })
                    .unwrap();
                    assert!(y == expected, "{cpu:?}: {rows} rows of {len}, below {bound}");
                }
            }
        }
    }
    check(|at| at as u8);
    check(|at| at as u16);
    check(|at| at as f32);
    check(|at| at as i64);
    check(|at| Complex::new(at as f64, 1.0));
}

#[test]
fn a_count_serves_several_writes_and_other_terms() {
    const LEN: usize = 10_000;

    let x = percentiles(LEN);
    let expected = Vec::from_iter(kept_places(&x, 30).map(|at| at as u32));
    for is_stored in [false, true] {
        let [mut places, mut twice, mut counts] = [(); 3].map(|()| vec![0_u32; LEN]);
        let tables = [&mut places, &mut twice].map(|y| view_mut(y, &[LEN]).table_mut());
        let [first, second] = tables;
        let operands = (view(&x, &[LEN]), first, second, view_mut(&mut counts, &[LEN]));
        let call = Cpu::new().map_axes(operands, [0], |(x, places, twice, counts)| {
            let (keep, at) = (x.lt(30), Value::position(0).to::<u32>());
            let count = keep.count_before().to::<u32>();
            places.when(keep).put(count, at);
            twice.when(keep).add(count, at * 2);
            counts.set(if is_stored { count } else { at });
        });
        call.unwrap();
        assert_eq!(places[..expected.len()], expected);
        assert!(places.iter().zip(twice).all(|(&at, twice)| twice == 2 * at));
        assert!(
            !is_stored || expected.iter().zip(0..).all(|(&at, count)| counts[at as usize] == count)
        );
    }
}

#[test]
fn a_condition_may_repeat_along_its_row() {
    let (keeps, x, mut y) = ([1_u8, 0, 1], percentiles(900), vec![0_u8; 900]);
    let keeps = View::new(&keeps, AnyLayout::new(&[3, 300], &[1, 0], 0).unwrap()).unwrap();
    let operands = (keeps, view(&x, &[3, 300]), view_mut(&mut y, &[3, 300]).table_mut());
    let call = Cpu::new().map_axes(operands, [1], |(keep, x, y)| {
        let keep = keep.eq(1);
        y.when(keep).put((Value::position(0), keep.count_before()), x)
    });
    call.unwrap();
    assert_eq!(y, [&x[..300], &[0; 300], &x[600..]].concat());
}

#[test]
fn what_passes_the_end_of_the_table_is_bad_data() {
    let (x, mut y) = (percentiles(10_000), vec![u32::MAX; 1001]);
    let operands = (view(&x, &[x.len()]), view_mut(&mut y, &[1000]).table_mut());
    let call = Cpu::new().map_axes(operands, [0], |(x, y)| {
        let keep = x.lt(30);
        y.when(keep).put(keep.count_before(), Value::position(0).to::<u32>())
    });
    assert!(matches!(
        call,
        Err(Error::Data(DataError::Coordinate { coordinate: 1000, extent: 1000, .. }))
    ));
    assert!(y.into_iter().eq(kept_places(&x, 30).take(1000).map(|at| at as u32).chain([u32::MAX])));
}
