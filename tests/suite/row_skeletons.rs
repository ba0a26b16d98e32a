//! Fixed formulas over rows and columns, in each way that a GPU runs them: more to run under a sanitiser.
//!
//! Every view ends on its buffer's last element, so that any access too wide leaves the buffer.

use std::collections::BTreeSet;

use tilex::{
    AnyLayout, Device, Element, Explanation, Float, Result, Skeleton, Storable, bf16, explain_for,
};

use crate::formulas::case::{Case, Operand, Role, check_all};
use crate::formulas::kind::Kind::{self, *};
use crate::formulas::program::Op::{self, *};
use crate::formulas::program::Program;
use crate::formulas::program::Reduction::*;
use crate::formulas::random_case::Numbers;
use crate::formulas::signatures::call;
use crate::harness::random::Random;
use crate::plain_loop::Place;

#[derive(Clone, Copy, Debug)]
enum Job {
    Softmax,
    LayerNorm,
    Quantise,
    /// Three reductions that depend on each other, of an output that is also read.
    Residual,
    Spread,
}

/// The axes that an operand has.
#[derive(Clone, Copy)]
enum Along {
    Both,
    Reduced,
    Kept,
}

impl Job {
    fn operands(self) -> &'static [(Role, Kind, Along)] {
        use {Along::*, Role::*};
        match self {
            Job::Softmax => &[(In, F32, Both), (Out, F32, Both)],
            Job::LayerNorm => {
                &[(In, F16, Both), (In, F16, Reduced), (In, F32, Reduced), (Out, F16, Both)]
            }
            Job::Quantise => &[(In, Bf16, Both), (Out, I8, Both), (Out, F32, Kept)],
            Job::Residual => {
                &[(In, Bf16, Both), (Out, F32, Both), (Out, Bf16, Both), (Out, F32, Kept)]
            }
            Job::Spread => &[(In, F32, Both), (Out, F32, Kept)],
        }
    }

    fn program(self) -> Program {
        let mut p = Program::default();
        let x = p.operand(0, F32);
        p.sets = match self {
            Job::Softmax => vec![(1, p.reduce(Softmax, x))],
            Job::LayerNorm => {
                let (weight, bias) = (p.operand(1, F32), p.operand(2, F32));
                let (mean, variance) = (p.reduce(Mean, x), p.reduce(Variance(0), x));
                let (centred, variance) = (p.push(Sub, &[x, mean]), p.with(Add, variance, 1e-5));
                let scale = p.push(Rsqrt, &[variance]);
                let normal = p.push(Mul, &[centred, scale]);
                vec![(3, p.push(MulAdd, &[normal, weight, bias]))]
            }
            Job::Quantise => {
                let magnitude = p.push(Abs, &[x]);
                let largest = p.reduce(Max, magnitude);
                let scale = p.with(Div, largest, 127.0);
                let scaled = p.push(Div, &[x, scale]);
                vec![(1, p.push(Round, &[scaled])), (2, scale)]
            }
            Job::Residual => {
                let (residual, running) = (p.operand(1, F32), p.operand(3, F32));
                let h = p.push(Add, &[residual, x]);
                let greatest = p.reduce(Max, h);
                let below = p.push(Sub, &[greatest, h]);
                let mean = p.reduce(Mean, below);
                let centred = p.push(Sub, &[below, mean]);
                let least = p.reduce(Min, centred);
                vec![
                    (1, h),
                    (2, p.push(Div, &[centred, least])),
                    (3, p.push(Add, &[running, mean])),
                ]
            }
            Job::Spread => vec![(1, p.reduce(Variance(0), x))],
        };
        p
    }

    /// An aligned case has its extents baked in. In any other, each operand starts somewhere else.
    fn case(self, shape: &[usize], axes: &[usize], aligned: bool) -> (String, Case) {
        self.case_from(Place::dense(shape), shape, axes, aligned)
    }

    fn case_from(
        self,
        source: Place,
        shape: &[usize],
        axes: &[usize],
        aligned: bool,
    ) -> (String, Case) {
        let numbers = Numbers::ordinary(axes.iter().map(|&axis| shape[axis]).product());
        let program = self.program();
        let operand = |(index, &(role, kind, along)): (usize, &(Role, Kind, Along))| {
            let extent = |axis| match (along, axes.contains(&axis)) {
                (Along::Reduced, false) | (Along::Kept, true) => 1,
                _ => shape[axis],
            };
            let own: Vec<_> = (0..shape.len()).map(extent).collect();
            let place = if index == 0 { source.clone() } else { Place::dense(&own) };
            let place = match aligned {
                true => place.specialized_except(&[]),
                false => place.guarded(2 * index + 1, 0),
            };
            let operand = Operand::new(role, kind, &own, place);
            if program.steps.iter().any(|step| step.op == Op::Operand(index)) {
                numbers.fill(operand, &mut Random(index as u64))
            } else {
                operand
            }
        };
        let operands = self.operands().iter().enumerate().map(operand).collect();
        let (shape, axes) = (shape.to_vec(), Some(axes.to_vec()));
        (format!("{self:?}"), Case { program, shape, axes, operands })
    }
}

/// Each is an aligned shape, a ragged one, and the axes.
const SHAPES: [[&[usize]; 3]; 13] = [
    // Rows: in part of a warp, in a block's registers, in shared memory, in a cluster, and in several launches.
    [&[301, 8], &[301, 3], &[1]],
    [&[67, 128], &[67, 197], &[1]],
    [&[9, 768], &[9, 1001], &[1]],
    [&[3, 8192], &[3, 5003], &[1]],
    [&[2, 32_768], &[2, 20_011], &[1]],
    [&[2, 65_536], &[2, 70_001], &[1]],
    [&[1, 491_520], &[1, 480_007], &[1]],
    // Columns: tiny, short, long, and few.
    [&[37, 2, 128], &[301, 5, 3], &[1]],
    [&[2, 16, 256], &[2, 21, 203], &[1]],
    [&[512, 64], &[601, 37], &[0]],
    [&[16_384, 4], &[20_001, 3], &[0]],
    // Both: blocks of a matrix, and the channels of a batch of images.
    [&[2, 32, 3, 32], &[2, 17, 3, 19], &[1, 3]],
    [&[16, 3, 256], &[15, 3, 197], &[0, 2]],
];

/// Every job meets every short shape; a long shape gets two jobs aligned, and the other two not.
fn cases() -> impl Iterator<Item = (String, Case)> {
    const JOBS: [Job; 4] = [Job::Softmax, Job::LayerNorm, Job::Quantise, Job::Residual];
    SHAPES.into_iter().enumerate().flat_map(|(row, [aligned, ragged, axes])| {
        let step = if aligned.iter().product::<usize>() > 20_000 { 2 } else { 1 };
        (row..row + 4).step_by(step).flat_map(move |turn| {
            [
                JOBS[turn % 4].case(aligned, axes, true),
                JOBS[(turn + 1) % 4].case(ragged, axes, false),
            ]
        })
    })
}

/// Static columns whose partials take many registers: in strips, in ragged strips, and read as one run.
fn bulky_columns() -> [(String, Case); 3] {
    [[3001, 128], [1201, 301], [150_001, 3]].map(|shape| Job::Spread.case(&shape, &[0], true))
}

/// Columns of 16 bits: with narrow packets in registers, and in the shared memory of a small block.
fn narrow_columns() -> [(String, Case); 3] {
    [
        Job::Quantise.case(&[3, 77, 64], &[1], true),
        Job::LayerNorm.case(&[40, 300, 32], &[1], true),
        Job::Quantise.case(&[36, 80, 64], &[1], false),
    ]
}

/// Rows that are read along one axis and written along another.
fn crossed_rows() -> [(String, Case); 5] {
    let matrix = Place::strided(&[1100, 251], &[1, 1100]);
    let batch = Place::strided(&[300, 64, 16], &[64, 1, 300 * 64]);
    [
        Job::Softmax.case_from(matrix.clone(), &[1100, 251], &[0], true),
        Job::LayerNorm.case_from(matrix, &[1100, 251], &[0], false),
        Job::Quantise.case_from(batch, &[300, 64, 16], &[0], false),
        // The output runs along the loop after a short one, of which a block would take only a step.
        Job::Quantise.case_from(
            Place::strided(&[3, 29, 64, 64], &[29 * 64, 1, 3 * 29 * 64, 29]),
            &[3, 29, 64, 64],
            &[2],
            true,
        ),
        // Threads spread over the first reduced axis of a strip, and the output runs along its second.
        Job::Softmax.case_from(
            Place::strided(&[70, 8, 3, 170], &[1, 210, 70, 1680]),
            &[70, 8, 3, 170],
            &[1, 3],
            true,
        ),
    ]
}

fn crossed<D: Device>(device: &D) -> Result<()> {
    check_all(device, crossed_rows());
    Ok(())
}

fn row_skeletons<D: Device>(device: &D) -> Result<()> {
    check_all(device, cases().chain(bulky_columns()).chain(narrow_columns()));
    Ok(())
}

on_every_device!(each_architecture: row_skeletons, crossed);

#[test]
fn crossed_rows_end_in_a_map_through_a_box() -> Result<()> {
    for (_, case) in crossed_rows() {
        let plan = explain_for((9, 0), 132, |device| call(device, &case))?.remove(0);
        let mut launches = std::iter::successors(plan.next_launch(), |launch| launch.next_launch());
        assert!(launches.any(|launch| launch.skeleton() == Skeleton::StagedTransform), "{plan}");
    }
    Ok(())
}

/// Where the rows are between one pass and the next. Those that are read again take gigabytes, and are in `huge`.
fn home(plan: &Explanation) -> &'static str {
    let report = plan.to_string();
    let launch = report.lines().find(|line| line.contains(" blocks of ")).expect("a launch");
    let shared_bytes: usize = launch.split_whitespace().nth(5).unwrap().parse().unwrap();
    match plan.skeleton() {
        _ if plan.next_launch().is_some() => "several launches",
        Skeleton::StagedReduce => "a stretch",
        Skeleton::Row if launch.contains("clusters") => "a cluster",
        Skeleton::Row if shared_bytes > 16 << 10 => "shared memory",
        Skeleton::Row if shared_bytes > 0 => "a block's registers",
        Skeleton::Row => "a warp's registers",
        _ => panic!("{plan}"),
    }
}

#[test]
fn the_list_reaches_each_home_of_a_row() -> Result<()> {
    let mut reached = BTreeSet::new();
    for (_, case) in cases() {
        let is_inner = case.axes.iter().flatten().any(|&axis| axis + 1 == case.shape.len());
        for capability in [(9, 0), (8, 0), (7, 5)] {
            let plans = explain_for(capability, 132, |device| call(device, &case))?;
            reached.insert((home(&plans[0]), is_inner));
        }
    }
    assert_eq!(reached.len(), 2 * 6, "{reached:#?}");
    Ok(())
}

#[test]
fn bulky_columns_have_fewer_resident_threads() -> Result<()> {
    for (_, case) in bulky_columns() {
        let plan = explain_for((9, 0), 132, |device| call(device, &case))?.remove(0);
        assert!(plan.ptx().contains(".maxntid 256, 1, 1\n.minnctapersm 3\n"), "{plan}");
    }
    Ok(())
}

/// The plan of a softmax along an axis, on an H100.
fn softmax_plan<T: Element + Storable<Widened: Float>>(
    layout: AnyLayout,
    axis: usize,
) -> Result<Explanation> {
    let calls = explain_for((9, 0), 132, |device| {
        let mut x = device.zero_tensor::<T, _>(layout)?;
        device.map_axes(&mut x, [axis], |x| x.set(x.get().softmax()))
    });
    Ok(calls?.remove(0))
}

#[test]
fn only_short_aligned_strips_have_narrow_packets() -> Result<()> {
    for (shape, lanes) in [([999, 100, 512], 4), ([999, 3, 512], 8), ([999, 256, 512], 8)] {
        let plan = softmax_plan::<bf16>(AnyLayout::of(shape)?.specialized(), 1)?;
        assert_eq!(plan.lanes(), lanes, "{plan}");
    }
    Ok(())
}

#[test]
fn run_time_rows_that_would_spill_have_more_registers() -> Result<()> {
    for (length, threads) in [(576, 1024), (577, 768)] {
        let plan = softmax_plan::<f32>(AnyLayout::of([9999, length])?, 1)?;
        assert!(
            plan.ptx().contains(&format!(".maxntid {threads}, 1, 1\n.minnctapersm 1\n")),
            "{plan}"
        );
    }
    Ok(())
}

#[test]
fn static_rows_of_f64_exponentials_have_more_registers() -> Result<()> {
    let calls = explain_for((9, 0), 132, |device| {
        let mut x = device.zero_tensor::<f64, _>(AnyLayout::of([9999, 1000])?.specialized())?;
        device.map_axes(&mut x, [1], |x| x.set(x.get().log_softmax()))
    })?;
    assert!(calls[0].ptx().contains(".maxntid 64, 1, 1\n.minnctapersm 12\n"), "{}", calls[0]);
    Ok(())
}

#[test]
fn clusters_share_wide_strips_only_if_those_are_whole_sectors() -> Result<()> {
    for (columns, expected) in [(65_536, "a cluster"), (65_540, "several launches")] {
        let plan = softmax_plan::<f32>(AnyLayout::of([1000, columns])?.specialized(), 0)?;
        assert_eq!(home(&plan), expected, "{plan}");
    }
    Ok(())
}
