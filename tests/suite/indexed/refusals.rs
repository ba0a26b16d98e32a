//! What is known to be wrong without the data, and so is refused before anything is written.

use tilex::{Device, Result, Table, TableMut, Value, expr, indices};

use crate::calls::{assert_refused, dense};

fn misused_tables_are_refused<D: Device>(device: &D) -> Result<()> {
    let (empty, mut written) =
        (device.zero_tensor::<u8, _>((2, 0))?, device.tensor(&[7_u8; 300], (300,))?);
    let mut y = device.tensor(&[7_u8; 300], (300,))?;
    let mut call = |formula: &mut dyn FnMut(Table<u8>, TableMut<u8>, Value<u64>)| {
        device.map(
            (indices((300,)), empty.table(), written.table_mut(), &mut y),
            |(i, read, written, y)| {
                y.set(0);
                formula(read, written, i);
            },
        )
    };
    let words = ["operand 1", "rank 2", "1 coordinates"];
    assert_refused(call(&mut |read, written, i| written.put(i, read.at(i))), &words);
    assert_refused(
        call(&mut |_, written, i| written.put([i; 17], 0)),
        &["operand 2", "rank 1", "17"],
    );
    let borders: [fn(Table<u8>) -> Table<u8>; 4] =
        [|table| table.or(0), Table::clamped, Table::wrapped, Table::mirrored];
    for border in borders {
        let outcome = call(&mut |read, written, i| written.put(i, border(read).at((0, i))));
        assert_refused(outcome, &["operand 1", "axis 1 has extent 0", "border"]);
    }
    let mixed = call(&mut |_, written, i| {
        written.add(i, 1);
        written.when(i.eq(0)).maximum(i, 1);
    });
    assert_refused(mixed, &["operand 2", "`add`", "`maximum`"]);
    assert_refused(
        call(&mut |_, written, i| written.put(0, i)),
        &["operand 2", "reach 299", "255"],
    );
    let narrow = call(&mut |_, written, i| written.put(i.to::<u8>().eval::<expr!(k % 256)>(), 0));
    assert_refused(narrow, &["constant 256", "u8"]);

    let mut kept = None;
    let unwritten = call(&mut |read, written, _| kept = Some((read, written)));
    assert_refused(unwritten, &["operand 2", "never written"]);
    let (old_read, old_written) = kept.expect("the closure ran");
    assert_refused(
        call(&mut |_, written, i| written.put(i, old_read.at((i, i)))),
        &["another call"],
    );
    assert_refused(call(&mut |_, _, i| old_written.put(i, 0)), &["another call"]);
    let many = call(&mut |_, written, i| (0..257).for_each(|_| written.put(i, i)));
    assert_refused(many, &["257 operations"]);
    assert_eq!((device.read(&written)?, device.read(&y)?), (vec![7; 300], vec![7; 300]));

    assert_refused(device.map_reduce(indices((usize::MAX, 2)), |i| i.sum()), &["overflow"]);
    Ok(())
}

/// Neither a position that is a coordinate nor the element that it names is a position in an output.
fn a_position_may_be_a_coordinate<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) = (device.tensor(&[3_u64; 300], (300,))?, device.zero_tensor::<u8, _>((300,))?);
    device.map((indices((300,)), x.table(), y.table_mut()), |(i, x, y)| y.add(i, x.at(i)))?;
    device
        .map((indices((300,)), y.table_mut()), |(i, y)| y.when(i.eq(299)).add(i, i.to::<u8>()))?;
    assert_eq!(device.read(&y)?[297..], [3, 3, 46]);
    Ok(())
}

fn misused_ragged_rows_are_refused<D: Device>(device: &D) -> Result<()> {
    let zeros = |shape: &[usize]| device.zero_tensor::<f32, _>(dense(shape));
    let (offsets, equal) =
        (device.tensor(&[0, 1, 4, 4], (4,))?, device.tensor(&[0, 1, 4, 4], (4,))?);
    let (x, mut y) = (zeros(&[4])?, device.tensor(&[7.0_f32; 4], (4,))?);
    assert_refused(zeros(&[])?.view().ragged(&offsets), &["axis 0", "rank 0"]);
    assert_refused(zeros(&[1; 16])?.view().ragged(&offsets), &["17"]);
    assert_refused(x.view().ragged(offsets.view().split(0, (2, 2))?), &["rank 2"]);
    assert_refused(x.view().ragged(offsets.view().slice(0, 0, 0, 1)?), &["0 elements"]);

    let part = |start, len| offsets.view().slice(0, start, len, 1);
    for (first, second) in [
        (part(0, 4)?, equal.view().slice(0, 0, 4, 1)?),
        (part(0, 3)?, part(1, 3)?),
        (part(0, 3)?, part(0, 2)?),
    ] {
        let operands = (x.view().ragged(first)?, y.view_mut().ragged(second)?);
        assert_refused(
            device.map(operands, |(x, y)| y.set(x)),
            &["operands 0 and 1", "different offsets"],
        );
    }
    let mut beside = |ragged: &[usize], plain: &[usize], rows: usize, axes: &[usize]| {
        let (x, other, offsets) = (zeros(ragged)?, zeros(plain)?, part(0, rows + 1)?);
        let operands = (y.view_mut().ragged(offsets)?, x.view().ragged(offsets)?, &other);
        device.map_axes(operands, axes, |(y, x, other)| y.set(x + other))
    };
    assert_refused(beside(&[4], &[4], 3, &[]), &["operand 2 is not ragged", "axis 0, of extent 4"]);
    assert_refused(beside(&[4], &[2, 1], 3, &[]), &["operand 2 has extent 2", "3 ragged rows"]);
    assert_refused(beside(&[4], &[2, 1], 1, &[]), &["operand 2 has extent 2", "1 ragged rows"]);
    assert_refused(beside(&[4, 1], &[], 3, &[0]), &["operand 1", "[0, 1]", "[1, 2]"]);
    assert_eq!(device.read(&y)?, [7.0; 4]);

    let into = |ragged: &[usize], plain: &[usize], output: &[usize], axes: &[usize]| {
        let (x, mut y) = (zeros(ragged)?, device.zero_tensor::<u8, _>(dense(output))?);
        let operands = (x.view().ragged(&offsets)?, &zeros(plain)?, &mut y);
        device.map_axes(operands, axes, |(x, other, y)| y.set((x + other).argmax()))
    };
    assert_refused(into(&[4], &[], &[1], &[0]), &["axis 0", "cannot be reduced alone"]);
    assert_refused(into(&[4], &[], &[3, 1], &[]), &["operand 2 is not ragged", "extent 1"]);
    assert_refused(into(&[4], &[], &[3, 4], &[1]), &["operand 2 is not ragged", "extent 4"]);
    assert_refused(into(&[4, 2], &[], &[3, 1, 2], &[1, 2]), &["operand 2 is not ragged"]);
    assert_refused(into(&[4], &[2, 1, 1], &[3], &[0, 2]), &["`argmax`", "axis 0"]);
    assert_refused(into(&[257], &[], &[], &[0, 1]), &["operand 2", "reach 256"]);
    into(&[256], &[], &[], &[0, 1])
}

/// A dry run's buffers have no addresses to tell them apart by.
#[test]
fn a_dry_run_refuses_different_offsets() {
    let call = tilex::explain(|device| {
        let [first, second] = [(); 2].map(|()| device.zero_tensor::<u32, _>((3,)));
        let (x, first, second) = (device.zero_tensor::<f32, _>((9,))?, first?, second?);
        device.map_reduce((x.view().ragged(&first)?, x.view().ragged(&second)?), |(a, b)| {
            (a * b).sum()
        })
    });
    assert_refused(call, &["different offsets"]);
}

on_every_device!(
    misused_tables_are_refused,
    a_position_may_be_a_coordinate,
    misused_ragged_rows_are_refused,
);
