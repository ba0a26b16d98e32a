//! Shapes and axes, drawn so as to reach every kind of kernel that a planner may choose.

use crate::harness::random::Random;

pub fn shuffle<T>(items: &mut [T], random: &mut Random) {
    for last in (1..items.len()).rev() {
        items.swap(last, random.below(last + 1));
    }
}

/// Draws the extents of one shape, whose product stays within a budget.
struct Extents<'a> {
    random: &'a mut Random,
    budget: usize,
    /// Whether extents are multiples of a power of two where they can be, as wide accesses need.
    round: bool,
}

impl Extents<'_> {
    fn take(&mut self, wanted: usize) -> usize {
        let mut extent = wanted.clamp(1, self.budget);
        let unit = self.random.pick(&[4, 16, 16, 64]);
        if self.round && extent > unit {
            extent -= extent % unit;
        }
        self.budget /= extent;
        extent
    }

    fn short(&mut self) -> usize {
        let wanted = match self.random.below(4) {
            0 => self.random.within(2..=4),
            1 => self.random.pick(&[5, 7, 9, 11, 13, 31, 49]),
            2 => 1 << self.random.within(1..=6),
            _ => self.random.within(1..=70),
        };
        self.take(wanted)
    }

    /// Any sort of extent that leaves room for `later` more.
    fn any(&mut self, later: usize) -> usize {
        let limit = ((self.budget as f64).powf(2.0 / (later as f64 + 2.0)) as usize).max(1);
        let power = 1 << self.random.within(0..=limit.ilog2() as usize);
        let wanted = match self.random.below(8) {
            0 => self.random.within(1..=3),
            1 => self.random.pick(&[1, 5, 7, 11, 13, 17, 37, 127]),
            2 | 3 => power,
            4 => self.random.pick(&[power - 1, power + 1]),
            5 => self.random.within(100..=999),
            6 => self.random.within(1000..=9999),
            _ => self.random.within(1..=limit),
        };
        let wanted = if wanted > limit { self.random.within(1..=limit) } else { wanted };
        self.take(wanted)
    }

    /// Uses most of what is left of the budget.
    fn long(&mut self) -> usize {
        let limit = self.budget.min(1 << 20);
        let power = 1 << limit.ilog2();
        let between = self.random.within(limit.div_ceil(2)..=limit);
        let wanted =
            self.random.pick(&[power, power - 1, power / 2 + 1, between, between, between]);
        self.take(wanted)
    }

    /// Ends with a long axis if the shape must fill its budget, and else now and then.
    fn general(&mut self, rank: usize, fill: bool) -> Vec<usize> {
        let fill = fill || self.random.one_in(3);
        let extent = |later| if later == 0 && fill { self.long() } else { self.any(later) };
        let mut shape: Vec<usize> = (0..rank).rev().map(extent).collect();
        shuffle(&mut shape, self.random);
        shape
    }
}

fn extents(budget: usize, random: &mut Random) -> Extents<'_> {
    Extents { round: random.one_in(3), random, budget }
}

/// A shape of rank 0 to 6, with at most `budget` elements; many if that is large.
pub fn any_shape(budget: usize, random: &mut Random) -> Vec<usize> {
    let fill = budget > 1 << 16;
    let rank = random.pick(&[0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6][usize::from(fill)..]);
    extents(budget, random).general(rank, fill)
}

/// A shape with any set of axes, in any order.
pub fn any_reduction(budget: usize, random: &mut Random) -> (Vec<usize>, Vec<usize>) {
    let shape = any_shape(budget, random);
    let mut axes: Vec<usize> = (0..shape.len()).filter(|_| random.one_in(2)).collect();
    if axes.is_empty() && !shape.is_empty() && !random.one_in(5) {
        axes.push(random.below(shape.len()));
    }
    shuffle(&mut axes, random);
    (shape, axes)
}

/// The reductions of real programs.
pub fn common_reduction(budget: usize, random: &mut Random) -> (Vec<usize>, Vec<usize>) {
    let (family, axis) = (random.below(9), random.below(2));
    let window = random.pick(&[2, 2, 3, 4]);
    let mut draw = extents(budget, random);
    match family {
        // Short rows, or few columns.
        0 | 1 => {
            let short = draw.short();
            (vec![draw.long(), short], vec![axis])
        }
        // Few rows, along them or across them.
        2 => (vec![draw.short(), draw.long()], vec![axis]),
        3 | 4 => (vec![draw.any(2), draw.long()], vec![axis]),
        // A batch of matrices with few columns.
        5 => {
            let (columns, batch) = (draw.short(), draw.any(3));
            (vec![batch, draw.long(), columns], vec![1])
        }
        // The statistics of each channel of a batch of images.
        6 => {
            let (pixels, channels) = (draw.any(2), draw.short());
            (vec![draw.long(), channels, pixels], vec![0, 2])
        }
        // Pooling, with the channels first and last.
        7 => {
            let (across, down, width) = (draw.take(window), draw.take(window), draw.short());
            (vec![draw.long(), down, width, across], vec![1, 3])
        }
        _ => {
            let (across, down) = (draw.take(window), draw.take(window));
            let (channels, width) = (draw.short(), draw.short());
            (vec![draw.long(), down, width, across, channels], vec![1, 3])
        }
    }
}

/// A shape worth permuting: a matrix, an image with few channels, or any other.
pub fn permutable_shape(budget: usize, random: &mut Random) -> Vec<usize> {
    let (family, rank) = (random.below(4), random.within(3..=6));
    let mut draw = extents(budget, random);
    let mut shape = match family {
        0 => vec![draw.any(2), draw.long()],
        1 => vec![draw.short(), draw.long()],
        2 => vec![draw.short(), draw.any(2), draw.long()],
        _ => draw.general(rank, true),
    };
    shuffle(&mut shape, random);
    shape
}
