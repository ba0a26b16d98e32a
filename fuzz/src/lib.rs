//! Turns a fuzzer's bytes into numbers, expressions and layouts.

mod gpu;

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex};

use tilex::__private::{BinaryOp, Node, tile_layout};
use tilex::{AnyLayout, Result};

pub use self::gpu::Gpu;

/// When the bytes run out, each choice is the first.
pub struct Input<'a> {
    bytes: &'a [u8],
    /// Whether numbers may be as large as their type allows.
    huge: bool,
}

impl<'a> Input<'a> {
    pub fn small(bytes: &'a [u8]) -> Self {
        Input { bytes, huge: false }
    }

    pub fn huge(bytes: &'a [u8]) -> Self {
        Input { bytes, huge: true }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        let length = (usize::BITS - (bound - 1).leading_zeros()).div_ceil(8);
        let mut byte = || self.bytes.split_off_first().map_or(0, |&byte| usize::from(byte));
        (0..length).fold(0, |value, _| value << 8 | byte()) % bound
    }

    pub fn flag(&mut self) -> bool {
        self.below(2) == 1
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Mostly small, and often beside a power of two.
    pub fn number(&mut self) -> usize {
        match self.below(if self.huge { 8 } else { 5 }) {
            0..3 => (self.below(9) + 1) % 9,
            3 => 1 << self.below(8),
            4 => self.below(256),
            5 => self.below(1 << 16),
            6 => (1_u128 << self.below(65)).wrapping_sub(self.pick(&[0, 1, 2, u128::MAX])) as usize,
            _ => self.below(usize::MAX) >> self.below(64),
        }
    }

    pub fn numbers(&mut self, count: usize) -> Vec<usize> {
        (0..count).map(|_| self.number()).collect()
    }

    pub fn stride(&mut self) -> isize {
        (self.number() as isize).wrapping_mul(self.pick(&[1, 1, 1, -1]))
    }

    pub fn shape(&mut self) -> Vec<usize> {
        let rank = if self.below(8) == 7 { self.below(19) } else { self.below(5) };
        self.numbers(rank)
    }

    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        (0..len).for_each(|index| order.swap(index, index + self.below(len - index)));
        order
    }

    pub fn expression(&mut self, depth: usize) -> &'static Node {
        use BinaryOp::*;
        let node = match self.below(if depth == 0 { 2 } else { 8 }) {
            0 => return &Node::Index,
            1 => Node::Literal(self.number() as u64),
            2 => Node::Substitute(self.expression(depth - 1), self.expression(depth - 1)),
            _ => Node::Binary(
                self.pick(&[
                    Add, Sub, Mult, Div, Mod, Min, Max, And, Or, Xor, Shl, Shr, DivCeil, RoundUp,
                ]),
                self.expression(depth - 1),
                self.expression(depth - 1),
            ),
        };
        intern(node)
    }

    /// The shape of a tile, unless to try each of its elements would slow the fuzzer down.
    pub fn tile_shape(shape: &[usize]) -> Option<&[usize]> {
        let len = shape.iter().fold(1_usize, |len, &extent| len.saturating_mul(extent));
        (len <= 1 << 12 || len > 1 << 26).then_some(shape)
    }

    /// Axes in any order and direction, with gaps. With `overlapping`, also with any strides.
    pub fn strided(&mut self, shape: &[usize], overlapping: bool) -> Result<AnyLayout> {
        let (mut strides, mut span, mut start) = (vec![0; shape.len()], 1_usize, self.number());
        for axis in self.permutation(shape.len()).into_iter().rev() {
            let step = match self.below(8) {
                5 => span.saturating_add(self.number()),
                6 => span.saturating_mul(self.number().max(1)),
                7 if overlapping => self.number(),
                _ => span,
            };
            let reach = step.saturating_mul(shape[axis].saturating_sub(1));
            span = span.saturating_add(reach);
            strides[axis] = step as isize;
            if self.below(8) == 7 {
                (strides[axis], start) =
                    (strides[axis].wrapping_neg(), start.saturating_add(reach));
            }
        }
        AnyLayout::new(shape, &strides, start)
    }

    /// A layout of `shape`: strided or part of a tile, with any mix of static entries.
    pub fn layout(&mut self, shape: &[usize], overlapping: bool) -> Result<AnyLayout> {
        let order = self.permutation(shape.len());
        let cuts: Vec<(usize, usize)> = shape
            .iter()
            .map(|_| self.pick(&[(0, 1), (0, 1), (0, 1), (1, 1), (4, 1), (0, 2)]))
            .collect();
        let mut whole = vec![0; shape.len()];
        for (axis, &(start, step)) in cuts.iter().enumerate() {
            whole[order[axis]] = shape[axis].saturating_mul(step).saturating_add(start);
        }
        let layout = match Self::tile_shape(&whole).filter(|_| self.below(4) == 3) {
            Some(whole) => {
                let mut tile = tile_layout(whole, self.expression(4))?.permute(&order[..])?;
                for (axis, (start, step)) in cuts.into_iter().enumerate() {
                    tile = tile.slice(axis, start, shape[axis], step)?;
                    tile = if self.below(8) == 7 { tile.flip(axis)? } else { tile };
                }
                tile
            }
            None => self.strided(shape, overlapping)?,
        };
        Ok(match self.below(3) {
            0 => layout,
            1 => layout.specialized(),
            _ => layout.specialized_except([self.below(4), self.below(16)]),
        })
    }

    /// A source, the axes to reduce if it is a reduction, and a destination of the right shape.
    pub fn call(&mut self) -> Result<(AnyLayout, Option<Vec<usize>>, AnyLayout)> {
        let shape = self.shape();
        let axes: Option<Vec<usize>> =
            self.flag().then(|| (0..shape.len()).filter(|_| self.flag()).collect());
        let kept = (0..shape.len()).filter(|axis| !axes.iter().flatten().any(|a| a == axis));
        let kept: Vec<usize> = kept.map(|axis| shape[axis]).collect();
        Ok((self.layout(&shape, true)?, axes, self.layout(&kept, false)?))
    }
}

/// An expression is static. The table keeps one copy of each, and the sanitizer from calling it a leak.
fn intern(node: Node) -> &'static Node {
    static NODES: LazyLock<Mutex<HashSet<&Node>>> = LazyLock::new(Mutex::default);
    let mut nodes = NODES.lock().unwrap();
    nodes.get(&node).copied().unwrap_or_else(|| {
        let node = &*Box::leak(Box::new(node));
        nodes.insert(node);
        node
    })
}

/// The index at a row-major position.
pub fn index_at(shape: &[usize], mut position: usize) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for axis in (0..shape.len()).rev() {
        (index[axis], position) = (position % shape[axis], position / shape[axis]);
    }
    index
}

/// The row-major position of an index.
pub fn position_of(shape: &[usize], index: &[usize]) -> usize {
    shape.iter().zip(index).fold(0, |position, (extent, index)| position * extent + index)
}

/// The offset of each element, in row-major order.
pub fn offsets(layout: &AnyLayout) -> Vec<isize> {
    let shape: Vec<usize> = layout.shape().collect();
    (0..layout.len()).map(|at| layout.offset_at(&index_at(&shape, at)).unwrap()).collect()
}

/// A refusal is a right answer, but it must print.
pub fn allow_refusal(outcome: Result<()>) {
    if let Err(error) = outcome {
        assert!(!error.to_string().is_empty());
    }
}
