//! The launches, kernels and workspaces of sorts.

use std::collections::HashSet;

use tilex::Order::{Ascending, Descending};
use tilex::{
    Complex, Device, DryRun, Element, Explanation, Real, Result, Skeleton, bf16, explain,
    explain_for,
};

use crate::launches;

const LENGTHS: [usize; 12] =
    [1, 2, 33, 1000, 2049, 4097, 8192, 8193, 50_001, 1 << 20, (1 << 22) + 1, 1 << 26];

/// A sort of keys and values along an axis of a matrix.
fn by_key<K: Real, V: Element>(
    device: &DryRun,
    [lines, len, kept]: [usize; 3],
    axis: usize,
) -> Result<()> {
    let shape = |len| if axis == 0 { (len, lines) } else { (lines, len) };
    let (keys, values) =
        (device.zero_tensor::<K, _>(shape(len))?, device.zero_tensor::<V, _>(shape(len))?);
    let (mut y, mut z) =
        (device.zero_tensor::<K, _>(shape(kept))?, device.zero_tensor::<V, _>(shape(kept))?);
    device.sort_by_key((&keys, &values), axis, Descending, (&mut y, &mut z))
}

fn sizes() -> impl Iterator<Item = [usize; 3]> {
    let of_length = |len: usize| {
        let kept = [1, 50, 1024, 1025, len / 4, len / 2, len].map(|kept| kept.clamp(1, len));
        kept.into_iter().flat_map(move |kept| [1, 3, 64].map(|lines| [lines, len, kept]))
    };
    LENGTHS.into_iter().flat_map(of_length)
}

fn workspace_bytes(call: &Explanation) -> usize {
    let bytes =
        |line: &str| line.strip_prefix("  a workspace of ")?.strip_suffix(" bytes")?.parse().ok();
    call.to_string().lines().filter_map(bytes).max().unwrap_or(0)
}

#[test]
fn a_workspace_is_at_most_twice_the_keys_and_values() -> Result<()> {
    let mut largest = 0;
    for (size @ [lines, len, _], axis) in sizes().flat_map(|size| [(size, 0), (size, 1)]) {
        let calls = explain(|device| {
            by_key::<u8, u8>(device, size, axis)?;
            by_key::<f64, u32>(device, size, axis)
        })?;
        for (call, bytes) in calls.iter().zip([2, 12]) {
            let twice = 2 * lines * len * bytes;
            assert!(workspace_bytes(call) <= twice, "{size:?} along {axis}: {call}");
            largest = largest.max(workspace_bytes(call));
        }
    }
    assert_eq!(largest, (2 * 64 * 12) << 26);
    Ok(())
}

#[test]
fn a_whole_sort_of_dense_lines_uses_its_destination_between_passes() -> Result<()> {
    let calls = explain(|device| by_key::<f32, u32>(device, [3, 1 << 20, 1 << 20], 1))?;
    assert_eq!(workspace_bytes(&calls[0]), (3 * 8) << 20);
    Ok(())
}

#[test]
fn short_lines_and_few_keys_take_one_launch() -> Result<()> {
    for size in [[32_768, 1000, 1000], [262_144, 256, 8], [64, 128_256, 50], [1, 1 << 26, 1024]] {
        let calls = explain(|device| by_key::<f32, u32>(device, size, 1))?;
        assert_eq!(
            Vec::from_iter(launches(&calls[0]).map(Explanation::skeleton)),
            [Skeleton::Network]
        );
        assert_eq!(workspace_bytes(&calls[0]), 0);
    }
    Ok(())
}

#[test]
fn a_call_site_has_few_kernels_at_any_extents() -> Result<()> {
    for (axis, most) in [(1, 20), (0, 40)] {
        let mut texts = HashSet::new();
        // A text takes long to write, so only the first launch of each kind that a length has is asked for its own.
        let mut seen = HashSet::new();
        for size in sizes() {
            let calls = explain(|device| by_key::<f32, u32>(device, size, axis))?;
            let shape = Vec::from_iter(
                launches(&calls[0]).map(|launch| (launch.skeleton(), launch.index_bits())),
            );
            if size[0] * size[1] < 1 << 30 && seen.insert((shape, size[0], size[2] == 1)) {
                texts.extend(launches(&calls[0]).map(Explanation::ptx));
            }
        }
        assert!((4..=most).contains(&texts.len()), "{} kernels along axis {axis}", texts.len());
    }
    Ok(())
}

/// Each way to sort, with ragged rows and without.
fn every_way<K: Real, V: Element>(device: &DryRun) -> Result<()> {
    for size in [[99, 300, 300], [2, 99_999, 9], [2, 99_999, 20_000]] {
        by_key::<K, V>(device, size, 1)?;
    }
    let (x, offsets) =
        (device.zero_tensor::<K, _>((999_999,))?, device.zero_tensor::<u32, _>((9,))?);
    device.sort(x.view().ragged(&offsets)?, 1, Ascending, &mut device.zero_tensor::<K, _>((8, 5))?)
}

/// Planning checks each launch against the card's limits. `.ci/run` assembles the texts.
#[test]
fn every_way_fits_every_card() -> Result<()> {
    type Calls = fn(&DryRun) -> Result<()>;
    let types: [Calls; 3] =
        [every_way::<f64, Complex<f64>>, every_way::<bf16, u8>, every_way::<f32, u32>];
    for (turn, capability) in [(7, 5), (8, 6), (9, 0)].into_iter().enumerate() {
        for (index, calls) in types.into_iter().enumerate() {
            let calls = explain_for(capability, 40, calls)?;
            let reached =
                HashSet::<_>::from_iter(calls.iter().flat_map(launches).map(Explanation::skeleton));
            assert_eq!(reached, [Skeleton::Network, Skeleton::Radix].into());
            if let Some(folder) = std::env::var_os("TILEX_PTX_DIR").filter(|_| index == turn) {
                let texts =
                    HashSet::<_>::from_iter(calls.iter().flat_map(launches).map(Explanation::ptx));
                for (number, text) in texts.into_iter().enumerate() {
                    let path =
                        std::path::Path::new(&folder).join(format!("sort_{turn}_{number}.ptx"));
                    std::fs::write(path, text).unwrap();
                }
            }
        }
    }
    Ok(())
}
