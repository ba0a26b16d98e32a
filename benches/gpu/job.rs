//! A job: its operands, and a call or two that run on any device.

use std::any::TypeId;
use std::vec;

use tilex::{
    AnyLayout, Converted, Cpu, Cuda, Device, DryRun, ElementType, Result, Storable, View, ViewMut,
};

use crate::compare::{self, Compared};
use crate::random::{self, Distribution, Sample};
use crate::table::Baking;

/// Operands start at multiples of this many bytes, as allocations do.
pub const ALIGNMENT: usize = 512;

pub type Call<D> = Box<dyn Fn(&D, Views<'_, D>) -> Result<()> + Send + Sync>;
/// Makes an input's elements. If they are too few, they repeat.
pub type Integers = Box<dyn Fn() -> Vec<i32> + Send + Sync>;
/// Says what is wrong with an output, if anything, from its bytes and those of the inputs.
pub type Judge = Box<dyn Fn(&[&[u8]], &[u8]) -> Option<String> + Send + Sync>;
type Comparison =
    fn(&AnyLayout, expected: &[u8], actual: &[u8], slack: f64) -> Result<Option<String>>;

pub struct Job {
    pub name: String,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    /// The least that it can move, where that is not each operand once.
    pub least_bytes: Option<usize>,
    /// How many times the usual error its formula may get from cancellation. At 0, it may have no error at all.
    pub slack: f64,
    pub baking: Baking,
    pub on_gpu: Call<Cuda>,
    pub on_cpu: Call<Cpu>,
    pub dry: Call<DryRun>,
}

impl Job {
    pub fn bytes(&self) -> usize {
        let inputs = self.inputs.iter().map(|input| &input.operand);
        let operands = inputs.chain(self.outputs.iter().map(|output| &output.operand));
        self.least_bytes.unwrap_or_else(|| operands.map(Operand::bytes).sum())
    }

    /// Makes the job's calls on buffers that have no memory.
    pub fn rehearse(&self, dry: &DryRun) -> Result<()> {
        let inputs = self.inputs.iter().map(|input| dry.zeros(input.operand.spacing()));
        let outputs = self.outputs.iter().map(|output| dry.zeros(output.operand.spacing()));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let mut outputs = outputs.collect::<Result<Vec<_>>>()?;
        (self.dry)(dry, Views::new(self, inputs.iter().map(|bytes| (bytes, 0)), &mut outputs, 0))
    }

    /// For a job that only moves or picks elements. Neighbours in a sorted order are closer than a rounding error.
    pub fn exact(self) -> Self {
        Job { slack: 0.0, ..self }
    }

    /// Bakes in these extents of every operand, and no others.
    pub fn baked(mut self, baking: Baking) -> Self {
        let inputs = self.inputs.iter_mut().map(|input| &mut input.operand);
        for operand in inputs.chain(self.outputs.iter_mut().map(|output| &mut output.operand)) {
            let varying = match baking {
                Baking::All => 0,
                Baking::AllButLeading => 1,
                Baking::Nothing => operand.layout.rank(),
            };
            operand.layout = operand.layout.specialized_except(Vec::from_iter(0..varying));
        }
        Job { baking, ..self }
    }
}

/// Makes a [`Job`] from a name, `(inputs) -> (outputs)`, and a call on the views that those name.
///
/// An operand is `name: type = shape or layout`, and all of its layout is baked in unless it is [`AsGiven`].
/// An input is any random elements unless it is [`Addresses`] or [`Floats`].
macro_rules! job {
    (
        $name:expr,
        ($($input:ident: $from:ty = $source:expr),+) -> ($($output:ident: $to:ty = $destination:expr),+),
        |$dev:ident| $call:expr $(,)?
    ) => {{
        macro_rules! call {
            () => {
                Box::new(move |$dev, mut views| {
                    $(let $input = views.input::<$from>()?;)+
                    $(let $output = views.output::<$to>()?;)+
                    $call
                })
            };
        }
        $crate::job::Job {
            name: $name.into(),
            inputs: vec![$($crate::job::Input::new::<$from>($source)?),+],
            outputs: vec![$($crate::job::Output::new::<$to>($destination)?),+],
            least_bytes: None,
            slack: 1.0,
            baking: $crate::table::Baking::All,
            on_gpu: call!(),
            on_cpu: call!(),
            dry: call!(),
        }
    }};
}
pub(crate) use job;

/// A layout, or a shape that stands for its row-major layout.
pub trait Arrangement {
    fn layout(self) -> Result<AnyLayout>;
}

impl Arrangement for AnyLayout {
    fn layout(self) -> Result<AnyLayout> {
        Ok(self.specialized())
    }
}

/// A layout of which no more is baked in than already is.
#[derive(Clone, Copy)]
pub struct AsGiven(pub AnyLayout);

impl Arrangement for AsGiven {
    fn layout(self) -> Result<AnyLayout> {
        Ok(self.0)
    }
}

impl<const RANK: usize> Arrangement for [usize; RANK] {
    fn layout(self) -> Result<AnyLayout> {
        dense(&self, 0)?.layout()
    }
}

/// The row-major layout that starts `late` elements into its buffer.
pub fn dense(shape: &[usize], late: usize) -> Result<AnyLayout> {
    let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
    AnyLayout::new(shape, &(0..shape.len()).map(stride).collect::<Vec<_>>(), late)
}

pub struct Operand {
    pub layout: AnyLayout,
    pub bits: usize,
}

impl Operand {
    fn new<T: Storable>(arrangement: impl Arrangement) -> Result<Self> {
        let is_half_byte =
            [TypeId::of::<tilex::u4>(), TypeId::of::<tilex::e2m1>()].contains(&TypeId::of::<T>());
        let bits = if is_half_byte { 4 } else { 8 * size_of::<T>() };
        Ok(Operand { layout: arrangement.layout()?, bits })
    }

    /// What overlapping windows share counts once, and gaps not at all.
    fn bytes(&self) -> usize {
        self.layout.len().min(self.layout.span()) * self.bits / 8
    }

    /// The bytes from one copy of the operand to the next.
    pub fn spacing(&self) -> usize {
        (self.layout.span() * self.bits).div_ceil(8).next_multiple_of(ALIGNMENT)
    }

    /// The operand at byte `start` of `buffer`.
    pub fn at<B>(&self, buffer: B, start: usize) -> Place<'_, B> {
        (buffer, start * 8 / self.bits, &self.layout)
    }
}

pub enum Elements {
    Any,
    Addresses(Integers),
    Floats(Distribution),
}

/// The arrangement of an input, and its elements.
pub trait Source {
    fn into_parts(self) -> (impl Arrangement, Elements);
}

impl<A: Arrangement> Source for A {
    fn into_parts(self) -> (impl Arrangement, Elements) {
        (self, Elements::Any)
    }
}

/// The shape and the elements of an input of coordinates or offsets.
pub struct Addresses<const RANK: usize>(pub [usize; RANK], pub Integers);

impl<const RANK: usize> Source for Addresses<RANK> {
    fn into_parts(self) -> (impl Arrangement, Elements) {
        (self.0, Elements::Addresses(self.1))
    }
}

/// The shape and the distribution of an input of `f32`, for a job whose time or result depends on that.
pub struct Floats<const RANK: usize>(pub [usize; RANK], pub Distribution);

impl<const RANK: usize> Source for Floats<RANK> {
    fn into_parts(self) -> (impl Arrangement, Elements) {
        (self.0, Elements::Floats(self.1))
    }
}

pub struct Input {
    pub operand: Operand,
    pub elements: Elements,
    pub element: TypeId,
    pub random_bytes: fn(len: usize) -> Vec<u8>,
}

impl Input {
    pub fn new<T: Sample>(source: impl Source) -> Result<Self> {
        let (arrangement, elements) = source.into_parts();
        let (operand, element) = (Operand::new::<T>(arrangement)?, TypeId::of::<T>());
        Ok(Input { operand, elements, element, random_bytes: random::bytes::<T> })
    }
}

pub struct Output {
    pub operand: Operand,
    pub difference: Comparison,
    /// Takes the place of `difference` where the devices may rightly disagree.
    pub judge: Option<Judge>,
}

impl Output {
    pub fn new<T: Compared>(arrangement: impl Arrangement) -> Result<Self> {
        Ok(Output {
            operand: Operand::new::<T>(arrangement)?,
            difference: compare::difference::<T>,
            judge: None,
        })
    }
}

/// A buffer of bytes, an element's offset in it, and a layout.
pub type Place<'a, B> = (B, usize, &'a AnyLayout);

/// The operands of one call, which it takes in order.
pub struct Views<'a, D: Device> {
    inputs: vec::IntoIter<Place<'a, &'a D::Buffer<u8>>>,
    outputs: vec::IntoIter<Place<'a, &'a mut D::Buffer<u8>>>,
}

impl<'a, D: Device> Views<'a, D> {
    /// `sources` has each input's buffer and first byte. Outputs are copy number `copy` in their buffers.
    pub fn new(
        job: &'a Job,
        sources: impl Iterator<Item = (&'a D::Buffer<u8>, usize)>,
        destinations: &'a mut [D::Buffer<u8>],
        copy: usize,
    ) -> Self {
        let inputs = job
            .inputs
            .iter()
            .zip(sources)
            .map(|(input, (buffer, at))| input.operand.at(buffer, at));
        let outputs =
            job.outputs.iter().zip(destinations).map(|(Output { operand, .. }, buffer)| {
                operand.at(buffer, copy * operand.spacing())
            });
        Views {
            inputs: inputs.collect::<Vec<_>>().into_iter(),
            outputs: outputs.collect::<Vec<_>>().into_iter(),
        }
    }

    pub fn input<T: Storable>(&mut self) -> Result<View<'a, D, T, &'a AnyLayout>> {
        let (bytes, offset, layout) = self.inputs.next().expect("a place for each input");
        View::from_bytes(bytes, offset, layout)
    }

    pub fn output<T: Storable>(&mut self) -> Result<ViewMut<'a, D, T, &'a AnyLayout>> {
        let (bytes, offset, layout) = self.outputs.next().expect("a place for each output");
        ViewMut::from_bytes(bytes, offset, layout)
    }

    pub fn input_as<T: Storable>(
        &mut self,
        element: ElementType,
    ) -> Result<Converted<View<'a, D, T, &'a AnyLayout>>> {
        let (bytes, offset, layout) = self.inputs.next().expect("a place for each input");
        View::from_bytes_as(bytes, element, offset, layout)
    }

    pub fn output_as<T: Storable>(
        &mut self,
        element: ElementType,
    ) -> Result<Converted<ViewMut<'a, D, T, &'a AnyLayout>>> {
        let (bytes, offset, layout) = self.outputs.next().expect("a place for each output");
        ViewMut::from_bytes_as(bytes, element, offset, layout)
    }
}
