//! Expressions, layouts and views, through the public API.
#![cfg(feature = "std")]

mod coordinates;
mod cuda_text;
mod expressions;
mod extents;
mod generic;
mod quantised;
mod rearrangements;
mod strided;
mod tiles;
mod unrolled;

use tilex::{Cpu, Device, Layout, RowMajor, View, ViewMut, op};

/// The offsets of a layout in row-major order, as the `Cpu` reads them.
fn offsets(layout: impl Layout) -> Vec<u32> {
    fn read(layout: tilex::AnyLayout) -> tilex::Result<Vec<u32>> {
        let places: Vec<u32> = (0..layout.span() as u32).collect();
        let mut offsets = vec![u32::MAX; layout.len()];
        let dense = RowMajor::new((layout.len(),))
            .split(0, &layout.shape().collect::<Vec<_>>()[..])?
            .to_any()?;
        Cpu::new().transform(
            op::Identity,
            View::new(&places, layout)?,
            ViewMut::new(&mut offsets, dense)?,
        )?;
        Ok(offsets)
    }
    read(layout.to_any().unwrap()).unwrap()
}

/// Asserts that a call was refused with each of these words.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: tilex::Result<T>, words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
