//! Tables with borders, read at coordinates that come from positions.

use tilex::{Device, Result, Value};

use super::Size;
use crate::job::{Job, job};

pub fn all(size: Size) -> Result<Vec<Job>> {
    let (plane, cube) = ([size(8192), 8192], [size(400), 400, 400]);
    Ok(vec![
        job!("stencil_5_wrapped", (u: f32 = plane) -> (y: f32 = plane), |dev| {
            dev.map((u.table(), y), |(u, y)| {
                let (u, [i, j]) = (u.wrapped(), [0, 1].map(Value::position));
                let around = u.at((i - 1, j)) + u.at((i + 1, j)) + u.at((i, j - 1)) + u.at((i, j + 1));
                y.set(around - 4.0 * u.at((i, j)));
            })
        }),
        job!("stencil_7_clamped", (u: f32 = cube) -> (y: f32 = cube), |dev| {
            dev.map((u.table(), y), |(u, y)| {
                let (u, [i, j, k]) = (u.clamped(), [0, 1, 2].map(Value::position));
                let planes = u.at((i - 1, j, k)) + u.at((i + 1, j, k));
                let rows = u.at((i, j - 1, k)) + u.at((i, j + 1, k));
                let columns = u.at((i, j, k - 1)) + u.at((i, j, k + 1));
                y.set(planes + rows + columns - 6.0 * u.at((i, j, k)));
            })
        }),
        resize([16, 3, 3 * size(360), 1920], [16, 3, 2 * size(360), 1280])?,
    ])
}

/// Bilinear, with samples at the centres of pixels.
fn resize(from: [usize; 4], to: [usize; 4]) -> Result<Job> {
    let pixel_and_fraction = move |axis: usize| {
        let scale = from[axis] as f32 / to[axis] as f32;
        let place = (Value::position(axis).to::<f32>() + 0.5) * scale - 0.5;
        (place.floor().to::<i32>(), place - place.floor())
    };
    let between = |a: Value<f32>, b: Value<f32>, fraction: Value<f32>| a + (b - a) * fraction;
    Ok(job!("resize", (x: f32 = from) -> (y: f32 = to), |dev| {
        dev.map((x.table(), y), |(x, y)| {
            let [image, channel] = [0, 1].map(Value::position);
            let [(top, down), (left, across)] = [2, 3].map(pixel_and_fraction);
            let [upper, lower] = [top, top + 1].map(|row| {
                let [a, b] = [left, left + 1].map(|column| x.clamped().at((image, channel, row, column)));
                between(a, b, across)
            });
            y.set(between(upper, lower, down));
        })
    }))
}
