//! Reductions and scans of two large inputs that have different fastest axes, against plain loops.

use std::iter::successors;

use tilex::{
    AnyLayout, ColMajor, Const, ConvertTo, Device, Element, Explanation, Result, Skeleton,
    Storable, Tensor, Value, View, explain, f16,
};

const ROWS: usize = 37;
const COLUMNS: usize = 150;
type Shape = (usize, usize);
const SHAPE: Shape = (ROWS, COLUMNS);

/// Both are so small that every result is exact.
fn x(row: usize, column: usize) -> f32 {
    ((row * 131 + column * 17) % 23) as f32 - 11.0
}

fn z(row: usize, column: usize) -> f32 {
    f32::from((row * 7 + column * 3) % 5 < 3)
}

fn by_rows<T>(element: impl Fn(usize, usize) -> T) -> Vec<T> {
    Vec::from_iter((0..ROWS * COLUMNS).map(|at| element(at / COLUMNS, at % COLUMNS)))
}

/// `x`, column by column.
fn crossed<D: Device, T: Element>(
    device: &D,
    convert: fn(f32) -> T,
) -> Result<Tensor<D, T, ColMajor<Shape>>> {
    let elements = Vec::from_iter((0..ROWS * COLUMNS).map(|at| convert(x(at % ROWS, at / ROWS))));
    device.tensor(&elements, ColMajor::new(SHAPE))
}

fn run<D: Device>(device: &D) -> Result<Vec<Vec<f32>>> {
    let (halves, bytes) = (crossed(device, f16::from_f32)?, crossed(device, |x| x as i8)?);
    let (mut floats, z) = (crossed(device, |x| x)?, device.tensor(&by_rows(z), SHAPE)?);
    let mut y = device.zeros_like(&z)?;
    let mut per_row = device.zero_tensor::<f32, _>((ROWS, Const::<1>))?;
    let mut per_column = device.zero_tensor::<f32, _>((Const::<1>, COLUMNS))?;
    let mut found = Vec::new();

    device.map_axes((&halves, &z, &mut per_row), [1], |(x, z, y)| y.set((x * z).sum()))?;
    found.push(device.download(per_row.buffer())?);
    let mirrored = bytes.view().flip(0)?;
    device.map_axes((&z, mirrored, &mut per_column), [0], |(z, x, y)| {
        y.set((x.to::<f32>() * z).sum());
    })?;
    found.push(device.download(per_column.buffer())?);

    device.map_axes((&halves, &z, &mut y, &mut per_row), [1], |(x, z, y, total)| {
        total.set((x * z).sum());
        y.set(x * (z - (x * z).sum()));
    })?;
    found.extend([device.download(y.buffer())?, device.download(per_row.buffer())?]);
    device.map_axes((&floats, &z, &mut y), [0], |(x, z, y)| y.set(Value::recurrence(z, x)))?;
    found.push(device.download(y.buffer())?);
    // An output that is read has no room for the copy.
    device.map_axes((&halves, &mut y), [1], |(x, y)| y.set(y.get() - x.max() * x))?;
    found.push(device.download(y.buffer())?);

    // An input that is written stays where it is, and so does a wide one that no output could hold.
    device.map_axes((&mut floats, &z), [1], |(x, z)| x.set(x.get() - (x.get() * z).sum()))?;
    device.map_axes((&floats, &z, &mut per_row), [1], |(x, z, y)| y.set((x * z).max()))?;
    found.push(device.download(per_row.buffer())?);
    Ok(found)
}

fn each_element_meets_its_partner<D: Device>(device: &D) -> Result<()> {
    let along = |row: usize, element: &dyn Fn(usize) -> f32| {
        (0..COLUMNS).map(|column| element(column) * z(row, column)).collect::<Vec<_>>()
    };
    let dots =
        Vec::from_iter((0..ROWS).map(|row| along(row, &|at| x(row, at)).iter().sum::<f32>()));
    let mirrored = |column| (0..ROWS).map(|row| x(ROWS - 1 - row, column) * z(row, column)).sum();
    let running = |row, column| (0..=row).fold(0.0, |h, row| z(row, column) * h + x(row, column));
    let greatest =
        |row| along(row, &|at| x(row, at) - dots[row]).into_iter().fold(f32::MIN, f32::max);
    let expected = [
        dots.clone(),
        Vec::from_iter((0..COLUMNS).map(mirrored)),
        by_rows(|row, column| x(row, column) * (z(row, column) - dots[row])),
        dots.clone(),
        by_rows(running),
        by_rows(|row, column| running(row, column) - 11.0 * x(row, column)),
        Vec::from_iter((0..ROWS).map(greatest)),
    ];
    let found = run(device)?;
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert!(found == expected, "result {index}");
    }
    Ok(())
}

const BATCH: usize = 3;

/// The products of several matrices with one set of weights, which lies column by column.
fn weighted<D: Device>(device: &D) -> Result<Vec<f64>> {
    let matrices = (0..BATCH).flat_map(|at| by_rows(|row, column| f64::from(z(row + at, column))));
    let matrices = device.tensor(&Vec::from_iter(matrices), (BATCH, ROWS, COLUMNS))?;
    let (weights, mut y) = (crossed(device, f64::from)?, device.zero_tensor((BATCH,))?);
    device.map_axes((&matrices, &weights, &mut y), [1, 2], |(z, w, y)| y.set((z * w).sum()))?;
    device.read(&y)
}

fn each_matrix_meets_the_same_weights<D: Device>(device: &D) -> Result<()> {
    let dot = |at| {
        by_rows(|row, column| f64::from(z(row + at, column) * x(row, column))).iter().sum::<f64>()
    };
    assert_eq!(weighted(device)?, Vec::from_iter((0..BATCH).map(dot)));
    Ok(())
}

/// Along each axis in turn: the sums of products of `x`, which lies column by column, and `z`; and where the greatest is.
fn products<D: Device, T: Element + Storable<Widened = f32>>(
    device: &D,
    convert: fn(f32) -> T,
    ([rows, columns], is_static): ([usize; 2], bool),
) -> Result<Vec<Vec<f32>>> {
    let baked = |layout: AnyLayout| if is_static { layout.specialized() } else { layout };
    let all = 0..rows * columns;
    let down = Vec::from_iter(all.clone().map(|at| convert(x(at % rows, at / rows))));
    let along = Vec::from_iter(all.map(|at| convert(z(at / columns, at % columns))));
    let x = device.tensor(&down, baked(AnyLayout::of(ColMajor::new((rows, columns)))?))?;
    let z = device.tensor(&along, baked(AnyLayout::of((rows, columns))?))?;
    let mut found = Vec::new();
    for (axis, shape) in [(1, (rows, 1)), (0, (1, columns))] {
        let mut sums = device.zero_tensor::<f32, _>(baked(AnyLayout::of(shape)?))?;
        let mut places = device.zeros_like(&sums)?;
        device.map_axes((&x, &z, &mut sums, &mut places), [axis], |(x, z, sum, place)| {
            sum.set((x * z).sum());
            place.set((x * z).argmax().to::<f32>());
        })?;
        found.extend([device.read(&sums)?, device.read(&places)?]);
    }
    Ok(found)
}

/// Aligned, misaligned, with one short axis, and with so few results that blocks share them.
fn shapes_of_products() -> impl Iterator<Item = ([usize; 2], bool)> {
    let shapes = [[64, 96], [77, 131], [2500, 11], [24, 3000]];
    shapes.into_iter().flat_map(|shape| [(shape, true), (shape, false)])
}

fn inputs_that_run_along_and_across_the_results_are_read_as_they_lie<D: Device>(
    device: &D,
) -> Result<()> {
    for case @ ([rows, columns], _) in shapes_of_products() {
        let product = |row, column| x(row, column) * z(row, column);
        let of_rows = (0..rows).map(|row| Vec::from_iter((0..columns).map(|at| product(row, at))));
        let of_columns =
            (0..columns).map(|at| Vec::from_iter((0..rows).map(|row| product(row, at))));
        let mut expected = Vec::new();
        for lines in [Vec::from_iter(of_rows), Vec::from_iter(of_columns)] {
            let first_greatest = |line: &Vec<f32>| {
                (0..line.len()).fold(0, |best, at| if line[at] > line[best] { at } else { best })
            };
            expected.push(Vec::from_iter(lines.iter().map(|line| line.iter().sum::<f32>())));
            expected.push(Vec::from_iter(lines.iter().map(|line| first_greatest(line) as f32)));
        }
        assert!(products(device, |x| x, case)? == expected, "f32, {case:?}");
        assert!(products(device, f16::from_f32, case)? == expected, "f16, {case:?}");
    }
    Ok(())
}

/// Two loops step through the windows by one, and the shorter of them is reduced.
fn windows_meet_an_input_that_runs_across_them<D: Device>(device: &D) -> Result<()> {
    const TAPS: usize = 4;
    let (shape, pitch) = ([ROWS, TAPS, COLUMNS], ROWS + TAPS);
    let signals = device.upload(&Vec::from_iter((0..pitch * COLUMNS).map(|at| x(at, 0))))?;
    let windows = View::new(
        &signals,
        AnyLayout::new(&shape, &[1, 1, pitch.cast_signed()], 0)?.specialized(),
    )?;
    let weights = Vec::from_iter((0..ROWS * TAPS * COLUMNS).map(|at| z(at, 1)));
    let weights = device.tensor(&weights, AnyLayout::of(shape)?.specialized())?;
    let mut y = device.zero_tensor::<f32, _>((Const::<ROWS>, Const::<1>, Const::<1>))?;
    device.map_axes((&weights, windows, &mut y), [1, 2], |(z, x, y)| y.set((x * z).sum()))?;
    let product =
        |row, at| x(row + at / COLUMNS + at % COLUMNS * pitch, 0) * z(row * TAPS * COLUMNS + at, 1);
    let expected = (0..ROWS).map(|row| (0..TAPS * COLUMNS).map(|at| product(row, at)).sum::<f32>());
    assert_eq!(device.read(&y)?, Vec::from_iter(expected));
    Ok(())
}

on_every_device!(
    windows_meet_an_input_that_runs_across_them,
    each_element_meets_its_partner,
    each_matrix_meets_the_same_weights,
    inputs_that_run_along_and_across_the_results_are_read_as_they_lie,
);

#[test]
fn the_input_that_runs_across_the_results_is_in_packets_of_the_only_launch() -> Result<()> {
    for is_static in [true, false] {
        let calls = explain(|device| products(device, f16::from_f32, ([1024, 2048], is_static)))?;
        // After each comes a copy of each of its outputs.
        for (call, leader) in [(&calls[0], "operand0"), (&calls[3], "operand1")] {
            let is_right = call.skeleton() == Skeleton::OuterReduce
                && call.next_launch().is_none()
                && call.to_string().contains(&format!("{leader}, f16: read once, in packets"));
            assert!(is_right, "{call}");
        }
    }
    Ok(())
}

#[test]
fn weights_are_copied_once_however_often_they_are_used() -> Result<()> {
    let call = explain(weighted)?.remove(0);
    assert_eq!(call.skeleton(), Skeleton::StagedTransform);
    assert_eq!(workspace_bytes(&call) / (8 * ROWS * COLUMNS), 1, "{call}");
    Ok(())
}

/// A second copy could take a call site past its bound on kernels.
#[test]
fn a_scan_copies_its_weights_only_if_its_extents_are_static() -> Result<()> {
    for (run_time, is_copied) in [(&[][..], true), (&[0], false)] {
        let calls = explain(|device| {
            let whole = AnyLayout::of((BATCH, 1024, 1024))?.specialized_except(run_time);
            let weights = AnyLayout::of(ColMajor::new((1024, 1024)))?.specialized();
            let (x, w) =
                (device.zero_tensor::<f32, _>(whole)?, device.zero_tensor::<f32, _>(weights)?);
            let mut y = device.zero_tensor::<f32, _>(whole)?;
            device.map_axes((&x, &w, &mut y), [2], |(x, w, y)| y.set((x * w).cumsum()))
        })?;
        assert_eq!(calls[0].skeleton() == Skeleton::StagedTransform, is_copied, "{}", calls[0]);
    }
    Ok(())
}

fn workspace_bytes(call: &Explanation) -> usize {
    let text = call.to_string();
    let bytes = text.split("a workspace of ").nth(1).and_then(|rest| rest.split(' ').next());
    bytes.map_or(0, |bytes| bytes.parse().unwrap())
}

#[test]
fn a_box_goes_first_and_an_output_holds_the_copy_where_it_can() -> Result<()> {
    let calls = explain(|device| run(device).map(drop))?;
    let copy = |call: &Explanation| match workspace_bytes(call) {
        _ if call.skeleton() != Skeleton::StagedTransform => "none",
        bytes if bytes >= ROWS * COLUMNS => "workspace",
        _ => "output",
    };
    let expected = ["none", "workspace", "output", "output", "workspace", "none", "none"];
    assert_eq!(Vec::from_iter(calls.iter().map(copy)), expected);
    Ok(())
}

/// Those of the sums of products along both fastest axes, with static extents.
fn launches<T: ConvertTo<f32>>([batch, rows, columns]: [usize; 3]) -> Result<usize> {
    let strides = [rows * columns, 1, rows].map(usize::cast_signed);
    let crossed = AnyLayout::new(&[batch, rows, columns], &strides, 0)?.specialized();
    let straight = AnyLayout::of((batch, rows, columns))?.specialized();
    let results = AnyLayout::of((batch, 1_usize, 1_usize))?.specialized();
    let calls = explain(|device| {
        let x = device.zero_tensor::<T, _>(crossed)?;
        let z = device.zero_tensor::<T, _>(straight)?;
        let mut y = device.zero_tensor::<f32, _>(results)?;
        device.map_axes((&x, &z, &mut y), [1, 2], |(x, z, y)| {
            y.set((x.to::<f32>() * z.to::<f32>()).sum())
        })
    })?;
    Ok(successors(calls.first(), |launch| launch.next_launch()).count())
}

#[test]
fn static_inputs_are_copied_unless_the_job_is_small_or_their_neighbours_are_near() -> Result<()> {
    assert_eq!(launches::<f16>([64, 300, 200])?, 2);
    assert_eq!(launches::<f16>([2, 300, 200])?, 1);
    assert_eq!(launches::<f16>([100_000, 12, 5])?, 1);
    Ok(())
}

#[test]
fn inputs_of_4_bytes_are_copied_only_if_both_fastest_axes_are_long() -> Result<()> {
    assert_eq!(launches::<f32>([64, 300, 200])?, 2);
    assert_eq!(launches::<f32>([640, 40, 200])?, 1);
    assert_eq!(launches::<f32>([640, 300, 40])?, 1);
    assert_eq!(launches::<f64>([64, 300, 200])?, 1);
    Ok(())
}
