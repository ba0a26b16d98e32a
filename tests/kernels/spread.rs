//! A spread of specialised kernels. With `TILEX_PTX_DIR` set they are written there, for ptxas to assemble.

use std::collections::HashSet;

use tilex::op::{self, ReductionInto, Transform};
use tilex::{
    AnyLayout, Complex, Device, DryRun, Element, Explanation, Result, Skeleton, Tile, View,
    ViewMut, bf16, expr, f16,
};

use crate::{dense, permuted};

fn reduce<T: Element, U: Element>(
    device: &DryRun,
    op: impl ReductionInto<T, U>,
    shape: &[usize],
    axes: &[usize],
) -> Result<()> {
    let kept: Vec<usize> =
        (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect();
    let (x, mut y) =
        (device.zeros::<T>(shape.iter().product())?, device.zeros::<U>(kept.iter().product())?);
    device.reduce_axes(
        op,
        View::new(&x, dense(shape).specialized_except([0]))?,
        axes,
        ViewMut::new(&mut y, dense(&kept))?,
    )
}

fn transform<T: Element, U: Element>(
    device: &DryRun,
    op: impl Transform<T, U>,
    from: AnyLayout,
) -> Result<()> {
    let (x, mut y) = (device.zeros::<T>(from.span())?, device.zeros::<U>(from.len())?);
    let to = dense(&from.shape().collect::<Vec<_>>()).specialized();
    device.transform(op, View::new(&x, &from)?, ViewMut::new(&mut y, to)?)
}

fn calls(device: &DryRun) -> Result<()> {
    reduce::<f32, f32>(device, op::Sum, &[1 << 28], &[0])?;
    reduce::<u8, f64>(device, op::Mean, &[(1 << 32) + 5], &[0])?;
    reduce::<bf16, i64>(device, op::ArgMax, &[64, 50_257], &[1])?;
    reduce::<f64, u32>(device, op::ArgMin, &[3 << 30, 3], &[0])?;
    reduce::<f16, bf16>(device, op::Max, &[4096, 1024], &[0])?;
    reduce::<i8, i64>(device, op::Sum, &[100_000, 3], &[0])?;
    reduce::<u16, f16>(device, op::Min, &[9, 100_001], &[0])?;
    reduce::<f16, f16>(device, op::Max, &[1000, 2, 56, 2], &[1, 3])?;
    reduce::<Complex<f32>, Complex<f64>>(device, op::Product, &[100_000, 3], &[1])?;
    reduce::<i64, f32>(device, op::Mean, &[1 << 30, 7], &[1])?;
    reduce::<Complex<f64>, f32>(device, op::Abs.then(op::Max), &[1000, 1000], &[1])?;

    let quantise = op::Affine { scale: 2.0, shift: 1.0 }
        .then(op::Round)
        .then(op::Clamp { min: -9.0, max: 9.0 });
    transform::<f32, i8>(device, quantise, dense(&[1 << 20]))?;
    transform::<u8, f32>(device, op::Sqrt, dense(&[(1 << 32) + 5]))?;
    transform::<f64, bf16>(device, op::Identity, AnyLayout::new(&[100, 1001], &[1003, -1], 1000)?)?;
    transform::<i16, u64>(
        device,
        op::Neg.then(op::Abs).then(op::Square),
        AnyLayout::new(&[100, 1001], &[1, 0], 0)?,
    )?;
    transform::<u8, u8>(device, op::Identity, permuted(&[4096, 4096], &[1, 0]).specialized())?;
    transform::<f16, i64>(device, op::Identity, permuted(&[8191, 300_001], &[1, 0]))?;
    transform::<Complex<f32>, Complex<f32>>(
        device,
        op::Square.then(op::Conjugate),
        permuted(&[15, 17, 19, 21], &[3, 2, 1, 0]),
    )?;
    transform::<Complex<f32>, f16>(device, op::NormSqr, dense(&[1000]))?;

    let irregular = Tile::<(tilex::Const<1000>,), expr!(k * k % 1009 + k / (k % 7 + 1))>::new();
    device.reduce(op::Sum, View::new(&device.zeros::<i32>(4096)?, irregular)?).map(drop)
}

#[test]
fn every_skeleton_is_filled_at_both_index_widths() -> Result<()> {
    for capability in [(7, 5), (9, 0)] {
        let explained = tilex::explain_for(capability, 100, calls)?;
        let reached: HashSet<(Skeleton, u32)> =
            explained.iter().map(|call| (call.skeleton(), call.index_bits())).collect();
        assert_eq!(reached.len(), 10, "{reached:?}");
        for (index, text) in explained.iter().map(Explanation::ptx).enumerate() {
            assert!(!text.contains("// @"), "call {index} has an empty slot");
            assert!(text.contains(&format!(".target sm_{}{}", capability.0, capability.1)));
            if let Some(folder) = std::env::var_os("TILEX_PTX_DIR") {
                std::fs::write(
                    std::path::Path::new(&folder).join(format!("sm_{}_{index}.ptx", capability.0)),
                    text,
                )
                .unwrap();
            }
        }
    }
    Ok(())
}
