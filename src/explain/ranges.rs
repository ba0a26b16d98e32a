//! The run-time extents at which to look for the keys of a call site.

use std::ops::RangeInclusive;

use super::DryRun;
use crate::Result;

/// The most combinations of extents that are planned.
pub const TRIALS: usize = 1 << 15;

/// Makes `calls` at each combination of extents, or at `trials` of them if there are more.
pub fn visit<const N: usize, T>(
    device: &DryRun,
    ranges: &[RangeInclusive<usize>; N],
    trials: usize,
    mut calls: impl FnMut(&DryRun, [usize; N]) -> Result<T>,
) -> Result<()> {
    let lens = ranges.each_ref().map(|range| range.size_hint().0);
    let all = lens.iter().fold(1, |all: usize, &len| all.saturating_mul(len));
    for trial in 0..all.min(trials) {
        let mut rest = trial;
        let extents = std::array::from_fn(|axis| {
            if all > trials {
                return sample(&ranges[axis], scramble((trial * N + axis) as u64));
            }
            let step = rest % lens[axis];
            rest /= lens[axis];
            ranges[axis].start() + step
        });
        calls(device, extents)?;
    }
    Ok(())
}

/// Bits that look unrelated to `seed`.
pub(super) fn scramble(seed: u64) -> u64 {
    (0..3).fold(seed + 1, |bits, _| (bits ^ bits >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15)) >> 8
}

/// An extent of the kind at which plans differ: an end of the range, or one of any magnitude, often a round one.
fn sample(range: &RangeInclusive<usize>, bits: u64) -> usize {
    let (least, greatest) = (*range.start(), *range.end());
    let mut draws = (1..).map(|turn| scramble(bits + turn) as usize);
    let mut below = |end: usize| draws.next().map_or(0, |draw| draw % end);
    let magnitude = below((greatest - least).max(1).ilog2() as usize + 2) as u32;
    let extent = match below(8) {
        0 => least,
        1 => greatest,
        _ => least.saturating_add(below(1_usize.checked_shl(magnitude).unwrap_or(usize::MAX))),
    };
    let rounded = extent.min(greatest) & usize::MAX << below(8).saturating_sub(2);
    if rounded >= least { rounded } else { extent.min(greatest) }
}
