//! Each skeleton with 64-bit indices, on two small arrays that lie gigabytes apart. The emulator's gaps take no memory.

use std::collections::HashSet;

use tilex::{AnyLayout, Cpu, Device, Result, View, ViewMut};

use crate::calls::dense;
use crate::emulation::MULTIPROCESSORS;
use crate::harness::random::Random;

const FAR: usize = (1 << 32) + 64;

#[derive(Clone, Copy, Debug)]
enum Job {
    Copy,
    Transpose,
    Sum(usize),
    BelowMax(usize),
}

/// Each has the rows and columns of one array.
const CASES: [(Job, [usize; 2]); 10] = [
    (Job::Copy, [30, 1001]),
    (Job::Transpose, [256, 192]),
    (Job::Transpose, [131, 257]),
    (Job::Sum(2), [3, 20_011]),
    (Job::Sum(2), [2001, 7]),
    (Job::Sum(1), [2001, 131]),
    (Job::BelowMax(2), [9, 4096]),
    (Job::BelowMax(2), [1, 300_007]),
    (Job::BelowMax(2), [2001, 7]),
    (Job::BelowMax(1), [301, 64]),
];

/// Runs a job with its two arrays `distance` apart.
fn run<D: Device>(
    device: &D,
    job: Job,
    [rows, columns]: [usize; 2],
    distance: usize,
    is_static: bool,
) -> Result<Vec<u32>> {
    let (mut shape, mut random) = ([2, rows, columns], Random(7));
    let values: Vec<u8> = (0..2 * rows * columns).map(|_| random.bits() as u8).collect();
    let bake = |layout: AnyLayout| if is_static { layout.specialized() } else { layout };
    let strides =
        if let Job::Transpose = job { [distance, 1, rows] } else { [distance, columns, 1] };
    let apart = bake(AnyLayout::new(&shape, &strides.map(|stride| stride as isize), 0)?);
    let (packed, mut spread) =
        (device.tensor(&values, dense(&shape))?, device.zeros::<u8>(apart.span())?);
    device.map((&packed, ViewMut::new(&mut spread, &apart)?), |(x, y)| y.set(x))?;

    if let Job::Sum(axis) = job {
        shape[axis] = 1;
    }
    let mut results = device.zero_tensor::<u32, _>(bake(dense(&shape)))?;
    let operands = (View::new(&spread, &apart)?, &mut results);
    match job {
        Job::Copy | Job::Transpose => device.map(operands, |(x, y)| y.set(x))?,
        Job::Sum(axis) => device.map_axes(operands, [axis], |(x, y)| y.set(x.sum()))?,
        Job::BelowMax(axis) => device.map_axes(operands, [axis], |(x, y)| y.set(x.max() - x))?,
    }
    device.read(&results)
}

fn arrays_far_apart_give_what_neighbours_do<D: Device>(device: &D) -> Result<()> {
    for (job, shape) in CASES {
        let expected = run(&Cpu::new(), job, shape, shape[0] * shape[1], false)?;
        for is_static in [false, true] {
            assert!(
                run(device, job, shape, FAR, is_static)? == expected,
                "{job:?} of {shape:?}, static: {is_static}"
            );
        }
    }
    Ok(())
}

on_the_emulator!(emulated, new: arrays_far_apart_give_what_neighbours_do);

#[test]
fn the_list_reaches_every_skeleton_with_64_bits() -> Result<()> {
    let mut reached = HashSet::new();
    for (job, shape) in CASES {
        let plans = tilex::explain_for((9, 0), MULTIPROCESSORS, |device| {
            run(device, job, shape, FAR, true)
        })?;
        assert_eq!(plans[1].index_bits(), 64, "{}", plans[1]);
        reached.insert(plans[1].skeleton());
    }
    assert_eq!(reached.len(), 6, "{reached:?}");
    Ok(())
}
