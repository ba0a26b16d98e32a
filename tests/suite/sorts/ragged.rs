//! Sorts of ragged rows, and of the lines within them.

use tilex::Order::Ascending;
use tilex::{DataError, Device, Error, Result};

use super::case::checks;
use super::properties::{any_case, any_size, budget};
use crate::harness::random::Random;
use crate::properties::{seeded, seeds};

/// Rows of very different lengths, which need not start at 0 or end at the capacity.
fn any_offsets(capacity: usize, random: &mut Random) -> Vec<i32> {
    let (usual, odds) = (random.pick(&[1, 3, 40, 900, 9000]), random.pick(&[2, 30, 3000]));
    let mut ends = vec![if random.one_in(2) { 0 } else { random.below(capacity / 4 + 1) }];
    let rows = random.pick(&[0, 1, 10_000, 10_000, 10_000, 10_000]);
    while ends.len() <= rows && ends[ends.len() - 1] < capacity {
        let len = if random.one_in(odds) {
            random.below(capacity / 2 + 1)
        } else {
            random.below(usual + 1)
        };
        ends.push(capacity.min(ends[ends.len() - 1] + len));
    }
    if ends.len() > 2 && random.one_in(3) {
        ends.pop();
    }
    ends.into_iter().map(|end| end as i32).collect()
}

fn any_ragged_sort_agrees_with_a_plain_loop<D: Device>(device: &D) -> Result<()> {
    for seed in seeds(1) {
        println!("seed {seed}");
        let random = &mut seeded("ragged sorts", seed);
        let within = Vec::from_iter((0..random.pick(&[0, 0, 1, 2])).map(|_| random.within(1..=3)));
        let (mut shape, most) =
            ([&[0], &within[..]].concat(), budget() / within.iter().product::<usize>());
        let axis = if random.one_in(2) { random.below(shape.len()) } else { 0 };
        if axis == 0 {
            shape[0] = if random.one_in(4) {
                any_size(most, random)
            } else {
                random.within(most / 2..=most)
            };
        } else {
            shape[axis] = random.pick(&[5, 300, 9000]);
            shape[0] = random.within(1..=(most / shape[axis]).max(2));
        }
        let (offsets, mut short) = (any_offsets(shape[0], random), shape.clone());
        let rows = offsets.len() - 1;
        if axis > 0 && random.one_in(2) {
            short[axis] = any_size(shape[axis], random);
        } else if axis == 0 && rows > 0 && random.one_in(2) {
            short.splice(..1, [rows, any_size((2 * most / rows).max(1), random)]);
        }
        let mut case = any_case([&shape, &short], axis, random);
        case.offsets = Some(offsets);
        random.pick(&checks())(&case, device, random)?;
    }
    Ok(())
}

/// The emulator also traps any access outside a buffer.
fn bad_offsets_are_reported_and_harm_nothing<D: Device>(device: &D) -> Result<()> {
    const LEN: usize = 20_000;
    let keys = Vec::from_iter((0..2 * LEN as u32).map(|index| index.wrapping_mul(2_654_435_761)));
    let x = device.tensor(&keys, (LEN, 2))?;
    let lists: [&[i64]; 6] = [
        &[0, 12_000, 3000, 20_000],
        &[-1, 5],
        &[0, 9000, 20_001],
        &[0, 4, i64::MAX, 8, 20_000],
        &[19_000, i64::MIN, 0, 19_000, 0, 19_000],
        &[30_000, 30_000],
    ];
    for (list, axis) in lists.into_iter().flat_map(|list| [(list, 1), (list, 2)]) {
        let offsets = device.tensor(list, (list.len(),))?;
        let mut guarded = device.zero_tensor::<u32, _>((LEN + 2, 2))?;
        let y = guarded.view_mut().slice(0, 1, LEN, 1)?.ragged(&offsets)?;
        let call = device.sort(x.view().ragged(&offsets)?, axis, Ascending, y);
        let outcome = call.and_then(|()| device.synchronize());
        assert!(
            matches!(outcome, Err(Error::Data(DataError::Offset { .. }))),
            "{list:?}: {outcome:?}"
        );
        let written = device.read(&guarded)?;
        assert_eq!([&written[..2], &written[2 * LEN + 2..]], [[0; 2]; 2]);
    }
    Ok(())
}

on_every_device!(
    any_ragged_sort_agrees_with_a_plain_loop,
    bad_offsets_are_reported_and_harm_nothing
);
