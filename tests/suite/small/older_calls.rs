//! The floats of one byte, in `transform`, `reduce` and `reduce_axes`.

use tilex::{ConvertTo, Device, Real, Result, RowMajor, View, ViewMut};
use tilex::{bf16, e4m3, e5m2, e8m0, op};

use super::formats::Small;
use crate::calls::{dense, reduce, reduce_axes, transform};

fn a_copy_keeps_every_code<D: Device>(device: &D) -> Result<()> {
    fn of<D: Device, T: Small + Real>(device: &D) -> Result<()> {
        let (rows, columns) = (96, 160);
        let code = |k: usize| (k * 7 + k / 256) as u8;
        let values: Vec<T> = (0..rows * columns).map(|k| T::from_code(code(k))).collect();
        let (source, mut copy) = (device.upload(&values)?, device.zeros::<T>(values.len())?);
        let transposed = View::new(&source, RowMajor::new((rows, columns)))?.permute([1, 0])?;
        let destination = ViewMut::new(&mut copy, RowMajor::new((columns, rows)))?;
        device.transform(op::Identity, transposed, destination)?;
        for (k, x) in device.download(&copy)?.into_iter().enumerate() {
            assert_eq!(x.code(), code(k % rows * columns + k / rows), "{} at {k}", T::NAME);
        }
        Ok(())
    }
    of::<D, e4m3>(device)?;
    of::<D, e5m2>(device)?;
    of::<D, e8m0>(device)
}

fn chains_work_in_f32_and_round_once<D: Device>(device: &D) -> Result<()> {
    let wide = [17.0, -1000.0, 0.3].map(bf16::from_f32);
    let narrow: Vec<e4m3> = transform(device, op::Identity, &wide)?;
    assert_eq!(narrow, [16.0, -448.0, 0.3125].map(e4m3::from_f32));
    assert_eq!(transform::<D, _, f32>(device, op::Abs, &narrow)?, [16.0, 448.0, 0.3125]);
    assert_eq!(transform::<D, _, f32>(device, op::Neg, &narrow)?, [-16.0, 448.0, -0.3125]);
    assert_eq!(transform::<D, _, f32>(device, op::Square, &narrow)?[1], 448.0 * 448.0);
    let scaled: Vec<e5m2> = transform(device, op::Affine { scale: 100.0, shift: 0.0 }, &narrow)?;
    assert_eq!(scaled, [1536.0, -40960.0, 32.0].map(e5m2::from_f32));

    let scales: Vec<e8m0> = transform(device, op::Identity, &narrow)?;
    assert_eq!(transform::<D, _, f32>(device, op::Neg, &scales)?, [-16.0, -512.0, -0.5]);
    assert_eq!(transform::<D, _, u8>(device, op::Identity, &scales)?, [16, 255, 0]);
    Ok(())
}

fn reductions_go_by_value_and_not_by_code<D: Device>(device: &D) -> Result<()> {
    fn of<D: Device, T: Small + Real<Accumulator = f32, Mean = f32>>(device: &D) -> Result<()> {
        let mut values: Vec<T> = vec![2.0_f32.convert(); 5000];
        (values[77], values[4001]) = (256.0_f32.convert(), (-0.5_f32).convert());
        // Since e8m0 has no sign.
        let least: f32 = values[4001].convert();
        let total = 2.0 * 4998.0 + 256.0 + least;
        assert_eq!(reduce(device, op::Sum, &values)?, total);
        assert_eq!(reduce(device, op::Mean, &values)?, total / 5000.0);
        assert_eq!(reduce(device, op::Product, &values[70..80])?, 512.0 * 256.0);
        assert_eq!(reduce(device, op::Max, &values)?, values[77]);
        assert_eq!(reduce(device, op::Min, &values)?, values[4001]);
        assert_eq!(reduce(device, op::ArgMin, &values)?, 4001);

        let matrix = dense(&[50, 100]);
        let columns: Vec<T> = reduce_axes(device, op::Max, &values, matrix, &[0])?;
        assert_eq!(columns, values[..100]);
        let rows: Vec<T> = reduce_axes(device, op::Sum, &values, matrix, &[1])?;
        assert_eq!(rows[1].code(), T::format().code(200.0));

        values[3000] = f32::NAN.convert();
        assert_eq!(reduce(device, op::Min, &values)?.code(), values[3000].code());
        assert_eq!(reduce(device, op::ArgMax, &values)?, 3000);
        Ok(())
    }
    of::<D, e4m3>(device)?;
    of::<D, e5m2>(device)?;
    of::<D, e8m0>(device)?;

    let infinite = [e5m2::MAX, e5m2::INFINITY, e5m2::NEG_INFINITY];
    assert_eq!(reduce(device, op::Max, &infinite)?, e5m2::INFINITY);
    assert_eq!(reduce(device, op::Min, &infinite)?, e5m2::NEG_INFINITY);
    assert_eq!(transform::<D, _, e5m2>(device, op::Abs, &infinite)?[0], e5m2::MAX);
    Ok(())
}

on_every_device!(
    a_copy_keeps_every_code,
    chains_work_in_f32_and_round_once,
    reductions_go_by_value_and_not_by_code,
);
