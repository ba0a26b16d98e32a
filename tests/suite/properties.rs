//! Random layouts and expressions, through a device and through a plain loop.
//!
//! A test does not stop at its first failure, since each run on a GPU should tell all that it can.
//! To repeat one case, run its test with `TILEX_CASES=1` and the seed that was printed.

use tilex::{Device, DryRun, Result};

use crate::harness::kernel::{Kernel, Method};
use crate::harness::random::Random;
use crate::harness::table::kernels;
use crate::plain_loop::{Place, Trial, assert_every_skeleton_is_common, kept};
use crate::random_layout::{Baking, Freedom, guard, strided};
use crate::random_shape::{any_reduction, any_shape, common_reduction, permutable_shape};
use crate::random_tree::{self, TYPED_TILES};

pub const DEFAULT_CASES: u64 = 48;
/// A large test has this many times fewer cases.
const LARGE_COST: u64 = 16;
const MOST_FAILURES: usize = 10;

pub fn setting(name: &str, default: u64) -> u64 {
    let Some(text) = std::env::var_os(name) else { return default };
    let number = text.to_str().and_then(|text| text.parse().ok());
    number.unwrap_or_else(|| panic!("{name} is {text:?}, and must be a whole number"))
}

/// The seeds of a test that has `cost` times fewer cases than `TILEX_CASES`.
pub fn seeds(cost: u64) -> impl Iterator<Item = u64> {
    let (first, count) = (setting("TILEX_SEED", 0), setting("TILEX_CASES", DEFAULT_CASES));
    assert!(count > 0, "TILEX_CASES must be 1 or more");
    (0..count.div_ceil(cost)).map(move |case| first.wrapping_add(case))
}

/// A generator that differs from test to test.
pub fn seeded(test: &str, seed: u64) -> Random {
    let salt = test.bytes().fold(0, |salt, byte| Random(salt ^ u64::from(byte)).bits());
    Random(Random(seed).bits() ^ salt)
}

#[derive(Clone, Copy, PartialEq)]
enum Size {
    Small,
    Large,
}

struct Property {
    name: &'static str,
    method: Method,
    size: Size,
    /// Draws a trial of at most so many elements.
    draw: fn(usize, &mut Random) -> Trial,
}

impl Property {
    /// The case of each seed, with the generator of its data.
    fn cases<'a, D>(
        &'a self,
        all: &'a [Kernel<D>],
        seeds: impl Iterator<Item = u64>,
    ) -> impl Iterator<Item = (u64, &'a Kernel<D>, Trial, Random)> {
        let exact =
            |kernel: &&Kernel<D>| kernel.method == self.method && !kernel.model.takes_magnitude();
        let any: Vec<_> = all.iter().filter(exact).collect();
        let copies: Vec<_> = all.iter().filter(exact).filter(|k| k.model.copies_bits()).collect();

        seeds.map(move |seed| {
            let mut random = seeded(self.name, seed);
            // Plain copies get a fair share, though few kernels in the table are.
            let pool = if !copies.is_empty() && random.one_in(3) { &copies } else { &any };
            let kernel = random.pick(pool);
            let budget = match self.size {
                Size::Small => 1 << random.pick(&[6, 9, 11, 13, 14, 15]),
                Size::Large => 1 << random.pick(&[17, 18, 19, 20, 21, 22]),
            };
            let trial = dress((self.draw)(budget, &mut random), self.method, &mut random);
            (seed, kernel, trial, random)
        })
    }

    fn cost(&self) -> u64 {
        if self.size == Size::Large { LARGE_COST } else { 1 }
    }

    fn check<D: Device>(&self, device: &D) {
        let all = kernels::<D>();
        let cases = self.cases(&all, seeds(self.cost()));
        let failures = cases.filter_map(|(seed, kernel, trial, mut random)| {
            trial.run(device, kernel, &mut random).err().map(|line| format!("seed {seed} {line}"))
        });
        let lines: Vec<String> = failures.take(MOST_FAILURES).collect();
        assert!(lines.is_empty(), "\n{}", lines.join("\n"));
    }
}

/// Places both views in their buffers, and decides what is static: usually alike in both.
fn dress(trial: Trial, method: Method, random: &mut Random) -> Trial {
    let baking = Baking::new(random);
    let source = guard(baking.apply(trial.source, random), random);
    let destination = match method {
        Method::Reduce => Place::dense(&[]),
        Method::InPlace => source.clone(),
        Method::Transform | Method::ReduceAxes => {
            let baking = if random.one_in(5) { Baking::new(random) } else { baking };
            guard(baking.apply(trial.destination, random), random)
        }
    };
    let every_axis = (0..source.layout.rank()).collect();
    Trial {
        source,
        destination,
        axes: if method == Method::Reduce { every_axis } else { trial.axes },
    }
}

fn into(source: Place, axes: Vec<usize>, freedom: Freedom, random: &mut Random) -> Trial {
    let destination = strided(&kept(&source.shape(), &axes), freedom, random);
    Trial { source, axes, destination }
}

fn dense(budget: usize, random: &mut Random) -> Trial {
    into(Place::dense(&any_shape(budget, random)), vec![], Freedom::Dense, random)
}

fn permutation(budget: usize, random: &mut Random) -> Trial {
    let shape = permutable_shape(budget, random);
    let mut permuted = || strided(&shape, Freedom::Permuted, random);
    // A second and third try make it unlikely that nothing moves.
    let dense = Place::dense(&shape);
    let moved = (0..3).map(|_| permuted()).find(|place| place.text != dense.text);
    let (source, destination) = (moved.unwrap_or_else(permuted), dense);
    match random.one_in(4) {
        true => Trial { source: destination, axes: vec![], destination: source },
        false => Trial { source, axes: vec![], destination },
    }
}

fn any_strides(budget: usize, random: &mut Random) -> Trial {
    let source = strided(&any_shape(budget, random), Freedom::Any, random);
    into(source, vec![], random.pick(&[Freedom::Dense, Freedom::Injective]), random)
}

fn injective_strides(budget: usize, random: &mut Random) -> Trial {
    into(
        strided(&any_shape(budget, random), Freedom::Injective, random),
        vec![],
        Freedom::Dense,
        random,
    )
}

fn common_axes(budget: usize, random: &mut Random) -> Trial {
    let (shape, axes) = common_reduction(budget, random);
    into(Place::dense(&shape), axes, Freedom::Dense, random)
}

fn dense_axes(budget: usize, random: &mut Random) -> Trial {
    let (shape, axes) = any_reduction(budget, random);
    let order = random.pick(&[Freedom::Dense, Freedom::Dense, Freedom::Permuted]);
    into(strided(&shape, order, random), axes, Freedom::Dense, random)
}

fn strided_axes(budget: usize, random: &mut Random) -> Trial {
    let draw = if random.one_in(2) { any_reduction } else { common_reduction };
    let (shape, axes) = draw(budget, random);
    into(strided(&shape, Freedom::Any, random), axes, Freedom::Injective, random)
}

/// Tiles are proved one `k` at a time, so they stay small.
const TILE_BUDGET: usize = 1 << 12;

fn any_tile(shape: &[usize], random: &mut Random) -> Place {
    let draw = if random.one_in(3) { random_tree::injective } else { random_tree::source };
    draw(shape, random)
}

fn from_tree(budget: usize, random: &mut Random) -> Trial {
    let source = any_tile(&permutable_shape(budget.min(TILE_BUDGET), random), random);
    into(source, vec![], random.pick(&[Freedom::Dense, Freedom::Injective]), random)
}

fn to_tree(budget: usize, random: &mut Random) -> Trial {
    let shape = any_shape(budget.min(TILE_BUDGET), random);
    let source = match random.below(3) {
        0 => any_tile(&shape, random),
        1 => strided(&shape, Freedom::Any, random),
        _ => Place::dense(&shape),
    };
    Trial { source, axes: vec![], destination: random_tree::injective(&shape, random) }
}

fn injective_tree(budget: usize, random: &mut Random) -> Trial {
    let shape = any_shape(budget.min(TILE_BUDGET), random);
    into(random_tree::injective(&shape, random), vec![], Freedom::Dense, random)
}

fn tree_axes(budget: usize, random: &mut Random) -> Trial {
    let (shape, axes) = any_reduction(budget.min(TILE_BUDGET), random);
    let source = if random.one_in(4) { Place::dense(&shape) } else { any_tile(&shape, random) };
    let draw = if random.one_in(2) {
        random_tree::injective
    } else {
        |shape: &_, _: &mut _| Place::dense(shape)
    };
    Trial { source, destination: draw(&kept(&shape, &axes), random), axes }
}

fn typed_tiles(budget: usize, random: &mut Random) -> Place {
    let budget = random.within(budget / 2..=budget);
    random_tree::repeated(random.below(TYPED_TILES), budget, random.pick(&[0, 0, 1, 16, 24]))
}

fn repeated(budget: usize, random: &mut Random) -> Trial {
    let tiles = typed_tiles(budget, random);
    let other = strided(&tiles.shape(), random.pick(&[Freedom::Dense, Freedom::Injective]), random);
    let (source, destination) = if random.one_in(2) { (tiles, other) } else { (other, tiles) };
    Trial { source, axes: vec![], destination }
}

fn repeated_axes(budget: usize, random: &mut Random) -> Trial {
    let source = typed_tiles(budget, random);
    let axes = (0..source.layout.rank()).filter(|_| random.one_in(2)).collect();
    into(source, axes, Freedom::Dense, random)
}

macro_rules! properties {
    ($($name:ident: $method:ident, $size:ident, $draw:ident;)*) => {
        const PROPERTIES: &[Property] = &[$(Property {
            name: stringify!($name),
            method: Method::$method,
            size: Size::$size,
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

properties! {
    transform_dense: Transform, Small, dense;
    transform_permuted: Transform, Small, permutation;
    transform_strided: Transform, Small, any_strides;
    transform_from_tree: Transform, Small, from_tree;
    transform_to_tree: Transform, Small, to_tree;
    transform_repeated_tiles: Transform, Small, repeated;
    in_place_strided: InPlace, Small, injective_strides;
    in_place_tree: InPlace, Small, injective_tree;
    whole_dense: Reduce, Small, dense;
    whole_strided: Reduce, Small, any_strides;
    whole_tree: Reduce, Small, from_tree;
    axes_common: ReduceAxes, Small, common_axes;
    axes_dense: ReduceAxes, Small, dense_axes;
    axes_strided: ReduceAxes, Small, strided_axes;
    axes_tree: ReduceAxes, Small, tree_axes;
    axes_repeated_tiles: ReduceAxes, Small, repeated_axes;
    large_transform_permuted: Transform, Large, permutation;
    large_transform_strided: Transform, Large, any_strides;
    large_transform_repeated_tiles: Transform, Large, repeated;
    large_in_place: InPlace, Large, injective_strides;
    large_whole_dense: Reduce, Large, dense;
    large_whole_strided: Reduce, Large, any_strides;
    large_axes_common: ReduceAxes, Large, common_axes;
    large_axes_common_again: ReduceAxes, Large, common_axes;
    large_axes_dense: ReduceAxes, Large, dense_axes;
    large_axes_strided: ReduceAxes, Large, strided_axes;
    large_axes_repeated_tiles: ReduceAxes, Large, repeated_axes;
}

/// Also plans each case for a GPU and writes its kernel, which needs none.
#[test]
fn the_cases_reach_every_skeleton() {
    let all = kernels::<DryRun>();
    let cases = PROPERTIES
        .iter()
        .flat_map(|property| property.cases(&all, 0..DEFAULT_CASES.div_ceil(property.cost())));
    assert_every_skeleton_is_common(cases.map(|(_, kernel, trial, _)| trial.explain(kernel)), &[]);
}
