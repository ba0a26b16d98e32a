//! With a run-time extent of 1, a GPU's kernel learns only from its arguments how far apart each operand's lanes lie.

use tilex::{ColMajor, Device, Result, View, ViewMut};

use crate::plain_loop::Place;

const ROWS: usize = 5;
/// Whole packets, and ragged ones.
const LENGTHS: [usize; 2] = [256, 203];
const GAP: i16 = -1;

/// Rows whose elements are `step` apart.
fn place(len: usize, step: isize) -> Place {
    Place::strided(&[1, ROWS, len], &[0, len as isize * step.abs().max(1), step])
}

/// The steps of a second input and of a second output. The first of each has neighbours.
fn steps() -> impl Iterator<Item = [isize; 2]> {
    [[1, 1], [0, 1], [3, 1], [-1, 1], [1, 2], [1, -1], [0, 3]].into_iter()
}

/// The second output's whole buffer, and what that should be.
fn run<D: Device>(device: &D, len: usize, [from, to]: [isize; 2]) -> Result<[Vec<i16>; 2]> {
    let [dense, from, to] = [1, from, to].map(|step| place(len, step));
    let numbers = |place: &Place| Vec::from_iter(1..=place.layout.span() as i16);
    let (xs, others) = (numbers(&dense), numbers(&from));
    let mut expected = vec![GAP; to.layout.span()];
    let (x, other) = (device.tensor(&xs, dense.layout)?, device.upload(&others)?);
    let (mut y, mut z) = (device.zero_tensor::<f32, _>(dense.layout)?, device.upload(&expected)?);
    let operands = (&x, View::new(&other, from.layout)?, &mut y, ViewMut::new(&mut z, to.layout)?);
    device.map(operands, |(x, other, y, z)| {
        y.set(x);
        z.set(x + other * 2);
    })?;
    for ((x, &from), &to) in xs.iter().zip(&from.offsets).zip(&to.offsets) {
        expected[to] = x + others[from] * 2;
    }
    Ok([device.download(&z)?, expected])
}

fn lanes_may_lie_any_step_apart<D: Device>(device: &D) -> Result<()> {
    for len in LENGTHS {
        for steps in steps() {
            let [found, expected] = run(device, len, steps)?;
            assert!(found == expected, "rows of {len}, with steps {steps:?}");
        }
    }
    Ok(())
}

/// The loops follow the wider output, and the kernel takes the first one for its destination.
fn outputs_may_run_different_ways<D: Device>(device: &D) -> Result<()> {
    for (rows, columns) in [(16, 32), (16, 33), (48, 41), (35, 64)] {
        let (shape, [down, along]) = ([rows, 1, columns], [rows, columns].map(usize::cast_signed));
        let xs = Vec::from_iter((0..rows * columns).map(|at| (at % 251) as f32));
        let x = device.tensor(&xs, ColMajor::new(shape))?;
        let expected = device.read(&x)?;
        for strides in [[1, 0, down], [along, 0, -1], [-along, 0, 1]] {
            let mut narrow =
                device.zero_tensor::<u8, _>(Place::strided(&shape, &strides).layout)?;
            let mut wide = device.zero_tensor::<f32, _>(shape)?;
            device.map((&x, &mut narrow, &mut wide), |(x, narrow, wide)| {
                narrow.set(x);
                wide.set(x);
            })?;
            let narrow = Vec::from_iter(device.read(&narrow)?.into_iter().map(f32::from));
            assert!(
                narrow == expected && device.read(&wide)? == expected,
                "{shape:?}, {strides:?}"
            );
        }
    }
    Ok(())
}

on_every_device!(lanes_may_lie_any_step_apart, outputs_may_run_different_ways);

#[test]
fn the_cases_get_a_general_kernel_with_packets() -> Result<()> {
    for len in LENGTHS {
        for steps in steps() {
            let plan = tilex::explain(|device| run(device, len, steps))?.remove(0);
            let is_general = plan.to_string().contains("a run-time extent is 1");
            assert!(is_general && plan.lanes() > 1, "{plan}");
        }
    }
    Ok(())
}
