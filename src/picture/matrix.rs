//! Each kind of layout, seen as rows and columns.

use crate::layout::description::Description;
use crate::{IntoLayout, Layout, Result, algebra};

/// A layout that has a [`Picture`](super::Picture): any [`Layout`], a shape, or an [`algebra::Layout`].
/// The trait is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a layout, so it has no picture")]
pub trait Drawable: Sealed {}

#[diagnostic::do_not_recommend]
impl<L: IntoLayout + Clone> Drawable for L {}
impl Drawable for algebra::Layout {}

pub trait Sealed {
    fn matrix(&self) -> Result<Matrix>;
}

#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    source: Source,
    /// Both are 0 if there are no elements.
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// The rows from one gap to the next; 1 or more.
    pub(super) band: usize,
}

#[derive(Clone, Copy, Debug)]
enum Source {
    Tensor(Description),
    Algebra(algebra::Layout),
}

impl<L: IntoLayout + Clone> Sealed for L {
    #[inline]
    fn matrix(&self) -> Result<Matrix> {
        Ok(Matrix::of_tensor(self.clone().into_layout()?.try_description()?))
    }
}

impl Sealed for algebra::Layout {
    #[inline]
    fn matrix(&self) -> Result<Matrix> {
        let rows = if self.rank() == 1 { 1 } else { self.mode(0)?.size() };
        Ok(Matrix { source: Source::Algebra(*self), rows, columns: self.size() / rows, band: rows })
    }
}

impl Matrix {
    #[inline]
    fn of_tensor(description: Description) -> Self {
        let source = Source::Tensor(description);
        if description.is_empty() {
            return Self { source, rows: 0, columns: 0, band: 1 };
        }
        let mut extents = description.axes().iter().rev().map(|axis| axis.extent);
        let (columns, band) = (extents.next().unwrap_or(1), extents.next().unwrap_or(1));
        Self { source, rows: description.len() / columns, columns, band }
    }

    #[inline]
    pub(super) fn offset(&self, row: usize, column: usize) -> i128 {
        match &self.source {
            Source::Tensor(tensor) => tensor.offset_of(row * self.columns + column) as i128,
            Source::Algebra(layout) => layout.reach(column * self.rows + row) as i128,
        }
    }
}
