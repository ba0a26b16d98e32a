//! Turns a tile back into plain strides, where it is affine in the digits of its `k`.

use super::channel::Channel;
use super::nest::{Loop, Loops, Nest};
use super::quantity::Quantity;
use crate::layout::description::{Digit, MAX_RANK, TileMap};
use crate::lean::Lean;

/// Rewrites the loops so that `port` needs no tile, and says whether that could be done.
pub fn dissolve(nest: &mut Nest<'_>, tile: &TileMap, port: usize) -> bool {
    let (offset, k) = (Channel::offset(port), Channel::tile(port));
    if tile.digits.is_empty() {
        return false;
    }
    let mut start = nest.start;
    let mut loops = Loops::new();
    // How far the loops can raise each digit. A carry out of one would not be affine.
    let mut reach = [0_i64; 4 * MAX_RANK];
    for mut rest in nest.loops.iter().copied() {
        if rest.stride(k) < 0 {
            rest.flip(&mut start);
        }
        while rest.stride(k) != 0 {
            let Some((index, piece)) = take_digit(&mut rest, tile.digits, port) else {
                return false;
            };
            reach[index] += (piece.extent.get - 1) * piece.stride(k);
            if loops.try_push(piece.with(k, 0)).is_err() {
                return false;
            }
        }
        if rest.extent != Quantity::ONE && loops.try_push(rest).is_err() {
            return false;
        }
    }

    let mut first = std::mem::take(&mut start[k]);
    start[offset] += tile.origin as i64;
    for (digit, reach) in tile.digits.iter().paired(reach) {
        let radix = digit.radix as i64;
        if first % radix + reach >= radix {
            return false;
        }
        start[offset] += first % radix * digit.stride as i64;
        first /= radix;
    }
    (nest.loops, nest.start) = (loops, start);
    true
}

/// Splits off the iterations of `rest` that move one digit only. The piece's `k` stride counts in that digit.
fn take_digit(rest: &mut Loop, digits: &[Digit], port: usize) -> Option<(usize, Loop)> {
    let (offset, k) = (Channel::offset(port), Channel::tile(port));
    let mut step = rest.strides.get(k);
    let mut index = 0;
    while step.get % digits.get(index)?.radix as i64 == 0 {
        step = step / digits[index].radix as i64;
        index += 1;
    }
    let radix = digits[index].radix as i64;
    let stride = rest.strides.get(offset) + step * digits[index].stride as i64;
    let mut piece = rest.with(offset, stride).with(k, step);
    if (rest.extent.get - 1) * step.get < radix {
        *rest = Loop::unit(rest.reduced);
    } else {
        piece.extent = Quantity::baked(radix) / step;
        if radix % step.get != 0 || rest.extent.get % piece.extent.get != 0 {
            return None;
        }
        *rest = rest.stepped(piece.extent);
    }
    Some((index, piece))
}
