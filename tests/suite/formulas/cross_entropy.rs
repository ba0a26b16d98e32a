//! The manual's recipe for cross-entropy, on each device.

use tilex::{Device, Result, Value};

const IGNORED: i64 = -100;

fn large_masked_and_ignored_rows_get_their_loss_and_gradient<D: Device>(device: &D) -> Result<()> {
    let (large, masked) = (16_777_216.0, f32::NEG_INFINITY);
    let rows = [[large, large + 2.0, large + 4.0], [masked, 1.0, 1.0], [masked; 3], [0.0; 3]];
    let logits = device.tensor(rows.as_flattened(), (4, 3))?;
    let labels = device.tensor(&[2, 1, IGNORED, 3], (4, 1))?;
    let mut losses = device.tensor(&[7.0_f32; 4], (4,))?;
    let mut gradient = device.tensor(&[7.0_f32; 12], (4, 3))?;
    let operands = (&logits, &labels, &mut losses, &mut gradient);
    device.map_axes(operands, [1], |(x, label, loss, gradient)| {
        let (is_label, is_kept) = (Value::position(1).eq(label.to::<u64>()), label.ne(IGNORED));
        let (max, picked) = (x.max(), is_label.select(x, f32::NEG_INFINITY).max());
        let power = (x - max).exp();
        let sum = power.sum();
        loss.set(is_kept.select((max - picked) + sum.ln(), 0.0));
        gradient.set(is_kept.select(power / sum - is_label.to::<f32>(), 0.0));
    })?;

    let (losses, gradient) = (device.read(&losses)?, device.read(&gradient)?);
    assert_near(&losses[..2], &[0.142_931_6, std::f32::consts::LN_2]);
    assert_near(&gradient[..6], &[0.015_876_2, 0.117_310_4, -0.133_186_7, 0.0, -0.5, 0.5]);
    assert_eq!((losses[2], &gradient[6..9]), (0.0, &[0.0; 3][..]));
    assert_eq!(losses[3], f32::INFINITY, "the label is no class");
    Ok(())
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32]) {
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 5e-7);
    assert!(is_near, "{found:?} is not {expected:?}");
}

on_every_device!(large_masked_and_ignored_rows_get_their_loss_and_gradient);
