//! Gathers whose coordinates follow positions, which the CPU moves in runs.

use tilex::{Cpu, DataError, Device, Error, Table, Value, View, ViewMut};

use crate::common::{Random, on_threads, view, view_mut};

type Border = (fn(Table<i32>) -> Table<i32>, fn(i128, i128) -> Option<i128>);

const FILL: i32 = -7;
const BORDERS: [Border; 4] = [
    (|table| table.or(FILL), |x, extent| (0..extent).contains(&x).then_some(x)),
    (Table::clamped, |x, extent| Some(x.clamp(0, extent - 1))),
    (Table::wrapped, |x, extent| Some(x.rem_euclid(extent))),
    (Table::mirrored, |x, extent| {
        let at = x.rem_euclid((2 * extent - 2).max(1));
        Some(if at < extent { at } else { 2 * extent - 2 - at })
    }),
];

/// Each coordinate is computed in i32, u32 and i64, and wraps in some of them part of the way along a run.
#[test]
fn ramps_of_any_slope_meet_each_border() {
    const LEN: usize = 2500;

    let starts = [0, -3, 40, -5000, i64::from(i32::MAX) - 9, i64::from(u32::MAX) - 9, i64::MAX - 9];
    for extent in [1, 2, 50, 3000] {
        let table: Vec<i32> = (0..extent).collect();
        for (border, rule) in BORDERS {
            for (slope, start) in
                [1, -1, 0, 3, -70, 1 << 30].into_iter().flat_map(|a| starts.map(|b| (a, b)))
            {
                let mut got = [(); 3].map(|()| vec![0; LEN]);
                let [a, b, c] = got.each_mut().map(|y| view_mut(y, &[LEN]));
                let operands = (view(&table, &[table.len()]).table(), a, b, c);
                Cpu::new()
                    .map(operands, |(table, a, b, c)| {
                        let (table, i) = (border(table), Value::position(0));
                        a.set(table.at(i.to::<i32>() * slope as i32 + start as i32));
                        b.set(table.at(i.to::<u32>() * slope as u32 + start as u32));
                        c.set(table.at(i.to::<i64>() * slope + start));
                    })
                    .unwrap();
                for i in 0..LEN {
                    let x = start.wrapping_add(slope * i as i64);
                    let expected = [(x as i32).into(), (x as u32).into(), x.into()]
                        .map(|x| rule(x, extent.into()).map_or(FILL, |at| at as i32));
                    assert_eq!(
                        got.each_ref().map(|y| y[i]),
                        expected,
                        "{slope} * {i} + {start} in {extent}"
                    );
                }
            }
        }
    }
}

#[test]
fn stencils_on_any_layouts() {
    let mut random = Random(21);
    for shape @ [height, width] in [[70, 300], [3000, 3], [2, 5000], [1, 40], [33, 1]].repeat(3) {
        let (from, to) = (random.layout(&shape), random.layout(&shape));
        let table: Vec<i32> = (0..from.buffer_len as i32).collect();
        for (border, rule) in BORDERS {
            let mut y = vec![0; to.buffer_len];
            let operands = (
                View::new(&table, &from.layout).unwrap().table(),
                ViewMut::new(&mut y, &to.layout).unwrap(),
            );
            Cpu::new()
                .map(operands, |(table, y)| {
                    let (table, [i, j]) = (border(table), [0, 1].map(Value::position));
                    y.set(table.at((i - 1, j + 2)) + table.at((i + 1, j - i)) * 3)
                })
                .unwrap();
            let at = |i, j| {
                let place = rule(i, height as i128).zip(rule(j, width as i128));
                place.map_or(FILL, |(i, j)| from.offsets[i as usize * width + j as usize] as i32)
            };
            for (index, &offset) in to.offsets.iter().enumerate() {
                let (i, j) = ((index / width) as i128, (index % width) as i128);
                assert_eq!(
                    y[offset],
                    at(i - 1, j + 2) + at(i + 1, j - i) * 3,
                    "({i}, {j}) of {shape:?}"
                );
            }
        }
    }
}

#[test]
fn the_error_does_not_depend_on_the_threads() {
    let (count, width) = (3000, 200);
    let table: Vec<i32> = (1..=10 * width as i32).collect();
    let mut ids: Vec<i32> = (0..count as i32).map(|row| row % 10).collect();
    (ids[5], ids[1500], ids[2990]) = (12, 10, 11);
    for threads in [1, 4] {
        let mut y = vec![-1; count * width];
        let operands = (
            view(&ids, &[count, 1]),
            view(&table, &[10, width]).table(),
            view_mut(&mut y, &[count, width]),
        );
        let outcome = on_threads(threads, || {
            Cpu::new().map(operands, |(id, table, y)| y.set(table.at((id, Value::position(1)))))
        });
        assert!(
            matches!(
                outcome,
                Err(Error::Data(DataError::Coordinate {
                    operand: 1,
                    axis: 0,
                    coordinate: 10,
                    extent: 10,
                    ..
                }))
            ),
            "{outcome:?}"
        );
        for (y, &id) in y.chunks(width).zip(&ids) {
            assert_eq!(y, table.chunks(width).nth(id as usize).unwrap_or(&vec![0; width]));
        }
    }
}

#[test]
fn a_run_that_leaves_its_table_is_reported_only_where_it_is_wanted() {
    let table: Vec<i32> = (0..200).collect();
    for (wanted, is_bad) in [([1_u8, 0], false), ([1, 1], true)] {
        let mut y = vec![-1; 160];
        let operands =
            (view(&table, &[2, 100]).table(), view(&wanted, &[2, 1]), view_mut(&mut y, &[2, 80]));
        let outcome = Cpu::new().map(operands, |(table, wanted, y)| {
            let [i, j] = [0, 1].map(Value::position);
            y.set(table.when(wanted.ne(0)).at((i, j + i * 30)))
        });
        let found = matches!(
            outcome,
            Err(Error::Data(DataError::Coordinate { axis: 1, coordinate: 100, .. }))
        );
        assert_eq!((outcome.is_err(), found), (is_bad, is_bad));
        let second = (130..210).map(|x| if is_bad && x < 200 { x } else { 0 });
        assert_eq!(y, (0..80).chain(second).collect::<Vec<_>>());
    }
}

/// The sum of a line's part and a lane's is inside the table only once it has wrapped.
#[test]
fn a_coordinate_may_wrap_into_its_table() {
    let table: Vec<i32> = (0..100).collect();
    let (of_lines, of_lanes) = ([i32::MIN, i32::MIN + 20], Vec::from_iter(i32::MIN..i32::MIN + 70));
    let mut y = vec![-1; 140];
    let operands = (
        view(&table, &[100]).table(),
        view(&of_lines, &[2, 1]),
        view(&of_lanes, &[70]),
        view_mut(&mut y, &[2, 70]),
    );
    Cpu::new().map(operands, |(table, a, b, y)| y.set(table.at(a + b))).unwrap();
    assert_eq!(y, (0..70).chain(20..90).collect::<Vec<_>>());
}
