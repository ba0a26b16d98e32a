//! What a kernel writer can assert of a tile at build time.

use super::description::{Description, Overlap};
use super::dim::StaticShape;
use super::proof::{self, Proof};
use crate::expr::constant::{Message, require};
use crate::expr::node::Node;
use crate::{Expr, LayoutError, Tile};

const WARP: usize = 32;

/// The bytes in a bank, and in all 32 of them.
const BANK: usize = 4;
const ALL_BANKS: usize = 32 * BANK;

/// Facts for `const` assertions. Of an irregular tile that is too large to enumerate at build time,
/// to ask for one is a build error.
impl<S: StaticShape, E: Expr> Tile<S, E> {
    const PROVED: &'static Proof = match Self::PROOF {
        Some(proof) => proof,
        None => proof::too_large_to_build(Self::NODE, Self::LEN).refuse(),
    };

    /// The number of elements.
    pub const LEN: usize = Self::DENSE.len();

    /// The largest offset plus one: the length of the shortest buffer that the tile fits.
    pub const SPAN: usize = Self::PROVED.span;

    /// Whether no two elements share an offset, so that the tile can be written.
    pub const IS_INJECTIVE: bool = match Self::PROVED.overlap {
        Overlap::Never => true,
        Overlap::At(..) => false,
        Overlap::Unknown if Self::SPAN < Self::LEN => false,
        Overlap::Unknown => proof::too_large_to_build(Self::NODE, Self::LEN).refuse(),
    };

    /// Whether the offsets are exactly `0..LEN`, in some order.
    pub const IS_BIJECTION: bool = Self::SPAN == Self::LEN && Self::IS_INJECTIVE;

    /// The largest power of two, `v`, such that each `v` elements from a multiple of `v` lie side by
    /// side, at an offset that is a multiple of `v`.
    pub const WIDEST_VECTOR: usize = Self::PROVED.vector;

    /// The worst shared-memory bank conflict as warps go through the whole tile along `axis`.
    ///
    /// Each lane takes `vector` neighbours in the last axis, of `element_size` bytes each.
    /// Neighbouring lanes step along `axis`, and at its end go on to the next line. The result is the
    /// most turns that an access needs: 1 is free of conflict, and 32 is the worst. As in the hardware,
    /// lanes that read one word share a turn, and 8- and 16-byte accesses are judged by half and
    /// quarter warps.
    ///
    /// Where the tile's structure shows that all warps are alike, one is counted, at any size.
    /// Otherwise each is, which in a constant takes about a second for every 7,000 accesses.
    ///
    /// ```
    /// use tilex::consts::U32;
    /// use tilex::{Ik, Tile, expr};
    ///
    /// // A column of f32.
    /// const _: () = assert!(Tile::<(U32, U32), Ik>::worst_bank_conflict(0, 4, 1) == 32);
    /// const _: () = assert!(Tile::<(U32, U32), expr!(k + k / 32)>::worst_bank_conflict(0, 4, 1) == 1);
    /// ```
    ///
    /// # Panics
    /// If there is no such axis, an access is not of 1, 2, 4, 8 or 16 bytes, or `vector` does not
    /// divide both the last extent and [`WIDEST_VECTOR`](Self::WIDEST_VECTOR).
    #[track_caller]
    pub const fn worst_bank_conflict(axis: usize, element_size: usize, vector: usize) -> usize {
        Access::new(element_size, vector).sweep(Self::PROVED, &Self::DENSE, axis)
    }

    /// The bank conflict of one access, in which lane `k` takes `vector` elements from position
    /// `Lanes(k)`. It is counted as in [`worst_bank_conflict`](Self::worst_bank_conflict).
    ///
    /// ```
    /// use tilex::consts::U32;
    /// use tilex::{Ik, Tile, expr};
    ///
    /// // Eight rows of four f32, as a fragment of a matrix product is loaded.
    /// type Fragment = expr!(k / 4 * 32 + k % 4);
    /// const _: () = assert!(Tile::<(U32, U32), Ik>::bank_conflict::<Fragment>(4, 1) == 8);
    /// ```
    ///
    /// # Panics
    /// If an access is not of 1, 2, 4, 8 or 16 bytes, or a lane's elements are outside the tile, or
    /// are not an aligned vector in memory.
    #[track_caller]
    pub const fn bank_conflict<Lanes: Expr>(element_size: usize, vector: usize) -> usize {
        Access::new(element_size, vector).once(Self::NODE, Self::LEN, Lanes::AST)
    }
}

/// What each lane reads or writes.
#[derive(Clone, Copy)]
struct Access {
    vector: usize,
    bytes: usize,
}

impl Access {
    #[track_caller]
    #[inline]
    const fn new(element_size: usize, vector: usize) -> Self {
        let bytes = element_size.saturating_mul(vector);
        if !bytes.is_power_of_two() || bytes > 16 {
            let text = "a lane cannot access {} elements of {} bytes at once; \
                        they must make 1, 2, 4, 8 or 16 bytes";
            Message::new(text, &[vector as i128, element_size as i128]).panic();
        }
        Self { vector, bytes }
    }

    /// The turns that lanes with these offsets need.
    #[inline]
    const fn turns(self, offsets: &[u64]) -> usize {
        // A unit is what a lane occupies: a word, or a vector that is wider.
        let unit = if self.bytes < BANK { BANK } else { self.bytes };
        let (per_unit, lanes) = ((self.vector * unit / self.bytes) as u64, ALL_BANKS / unit);
        let (mut units, mut counts) = ([[0; WARP]; WARP], [0; WARP]);
        let (mut worst, mut lane) = (1, 0);
        while lane < offsets.len() {
            if lane % lanes == 0 {
                counts = [0; WARP];
            }
            let wanted = offsets[lane] / per_unit;
            let (bank, mut turn) = ((wanted % lanes as u64) as usize, 0);
            while turn < counts[bank] && units[bank][turn] != wanted {
                turn += 1;
            }
            if turn == counts[bank] {
                (units[bank][turn], counts[bank]) = (wanted, turn + 1);
                worst = if turn < worst { worst } else { turn + 1 };
            }
            lane += 1;
        }
        worst
    }

    #[track_caller]
    #[inline]
    const fn once(self, expr: &Node, len: usize, lanes: &Node) -> usize {
        let (mut offsets, mut lane) = ([0; WARP], 0);
        while lane < WARP {
            let k = require(lanes.eval(lane as u64));
            let numbers = [lane as i128, self.vector as i128, k as i128, len as i128];
            if k as u128 + self.vector as u128 > len as u128 {
                Message::new(
                    "lane {} takes {} elements from k = {}, but the tile has {}",
                    &numbers,
                )
                .panic();
            }
            offsets[lane] = require(expr.eval(k));
            let (mut next, aligned) = (0, offsets[lane] & !(self.vector as u64 - 1));
            while next < self.vector as u64 {
                if require(expr.eval(k + next)) != aligned + next {
                    let text = "lane {} takes {} elements from k = {}; they must lie side by side, \
                                at an offset that is a multiple of their number";
                    Message::new(text, &numbers).panic();
                }
                next += 1;
            }
            lane += 1;
        }
        self.turns(&offsets)
    }

    #[track_caller]
    #[inline]
    const fn sweep(self, proof: &Proof, dense: &Description, axis: usize) -> usize {
        if axis >= dense.rank {
            LayoutError::NoSuchAxis { axis, rank: dense.rank }.panic();
        }
        if proof.len == 0 {
            return 1;
        }
        let last = dense.axes[dense.rank - 1].extent;
        if self.vector > proof.vector || !last.is_multiple_of(self.vector) {
            let text = "a lane cannot take {} elements at once: \
                        that must divide the tile's widest vector, {}, and its last extent, {}";
            Message::new(text, &[self.vector as i128, proof.vector as i128, last as i128]).panic();
        }
        // In vectors, the tile is (outer, extent, inner), and lanes go through (outer, inner, extent).
        let (extent, inner) = match dense.axes[axis].stride as usize / self.vector {
            _ if axis + 1 == dense.rank => (last / self.vector, 1),
            inner => (dense.axes[axis].extent, inner),
        };
        let mut accesses = proof.len / self.vector;
        if accesses > WARP && self.warps_are_alike(proof, extent, inner) {
            accesses = WARP;
        }
        let (mut offsets, mut worst, mut done) = ([0; WARP], 1, 0);
        while done < accesses {
            let (line, step) = (done / extent, done % extent);
            let k = ((line / inner * extent + step) * inner + line % inner) * self.vector;
            offsets[done % WARP] = require(proof.expr.eval(k as u64));
            done += 1;
            if done % WARP == 0 || done == accesses {
                let turns = self.turns(offsets.split_at((done - 1) % WARP + 1).0);
                worst = if turns > worst { turns } else { worst };
            }
        }
        worst
    }

    /// Whether each warp's offsets are the first's, xor a constant or plus whole words.
    #[inline]
    const fn warps_are_alike(self, proof: &Proof, extent: usize, inner: usize) -> bool {
        if proof.len.is_power_of_two() && proof::is_linear_in_bits(proof.expr, proof.len) {
            return true;
        }
        // A warp must move only the part of `k` from `low` up to `high`, with no carry across a digit.
        let (low, high) = (inner * self.vector, (inner * self.vector).saturating_mul(WARP));
        let (digits, mut weight, mut index) = (proof.digits(), 1, 0);
        let mut alike = extent.is_multiple_of(WARP) && !digits.is_empty();
        while alike && index < digits.len() {
            let (radix, stride) = (digits[index].radix, digits[index].stride.unsigned_abs());
            let end = weight * radix;
            alike =
                low % weight == 0 || weight % low == 0 && high % weight == 0 || weight % high == 0;
            // The least step of this digit from one warp to another.
            let between = match (weight < low && end > self.vector, end > high) {
                (true, _) if weight < self.vector => stride * (self.vector / weight),
                (true, _) => stride,
                (_, true) => stride * high.div_ceil(weight),
                _ => 0,
            };
            alike &= (between / self.vector % BANK * self.bytes).is_multiple_of(BANK);
            (weight, index) = (end, index + 1);
        }
        alike
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::layout::dim::Argument;
    use crate::layout::proof::tests::Random;

    /// Counts the distinct words in each bank, for every group of lanes that is served together.
    fn plain_count(
        expr: &Node,
        shape: [usize; 2],
        axis: usize,
        size: usize,
        vector: usize,
    ) -> usize {
        let mut firsts: Vec<_> = (0..shape[0] * shape[1]).step_by(vector).collect();
        if axis == 0 {
            firsts.sort_by_key(|k| k % shape[1]);
        }
        let worst_of = |lanes: &[usize]| {
            let bytes = lanes.iter().flat_map(|&k| {
                let start = expr.eval(k as u64).unwrap() as usize * size;
                start..start + size * vector
            });
            let mut counts = [0; 32];
            let words = HashSet::<usize>::from_iter(bytes.map(|byte| byte / 4));
            words.iter().for_each(|word| counts[word % 32] += 1);
            counts.into_iter().max()
        };
        firsts.chunks(32.min(128 / (size * vector))).filter_map(worst_of).max().unwrap()
    }

    #[test]
    fn the_sweep_agrees_with_a_plain_count() {
        let (mut random, mut shortened) = (Random(3), 0);
        for _ in 0..1000 {
            let shape = [random.pick(&[3, 8, 32, 64, 96]), random.pick(&[2, 6, 8, 24, 32, 64])];
            let radices = [random.pick(&[2, 3, 8, 32, 64]), random.pick(&[2, 3, 16, 32]), 4096];
            let expr = match random.below(4) {
                0 => random.swizzle(),
                _ => random.strided(&radices, &[1, 1, 1, 2, 33, 34, 36, 64, 127, 1024]),
            };
            let dense = Description::row_major(&shape.argument()).unwrap();
            let proof = proof::at_build_time(expr, dense.len()).unwrap().unwrap();
            let size = random.pick(&[1, 1, 2, 4, 8]);
            let vector = 1
                << (proof.vector | shape[1] | (16 / size) | random.pick(&[1, 2, 16]))
                    .trailing_zeros();
            let (access, axis) = (Access::new(size, vector), random.below(2) as usize);
            assert_eq!(
                access.sweep(&proof, &dense, axis),
                plain_count(expr, shape, axis, size, vector),
                "{expr} over {shape:?}, axis {axis}, {vector} of {size} bytes"
            );
            shortened += usize::from(
                axis == 0 && access.warps_are_alike(&proof, shape[0], shape[1] / vector),
            );
        }
        assert!(shortened > 20, "{shortened}");
    }
}
