//! A few fixed cases that between them reach every kind of kernel: the ones to run under a sanitiser.
//!
//! Every view ends on its buffer's last element, so that any access too wide leaves the buffer.

use tilex::{Device, DryRun, Explanation, Result};

use crate::harness::kernel::Kernel;
use crate::harness::kernel::Method::{self, InPlace, Reduce, ReduceAxes, Transform};
use crate::harness::random::Random;
use crate::harness::table::kernels;
use crate::plain_loop::{Place, SKELETONS, Trial, kept};
use crate::random_tree::repeated;

type Case = (&'static str, Method, Trial);

fn cases() -> Vec<Case> {
    let dense = Place::dense;
    let baked = |shape: &[usize]| dense(shape).specialized_except(&[]);
    let transposed = |rows, columns| Place::strided(&[rows, columns], &[1, rows as isize]);
    let call = |name, method, source: Place, axes: &[usize]| {
        let destination = dense(&kept(&source.shape(), axes));
        (name, method, Trial { source, axes: axes.to_vec(), destination })
    };
    let write =
        |name, source, destination| (name, Transform, Trial { source, axes: vec![], destination });
    vec![
        call("Sum f32->f32", Reduce, dense(&[1 << 19]), &[0]),
        call("ArgMax f16->u64", Reduce, dense(&[300_007]).guarded(3, 0), &[0]),
        call("Mean i64->f64", Reduce, Place::strided(&[301, 299], &[-303, 1]), &[0, 1]),
        // Rows: long, odd, short, and not whole packets.
        call("Sum f32->f32", ReduceAxes, dense(&[3, 100_003]), &[1]),
        call("Max bf16->bf16", ReduceAxes, baked(&[100, 1000]), &[1]),
        call("ArgMin f32->u64", ReduceAxes, dense(&[61, 1001]).guarded(1, 0), &[1]),
        call("Sum f32->f32", ReduceAxes, baked(&[4099, 16]), &[1]),
        call("Mean f16->f32", ReduceAxes, baked(&[2001, 49]), &[1]),
        call("Sum u8->u64", ReduceAxes, dense(&[20_001, 3]), &[1]),
        // Columns: many, odd, few, and of few rows.
        call("Sum f32->f32", ReduceAxes, baked(&[600, 512]), &[0]),
        call("ArgMax i16->u64", ReduceAxes, dense(&[2001, 131]), &[0]),
        call("Sum u8->u64", ReduceAxes, baked(&[150_001, 3]), &[0]),
        call("Product C64->C64", ReduceAxes, dense(&[2, 20_001, 2]), &[1]),
        call("Min f64->f64", ReduceAxes, dense(&[3, 10_001]), &[0]),
        call("Sum u8->u64", ReduceAxes, dense(&[2001, 64]).guarded(1, 0), &[1]),
        call("Max bf16->bf16", ReduceAxes, dense(&[7, 3, 1003]), &[1]),
        call("Max f32->f32", ReduceAxes, baked(&[50, 2, 56, 2]), &[1, 3]),
        call("Sum f32->f32", ReduceAxes, dense(&[30_000, 3, 14]), &[0, 2]),
        call("Sum u8->u64", ReduceAxes, dense(&[4400, 521]), &[1]),
        call("Square.Sum f16->f32", ReduceAxes, dense(&[64, 5, 784]), &[0, 2]),
        call("Sum i32->i64", ReduceAxes, repeated(3, 100_000, 0), &[0, 2]),
        // Windows that overlap, and pixels.
        call("Max f32->f32", ReduceAxes, Place::strided(&[5000, 31], &[1, 1]), &[1]),
        call("ArgMin u8->u64", ReduceAxes, Place::strided(&[3, 999, 13], &[2100, 2, 1]), &[2]),
        call(
            "Mean f16->f32",
            ReduceAxes,
            Place::strided(&[203, 501], &[2, 1]).specialized_except(&[]).guarded(1, 0),
            &[1],
        ),
        call(
            "Sum f32->f32",
            ReduceAxes,
            Place::strided(&[40, 99, 3, 3], &[101, 1, 101, 1]).specialized_except(&[]),
            &[2, 3],
        ),
        call("Max u8->u8", ReduceAxes, baked(&[3, 300, 127, 3]), &[1, 3]),
        // Positions among bytes: in rows, in reversed rows, in columns and in short rows.
        call("ArgMax i8->u64", ReduceAxes, dense(&[5, 20_011]), &[1]),
        call("ArgMin i8->u64", ReduceAxes, Place::strided(&[70, 1024], &[1024, -1]), &[1]),
        call("ArgMax u8->u64", ReduceAxes, baked(&[2001, 128]), &[0]),
        call("ArgMax u8->u64", ReduceAxes, Place::strided(&[1500, 5], &[-5, 1]), &[0]),
        call("ArgMin u8->u64", Reduce, Place::strided(&[4200, 4099], &[0, -1]), &[0, 1]),
        // Copies and casts.
        call("Identity f32->f16", Transform, dense(&[65_536]), &[]),
        write("Identity u8->u8", dense(&[50_003]).guarded(5, 0), dense(&[50_003]).guarded(2, 0)),
        call("Neg f32->f32", InPlace, Place::strided(&[101, 99], &[103, -1]), &[]),
        // Transposes.
        write(
            "Identity f32->f32",
            transposed(256, 192).specialized_except(&[]),
            baked(&[256, 192]),
        ),
        call("Identity u8->u8", Transform, transposed(256, 320), &[]),
        call("Identity f16->f16", Transform, transposed(131, 257).guarded(1, 0), &[]),
        call("Identity u8->u8", Transform, transposed(150, 1031), &[]),
        call("Identity f32->f32", Transform, transposed(21, 4099), &[]),
        call("Identity f16->f16", Transform, transposed(4099, 21), &[]),
        write("Affine u8->f16", transposed(3, 10_007).specialized_except(&[]), baked(&[3, 10_007])),
        call("Conjugate C64->C64", Transform, transposed(67, 65), &[]),
        // Mirrors and quarter turns.
        call("Identity u8->u8", Transform, Place::strided(&[4, 20_001, 3], &[60_003, -3, 1]), &[]),
        write(
            "Identity u8->u8",
            Place::strided(&[320, 208, 3], &[-3, 960, 1]).specialized_except(&[]),
            baked(&[320, 208, 3]),
        ),
        call(
            "Identity f16->f16",
            Transform,
            Place::strided(&[224, 9, 640], &[-1, -224, 2016]),
            &[],
        ),
        // Tiles: padded, swizzled and irregular.
        call("Identity f32->f16", Transform, repeated(0, 30_000, 1), &[]),
        write("Identity f16->f16", dense(&[40, 8, 64]), repeated(2, 40 * 512, 0)),
        call("Identity i32->i32", Transform, repeated(3, 20_000, 0), &[]),
        write(
            "Identity u8->u8",
            Place::strided(&[42, 8, 64], &[64, 2691, 1]).specialized_except(&[2]),
            repeated(2, 42 * 512, 0).specialized_except(&[0, 1]).guarded(1, 0),
        ),
        // Slabs that run backwards, and results that interleave.
        write(
            "Identity i32->i32",
            Place::strided(&[408, 7, 7], &[-49, -7, 1]),
            repeated(3, 20_000, 0),
        ),
        (
            "Max u8->u8",
            ReduceAxes,
            Trial {
                source: fixed(&[701, 3, 7, 17], &[-119, 701 * 119, -17, 1]),
                axes: vec![2],
                destination: baked(&[701, 3, 17]),
            },
        ),
    ]
    .into_iter()
    .chain(around_gaps())
    .chain(with_interior_rounds())
    .collect()
}

fn fixed(shape: &[usize], strides: &[isize]) -> Place {
    Place::strided(shape, strides).specialized_except(&[])
}

/// Short runs with short gaps, in strides and in tiles.
fn around_gaps() -> Vec<Case> {
    let write = |name, method, destination: Place| {
        let source = Place::dense(&destination.shape()).specialized_except(&[]);
        (name, method, Trial { source, axes: vec![], destination })
    };
    let (in_place, nowhere) =
        (fixed(&[1001, 15], &[17, 1]).guarded(3, 0), Place::dense(&[1001, 15]));
    vec![
        write("Identity f32->f32", Transform, fixed(&[301, 30, 3], &[-96, 1, 32]).guarded(1, 0)),
        write("Identity u8->u8", Transform, fixed(&[101, 16, 33], &[560, -35, -1]).guarded(21, 0)),
        write("Conjugate C64->C64", Transform, fixed(&[999, 5], &[7, 1]).guarded(1, 0)),
        write("Identity f16->f16", Transform, repeated(3, 30_000, 2).specialized_except(&[])),
        ("Neg f32->f32", InPlace, Trial { source: in_place, axes: vec![], destination: nowhere }),
    ]
}

/// Threads that take many rounds, of which only the first and the last have an edge.
fn with_interior_rounds() -> Vec<Case> {
    let call = |name, source: Place, axis| {
        let destination = Place::dense(&kept(&source.shape(), &[axis])).specialized_except(&[]);
        (name, ReduceAxes, Trial { source, axes: vec![axis], destination })
    };
    vec![
        call("ArgMax f16->u64", fixed(&[2, 131_001], &[131_001, 1]).guarded(3, 0), 1),
        call("ArgMin f32->u64", fixed(&[2, 65_501], &[65_501, -1]), 1),
        call("ArgMax i16->u64", Place::dense(&[9001, 261]).guarded(1, 0), 0),
    ]
}

fn find<'a, D>(all: &'a [Kernel<D>], name: &str, method: Method) -> &'a Kernel<D> {
    all.iter()
        .find(|kernel| kernel.method == method && kernel.model.to_string() == name)
        .expect(name)
}

fn skeletons<D: Device>(device: &D) -> Result<()> {
    let all = kernels::<D>();
    let failure = |(name, method, trial): Case| {
        trial.run(device, find(&all, name, method), &mut Random(3)).err()
    };
    let failures: Vec<String> = cases().into_iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    Ok(())
}

on_every_device!(each_architecture: skeletons);

fn plans(cases: Vec<Case>) -> impl Iterator<Item = Explanation> {
    let all = kernels::<DryRun>();
    cases.into_iter().map(move |(name, method, trial)| trial.explain(find(&all, name, method)))
}

#[test]
fn the_lists_reach_what_they_are_named_for() {
    for plan in plans(around_gaps()) {
        assert!(plan.to_string().contains("around its gaps"), "{plan}");
        assert!(plan.ptx().contains("prefetch.global.L2"), "{plan}");
    }
    for plan in plans(with_interior_rounds()) {
        assert!(plan.ptx().contains("vote.sync.all"), "{plan}");
    }
}

#[test]
fn the_list_reaches_every_skeleton() {
    let reached: Vec<_> = plans(cases()).map(|plan| plan.skeleton()).collect();
    for skeleton in SKELETONS {
        assert!(reached.contains(&skeleton), "{skeleton:?} is not among {reached:?}");
    }
}
