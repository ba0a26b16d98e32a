//! Random formulas over random layouts, through a device and through the plain loop.
//!
//! To repeat one case, run its test with `TILEX_CASES=1` and the seed that was printed.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tilex::{Device, Result};

use super::case::{Case, check_all};
use super::random_case::Goal::{self, *};
use super::random_case::Layouts::{self, *};
use super::random_case::random_case;
use super::signatures::call;
use crate::harness::random::Random;
use crate::plain_loop::assert_every_skeleton_is_common;
use crate::properties::{DEFAULT_CASES, seeded, seeds};
use crate::random_shape::{any_reduction, any_shape, common_reduction, permutable_shape, shuffle};

/// A shape, and the axes to reduce.
type Extents = (Vec<usize>, Vec<usize>);

#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Small,
    Large,
}

pub struct Property {
    name: &'static str,
    pub size: Size,
    goal: Goal,
    layouts: &'static [Layouts],
    /// Draws a shape of about so many elements.
    draw: fn(usize, &mut Random) -> Extents,
}

/// The plain loop is too slow in a debug build for many cases, or for the largest.
const OPTIMISED: bool = !cfg!(debug_assertions);

impl Property {
    pub fn case(&self, seed: u64) -> Case {
        let random = &mut seeded(self.name, seed);
        let budget = match self.size {
            Size::Small => 1 << random.pick(&[6, 9, 10, 11, 12, 13, 14]),
            Size::Large => 1 << random.within(17..=if OPTIMISED { 21 } else { 17 }),
        };
        let layouts = random.pick(self.layouts);
        // Tiles are proved one `k` at a time.
        let budget = if layouts == Tiled { budget.min(1 << 12) } else { budget };
        random_case((self.draw)(budget, random), self.goal, layouts, random)
    }

    /// How many times fewer cases it has than `TILEX_CASES`. On a GPU, each case compiles a kernel.
    fn cost(&self) -> u64 {
        match (self.size, OPTIMISED) {
            (Size::Small, _) => 3,
            (Size::Large, true) => 8,
            (Size::Large, false) => 48,
        }
    }

    fn check<D: Device>(&self, device: &D) {
        check_all(device, seeds(self.cost()).map(|seed| (format!("seed {seed}"), self.case(seed))));
    }
}

fn any(budget: usize, random: &mut Random) -> Extents {
    (any_shape(budget, random), vec![])
}

fn permutable(budget: usize, random: &mut Random) -> Extents {
    (permutable_shape(budget, random), vec![])
}

fn empty(budget: usize, random: &mut Random) -> Extents {
    let (mut shape, axes) = any_reduction(budget.min(1 << 9), random);
    let axis = random.below(shape.len().max(1));
    shape.resize(shape.len().max(1), 0);
    shape[axis] = 0;
    (shape, axes)
}

/// Evenly spread by magnitude, and in half of the cases a multiple of a packet or a power of two.
fn length(range: RangeInclusive<usize>, random: &mut Random) -> usize {
    let (low, high) = (*range.start() as f64, *range.end() as f64);
    let length = (low * (high / low).powf(random.fraction())) as usize;
    let round = random.pick(&[length, length, length / 16 * 16, 1 << length.ilog2()]);
    if range.contains(&round) { round } else { length }
}

/// As many as fill half the budget or more, and one if none does.
fn times(length: usize, budget: usize, random: &mut Random) -> usize {
    random.within((budget / length).div_ceil(2)..=budget / length).max(1)
}

fn rows<const LEAST: usize, const MOST: usize>(budget: usize, random: &mut Random) -> Extents {
    let length = length(LEAST..=MOST.min(budget.max(LEAST + LEAST / 8)), random);
    let count = times(length, budget, random);
    match random.below(6) {
        0 if count > 3 => (vec![count / 3, 3, length], vec![2]),
        _ => (vec![count, length], vec![1]),
    }
}

fn columns<const LEAST: usize, const MOST: usize>(budget: usize, random: &mut Random) -> Extents {
    let length = length(LEAST..=MOST.min(budget.max(2 * LEAST) / 2), random);
    let count = times(length, budget, random).max(2);
    let count = random.pick(&[count, count.next_multiple_of(8)]);
    match random.below(3) {
        0 if count > 6 => (vec![3, length, count / 3], vec![1]),
        _ => (vec![length, count], vec![0]),
    }
}

/// Inner windows that a packet holds, and columns that fill none.
fn narrow(budget: usize, random: &mut Random) -> Extents {
    let (width, axis) = random.pick(&[(2, 1), (4, 1), (8, 1), (3, 0), (5, 0), (3, 1), (2, 0)]);
    (vec![times(width, budget, random), width], vec![axis])
}

/// Two or three axes that hold packets, and one of extent 1, which at run time takes a general kernel.
fn with_a_unit(budget: usize, random: &mut Random) -> Extents {
    let first = length(3..=budget.isqrt().max(4) * 2, random);
    let mut shape = vec![first, length(2..=(budget / first).max(3), random)];
    if random.one_in(3) {
        shape.push(random.pick(&[2, 3, 4]));
    }
    shape.push(1);
    shuffle(&mut shape, random);
    let axes = Vec::from_iter((0..shape.len()).filter(|_| random.one_in(2)));
    (shape, axes)
}

/// A few vectors and a matrix, with the axes in any order.
fn batched(budget: usize, random: &mut Random) -> Extents {
    let batch = random.within(2..=17);
    let length = length(2..=(budget / batch / 18).max(3), random);
    let mut axes = [(batch, false), ((budget / batch / length).max(18), false), (length, true)];
    shuffle(&mut axes, random);
    let reduced = (0..3).filter(|&axis| axes[axis].1).collect();
    (axes.map(|(extent, _)| extent).to_vec(), reduced)
}

/// Rows of short windows. A reduction may take the rows too.
fn windows(budget: usize, random: &mut Random) -> Extents {
    let (rows, length) = (random.pick(&[1, 2, 3, 7, 40]), random.within(2..=20));
    let count = times(rows * length, budget, random);
    (vec![rows, count, length], if random.one_in(4) { vec![0, 2] } else { vec![2] })
}

/// Images of groups of a few channels, which are reduced with the pixels.
fn groups(budget: usize, random: &mut Random) -> Extents {
    let (channels, groups) = (random.within(2..=16), length(2..=64, random));
    let images = random.pick(&[1, 2, 3]);
    (vec![images, times(images * groups * channels, budget, random), groups, channels], vec![1, 3])
}

macro_rules! properties {
    ($($name:ident: $size:ident, $goal:ident, $layouts:expr, $draw:expr;)*) => {
        pub const PROPERTIES: &[Property] = &[$(Property {
            name: stringify!($name),
            size: Size::$size,
            goal: $goal,
            layouts: &$layouts,
            draw: $draw,
        }),*];

        $(fn $name<D: Device>(device: &D) -> Result<()> {
            let this = PROPERTIES.iter().find(|property| property.name == stringify!($name));
            this.expect("listed above").check(device);
            Ok(())
        })*

        on_every_device!($($name),*);
    };
}

const ROW_MAJOR: [Layouts; 3] = [Dense, Dense, Untidy];
const USUAL: [Layouts; 6] = [Dense, Dense, Dense, Untidy, Permuted, Strided];
const AWKWARD: [Layouts; 4] = [Permuted, Strided, Strided, Tiled];

properties! {
    map_dense: Small, Map, [Dense], any;
    map_untidy: Small, Map, [Untidy], rows::<3, 5000>;
    map_permuted: Small, Map, [Permuted], permutable;
    map_awkward: Small, Map, [Strided, Tiled], any;
    map_groups: Small, Map, ROW_MAJOR, groups;
    map_general: Small, Map, [Permuted, Strided], with_a_unit;
    reduce_general: Small, Reduce, [Dense, Permuted, Strided], with_a_unit;
    rows_general: Small, ReduceThenMap, [Dense, Permuted, Strided], with_a_unit;
    reduce_common: Small, Reduce, ROW_MAJOR, common_reduction;
    reduce_narrow: Small, Reduce, ROW_MAJOR, narrow;
    reduce_windows: Small, Reduce, [Windows], windows;
    reduce_groups: Small, Reduce, ROW_MAJOR, groups;
    reduce_awkward: Small, Reduce, AWKWARD, any_reduction;
    return_any: Small, Return, [Dense, Dense, Untidy, Permuted, Strided, Tiled], any;
    rows_short: Small, ReduceThenMap, ROW_MAJOR, rows::<2, 300>;
    rows_medium: Small, ReduceThenMap, ROW_MAJOR, rows::<300, 10_000>;
    columns_short: Small, ReduceThenMap, ROW_MAJOR, columns::<2, 300>;
    rows_common: Small, ReduceThenMap, USUAL, common_reduction;
    rows_groups: Small, ReduceThenMap, ROW_MAJOR, groups;
    rows_awkward: Small, ReduceThenMap, AWKWARD, any_reduction;
    empty_reduce_then_map: Small, ReduceThenMap, [Dense], empty;
    large_map_untidy: Large, Map, ROW_MAJOR, rows::<3, 100_000>;
    large_map_permuted: Large, Map, [Permuted, Permuted, Strided], permutable;
    large_map_shared: Large, Map, [Shared], batched;
    large_reduce_shared: Large, Reduce, [Shared], batched;
    large_reduce_common: Large, Reduce, USUAL, common_reduction;
    large_reduce_narrow: Large, Reduce, ROW_MAJOR, narrow;
    large_reduce_any: Large, Reduce, USUAL, any_reduction;
    large_return: Large, Return, USUAL, any;
    large_rows_short: Large, ReduceThenMap, ROW_MAJOR, rows::<2, 300>;
    large_rows_in_registers: Large, ReduceThenMap, ROW_MAJOR, rows::<300, 10_000>;
    large_rows_in_shared_memory: Large, ReduceThenMap, ROW_MAJOR, rows::<10_000, 50_000>;
    large_rows_in_a_cluster: Large, ReduceThenMap, ROW_MAJOR, rows::<50_000, 300_000>;
    large_rows_in_several_launches: Large, ReduceThenMap, ROW_MAJOR, rows::<300_000, 1_500_000>;
    large_columns_short: Large, ReduceThenMap, ROW_MAJOR, columns::<2, 300>;
    large_columns_long: Large, ReduceThenMap, ROW_MAJOR, columns::<300, 300_000>;
    large_rows_shared: Large, ReduceThenMap, [Shared], batched;
    large_rows_any: Large, ReduceThenMap, USUAL, any_reduction;
}

/// Also plans each case for a GPU, which needs none.
#[test]
fn the_cases_reach_every_skeleton() {
    let cases = PROPERTIES.iter().flat_map(|property| {
        (0..DEFAULT_CASES.div_ceil(property.cost())).map(|seed| property.case(seed))
    });
    assert_every_skeleton_is_common(cases.flat_map(|case| case.explain()), &[tilex::Skeleton::Row]);
}

/// Each plan checks itself, and planning is far cheaper than running. On a small GPU, these cases meet the rules for large jobs.
#[test]
fn the_cases_are_planned_for_gpus_of_any_size() {
    const GPUS: [((u32, u32), u32); 5] =
        [((9, 0), 1), ((9, 0), 3), ((8, 0), 2), ((7, 5), 1), ((9, 0), 16)];
    let mut failures = Vec::new();
    for property in PROPERTIES {
        for seed in seeds(property.cost()) {
            let case = property.case(seed);
            for (capability, multiprocessors) in GPUS {
                let plan = || {
                    tilex::explain_for(capability, multiprocessors, |device| call(device, &case))
                };
                if !catch_unwind(AssertUnwindSafe(plan)).is_ok_and(|plans| plans.is_ok()) {
                    failures.push((property.name, seed, capability, multiprocessors));
                }
            }
        }
    }
    assert_eq!(failures, []);
}

/// With `TILEX_PTX_DIR` set they are written there, for ptxas to assemble.
#[test]
fn a_sample_of_the_kernels_is_written_for_each_architecture() -> Result<()> {
    let capabilities = [(9, 0), (8, 0), (9, 0), (7, 5)].into_iter().cycle();
    let small = PROPERTIES.iter().filter(|property| property.size == Size::Small);
    let cases = PROPERTIES.iter().map(|any| (any, 0)).chain(small.map(|small| (small, 1)));
    for ((property, seed), (major, minor)) in cases.zip(capabilities) {
        let case = property.case(seed);
        for plan in tilex::explain_for((major, minor), 132, |device| call(device, &case))? {
            let text = plan.ptx();
            assert!(text.contains(&format!(".target sm_{major}{minor}")), "{plan}");
            if let Some(folder) = std::env::var_os("TILEX_PTX_DIR") {
                let name = format!("{}_{seed}.ptx", property.name);
                std::fs::write(std::path::Path::new(&folder).join(name), text).unwrap();
            }
        }
    }
    Ok(())
}
