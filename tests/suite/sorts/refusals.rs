//! Sorts that are refused before anything is written.

use tilex::Order::Ascending;
use tilex::{Device, Error, Result, indices};

#[track_caller]
fn refuses(call: Result<()>, words: &str) {
    let Err(Error::Call(refusal)) = call else { panic!("the call gave {call:?}") };
    assert!(refusal.to_string().contains(words), "{refusal}");
}

fn a_wrong_shape_or_a_narrow_index_is_refused<D: Device>(device: &D) -> Result<()> {
    let x = device.tensor(&[1_i32; 600], (2, 300))?;
    let zeros = |rows, columns| device.zero_tensor::<i32, _>((rows, columns));
    let (mut y, mut z) = (zeros(2, 300)?, zeros(2, 4)?);
    let mut bytes = device.zero_tensor::<u8, _>((2, 4))?;

    refuses(
        device.sort(&x, 2, Ascending, &mut y),
        "there is no axis 2 to sort along: the keys have rank 2",
    );
    refuses(
        device.sort(&x, 0, Ascending, &mut z),
        "axis 1 of operand 1 has extent 4, and needs 300",
    );
    refuses(device.sort(&x, 1, Ascending, &mut zeros(2, 301)?), "has extent 301, and needs 300");
    refuses(
        device.sort(&x, 1, Ascending, &mut zeros(1, 300)?),
        "axis 0 of operand 1 has extent 1, and needs 2",
    );
    let mut flat = device.zero_tensor::<i32, _>((600,))?;
    refuses(
        device.sort(&x, 1, Ascending, &mut flat),
        "operand 1 of the sort has rank 1, and the keys have rank 2",
    );
    refuses(
        device.sort_by_key((&x, &x), 1, Ascending, (&mut z, &mut y)),
        "operand 3 has extent 300, and needs 4",
    );
    let call = device.sort_by_key((&x, indices((299,))), 1, Ascending, (&mut z, &mut bytes));
    refuses(call, "axis 0 of operand 1 has extent 299, and needs 300");

    refuses(
        device.argsort(&x, 1, Ascending, &mut bytes),
        "positions reach 299, and it holds at most 255",
    );
    let call = device.sort_by_key((&x, indices((2, 300))), 1, Ascending, (&mut z, &mut bytes));
    refuses(call, "positions reach 599");
    assert!(
        [device.read(&y)?, device.read(&z)?, device.read(&flat)?]
            .concat()
            .iter()
            .all(|&kept| kept == 0)
    );
    Ok(())
}

fn operands_that_must_be_ragged_are_named<D: Device>(device: &D) -> Result<()> {
    let (x, offsets) = (device.tensor(&[1_i32; 8], (4, 2))?, device.tensor(&[0, 1, 4], (3,))?);
    let (mut y, mut top) =
        (device.zero_tensor::<i32, _>((4, 2))?, device.zero_tensor::<i32, _>((2, 4, 2))?);
    let rows = x.view().ragged(&offsets)?;

    refuses(
        device.sort(rows, 0, Ascending, y.view_mut().ragged(&offsets)?),
        "axis 0 has ragged rows",
    );
    refuses(
        device.sort(&top, 1, Ascending, y.view_mut().ragged(&offsets)?),
        "operand 0 must be ragged",
    );
    refuses(device.sort(rows, 2, Ascending, &mut top), "operand 1 must be ragged");
    let call =
        device.sort_by_key((rows, rows), 1, Ascending, (y.view_mut().ragged(&offsets)?, &mut top));
    refuses(call, "operand 3 must be ragged");
    let mut other = device.zero_tensor::<i32, _>((2, 4, 2))?;
    refuses(
        device.sort_by_key((rows, &x), 1, Ascending, (&mut top, &mut other)),
        "operand 1 must be ragged",
    );
    assert!([device.read(&y)?, device.read(&top)?].concat().iter().all(|&kept| kept == 0));
    Ok(())
}

on_every_device!(
    a_wrong_shape_or_a_narrow_index_is_refused,
    operands_that_must_be_ragged_are_named
);
