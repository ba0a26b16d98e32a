//! Lengths around every size at which a device changes its way.

use tilex::Order::{Ascending, Descending};
use tilex::{Complex, Device, Result, bf16, f16};

use super::case::{Case, Form, checks};
use super::is_slow;
use super::keys::Keys;
use crate::harness::random::Random;

fn around(powers: impl IntoIterator<Item = u32>) -> impl Iterator<Item = usize> {
    powers.into_iter().flat_map(|power| (1 << power) - 1..=(1 << power) + 1)
}

/// Checks each length and number kept with the first few types, and with a form, keys and order that take turns.
fn check<D: Device>(
    device: &D,
    types: usize,
    sizes: impl Iterator<Item = [usize; 3]>,
) -> Result<()> {
    let random = &mut Random(5);
    for (turn, [rows, len, kept]) in sizes.enumerate() {
        let forms = if is_slow() { &Form::ALL[turn % 4..][..1] } else { &Form::ALL };
        for &form in forms {
            let (keys, order) = (random.pick(&Keys::ALL), random.pick(&[Ascending, Descending]));
            let case = Case::dense(form, keys, order, &[rows, len], 1, kept);
            random.pick(&checks()[..types])(&case, device, random)?;
        }
    }
    Ok(())
}

fn short_lines_of_every_length_are_sorted<D: Device>(device: &D) -> Result<()> {
    let lengths = (0..3).chain(around(2..=10));
    check(device, 3, lengths.map(|len| [1 + 9000 / (len + 3), len, len]))
}

fn lines_around_a_tile_are_sorted<D: Device>(device: &D) -> Result<()> {
    let last = if is_slow() { 14 } else { 17 };
    check(device, 3, around(11..=last).map(|len| [1 + len % 3, len, len]))
}

fn any_number_of_keys_is_kept<D: Device>(device: &D) -> Result<()> {
    let lengths: &[usize] = if is_slow() { &[300, 20_011] } else { &[300, 4096, 8193, 100_003] };
    let kept = || [0, 1, 2, 50].into_iter().chain(around([3, 5, 10, 11, 12]));
    let sizes = lengths.iter().flat_map(|&len| kept().map(move |kept| [1 + kept % 3, len, kept]));
    check(device, 3, sizes.filter(|[_, len, kept]| kept < len))
}

fn every_type_of_key_is_sorted_at_every_size<D: Device>(device: &D) -> Result<()> {
    let random = &mut Random(9);
    for (turn, check) in checks().into_iter().enumerate() {
        for (size, [len, kept]) in [[700, 700], [8300, 9], [8300, 8300]].into_iter().enumerate() {
            let (form, order) =
                (Form::ALL[(turn + size) % 4], random.pick(&[Ascending, Descending]));
            let patterns = [Keys::Special, Keys::Random];
            for &keys in if is_slow() && len > 700 { &patterns[..1] } else { &patterns } {
                check(&Case::dense(form, keys, order, &[len], 0, kept), device, random)?;
            }
        }
    }
    Ok(())
}

/// So long that many blocks or threads share each.
fn long_lines_of_every_pattern_are_sorted<D: Device>(device: &D) -> Result<()> {
    let (random, len) = (&mut Random(3), if is_slow() { 40_009 } else { 700_001 });
    for (turn, keys) in Keys::ALL.into_iter().enumerate() {
        for (size, kept) in [len, 50, 1024, len / 9].into_iter().enumerate() {
            let (form, order) =
                (Form::ALL[(turn + size) % 4], random.pick(&[Ascending, Descending]));
            checks()[0](
                &Case::dense(form, keys, order, &[1 + turn % 2, len], 1, kept),
                device,
                random,
            )?;
        }
    }
    Ok(())
}

/// Older cards have less shared memory, and so other tiles.
fn the_widest_values_go_every_way<D: Device>(device: &D) -> Result<()> {
    for [len, kept] in [[700, 700], [9000, 9], [9000, 1100]] {
        let case = Case::dense(Form::ByKey, Keys::Close, Descending, &[len], 0, kept);
        case.check::<D, f32, Complex<f64>>(device, &mut Random(2))?;
    }
    Ok(())
}

/// Each operand is transposed through the workspace, which then has no room for gaps between its parts.
fn columns_of_odd_sizes_are_sorted<D: Device>(device: &D) -> Result<()> {
    for len in [2049, 9001] {
        let case = Case::dense(Form::ByKey, Keys::Random, Ascending, &[len, 3], 0, len);
        case.check::<D, u8, f16>(device, &mut Random(4))?;
        case.check::<D, bf16, Complex<f64>>(device, &mut Random(4))?;
    }
    Ok(())
}

mod cards {
    use super::the_widest_values_go_every_way;

    on_every_device!(each_architecture: the_widest_values_go_every_way);
}

on_every_device!(
    short_lines_of_every_length_are_sorted,
    lines_around_a_tile_are_sorted,
    any_number_of_keys_is_kept,
    every_type_of_key_is_sorted_at_every_size,
    long_lines_of_every_pattern_are_sorted,
    columns_of_odd_sizes_are_sorted,
);
