//! Single operators through tiles, windows and other views, and positions of maxima among narrow elements.

use tilex::consts::{U32, U64};
use tilex::layouts::Swizzle;
use tilex::{Const, Device, Layout, Result, Tile, expr, f16, op};

use super::Size;
use crate::job::{Job, dense, job};

type Shared = Tile<(U64, U64), Swizzle<3, 3, 3>>;
type Scattered = Tile<(Const<4093>,), expr!(k * 1021 % 4093)>;
type Small = Tile<(U32, U32), Swizzle<5, 0, 5>>;

macro_rules! copy {
    ($name:expr, $type:ty, $source:expr, $destination:expr) => {
        job!($name, (x: $type = $source) -> (y: $type = $destination), |dev| dev.transform(op::Identity, x, y))
    };
}
pub(super) use copy;

/// The destination is dense, and has the axes that are left.
macro_rules! reduce {
    ($name:expr, $operator:expr, $from:ty => $to:ty, $source:expr, $axes:expr) => {{
        let (source, axes): (tilex::AnyLayout, &[usize]) = ($source, $axes);
        let kept = source.shape().enumerate().filter(|(axis, _)| !axes.contains(axis));
        let kept: Vec<usize> = kept.map(|(_, extent)| extent).collect();
        job!($name, (x: $from = source) -> (y: $to = dense(&kept, 0)?), |dev| dev.reduce_axes($operator, x, axes, y))
    }};
}
pub(super) use reduce;

pub fn all(size: Size) -> Result<Vec<Job>> {
    let (across, rows, height) = (size(256), size(16384), size(1080));
    let matrix = dense(&[128, 64, across, 64], 0)?.permute([2, 0, 3, 1])?;
    let tiles = Shared::new().repeat(across * 128, 4096).to_any()?.split(0, [across, 128])?;
    let images = dense(&[42, height, 1920, 3], 0)?;
    let planes = dense(&[size(10240), 113, 113], 0)?.windows(1, 3, 2)?.windows(2, 3, 2)?;
    let matrix_of = |rows, columns| dense(&[rows, columns], 0);
    let mut jobs = vec![
        copy!("transpose_to_tiles", f16, matrix, tiles),
        copy!("scatter_rows", f32, [rows, 4093], Scattered::new().repeat(rows, 4093).to_any()?),
        reduce!("tile_sums", op::Sum, f16 => f32, Small::new().repeat(size(131_072), 1024).to_any()?, &[1, 2]),
        copy!("rotate_images", u8, images.flip(2)?.permute([0, 2, 1, 3])?, [42, 1920, height, 3]),
        copy!("mirror_images", u8, images.flip(2)?, images),
        reduce!("moving_max", op::Max, f32 => f32, dense(&[size(1 << 26).max(31)], 0)?.windows(0, 31, 1)?, &[1]),
        reduce!("max_pool_3x3", op::Max, f16 => f16, planes, &[3, 4]),
        reduce!("abs_max_i8", op::Abs.then(op::Max), i8 => i8, matrix_of(size(1 << 21), 128)?, &[1]),
        reduce!("max_apart_u8", op::Max, u8 => u8, dense(&[size(224), 3000, 127, 3], 0)?, &[1, 3]),
        reduce!("column_sums", op::Sum, f32 => f32, matrix_of(512, size(11008))?, &[0]),
        reduce!("long_windows", op::Mean, i16 => f32, dense(&[size(48_000).max(4100)], 0)?.windows(0, 4001, 2)?, &[1]),
    ];
    for (name, shape, axes) in ARGMAX {
        let mut shape = shape.to_vec();
        let longest = shape.iter_mut().max().expect("an axis");
        *longest = size(*longest).max(2);
        jobs.push(match name.starts_with("argmax_u8") {
            true => reduce!(name, op::ArgMax, u8 => i64, dense(&shape, 0)?, axes),
            false => reduce!(name, op::ArgMax, f16 => i64, dense(&shape, 0)?, axes),
        });
    }
    Ok(jobs)
}

/// The `ArgMax`es of 8 and 16 bits among `sweep.py --random 248`, by their numbers there.
const ARGMAX: [(&str, &[usize], &[usize]); 12] = [
    ("argmax_f16_0", &[12, 217_687, 49], &[1, 2]),
    ("argmax_f16_10", &[300, 197, 10, 197], &[0]),
    ("argmax_f16_40", &[56, 5, 5, 42, 127, 17], &[0, 1]),
    ("argmax_f16_160", &[5, 28, 56, 77, 212], &[0, 1, 4]),
    ("argmax_u8_20", &[20, 8, 4, 12, 512, 64], &[0, 1, 2, 4]),
    ("argmax_u8_90", &[5249, 3, 32, 2, 127, 2], &[4]),
    ("argmax_u8_130", &[333_333, 2, 3, 128], &[0]),
    ("argmax_u8_150", &[3, 3, 49, 580_498], &[1, 2, 3]),
    ("argmax_u8_170", &[17, 224, 14, 4, 150, 8], &[0, 2, 5]),
    ("argmax_u8_180", &[250_000, 64, 16], &[1, 2]),
    ("argmax_u8_210", &[1000, 28, 5, 7, 15, 17], &[0, 4]),
    ("argmax_u8_230", &[49, 300, 17414], &[1]),
];
