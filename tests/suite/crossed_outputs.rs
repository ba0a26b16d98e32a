//! Scans and gathers into an output whose fastest axis is not their input's, against plain loops.

use std::iter::successors;

use tilex::{AnyLayout, ColMajor, Device, Result, Skeleton, Value, explain};

const ROWS: usize = 37;
const COLUMNS: usize = 150;

fn element(row: usize, column: usize) -> i32 {
    ((row * 131 + column * 17) % 23) as i32 - 11
}

fn id(row: usize) -> usize {
    row * 5 % ROWS
}

/// The running sums along each axis, the second of narrower elements, and the rows at `id`, each column by column.
fn run<D: Device>(device: &D) -> Result<[Vec<i32>; 3]> {
    let elements =
        Vec::from_iter((0..ROWS * COLUMNS).map(|at| element(at / COLUMNS, at % COLUMNS)));
    let x = device.tensor(&elements, (ROWS, COLUMNS))?;
    let ids = device.tensor(&Vec::from_iter((0..ROWS).map(|row| id(row) as u32)), (ROWS, 1))?;
    let mut y = device.zero_tensor::<i32, _>(ColMajor::new((ROWS, COLUMNS)))?;
    let mut found: [Vec<i32>; 3] = Default::default();
    device.map_axes((&x, &mut y), [0], |(x, y)| y.set(x.cumsum().to::<i32>()))?;
    found[0] = device.download(y.buffer())?;
    let bytes =
        device.tensor(&Vec::from_iter(elements.iter().map(|&x| x as i8)), (ROWS, COLUMNS))?;
    device.map_axes((&bytes, &mut y), [1], |(x, y)| y.set(x.cumsum().to::<i32>()))?;
    found[1] = device.download(y.buffer())?;
    device.map((x.table(), &ids, &mut y), |(x, id, y)| y.set(x.at((id, Value::position(1)))))?;
    found[2] = device.download(y.buffer())?;
    Ok(found)
}

fn each_element_reaches_its_place<D: Device>(device: &D) -> Result<()> {
    let plain: [fn(usize, usize) -> i32; 3] = [
        |row, column| (0..=row).map(|row| element(row, column)).sum(),
        |row, column| (0..=column).map(|column| element(row, column)).sum(),
        |row, column| element(id(row), column),
    ];
    let expected = plain
        .map(|plain| Vec::from_iter((0..ROWS * COLUMNS).map(|at| plain(at % ROWS, at / ROWS))));
    assert!(run(device)? == expected);
    Ok(())
}

/// Row by row from `f64`, and column by column into bytes.
fn narrowed<D: Device>(
    device: &D,
    [rows, columns]: [usize; 2],
    is_static: bool,
) -> Result<Vec<i8>> {
    let baked = |layout: AnyLayout| if is_static { layout.specialized() } else { layout };
    let wide = (0..rows * columns).map(|at| f64::from(element(at / columns, at % columns)));
    let x = device.tensor(&Vec::from_iter(wide), baked(AnyLayout::of((rows, columns))?))?;
    let mut y =
        device.zero_tensor::<i8, _>(baked(AnyLayout::of(ColMajor::new((rows, columns)))?))?;
    device.map((&x, &mut y), |(x, y)| y.set(x))?;
    device.download(y.buffer())
}

fn a_box_narrows_wide_elements_a_few_at_a_time<D: Device>(device: &D) -> Result<()> {
    for shape @ [rows, columns] in [[256, 64], [ROWS, COLUMNS], [1301, 33], [3, 999]] {
        let expected =
            Vec::from_iter((0..rows * columns).map(|at| element(at % rows, at / rows) as i8));
        for is_static in [true, false] {
            let plan = explain(|device| narrowed(device, shape, is_static))?.remove(0);
            assert_eq!((plan.skeleton(), plan.lanes()), (Skeleton::StagedTransform, 4), "{plan}");
            assert!(narrowed(device, shape, is_static)? == expected, "{shape:?}, {is_static}");
        }
    }
    Ok(())
}

const SIDE: usize = 1024;

/// The rows at some ids, each less its greatest element, column by column.
fn centred_rows<D: Device>(device: &D) -> Result<Vec<i32>> {
    let elements = Vec::from_iter(
        (0..ROWS * SIDE).map(|at| element(at / SIDE, at % SIDE) * (at / SIDE) as i32),
    );
    let x = device.tensor(&elements, AnyLayout::of((ROWS, SIDE))?.specialized())?;
    let ids = Vec::from_iter((0..SIDE).map(|row| id(row) as u32));
    let ids = device.tensor(&ids, AnyLayout::of((SIDE, 1))?.specialized())?;
    let mut y =
        device.zero_tensor::<i32, _>(AnyLayout::of(ColMajor::new((SIDE, SIDE)))?.specialized())?;
    device.map_axes((x.table(), &ids, &mut y), [1], |(x, id, y)| {
        let x = x.at((id, Value::position(1)));
        y.set(x - x.max());
    })?;
    device.download(y.buffer())
}

fn gathered_rows_of_two_passes_are_transposed_last<D: Device>(device: &D) -> Result<()> {
    let plan = explain(centred_rows)?.remove(0);
    let skeletons =
        successors(Some(&plan), |launch| launch.next_launch()).map(|launch| launch.skeleton());
    assert_eq!(Vec::from_iter(skeletons), [Skeleton::Row, Skeleton::StagedTransform], "{plan}");
    let centred = |at: usize| (element(id(at % SIDE), at / SIDE) - 11) * id(at % SIDE) as i32;
    assert!(centred_rows(device)? == Vec::from_iter((0..SIDE * SIDE).map(centred)));
    Ok(())
}

on_every_device!(
    each_element_reaches_its_place,
    gathered_rows_of_two_passes_are_transposed_last,
    a_box_narrows_wide_elements_a_few_at_a_time
);

#[test]
fn a_box_transposes_and_a_scan_needs_room_for_it_only_if_it_widens() -> Result<()> {
    let calls = explain(|device| run(device).map(drop))?;
    assert_eq!(calls.len(), 3);
    for (call, needs_room) in calls.iter().zip([false, true, true]) {
        let mut launches = successors(Some(call), |launch| launch.next_launch());
        assert!(launches.any(|launch| launch.skeleton() == Skeleton::StagedTransform), "{call}");
        assert_eq!(call.to_string().contains("a workspace of"), needs_room, "{call}");
    }
    Ok(())
}
