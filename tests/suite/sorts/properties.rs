//! Random sorts, along any axis of any layouts.

use tilex::Order::{Ascending, Descending};
use tilex::{Device, Result};

use super::case::{Case, Form, checks};
use super::is_slow;
use super::keys::Keys;
use crate::harness::random::Random;
use crate::plain_loop::Place;
use crate::properties::{seeded, seeds};
use crate::random_layout::{Baking, Freedom, guard, strided};
use crate::random_tree;

/// A number from 1 to `most`, of any magnitude.
pub fn any_size(most: usize, random: &mut Random) -> usize {
    let bound = most >> random.below(most.ilog2() as usize + 1);
    random.within(bound.div_ceil(2)..=bound)
}

fn place(shape: &[usize], freedom: Freedom, random: &mut Random) -> Place {
    let is_tiled = random.one_in(6) && shape.iter().product::<usize>() < 1 << 15;
    let place = match (is_tiled, freedom) {
        (true, Freedom::Any) => random_tree::source(shape, random),
        (true, _) => random_tree::injective(shape, random),
        (false, _) => strided(shape, random.pick(&[Freedom::Dense, freedom]), random),
    };
    Baking::new(random).apply(guard(place, random), random)
}

/// A case whose sources and destinations have these shapes.
pub fn any_case([shape, short]: [&[usize]; 2], axis: usize, random: &mut Random) -> Case {
    let roles = [(shape, Freedom::Any), (short, Freedom::Injective)];
    Case {
        form: random.pick(&Form::ALL),
        keys: random.pick(&Keys::ALL),
        order: random.pick(&[Ascending, Descending]),
        axis,
        offsets: None,
        places: [0, 0, 1, 1].map(|role| place(roles[role].0, roles[role].1, random)),
    }
}

/// The most elements of a case.
pub fn budget() -> usize {
    if is_slow() { 30_000 } else { 400_000 }
}

fn any_sort_agrees_with_a_plain_loop<D: Device>(device: &D) -> Result<()> {
    for seed in seeds(1) {
        println!("seed {seed}");
        let random = &mut seeded("sorts", seed);
        let is_long = random.one_in(3);
        let len = if is_long { random.within(2000..=budget() / 2) } else { any_size(4000, random) };
        let (mut shape, mut left) = (vec![], budget() / len);
        for _ in 0..random.below(4) {
            shape.push(any_size(left, random));
            left /= shape[shape.len() - 1];
        }
        let axis = random.below(shape.len() + 1);
        shape.insert(axis, len);
        let mut short = shape.clone();
        if random.one_in(2) {
            short[axis] = any_size(len, random);
        }
        let case = any_case([&shape, &short], axis, random);
        random.pick(&checks())(&case, device, random)?;
    }
    Ok(())
}

on_every_device!(any_sort_agrees_with_a_plain_loop);
