//! The rules of order, each on a small case.

use tilex::Order::{Ascending, Descending};
use tilex::{Device, Order, Result, indices};

fn first_places<D: Device>(device: &D, keys: &[f32], order: Order, kept: usize) -> Result<Vec<u8>> {
    let mut places = device.zero_tensor::<u8, _>((kept,))?;
    device.argsort(&device.tensor(keys, (keys.len(),))?, 0, order, &mut places)?;
    device.read(&places)
}

fn equal_keys_keep_their_order<D: Device>(device: &D) -> Result<()> {
    let (zeros, low) = ([0.0, -0.0, -1.0, 0.0, -0.0], f32::NEG_INFINITY);
    assert_eq!(first_places(device, &zeros, Ascending, 5)?, [2, 0, 1, 3, 4]);
    assert_eq!(first_places(device, &zeros, Descending, 5)?, [0, 1, 3, 4, 2]);
    assert_eq!(first_places(device, &[low, 4.0, low, low], Descending, 3)?, [1, 0, 2]);
    assert_eq!(first_places(device, &[f32::NAN; 6], Descending, 3)?, [0, 1, 2]);
    Ok(())
}

fn nan_is_above_infinity_and_keeps_its_bits<D: Device>(device: &D) -> Result<()> {
    let bits = [0xffc0_0001, 0x7f80_0000, 0x8000_0000, 0x7f80_0001, 0, 0xff80_0000];
    let x = device.tensor(&bits.map(f32::from_bits), (6,))?;
    let mut y = device.zero_tensor::<f32, _>((6,))?;
    for (order, places) in [(Ascending, [5, 2, 4, 1, 0, 3]), (Descending, [0, 3, 1, 2, 4, 5])] {
        device.sort(&x, 0, order, &mut y)?;
        let found = Vec::from_iter(device.read(&y)?.into_iter().map(f32::to_bits));
        assert_eq!(found, places.map(|place| bits[place]));
    }
    Ok(())
}

fn indices_are_keys_or_values<D: Device>(device: &D) -> Result<()> {
    let x = device.tensor(&[3.0_f32, -1.0, 4.0, -1.0, 5.0, 0.0], (2, 3))?;
    let (mut y, mut z) =
        (device.zero_tensor::<f32, _>((2, 2))?, device.zero_tensor::<u8, _>((2, 2))?);
    device.sort_by_key((&x, indices((2, 3))), 1, Descending, (&mut y, &mut z))?;
    assert_eq!((device.read(&y)?, device.read(&z)?), (vec![4.0, 3.0, 5.0, 0.0], vec![2, 0, 4, 5]));
    device.sort_by_key((indices((2, 3)), &x), 1, Descending, (&mut z, &mut y))?;
    assert_eq!((device.read(&y)?, device.read(&z)?), (vec![4.0, -1.0, 0.0, 5.0], vec![2, 1, 5, 4]));

    let mut long = device.zero_tensor::<u16, _>((4500, 2))?;
    device.sort(indices((4500, 2)), 0, Descending, &mut long)?;
    assert!(device.read(&long)?.into_iter().eq((0..9000).rev().map(|index| index ^ 1)));
    Ok(())
}

on_every_device!(each_architecture: equal_keys_keep_their_order, nan_is_above_infinity_and_keeps_its_bits, indices_are_keys_or_values);
