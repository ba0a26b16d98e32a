//! Division into tiles, products of tiles, and the operations by mode.

use super::builder::Builder;
use super::complement::Goal;
use super::{Layout, Operand, Result};
use crate::error::AlgebraError;
use crate::expr::constant::attempt;

/// An operation that can be applied to each mode.
#[derive(Clone, Copy)]
enum ByMode {
    Compose,
    Divide,
}

impl Layout {
    /// Composes each top-level mode with its own tiler: CuTe's `A ∘ <B0, B1, ...>`.
    ///
    /// **Law:** mode `i` of `R` is mode `i` of `A` composed with `tilers[i]`. Modes past the last
    /// tiler stay as they are.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// let corner = layout("(12,(4,8)):(59,(13,1))").compose_by_mode(&[layout("3:4"), layout("8:2")])?;
    /// assert_eq!(corner, layout("(3,(2,4)):(236,(26,1))"));
    /// # Ok::<(), tilex::AlgebraError>(())
    /// ```
    #[inline]
    pub const fn compose_by_mode(&self, tilers: &[Self]) -> Result<Self> {
        self.by_mode(ByMode::Compose, tilers)
    }

    /// Splits a layout into `(tile, rest)`: the elements that `tiler` picks, and which tile.
    ///
    /// **Law:** `R = A ∘ (B, complement(B, size(A)))`, so each element of `A` is in one tile. As
    /// in CuTe, a tiler that does not divide `A` gives last tiles that reach past its end; then
    /// `R` is larger than `A`.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// let tiles = layout("(4,2,3):(2,1,8)").logical_divide(&layout("4:2"))?;
    /// assert_eq!(tiles, layout("((2,2),(2,3)):((4,1),(2,8))"));
    /// # Ok::<(), tilex::AlgebraError>(())
    /// ```
    #[inline]
    pub const fn logical_divide(&self, tiler: &Self) -> Result<Self> {
        let rest = attempt!(tiler.copies(Goal::Cover(self.size()), Operand::Second));
        self.compose_with_rest(&attempt!(Self::tuple(&[*tiler, rest])), tiler.len)
    }

    /// [Divides](Self::logical_divide) each top-level mode by its own tiler, giving
    /// `((tile0, rest0), (tile1, rest1), others...)`.
    #[inline]
    pub const fn logical_divide_by_mode(&self, tilers: &[Self]) -> Result<Self> {
        self.by_mode(ByMode::Divide, tilers)
    }

    /// [Divides by mode](Self::logical_divide_by_mode), giving
    /// `((tile0, tile1), (rest0, rest1, others...))`.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// let tiles = layout("(8,6):(1,8)").zipped_divide(&[layout("4:1"), layout("2:1")])?;
    /// assert_eq!(tiles, layout("((4,2),(2,3)):((1,8),(4,16))"));
    /// # Ok::<(), tilex::AlgebraError>(())
    /// ```
    #[inline]
    pub const fn zipped_divide(&self, tilers: &[Self]) -> Result<Self> {
        self.gathered_divide(tilers, [true, true])
    }

    /// [Divides by mode](Self::logical_divide_by_mode), giving
    /// `((tile0, tile1), rest0, rest1, others...)`.
    #[inline]
    pub const fn tiled_divide(&self, tilers: &[Self]) -> Result<Self> {
        self.gathered_divide(tilers, [true, false])
    }

    /// [Divides by mode](Self::logical_divide_by_mode), giving
    /// `(tile0, tile1, rest0, rest1, others...)`.
    #[inline]
    pub const fn flat_divide(&self, tilers: &[Self]) -> Result<Self> {
        self.gathered_divide(tilers, [false, false])
    }

    /// Repeats a layout, giving `(tile, copies)`: a copy of `self` for each element of `pattern`.
    ///
    /// **Law:** `R = (A, C ∘ B)`, where `C` is the complement of `A`, so the copies overlap only
    /// where `B` repeats an offset. A padded `A` has no complement; there `C` leaves the padding
    /// empty.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// let copies = layout("(2,2):(4,1)").logical_product(&layout("6:1"))?;
    /// assert_eq!(copies, layout("((2,2),(2,3)):((4,1),(2,8))"));
    /// # Ok::<(), tilex::AlgebraError>(())
    /// ```
    #[inline]
    pub const fn logical_product(&self, pattern: &Self) -> Result<Self> {
        Self::tuple(&[*self, attempt!(self.repeated(pattern))])
    }

    /// The [product](Self::logical_product) in which each copy stays together:
    /// `((tile0, copies0), (tile1, copies1), ...)`.
    ///
    /// The layout of lower rank is filled up with modes `1:0`.
    ///
    /// ```
    /// # use tilex::algebra::layout;
    /// let blocks = layout("(2,5):(5,1)").blocked_product(&layout("(3,4):(1,3)"))?;
    /// assert_eq!(blocks, layout("((2,3),(5,4)):((5,10),(1,30))"));
    /// # Ok::<(), tilex::AlgebraError>(())
    /// ```
    #[inline]
    pub const fn blocked_product(&self, pattern: &Self) -> Result<Self> {
        zip(self, &attempt!(self.repeated(&attempt!(pattern.as_tuple()))))
    }

    /// The [product](Self::logical_product) in which the copies interleave:
    /// `((copies0, tile0), (copies1, tile1), ...)`.
    ///
    /// The layout of lower rank is filled up with modes `1:0`.
    #[inline]
    pub const fn raked_product(&self, pattern: &Self) -> Result<Self> {
        zip(&attempt!(self.repeated(&attempt!(pattern.as_tuple()))), self)
    }

    /// The offset of each copy in a product.
    #[inline]
    const fn repeated(&self, pattern: &Self) -> Result<Self> {
        attempt!(self.copies(Goal::Count(pattern.cosize()), Operand::First)).compose(pattern)
    }

    /// A tuple keeps its rank through a composition, where `6:1` may become `(2,3):(2,8)`.
    #[inline]
    const fn as_tuple(&self) -> Result<Self> {
        if self.leaves[0].opens > 0 { Ok(*self) } else { Self::tuple(&[*self]) }
    }

    #[inline]
    const fn by_mode(&self, operation: ByMode, tilers: &[Self]) -> Result<Self> {
        if tilers.is_empty() {
            return Err(AlgebraError::Empty);
        }
        let (mut result, mut i) = (Builder::new(), 0);
        while i < tilers.len() {
            let mode = attempt!(self.mode(i));
            let tiled = match operation {
                ByMode::Compose => mode.compose(&tilers[i]),
                ByMode::Divide => mode.logical_divide(&tilers[i]),
            };
            match tiled {
                Ok(tiled) => attempt!(result.append(&tiled)),
                Err(mut error) => {
                    if let Some(culprit) = error.culprit_mut() {
                        culprit.tiling = Some(i as u8);
                    }
                    return Err(error);
                }
            }
            i += 1;
        }
        attempt!(result.append_modes(self, tilers.len()));
        result.finish_tuple(Operand::Result)
    }

    /// Divides by mode, and lists all tiles and then all rests, each in brackets if asked.
    #[inline]
    const fn gathered_divide(&self, tilers: &[Self], bracketed: [bool; 2]) -> Result<Self> {
        let divided = attempt!(self.logical_divide_by_mode(tilers));
        let (mut result, mut half) = (Builder::new(), 0);
        while half < 2 {
            let (start, mut i) = (result.len, 0);
            while i < tilers.len() {
                attempt!(result.append(&attempt!(attempt!(divided.mode(i)).mode(half))));
                i += 1;
            }
            if half == 1 {
                attempt!(result.append_modes(&divided, tilers.len()));
            }
            if bracketed[half] {
                result.bracket(start);
            }
            half += 1;
        }
        result.finish_tuple(Operand::Result)
    }
}

/// `((fast0, slow0), (fast1, slow1), ...)`.
#[inline]
const fn zip(fast: &Layout, slow: &Layout) -> Result<Layout> {
    let (mut result, mut i) = (Builder::new(), 0);
    while i < fast.rank() || i < slow.rank() {
        let start = result.len;
        attempt!(result.append(&mode_or_unit(fast, i)));
        attempt!(result.append(&mode_or_unit(slow, i)));
        result.bracket(start);
        i += 1;
    }
    result.finish_tuple(Operand::Result)
}

#[inline]
const fn mode_or_unit(layout: &Layout, mode: usize) -> Layout {
    match layout.mode(mode) {
        Ok(mode) => mode,
        Err(_) => Layout::UNIT,
    }
}
