//! Whether a destination of a 4-bit type owns whole bytes.

use arrayvec::ArrayVec;

use crate::LayoutError;
use crate::few::sort_few;
use crate::layout::description::{Axis, Description, MAX_RANK, TileMap};
use crate::layout::proof::MAX_DIGITS;
use crate::lean::Lean;

/// The most elements that are tried one by one, where a tile has no structure to go by.
const MAX_TRIED: usize = 1 << 20;

/// The extent and the stride of each axis that moves.
type Steps = ArrayVec<(usize, isize), { MAX_RANK + MAX_DIGITS }>;

impl Description {
    /// Of a destination that is in bounds and names no place twice. The offset includes the view's.
    pub(super) fn check_whole_bytes(&self) -> Result<(), LayoutError> {
        let lone = match &self.tile {
            _ if self.is_empty() => None,
            None => lone_half(self.offset, &self.steps(|axis| axis.stride)),
            Some(tile) if self.pairs_show_in(tile) => None,
            Some(_) => self.search_lone_half()?,
        };
        lone.map_or(Ok(()), |offset| Err(LayoutError::HalfByte { offset, byte: offset / 2 }))
    }

    fn steps(&self, stride: fn(&Axis) -> isize) -> Steps {
        let steps = self.axes().iter().map(|axis| (axis.extent, stride(axis)));
        steps.filter(|&(extent, stride)| extent > 1 && stride != 0).collect()
    }

    /// Whether the tile's structure proves that the bytes are whole.
    fn pairs_show_in(&self, tile: &TileMap) -> bool {
        let (inside, mut outside) =
            (self.steps(|axis| axis.tile_stride), self.steps(|axis| axis.stride));
        // Such a tile takes each pair of `k` to a byte.
        if tile.vector >= 2
            && lone_half(self.tile_start as isize, &inside).is_none()
            && self.offset % 2 == 0
            && outside.iter().all(|(_, stride)| stride % 2 == 0)
        {
            return true;
        }
        // The whole of such a tile is a strided layout.
        let count: usize = inside.iter().map(|&(extent, _)| extent).product();
        let radices =
            tile.digits.iter().try_fold(1_usize, |product, digit| product.checked_mul(digit.radix));
        outside.extend(tile.digits.iter().map(|digit| (digit.radix, digit.stride)));
        count == tile.len
            && radices == Some(tile.len)
            && lone_half(self.offset + tile.origin as isize, &outside).is_none()
    }

    fn search_lone_half(&self) -> Result<Option<isize>, LayoutError> {
        // Even steps through memory take whole bytes to whole bytes.
        let mut part = *self;
        for axis in &mut part.axes[..self.rank] {
            if axis.tile_stride == 0 && axis.stride % 2 == 0 {
                axis.extent = 1;
            }
        }
        if part.len() > MAX_TRIED {
            return Err(LayoutError::HalvesUnproved { len: part.len(), limit: MAX_TRIED });
        }
        // The CPU's sorts have the code for this type.
        let mut offsets = (0..part.len()).map(|position| part.offset_of(position) as u64).listed();
        offsets.sort_unstable();
        let is_byte = |pair: &&[u64]| matches!(**pair, [low, high] if low / 2 == high / 2);
        Ok(offsets.chunks(2).find(|pair| !is_byte(pair)).map(|pair| pair[0] as isize))
    }
}

/// A place that these steps from `first` reach, while they miss the other half of its byte.
///
/// The steps reach no place twice. So they make equal runs of neighbours, and each must be whole bytes.
fn lone_half(first: isize, steps: &[(usize, isize)]) -> Option<isize> {
    let lowest = steps
        .iter()
        .fold(first, |lowest, &(extent, stride)| lowest + (extent - 1) as isize * stride.min(0));
    let mut steps: Steps = steps.iter().map(|&(extent, stride)| (extent, stride.abs())).collect();
    sort_few(&mut steps, |&(_, stride)| stride);
    let (mut run, mut odd_stride) = (1, None);
    for (extent, stride) in steps {
        if stride == run {
            run *= extent as isize;
        } else if stride % 2 != 0 {
            odd_stride.get_or_insert(stride);
        }
    }
    let from_lowest = match (lowest % 2, run % 2) {
        (0, 0) => odd_stride?,
        (0, _) => run - 1,
        _ => 0,
    };
    Some(lowest + from_lowest)
}
