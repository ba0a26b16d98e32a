//! The elements and the results of a call, listed by plain loops.

use crate::harness::random::Random;

/// An index of the whole shape.
pub type Index = [usize; 4];

pub struct Rows {
    /// The places are the next axis.
    pub axis: usize,
    pub offsets: Vec<usize>,
}

pub struct Domain {
    /// The extent of the places of ragged rows is their capacity.
    pub shape: Vec<usize>,
    pub reduced: Vec<usize>,
    pub rows: Option<Rows>,
    /// Both are in row-major order.
    pub elements: Vec<Index>,
    pub results: Vec<Index>,
    /// The result of each element, and the elements of each result.
    pub owners: Vec<usize>,
    pub members: Vec<Vec<usize>>,
}

/// How an operand lines up with the whole shape.
#[derive(Clone)]
pub struct Frame {
    /// The axis of the whole shape and the extent of each of its own. The places stand for a ragged view's first.
    pub axes: Vec<(usize, usize)>,
    pub is_ragged: bool,
}

impl Frame {
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|&(_, extent)| extent).collect()
    }
}

impl Domain {
    fn new(shape: Vec<usize>, reduced: Vec<usize>, rows: Option<Rows>) -> Self {
        let list = |skipped: &[usize]| {
            let mut all = vec![Index::default()];
            for axis in (0..shape.len()).filter(|axis| !skipped.contains(axis)) {
                let mut longer = Vec::new();
                for mut index in all {
                    let extent = match &rows {
                        Some(Rows { axis: rows, offsets }) if axis == rows + 1 => {
                            offsets[index[*rows] + 1] - offsets[index[*rows]]
                        }
                        _ => shape[axis],
                    };
                    for step in 0..extent {
                        index[axis] = step;
                        longer.push(index);
                    }
                }
                all = longer;
            }
            all
        };
        let (elements, results) = (list(&[]), list(&reduced));
        let (mut owners, mut members) = (Vec::new(), vec![Vec::new(); results.len()]);
        for (element, mut index) in elements.iter().copied().enumerate() {
            reduced.iter().for_each(|&axis| index[axis] = 0);
            owners.push(results.binary_search(&index).expect("a result"));
            members[owners[element]].push(element);
        }
        Domain { shape, reduced, rows, elements, results, owners, members }
    }

    /// A shape of about `budget` elements or fewer, whose last extent is a multiple of `multiple`.
    pub fn dense(budget: usize, multiple: usize, reduces: bool, random: &mut Random) -> Self {
        let (mut shape, mut left) = (vec![1; random.within(1..=3)], budget);
        for extent in shape[1..].iter_mut().rev() {
            let any = random.within(1..=left.min(1100));
            *extent = random.pick(&[1, 2, 3, 4, 8, 32, 64, 256, any, any, any]).min(left);
            left /= *extent;
        }
        shape[0] = if random.one_in(12) { 1 } else { random.within(left.div_ceil(2)..=left) };
        let last = shape.last_mut().expect("an axis");
        *last = last.next_multiple_of(multiple);
        let reduced = (0..shape.len()).filter(|_| reduces && !random.one_in(3)).collect();
        Domain::new(shape, reduced, None)
    }

    /// Ragged rows of about `budget` elements in all, perhaps with an axis before them and one after.
    pub fn ragged(budget: usize, random: &mut Random) -> Self {
        let is_large = budget > 50_000;
        let before = (!is_large && random.one_in(5)).then(|| random.within(1..=3));
        let after =
            (!is_large && random.one_in(3)).then(|| random.pick(&[1, 2, 3, 4, 16, 33, 128]));
        let total = (budget / before.unwrap_or(1) / after.unwrap_or(1)).max(1);
        let mut offsets = vec![random.pick(&[0, 0, 1, 7, 130])];
        for length in lengths(total, is_large, random) {
            offsets.push(offsets[offsets.len() - 1] + length);
        }
        let capacity = (offsets[offsets.len() - 1] + random.pick(&[0, 0, 1, 50, 3000])).max(1);
        let axis = usize::from(before.is_some());
        let shape: Vec<_> =
            before.into_iter().chain([offsets.len() - 1, capacity]).chain(after).collect();
        let mut reduced = random.pick(&[&[][..], &[1], &[1], &[1], &[0, 1]]).to_vec();
        reduced.iter_mut().for_each(|own| *own += axis);
        reduced.extend((0..axis).chain(axis + 2..shape.len()).filter(|_| random.one_in(2)));
        Domain::new(shape, reduced, Some(Rows { axis, offsets }))
    }

    pub fn places(&self) -> Option<usize> {
        self.rows.as_ref().map(|rows| rows.axis + 1)
    }

    pub fn indices(&self, per_element: bool) -> &[Index] {
        if per_element { &self.elements } else { &self.results }
    }

    /// Whether a position along the axis differs among the elements of a result.
    pub fn varies_along(&self, axis: usize) -> bool {
        self.reduced.contains(&axis) && (self.shape[axis] != 1 || self.places() == Some(axis))
    }

    pub fn is_per_element(&self, frame: &Frame) -> bool {
        let moves = |own: usize, extent| extent != 1 || (frame.is_ragged && own == 0);
        let mut axes = frame.axes.iter().enumerate();
        axes.any(|(own, &(axis, extent))| moves(own, extent) && self.reduced.contains(&axis))
    }

    /// Whether `argmax` is allowed.
    pub fn has_positions(&self) -> bool {
        self.places() != Some(2) || !(self.reduced.contains(&0) && self.reduced.contains(&2))
    }

    /// An operand with the whole extent along the axes that `has` accepts. If `is_ragged`, it starts at the places.
    pub fn frame(&self, is_ragged: bool, mut has: impl FnMut(usize) -> bool) -> Frame {
        let first = self.places().filter(|_| is_ragged).unwrap_or(0);
        let mut spans = |axis| if self.places() == Some(axis) { is_ragged } else { has(axis) };
        let axes = (first..self.shape.len())
            .map(|axis| (axis, if spans(axis) { self.shape[axis] } else { 1 }));
        Frame { axes: axes.collect(), is_ragged }
    }

    /// An output for each element or for each result, unless it would be ragged and need an axis before its rows.
    pub fn output(&self, per_element: bool) -> Option<Frame> {
        let has = |axis: usize| per_element || !self.reduced.contains(&axis);
        let mut frame = self.frame(self.places().is_some_and(has), has);
        if frame.is_ragged && self.places() == Some(2) {
            if has(0) {
                return None;
            }
            frame.axes.retain(|&(axis, _)| has(axis));
        }
        Some(frame)
    }

    /// The row-major position, in an operand's own shape, of an index.
    pub fn position(&self, frame: &Frame, index: &Index) -> usize {
        frame.axes.iter().enumerate().fold(0, |position, (own, &(axis, extent))| {
            position * extent
                + match &self.rows {
                    Some(rows) if frame.is_ragged && own == 0 => {
                        rows.offsets[index[rows.axis]] + index[axis]
                    }
                    _ => index[axis] % extent,
                }
        })
    }

    pub fn describe(&self) -> String {
        let rows = self.rows.as_ref().map(|Rows { axis, offsets }| {
            format!(" rows on {axis} from {:?}", &offsets[..offsets.len().min(6)])
        });
        format!("{:?} reducing {:?}{}", self.shape, self.reduced, rows.unwrap_or_default())
    }
}

/// The lengths of one row or more, which add up to about `total`.
fn lengths(total: usize, is_large: bool, random: &mut Random) -> Vec<usize> {
    if is_large && !random.one_in(3) {
        let mut lengths: Vec<_> = (0..random.within(2..=300)).map(|_| random.below(40)).collect();
        for _ in 0..total / 100_000 {
            let long = random.below(lengths.len());
            lengths[long] = 100_000 + random.below(99);
        }
        return lengths;
    }
    let mean = random.pick(&[1, 2, 5, 16, 32, 100, 1000, total]).min(total);
    let style = random.below(9);
    let length = |_| match style {
        0 if !is_large => 0,
        0..=2 => mean,
        3 | 4 => random.below(2 * mean + 1),
        5 => usize::from(random.one_in(10)) * random.below(20 * mean).min(total),
        _ => ((0.2 * mean as f64 / (random.fraction() + 1e-9)) as usize).min(total),
    };
    (0..total / mean).map(length).collect()
}
