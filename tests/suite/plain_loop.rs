//! Runs a kernel between two layouts, and compares whole buffers with what a plain loop gives.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tilex::{AnyLayout, DryRun, Explanation, Skeleton};

use crate::harness::data::{Mixture, spoilers};
use crate::harness::judge::poison;
use crate::harness::kernel::{Buffers, Call, Kernel, Method, Operand};
use crate::harness::model::Model;
use crate::harness::random::Random;
use crate::harness::value::{Bits, Value};

pub const SKELETONS: [Skeleton; 5] = [
    Skeleton::Stream,
    Skeleton::StagedTransform,
    Skeleton::InnerReduce,
    Skeleton::OuterReduce,
    Skeleton::StagedReduce,
];

/// Checks that each of [`SKELETONS`] and `more` has one plan in a hundred.
pub fn assert_every_skeleton_is_common(
    plans: impl Iterator<Item = Explanation>,
    more: &[Skeleton],
) {
    let reached: Vec<_> = plans.map(|plan| plan.skeleton()).collect();
    for skeleton in SKELETONS.iter().chain(more) {
        let count = reached.iter().filter(|&found| found == skeleton).count();
        let total = reached.len();
        assert!(count > 0 && 100 * count >= total, "{count} of {total} cases reach {skeleton:?}");
    }
}

/// A layout in a buffer, and where each element lies, found without the library's help.
#[derive(Clone)]
pub struct Place {
    pub layout: AnyLayout,
    /// In row-major order, from the view's offset.
    pub offsets: Vec<usize>,
    pub text: String,
    /// Elements of the buffer before the view's offset.
    pub lead: usize,
    /// Elements of the buffer after the last that the view reaches.
    pub trail: usize,
}

/// `Σ index·stride` for each index of `shape`, in row-major order.
pub fn offsets(shape: &[usize], strides: &[isize], start: usize) -> Vec<usize> {
    let mut all = vec![start];
    for (&extent, &stride) in shape.iter().zip(strides) {
        let mut longer = Vec::with_capacity(all.len() * extent);
        for outer in all {
            for index in 0..extent as isize {
                longer.push((outer as isize + index * stride) as usize);
            }
        }
        all = longer;
    }
    all
}

impl Place {
    /// Fills a buffer from its first element to its last.
    pub fn new(layout: AnyLayout, offsets: Vec<usize>, text: String) -> Self {
        Place { layout, offsets, text, lead: 0, trail: 0 }
    }

    pub fn strided(shape: &[usize], strides: &[isize]) -> Self {
        let backwards =
            shape.iter().zip(strides).map(|(&n, &stride)| (n - 1) * (-stride).max(0) as usize);
        let start = backwards.sum();
        let layout = AnyLayout::new(shape, strides, start).expect("a valid layout");
        Place::new(layout, offsets(shape, strides, start), format!("{shape:?}:{strides:?}"))
    }

    pub fn dense(shape: &[usize]) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        Place::strided(shape, &(0..shape.len()).map(stride).collect::<Vec<_>>())
    }

    pub fn empty(shape: &[usize]) -> Self {
        let layout = crate::calls::dense(shape);
        Place::new(layout, vec![], format!("{shape:?}"))
    }

    /// Bakes in all but `axes`.
    pub fn specialized_except(mut self, axes: &[usize]) -> Self {
        self.layout = self.layout.specialized_except(axes);
        self.text +=
            &if axes.is_empty() { " static".into() } else { format!(" static-but{axes:?}") };
        self
    }

    pub fn guarded(self, lead: usize, trail: usize) -> Self {
        Place { lead, trail, ..self }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.layout.shape().collect()
    }

    fn operand(&self, filler: [Bits; 2]) -> Operand {
        let len = self.lead + self.offsets.iter().max().map_or(0, |last| last + 1) + self.trail;
        let mut buffer = filler.repeat(len.div_ceil(2));
        buffer.truncate(len);
        Operand { buffer, offset: self.lead, layout: self.layout }
    }

    pub fn describe(&self) -> String {
        format!("{} +{}/{}", self.text, self.lead, self.trail)
    }
}

/// The shape that is left of `shape` when `axes` are reduced.
pub fn kept(shape: &[usize], axes: &[usize]) -> Vec<usize> {
    (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect()
}

/// One call. `InPlace` ignores the destination; for `Reduce` it is one element, with no guards.
pub struct Trial {
    pub source: Place,
    pub axes: Vec<usize>,
    pub destination: Place,
}

impl Trial {
    /// On failure, one line that says all that is needed to find the fault.
    pub fn run<D>(
        &self,
        device: &D,
        kernel: &Kernel<D>,
        random: &mut Random,
    ) -> Result<(), String> {
        let Kernel { model, method, launch } = kernel;
        self.compare(model, *method, &|call| launch(device, call), random).map_err(|fault| {
            let (from, to) = (self.source.describe(), self.destination.describe());
            match method {
                Method::Transform => format!("{model} {from} => {to}: {fault}"),
                Method::ReduceAxes => {
                    format!("{model} {from} axes {:?} => {to}: {fault}", self.axes)
                }
                Method::InPlace => format!("{model} {from} in place: {fault}"),
                Method::Reduce => format!("{model} {from} to host: {fault}"),
            }
        })
    }

    /// How a GPU would run it.
    pub fn explain(&self, kernel: &Kernel<DryRun>) -> Explanation {
        let (source, destination) = (self.source.operand([0; 2]), self.destination.operand([0; 2]));
        let call = Call { source, destination, axes: self.axes.clone() };
        tilex::explain(|device| (kernel.launch)(device, &call)).expect("a valid call").remove(0)
    }

    fn compare(
        &self,
        model: &Model,
        method: Method,
        launch: &dyn Fn(&Call) -> tilex::Result<Buffers>,
        random: &mut Random,
    ) -> Result<(), String> {
        let terms = self.source.offsets.len() / self.destination.offsets.len();
        let mixture = Mixture::new(model, terms, self.most_repeats(), random);
        let in_place = method == Method::InPlace;
        // A gap that is rewritten in place shows only if the operator changes its value.
        let filler = if in_place { [poison(model.source); 2] } else { spoilers(model.source) };
        let mut source = self.source.operand(filler);
        for &offset in &self.source.offsets {
            source.buffer[source.offset + offset] = mixture.draw(random);
        }
        let destination = self.destination.operand([poison(model.destination); 2]);
        let call = Call { source, destination, axes: self.axes.clone() };

        let buffers = match catch_unwind(AssertUnwindSafe(|| launch(&call))) {
            Ok(launched) => launched.map_err(|error| format!("error: {error}"))?,
            Err(_) => return Err("panicked".into()),
        };
        if buffers.source.is_some_and(|after| after != call.source.buffer) {
            return Err("the source changed".into());
        }
        let (place, before) = match in_place {
            true => (&self.source, &call.source.buffer),
            false => (&self.destination, &call.destination.buffer),
        };
        let mut written = buffers.written;
        assert_eq!(written.len(), before.len());

        let (mut wrong, mut first) = (0, String::new());
        for (index, expected) in self.expected(model, &call.source).into_iter().enumerate() {
            let at = place.lead + place.offsets[index];
            let actual = std::mem::replace(&mut written[at], before[at]);
            if actual != expected && !equivalent(model, expected, actual) {
                if wrong == 0 {
                    let show = |bits| format!("{:?} ({bits:#x})", model.destination.decode(bits));
                    let actual =
                        if actual == before[at] { "untouched".into() } else { show(actual) };
                    first =
                        format!(", first [{index}] expected {} actual {actual}", show(expected));
                }
                wrong += 1;
            }
        }
        // With each result put back, any difference is a write outside the view.
        if written != *before {
            let stray: Vec<_> = (0..before.len()).filter(|&at| written[at] != before[at]).collect();
            first += &format!(", {} stray writes from slot {}", stray.len(), stray[0]);
        }
        if first.is_empty() {
            Ok(())
        } else {
            Err(format!("{wrong}/{} wrong{first}", place.offsets.len()))
        }
    }

    /// The row-major positions in the source along the axes that are `reduced`, or along the others.
    fn positions(&self, reduced: bool) -> Vec<usize> {
        let shape = self.source.shape();
        let axes = (0..shape.len()).filter(|axis| self.axes.contains(axis) == reduced);
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        let (extents, strides): (Vec<_>, Vec<_>) =
            axes.map(|axis| (shape[axis], stride(axis))).unzip();
        offsets(&extents, &strides, 0)
    }

    /// The most times that the first result reads one element, as through a broadcast.
    fn most_repeats(&self) -> usize {
        let mut read: Vec<_> =
            self.positions(true).into_iter().map(|at| self.source.offsets[at]).collect();
        read.sort_unstable();
        read.chunk_by(usize::eq).map(<[_]>::len).max().unwrap_or(0)
    }

    /// Each result, in row-major order.
    fn expected(&self, model: &Model, source: &Operand) -> Vec<Bits> {
        let input = |position: usize| source.buffer[source.offset + self.source.offsets[position]];
        let (starts, steps) = (self.positions(false), self.positions(true));
        if model.copies_bits() {
            return starts.into_iter().map(input).collect();
        }
        let mut terms = vec![Value::Integer(0); steps.len()];
        let result = |start: usize| {
            for index in 0..steps.len() {
                terms[index] = model.source.decode(input(start + steps[index]));
            }
            model.destination.encode(model.result(&terms))
        };
        starts.into_iter().map(result).collect()
    }
}

/// Whether unequal bits differ only where the rules leave them free.
fn equivalent(model: &Model, expected: Bits, actual: Bits) -> bool {
    if model.copies_bits() || model.destination.is_integer() {
        return false;
    }
    let same = |a: f64, b: f64| {
        a.to_bits() == b.to_bits()
            || (a.is_nan() && b.is_nan())
            || (a == b && model.frees_zero_sign())
    };
    let [expected, actual] = [expected, actual].map(|bits| model.destination.decode(bits).parts());
    same(expected.0, actual.0) && same(expected.1, actual.1)
}
