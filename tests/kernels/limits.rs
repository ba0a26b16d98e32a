//! Plans stay within what a GPU can launch, at any size.

use tilex::{AnyLayout, Device, DryRun, Error, Result, View, ViewMut, explain, explain_for, op};

use crate::{dense, launches};

#[test]
fn a_cluster_has_no_more_blocks_than_the_gpu_has_multiprocessors() -> Result<()> {
    for (multiprocessors, blocks) in [(6, 4), (3, 2), (132, 8)] {
        let calls = explain_for((12, 0), multiprocessors, |device| {
            let mut x = device.zero_tensor::<f32, _>((1, 40_000))?;
            device.map_axes(&mut x, [1], |x| x.set(x.get().softmax()))
        })?;
        let report = calls[0].to_string();
        assert!(report.contains(&format!("in clusters of {blocks}\n")), "{report}");
    }
    let calls = explain_for((12, 0), 6, |device| {
        let mut x = device.zero_tensor::<f32, _>((1, 152_064))?;
        device.map_axes(&mut x, [1], |x| x.set(x.get().softmax()))
    })?;
    assert!(launches(&calls[0]).all(|launch| !launch.to_string().contains("clusters of 8")));
    Ok(())
}

/// Reduces, and standardises, one element that is broadcast to a shape.
fn broadcast(device: &DryRun, shape: [usize; 2], axis: usize, is_static: bool) -> Result<()> {
    let bake = |layout: AnyLayout| if is_static { layout.specialized() } else { layout };
    let one = device.zeros::<f64>(1)?;
    let x = View::new(&one, bake(AnyLayout::new(&shape, &[0, 0], 0)?))?;
    let mut y = device.zeros::<f64>(shape[1 - axis])?;
    let kept = bake(dense(&[shape[1 - axis]]));
    device.reduce_axes(op::Sum, x, [axis], ViewMut::new(&mut y, kept)?)?;
    device.map_axes((x, ViewMut::new(&mut y, kept)?), [axis], |(x, y)| y.set((x - x.mean()).max()))
}

#[test]
fn a_broadcast_of_any_length_is_planned() -> Result<()> {
    for bits in [32, 33, 47, 59, 60, 62] {
        for (results, is_static) in [(1, false), (1, true), (2, false), (2, true)] {
            let long = (1 << bits) / results;
            for (shape, axis) in [([results, long], 1), ([long, results], 0)] {
                let calls = explain(|device| broadcast(device, shape, axis, is_static))?;
                assert!(calls.iter().flat_map(launches).all(|launch| launch.index_bits() == 64));
            }
        }
    }
    Ok(())
}

#[test]
fn a_grid_of_too_many_blocks_is_refused() {
    let fill = |len: usize| {
        explain(|device| {
            let mut y = device.zero_tensor::<u8, _>((len,))?;
            device.map(&mut y, |y| y.set(1))
        })
    };
    assert!(fill(((1 << 31) - 1) * 8192).is_ok());
    let error = fill(1 << 44).unwrap_err();
    assert!(matches!(error, Error::TooLarge { blocks: 0x8000_0000, .. }), "{error}");
    assert_eq!(
        error.to_string(),
        "a call over 17592186044416 elements needs 2147483648 blocks, and a launch can have 2^31 - 1; make it in \
         parts, over slices of its operands"
    );
}
