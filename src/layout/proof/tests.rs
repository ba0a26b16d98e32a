//! Every proof is compared with the plain list of offsets, on seeded random expressions.

use std::collections::HashSet;

use super::*;
use crate::expr::node::BinaryOp::{self, *};

pub(crate) struct Random(pub u64);

fn binary(op: BinaryOp, left: &'static Node, right: &'static Node) -> &'static Node {
    Box::leak(Box::new(Node::Binary(op, left, right)))
}

fn with(op: BinaryOp, left: &'static Node, right: u64) -> &'static Node {
    binary(op, left, literal(right))
}

fn literal(value: u64) -> &'static Node {
    Box::leak(Box::new(Node::Literal(value)))
}

impl Random {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    fn number(&mut self) -> u64 {
        match self.below(16) {
            0 => self.pick(&[63, 64, 1 << 31, 1 << 56, 1 << 62, (1 << 63) - 9, 1 << 63, u64::MAX]),
            1..6 => 1 << self.below(7),
            6..8 => (1 << self.below(9)) - 1,
            8..10 => self.below(300),
            _ => self.below(13),
        }
    }

    /// Any tree, leaning to the constant right operands that real ones have.
    fn tree(&mut self, depth: u32, ops: &[BinaryOp]) -> &'static Node {
        let op = self.pick(ops);
        match self.below(12) {
            _ if depth == 0 => &Node::Index,
            0 => binary(op, literal(self.number()), self.tree(depth - 1, ops)),
            1 => Box::leak(Box::new(Node::Substitute(
                self.tree(depth - 1, ops),
                self.tree(depth - 1, ops),
            ))),
            2..6 => binary(op, self.tree(depth - 1, ops), self.tree(depth - 1, ops)),
            _ => with(op, self.tree(depth - 1, ops), self.number()),
        }
    }

    /// A sum of digits, some reversed.
    pub fn strided(&mut self, radices: &[u64], strides: &[u64]) -> &'static Node {
        let (mut sum, mut weight) = (literal(self.pick(&[0, 0, 1, 8])), 1);
        for &radix in radices {
            let mut digit = with(Mod, with(Div, &Node::Index, weight), radix);
            if self.below(5) == 0 {
                digit = binary(Sub, literal(radix - 1), digit);
            }
            sum = binary(Add, sum, with(Mult, digit, self.pick(strides)));
            weight *= radix;
        }
        sum
    }

    /// A few fields of `k`, each xored into another place.
    pub fn swizzle(&mut self) -> &'static Node {
        (0..1 + self.below(3)).fold(&Node::Index, |sum, _| {
            let field = with(And, with(Shr, &Node::Index, self.below(9)), self.below(16));
            binary(Xor, sum, with(Shl, field, self.below(7)))
        })
    }

    fn case(&mut self) -> (&'static Node, usize) {
        let all = [Add, Sub, Mult, Div, Mod, Min, Max, And, Or, Xor, Shl, Shr, DivCeil, RoundUp];
        let depth = 1 + self.below(4) as u32;
        let radices = [0; 3].map(|_| self.pick(&[2, 3, 4, 6, 8]));
        let strided = self.strided(&radices, &[0, 1, 1, 2, 3, 4, 8, 12, 16, 33, 64, 100]);
        let expr = match self.below(8) {
            0 | 1 => self.tree(depth, &all),
            2 => self.tree(depth, &[Add, Add, Sub, Mult, Div, Mod]),
            3 => self.tree(depth, &[And, Or, Xor, Shl, Shr, Add]),
            4 => strided,
            5 => Box::leak(Box::new(Node::Substitute(self.tree(depth.min(2), &all), strided))),
            6 => self.swizzle(),
            _ => Box::leak(Box::new(Node::Substitute(self.tree(depth / 2, &all), self.swizzle()))),
        };
        let len = match self.below(3) {
            0 => 1 + self.below(200),
            1 => 1 << self.below(9),
            _ => radices.iter().product(),
        };
        (expr, len as usize)
    }
}

fn assert_exact(proof: &Proof, offsets: &[usize]) {
    let case = format!("{} over {}: {:?}", proof.expr, proof.len, proof.digits());
    assert_eq!(proof.origin, offsets[0], "{case}");
    assert_eq!(Some(&proof.lowest), offsets.iter().min(), "{case}");
    assert_eq!(Some(&(proof.span - 1)), offsets.iter().max(), "{case}");

    let is_vector = |run: &[usize], width: usize| {
        run[0].is_multiple_of(width) && run.iter().copied().eq(run[0]..run[0] + width)
    };
    let mut widths = (0..10).rev().map(|log2| 1 << log2);
    let widest = widths.find(|&width| offsets.chunks(width).all(|run| is_vector(run, width)));
    assert_eq!(Some(proof.vector), widest, "{case}");

    match proof.overlap {
        Overlap::Never => {
            assert_eq!(HashSet::<&usize>::from_iter(offsets).len(), proof.len, "{case}")
        }
        Overlap::At(a, b) => assert!(a < b && offsets[a] == offsets[b], "{case}"),
        Overlap::Unknown => {}
    }

    if !proof.digits().is_empty() {
        assert!(proof.digits().iter().all(|digit| digit.radix >= 2), "{case}");
        for (k, &offset) in offsets.iter().enumerate() {
            let (mut rest, mut sum) = (k, proof.origin as i128);
            for digit in proof.digits() {
                sum += (rest % digit.radix) as i128 * digit.stride as i128;
                rest /= digit.radix;
            }
            assert_eq!((sum, rest), (offset as i128, 0), "k = {k} of {case}");
        }
    }
}

#[test]
fn proofs_agree_with_the_list_of_offsets() {
    let cases = 12_000;
    let mut random = Random(1);
    // For each prover: how often it gave a proof, and how often a fault.
    let mut settled = [[0; 2]; 2];
    for _ in 0..cases {
        let (expr, len) = random.case();
        let offsets: Result<Vec<_>, _> = (0..len).map(|k| offset(expr, k)).collect();
        for (prove, settled) in [digits::prove, bits::prove].into_iter().zip(&mut settled) {
            match (prove(expr, len), &offsets) {
                (Ok(proof), Ok(offsets)) => {
                    assert_exact(&proof, offsets);
                    settled[0] += 1;
                }
                (Ok(_), Err(error)) => panic!("{expr} over {len} was proved, but: {error}"),
                (Err(Stop::FailsAt(k)), _) => {
                    assert!(k < len && offset(expr, k).is_err(), "{expr} over {len} at {k}");
                    settled[1] += 1;
                }
                (Err(Stop::Irregular), _) => {}
            }
        }
        match (enumerate::small(expr, len), &offsets) {
            (Ok(proof), Ok(offsets)) => {
                assert_exact(&proof, offsets);
                assert_ne!(proof.overlap, Overlap::Unknown);
                let mut tile = TileMap { overlap: Overlap::Unknown, ..cached(expr, len).unwrap() };
                settle_overlap(&mut tile).unwrap();
                assert_eq!(tile.overlap, proof.overlap, "{expr} over {len}");
            }
            (proof, _) => assert_eq!(proof.err(), offsets.err(), "{expr} over {len}"),
        }
    }
    let [[by_digits, faults], [by_bits, _]] = settled;
    assert!(by_digits > cases / 4 && by_bits > cases / 5 && faults > cases / 20, "{settled:?}");
}

/// Too long to list, so each claim is tried at its witnesses and at random.
#[test]
fn huge_proofs_hold_where_they_are_sampled() {
    let mut random = Random(2);
    for _ in 0..4000 {
        let (expr, len) = random.case();
        let len = random.pick(&[len << 20, len << 53, isize::MAX as usize, 1 << 62]);
        let Ok(Some(proof)) = by_structure(expr, len) else { continue };
        let samples =
            [0; 8].map(|_| (random.below(1 << 31) << 32 | random.below(1 << 31)) as usize);
        for k in samples.into_iter().chain([0, len - 1]) {
            let value = offset(expr, k % len).unwrap();
            assert!((proof.lowest..proof.span).contains(&value), "{expr} over {len} at {k}");
        }
        if let Overlap::At(a, b) = proof.overlap {
            assert!(a < b && b < len && offset(expr, a) == offset(expr, b), "{expr} over {len}");
        }
    }
}

#[test]
fn copies_of_an_expression_share_one_proof() {
    let proved = || cached(with(Mod, with(Mult, &Node::Index, 7), 1009), 1009).unwrap().expr;
    assert!(std::ptr::eq(proved(), proved()));
}
