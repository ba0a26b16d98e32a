//! Tiles of random index expressions, with an evaluator of their own.

use tilex::__private::BinaryOp::{self, *};
use tilex::__private::{Node, tile_layout};
use tilex::consts::{U4, U7, U8, U16, U32};
use tilex::{Const, Layout, Tile, expr};

use crate::harness::random::Random;
use crate::plain_loop::{Place, offsets};

type Tree = &'static Node;

const K: Tree = &Node::Index;
const OPERATORS: [BinaryOp; 14] =
    [Add, Sub, Mult, Div, Mod, Min, Max, And, Or, Xor, Shl, Shr, DivCeil, RoundUp];

fn leak(node: Node) -> Tree {
    Box::leak(Box::new(node))
}

fn number(value: usize) -> Tree {
    leak(Node::Literal(value as u64))
}

fn join(op: BinaryOp, left: Tree, right: Tree) -> Tree {
    leak(Node::Binary(op, left, right))
}

fn with(op: BinaryOp, left: Tree, right: usize) -> Tree {
    join(op, left, number(right))
}

/// `None` for a zero divisor, a negative result or an overflow.
fn evaluate(tree: Tree, k: u64) -> Option<u64> {
    let (op, a, b) = match *tree {
        Node::Index => return Some(k),
        Node::Literal(value) => return Some(value),
        Node::Substitute(outer, inner) => return evaluate(outer, evaluate(inner, k)?),
        Node::Binary(op, left, right) => (op, evaluate(left, k)?, evaluate(right, k)?),
    };
    match op {
        Add => a.checked_add(b),
        Sub => a.checked_sub(b),
        Mult => a.checked_mul(b),
        Div => a.checked_div(b),
        Mod => a.checked_rem(b),
        Min => Some(a.min(b)),
        Max => Some(a.max(b)),
        And => Some(a & b),
        Or => Some(a | b),
        Xor => Some(a ^ b),
        Shl => a.checked_mul((b < 64).then(|| 1 << b)?),
        Shr => Some(if b < 64 { a >> b } else { 0 }),
        DivCeil => (b > 0).then(|| a.div_ceil(b)),
        RoundUp => a.checked_next_multiple_of(b),
    }
}

fn values(tree: Tree, len: usize) -> Option<Vec<usize>> {
    (0..len as u64).map(|k| Some(evaluate(tree, k)? as usize)).collect()
}

fn tile(shape: &[usize], tree: Tree, offsets: Vec<usize>) -> Place {
    let text = format!("{shape:?}:{{{tree}}}");
    let layout = tile_layout(shape, tree).unwrap_or_else(|error| panic!("{text}: {error}"));
    Place::new(layout, offsets, text)
}

/// Some constants pass 32 bits, so that narrow arithmetic in a kernel shows.
fn constant(random: &mut Random) -> usize {
    match random.below(8) {
        0..3 => random.below(10),
        3 | 4 => 1 << random.below(8),
        5 => (1 << random.below(12)) - 1,
        6 => random.below(2000),
        _ => random.pick(&[65_537, 2_654_435_761, 1 << 32, (1 << 40) + 3]),
    }
}

fn any_tree(depth: usize, random: &mut Random) -> Tree {
    if depth == 0 {
        return K;
    }
    let (inner, other_depth) = (any_tree(depth - 1, random), random.below(depth));
    let op = random.pick(&OPERATORS);
    match random.below(10) {
        0 => leak(Node::Substitute(any_tree(other_depth, random), inner)),
        1 => join(op, number(constant(random)), inner),
        2..5 => {
            let other = any_tree(other_depth, random);
            let usable = match op {
                Div | Mod | DivCeil | RoundUp => with(Add, other, 1),
                Shl | Shr => with(Mod, other, if op == Shl { 5 } else { 70 }),
                _ => other,
            };
            join(op, inner, usable)
        }
        _ if matches!(op, Shl | Shr) => with(op, inner, random.pick(&[0, 1, 2, 3, 5, 8, 33])),
        _ => with(op, inner, constant(random)),
    }
}

/// Any tile that has a value at every `k`.
pub fn source(shape: &[usize], random: &mut Random) -> Place {
    let len = shape.iter().product();
    loop {
        let tree = any_tree(random.within(1..=4), random);
        let Some(found) = values(tree, len) else { continue };
        if found.iter().any(|&offset| offset >= 1 << 17) {
            let modulus = random.pick(&[4096, 65_521, 1000]);
            let reduced = found.iter().map(|offset| offset % modulus).collect();
            return tile(shape, with(Mod, tree, modulus), reduced);
        }
        if found.iter().any(|&offset| offset != found[0]) || random.one_in(8) {
            return tile(shape, tree, found);
        }
    }
}

/// An expression that is one-to-one for `k` below `span`.
fn injection(span: usize, random: &mut Random) -> Tree {
    let divisors: Vec<usize> = (1..=span.min(256)).filter(|&d| span.is_multiple_of(d)).collect();
    let width = if random.one_in(4) { random.within(1..=40) } else { random.pick(&divisors) };
    let (row, column) = (with(Div, K, width), with(Mod, K, width));
    let (bits, base) = (random.within(1..=3), random.below(4));
    match random.below(9) {
        0 | 1 => join(Add, with(Mult, row, width + random.pick(&[1, 3, 4, 16])), column),
        2 | 3 => join(Add, with(Mult, column, span.div_ceil(width)), row),
        4 => {
            join(Xor, K, with(And, with(Shr, K, bits + random.below(3)), ((1 << bits) - 1) << base))
        }
        5 => join(Sub, number(span - 1 + random.below(3)), K),
        6 => with(Mod, with(Add, with(Mult, K, 2_654_435_761), random.below(99)), span),
        7 => with(Or, with(Shl, K, 1), random.below(2)),
        _ => join(Add, K, with(random.pick(&[Min, Max, DivCeil, RoundUp]), K, width)),
    }
}

/// A tile that names no place twice.
pub fn injective(shape: &[usize], random: &mut Random) -> Place {
    let len = shape.iter().product();
    let (mut tree, mut found) = (K, (0..len).collect::<Vec<_>>());
    for _ in 0..random.pick(&[1, 1, 2, 3]) {
        let span = found.iter().max().expect("an element") + 1;
        let outer = injection(span, random);
        let composed = if tree == K { outer } else { leak(Node::Substitute(outer, tree)) };
        let further = values(composed, len).expect("a value at every k");
        if further.iter().all(|&offset| offset < 1 << 18) {
            (tree, found) = (composed, further);
        }
    }
    tile(shape, tree, found)
}

/// The number of typed tiles that [`repeated`] knows.
pub const TYPED_TILES: usize = 6;

/// As many of a typed tile as `budget` elements allow, each `gap` past the one before. All are injective.
pub fn repeated(which: usize, budget: usize, gap: usize) -> Place {
    macro_rules! place {
        ($shape:ty, |$k:ident| $($offset:tt)*) => {{
            let tile = Tile::<$shape, expr!($($offset)*)>::new();
            let within: Vec<usize> = (0..tile.to_any().unwrap().len()).map(|$k| $($offset)*).collect();
            let count = (budget / within.len()).max(1);
            let pitch = within.iter().max().unwrap() + 1 + gap;
            let layout = tile.repeat(count, pitch).to_any().unwrap();
            let starts = offsets(&[count], &[pitch as isize], 0).into_iter();
            let all = starts.flat_map(|start| within.iter().map(move |offset| start + offset));
            let shape: Vec<_> = layout.shape().collect();
            Place::new(layout, all.collect(), format!("{shape:?}:{pitch},{{{}}}", stringify!($($offset)*)))
        }};
    }
    match which {
        0 => place!((U32, U32), |k| k / 32 * 33 + k % 32),
        1 => place!((U32, U32), |k| k % 32 * 32 + k / 32),
        2 => place!((U8, Const<64>), |k| k ^ ((k >> 3) & 56)),
        3 => place!((U7, U7), |k| (k * 10 + 3) % 49),
        4 => place!((U4, U4, U16), |k| k ^ (k >> 1)),
        _ => place!((U4, Const<1000>), |k| k / 1000 * 1024 + k % 1000),
    }
}
