//! Pictures of layouts: a grid of offsets as text, or as SVG.
//!
//! ```
//! use tilex::picture::Picture;
//! use tilex::{ColMajor, algebra};
//!
//! let columns = Picture::new(&ColMajor::new((2, 3)))?;
//! assert_eq!(columns.to_string(), "0 2 4\n1 3 5");
//!
//! let banks = Picture::new(&algebra::layout("(8,32):(33,1)"))?.svg_by_bank::<f32>();
//! assert!(banks.to_string().starts_with("<svg"));
//! # Ok::<(), tilex::Error>(())
//! ```

// Each function here is `#[inline]`, so that only a program that calls it at run time builds it.
mod matrix;
mod svg;

use core::fmt::{self, Display};

pub use self::matrix::Drawable;
use self::matrix::Matrix;
use self::svg::{Coloring, Svg};
use crate::Result;

/// The rows and the columns that are shown unless others are asked for.
const DEFAULT_SIDE: usize = 64;

/// The most rows or columns that are ever shown: a million cells in all.
const MAX_SIDE: usize = 1024;

/// The offset of each element of a layout, as a matrix. It prints as a grid of numbers.
///
/// | Layout | Rows | Columns |
/// |---|---|---|
/// | a [`Layout`](crate::Layout) | the other axes, with a gap after each matrix | the last axis |
/// | an [`algebra::Layout`](crate::algebra::Layout) | the first mode, as in CuTe | the other modes |
///
/// A layout of rank 1 is one row. At most 64 rows and 64 columns are shown, unless
/// [`clip`](Self::clip) says otherwise, and a last line tells when some are left out.
#[derive(Clone, Copy, Debug)]
pub struct Picture {
    matrix: Matrix,
    /// The rows and the columns that are shown.
    rows: usize,
    columns: usize,
}

impl Picture {
    /// The picture of a typed layout, an [`AnyLayout`](crate::AnyLayout), or one of the algebra.
    ///
    /// # Errors
    /// As [`Layout::to_any`](crate::Layout::to_any).
    #[inline]
    pub fn new(layout: &impl Drawable) -> Result<Self> {
        Ok(Self { matrix: layout.matrix()?, rows: 0, columns: 0 }.clip(DEFAULT_SIDE, DEFAULT_SIDE))
    }

    /// Shows up to this many of the first rows and columns, and never more than 1024 of each.
    ///
    /// ```
    /// # use tilex::{RowMajor, picture::Picture};
    /// let corner = Picture::new(&RowMajor::new((100, 10)))?.clip(2, 3);
    /// assert_eq!(
    ///     corner.to_string(),
    ///     " 0  1  2\n10 11 12\n(showing 2 of 100 rows and 3 of 10 columns)",
    /// );
    /// # Ok::<(), tilex::Error>(())
    /// ```
    #[must_use]
    #[inline]
    pub fn clip(self, rows: usize, columns: usize) -> Self {
        let rows = rows.min(MAX_SIDE).min(self.matrix.rows);
        let columns = columns.min(MAX_SIDE).min(self.matrix.columns);
        if rows == 0 || columns == 0 {
            return Self { rows: 0, columns: 0, ..self };
        }
        Self { rows, columns, ..self }
    }

    /// An SVG document, with each cell coloured by its offset: yellow for the least that is shown,
    /// through green, to blue for the greatest.
    #[inline]
    pub fn svg_by_offset(self) -> impl Display {
        Svg { picture: self, coloring: Coloring::Offset }
    }

    /// An SVG document, with each cell coloured and marked by the shared-memory bank in which an
    /// element of type `T` starts. There are 32 banks of 4 bytes, and offset 0 is in bank 0.
    #[inline]
    pub fn svg_by_bank<T>(self) -> impl Display {
        Svg { picture: self, coloring: Coloring::Bank { element_size: size_of::<T>() } }
    }

    /// The least and the greatest offset that is shown.
    #[inline]
    fn range(&self) -> (i128, i128) {
        let row = |row| (0..self.columns).map(move |column| self.matrix.offset(row, column));
        let ends = (0..self.rows).flat_map(row).map(|offset| (offset, offset));
        ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, 0))
    }

    /// What is left out, if anything.
    #[inline]
    fn omission(&self) -> Option<Omission<'_>> {
        let is_whole = (self.rows, self.columns) == (self.matrix.rows, self.matrix.columns);
        (!is_whole || self.rows == 0).then_some(Omission(self))
    }
}

/// The characters in the longer of two numbers.
#[inline]
fn width((low, high): (i128, i128)) -> usize {
    let of = |n: i128| n.unsigned_abs().checked_ilog10().unwrap_or(0) + 1 + u32::from(n < 0);
    of(low).max(of(high)) as usize
}

struct Omission<'a>(&'a Picture);

impl Display for Omission<'_> {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Picture { matrix, rows, columns } = self.0;
        if matrix.rows == 0 {
            return f.write_str("(no elements)");
        }
        let (all_rows, all_columns) = (matrix.rows, matrix.columns);
        write!(f, "(showing {rows} of {all_rows} rows and {columns} of {all_columns} columns)")
    }
}

impl Display for Picture {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = width(self.range());
        for row in 0..self.rows {
            if row > 0 {
                f.write_str(if row % self.matrix.band == 0 { "\n\n" } else { "\n" })?;
            }
            for column in 0..self.columns {
                let width = width + usize::from(column > 0);
                write!(f, "{:width$}", self.matrix.offset(row, column))?;
            }
        }
        match self.omission() {
            Some(omission) => write!(f, "{}{omission}", if self.rows > 0 { "\n" } else { "" }),
            None => Ok(()),
        }
    }
}
