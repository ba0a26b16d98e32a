//! Strided layouts of a given shape.

use crate::harness::random::Random;
use crate::plain_loop::Place;
use crate::random_shape::shuffle;

/// How far a layout may be from dense and row-major.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Freedom {
    Dense,
    Permuted,
    /// Also padded, stepped and reversed: any destination.
    Injective,
    /// Also broadcast, or with windows that overlap: any source.
    Any,
}

pub fn strided(shape: &[usize], freedom: Freedom, random: &mut Random) -> Place {
    let mut fastest_first: Vec<usize> = (0..shape.len()).rev().collect();
    if freedom == Freedom::Permuted || (freedom > Freedom::Permuted && random.one_in(2)) {
        shuffle(&mut fastest_first, random);
    }
    let mut allows = |least: Freedom, odds| freedom >= least && random.one_in(odds);
    let (pads, steps) = (allows(Freedom::Injective, 2), allows(Freedom::Injective, 6));
    let (reverses, broadcasts) = (allows(Freedom::Injective, 3), allows(Freedom::Any, 3));
    let slides = allows(Freedom::Any, 8);

    let len: usize = shape.iter().product();
    let (mut strides, mut pitch) =
        (vec![0; shape.len()], if steps { random.within(2..=3) } else { 1 });
    let mut gaps = pitch;
    for axis in fastest_first {
        if broadcasts && random.one_in(3) {
            continue;
        }
        strides[axis] =
            if reverses && random.one_in(2) { -(pitch as isize) } else { pitch as isize };
        pitch *=
            if slides && random.one_in(2) { random.within(1..=shape[axis]) } else { shape[axis] };
        let aligned = pitch.next_multiple_of(random.pick(&[4, 16, 32]));
        let padded = random.pick(&[pitch, pitch + 1, pitch + 3, aligned, aligned + 16]);
        // Padding compounds, so it stops before a buffer grows large.
        if pads && len * gaps * padded.div_ceil(pitch) <= (4 * len).max(1 << 18) {
            gaps *= padded.div_ceil(pitch);
            pitch = padded;
        }
    }
    Place::strided(shape, &strides)
}

/// Starts the view on its buffer's first element, on an aligned one, or anywhere; and may end it on the last.
pub fn guard(place: Place, random: &mut Random) -> Place {
    let misaligned = 64 + random.below(16);
    let lead = random.pick(&[0, 0, 64, 64, misaligned, misaligned, misaligned - 64]);
    place.guarded(lead, random.pick(&[0, 64, 64]))
}

/// Which entries a kernel may bake in.
#[derive(Clone, Copy)]
pub enum Baking {
    None,
    All,
    AllButLeading,
    Some,
}

impl Baking {
    pub fn new(random: &mut Random) -> Self {
        random.pick(&[
            Self::None,
            Self::None,
            Self::All,
            Self::All,
            Self::AllButLeading,
            Self::Some,
        ])
    }

    pub fn apply(self, place: Place, random: &mut Random) -> Place {
        let axes = 0..place.layout.rank();
        let varying: Vec<usize> = match self {
            Baking::None => return place,
            Baking::All => vec![],
            Baking::AllButLeading => axes.take(1).collect(),
            Baking::Some => axes.filter(|_| random.one_in(2)).collect(),
        };
        place.specialized_except(&varying)
    }
}
