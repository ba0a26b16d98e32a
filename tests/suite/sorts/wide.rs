//! Sorts with 64-bit indices, of two lines that lie gigabytes apart. The emulator's gaps take no memory.

use tilex::Order::Descending;
use tilex::{AnyLayout, Cpu, Device, Result, View, ViewMut};

use crate::harness::random::Random;

const FAR: usize = (1 << 31) + 64;

/// The first places of two lines that are `distance` apart: as they are, and as the columns of two ragged rows.
fn run<D: Device>(device: &D, [len, kept]: [usize; 2], distance: usize) -> Result<[Vec<u32>; 2]> {
    let mut random = Random(7);
    let keys =
        device.tensor(&Vec::from_iter((0..2 * len).map(|_| random.bits() as i16)), (len, 2))?;
    let apart = AnyLayout::new(&[len, 2], &[1, distance as isize], 0)?;
    let mut spread = device.zeros::<i16>(apart.span())?;
    device.map((&keys, ViewMut::new(&mut spread, &apart)?), |(x, y)| y.set(x))?;

    let (keys, offsets) =
        (View::new(&spread, &apart)?, device.tensor(&[0, 100, len as u32], (3,))?);
    let mut whole = device.zero_tensor::<u32, _>((kept, 2))?;
    let mut rows = device.zero_tensor::<u32, _>((2, kept, 2))?;
    device.argsort(keys, 0, Descending, &mut whole)?;
    device.argsort(keys.ragged(&offsets)?, 1, Descending, &mut rows)?;
    Ok([device.read(&whole)?, device.read(&rows)?])
}

fn lines_far_apart_give_what_neighbours_do<D: Device>(device: &D) -> Result<()> {
    for size @ [len, _] in [[300, 300], [17_000, 50], [17_000, 1500], [17_000, 17_000]] {
        let calls = tilex::explain(|device| run(device, size, FAR))?;
        assert_eq!([calls[1].index_bits(), calls[2].index_bits()], [64; 2]);
        assert!(run(device, size, FAR)? == run(&Cpu::new(), size, len)?, "{size:?}");
    }
    Ok(())
}

on_the_emulator!(emulated, new: lines_far_apart_give_what_neighbours_do);
