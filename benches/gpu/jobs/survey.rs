//! Seeded random views and random tile expressions, each over about 256 MB. A name says what was drawn.

use tilex::__private::BinaryOp::{self, Add, And, Div, Mod, Mult, Shr, Sub, Xor};
use tilex::__private::{Node, repeat_layout, tile_layout};
use tilex::{AnyLayout, Device, Result, f16, op};

use super::Size;
use super::views::{copy, reduce};
use crate::job::{Job, dense, job};
use crate::random::Draw;

const EACH: usize = 40;
const BYTES: usize = 256_000_000;
const EXTENTS: [usize; 18] =
    [2, 3, 4, 7, 8, 16, 17, 32, 49, 56, 64, 96, 127, 128, 197, 224, 512, 1000];
const SIDES: [usize; 9] = [8, 16, 24, 32, 33, 48, 64, 100, 128];
const TYPES: [(&str, usize); 3] = [("u8", 1), ("f16", 2), ("f32", 4)];

enum Task {
    Read,
    Write,
    Reduce(Vec<usize>),
}

pub fn all(size: Size) -> Result<Vec<Job>> {
    let survey = |number| {
        let draw = &mut Draw::new(number);
        let (element, bytes) = draw.pick(&TYPES);
        let (family, (layout, text)) = match number < EACH {
            true => ("view", view(draw, BYTES / bytes, size)?),
            false => ("tile", tiles(draw, BYTES / bytes, size)?),
        };
        let mut axes = draw.order(layout.rank());
        axes.truncate(1 + draw.below(layout.rank() - 1));
        axes.sort_unstable();
        let (task, verb) = match number % 3 {
            0 => (Task::Read, "read".into()),
            1 => (Task::Write, "write".into()),
            _ => (Task::Reduce(axes.clone()), format!("reduce {axes:?}")),
        };
        through(format!("{family}/{number}/{element}: {verb} of {text}"), bytes, layout, task)
    };
    (0..2 * EACH).map(survey).collect()
}

/// The other operand is dense.
fn through(name: String, bytes: usize, layout: AnyLayout, task: Task) -> Result<Job> {
    let plain = dense(&layout.shape().collect::<Vec<_>>(), 0)?;
    let (source, destination) = match task {
        Task::Read => (layout, plain),
        Task::Write => (plain, layout),
        Task::Reduce(axes) => {
            return Ok(match bytes {
                1 => reduce!(name, op::Max, u8 => u8, layout, axes.leak()),
                2 => reduce!(name, op::Sum, f16 => f32, layout, axes.leak()),
                _ => reduce!(name, op::Sum, f32 => f32, layout, axes.leak()),
            });
        }
    };
    Ok(match bytes {
        1 => copy!(name, u8, source, destination),
        2 => copy!(name, f16, source, destination),
        _ => copy!(name, f32, source, destination),
    })
}

/// A dense array of about `len` elements, with some axes flipped or cropped, and then permuted.
fn view(draw: &mut Draw, len: usize, size: Size) -> Result<(AnyLayout, String)> {
    let rank = 2 + draw.below(4);
    let mut shape = loop {
        let shape: Vec<usize> = (1..rank).map(|_| draw.pick(&EXTENTS)).collect();
        if shape.iter().product::<usize>() <= len / 256 {
            break shape;
        }
    };
    shape.insert(draw.below(rank), size(len / shape.iter().product::<usize>()));
    let (mut layout, mut text) = (dense(&shape, 0)?, format!("{shape:?}"));
    for (axis, &extent) in shape.iter().enumerate() {
        match draw.below(4) {
            0 => {
                layout = layout.flip(axis)?;
                text += &format!(" flip {axis}");
            }
            1 if extent >= 32 => {
                layout = layout.slice(axis, 1, extent - 2, 1)?;
                text += &format!(" crop {axis}");
            }
            _ => {}
        }
    }
    let order = draw.order(rank);
    Ok((layout.permute(&order[..])?, format!("{text} permute {order:?}")))
}

/// About `len` elements in copies of a tile whose expression is one or two one-to-one steps.
fn tiles(draw: &mut Draw, len: usize, size: Size) -> Result<(AnyLayout, String)> {
    let shape = [draw.pick(&SIDES), draw.pick(&SIDES)];
    let (mut tree, mut span) = one_to_one(draw, shape[0] * shape[1], shape[1]);
    if draw.below(2) == 0 {
        let outer;
        (outer, span) = one_to_one(draw, span, shape[1]);
        tree = Box::leak(Box::new(Node::Substitute(outer, tree)));
    }
    let count = size(len / span);
    let layout = repeat_layout(tile_layout(&shape, tree)?, count, span)?;
    Ok((layout, format!("{count} x {shape:?}, {tree}")))
}

type Tree = &'static Node;

const K: Tree = &Node::Index;

fn number(value: usize) -> Tree {
    Box::leak(Box::new(Node::Literal(value as u64)))
}

fn join(operator: BinaryOp, left: Tree, right: Tree) -> Tree {
    Box::leak(Box::new(Node::Binary(operator, left, right)))
}

fn with(operator: BinaryOp, left: Tree, right: usize) -> Tree {
    join(operator, left, number(right))
}

/// An expression that is one-to-one for `k` below `len`, and a bound on its values.
fn one_to_one(draw: &mut Draw, len: usize, width: usize) -> (Tree, usize) {
    let (row, column, height) = (with(Div, K, width), with(Mod, K, width), len.div_ceil(width));
    match draw.below(7) {
        0 => {
            let pitch = width + draw.pick(&[1, 2, 4]).min(width / 8);
            (join(Add, with(Mult, row, pitch), column), height * pitch)
        }
        1 => (join(Add, with(Mult, column, height), row), height * width),
        2 | 3 => {
            let (bits, base) = (1 + draw.below(3), draw.below(3));
            let mask = with(And, with(Shr, K, bits + draw.below(3)), ((1 << bits) - 1) << base);
            (join(Xor, K, mask), len.next_multiple_of(1 << (bits + base)))
        }
        4 => {
            let rotated = with(Mod, join(Add, column, row), width);
            (join(Add, with(Mult, row, width), rotated), height * width)
        }
        5 => (join(Sub, number(len - 1), K), len),
        // A prime above `len` shares no factor with it.
        _ => (with(Mod, with(Mult, K, 40_009), len), len),
    }
}
