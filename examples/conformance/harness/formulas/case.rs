//! One operation on one type: how it runs, and how it is judged.

use std::marker::PhantomData;

use tilex::{Device, Output, Result, Value};

use super::Effort;
use super::inputs::{Operands, Terms};
use super::truth::Truth;
use crate::harness::judge::Verdict;
use crate::harness::random::Random;
use crate::harness::value::{Bits, C32, C64, Item, Type, Value as Number, typed, untyped};

/// The type of a formula's value. It is stored in the widest type of its family, which shows any stray bits.
pub trait Outcome: Sized + 'static {
    const KIND: Type;
    type Stored: Item;

    fn store(value: Value<Self>, output: Output<Self::Stored>);
}

macro_rules! outcomes {
    ($($stored:ty: $($type:ident $kind:ident),*;)*) => {$($(
        impl Outcome for $type {
            const KIND: Type = Type::$kind;
            type Stored = $stored;

            fn store(value: Value<$type>, output: Output<$stored>) {
                output.set(value);
            }
        }
    )*)*};
}
outcomes! {
    i64: i8 I8, i16 I16, i32 I32, i64 I64;
    u64: bool U8, u8 U8, u16 U16, u32 U32, u64 U64;
    f64: f32 F32, f64 F64;
    C64: C32 C32, C64 C64;
}

type OfElement = Box<dyn Fn([Number; 3]) -> Truth + Send + Sync>;

/// A reference, and the inputs that suit it.
pub enum Model {
    Elementwise(Operands, OfElement),
    /// One result for each row.
    Reduction(Terms, fn(&[Number]) -> Truth),
    /// One result for each element, which depends on its row.
    Rowwise(Terms, fn(&[Number]) -> Vec<Truth>),
}

/// Up to three matrices of one shape. A call with `results_per_row` reduces along the rows.
pub struct Call {
    inputs: Vec<Vec<Bits>>,
    shape: (usize, usize),
    results_per_row: Option<usize>,
}

pub type Launch<D> = Box<dyn Fn(&D, &Call) -> Result<Vec<Number>> + Send + Sync>;

pub struct Case<D> {
    pub name: &'static str,
    pub source: Type,
    /// In ULPs of the result's type.
    pub limit: f64,
    pub launch: Launch<D>,
    result: Type,
    model: Model,
}

impl<D> Case<D> {
    pub fn is_elementwise(&self) -> bool {
        matches!(self.model, Model::Elementwise(..))
    }

    pub fn judge(&self, device: &D, effort: Effort) -> Verdict {
        let (of, random) = (self.source, &mut Random(1));
        let title = format!("{} of {}", self.name, of.name());
        let call = match self.model {
            Model::Elementwise(operands, _) => {
                let inputs = operands.draw(of, effort, random);
                Call { shape: (1, inputs[0].len()), inputs, results_per_row: None }
            }
            Model::Reduction(terms, _) | Model::Rowwise(terms, _) => {
                let shape = effort.matrix;
                let per_row = if matches!(self.model, Model::Rowwise(..)) { shape.1 } else { 1 };
                let inputs = vec![terms.draw(of, shape, random)];
                Call { inputs, shape, results_per_row: Some(per_row) }
            }
        };
        let results = (self.launch)(device, &call).map_err(|error| format!("{title}: {error}"))?;

        let at = |index: usize| {
            [0, 1, 2].map(|operand| of.decode(call.inputs[operand % call.inputs.len()][index]))
        };
        let rows = (call.inputs[0].chunks(call.shape.1))
            .map(|row| row.iter().map(|&bits| of.decode(bits)).collect::<Vec<_>>());
        let truths: Box<dyn Iterator<Item = Truth>> = match &self.model {
            Model::Elementwise(_, model) => Box::new((0..call.shape.1).map(at).map(model)),
            Model::Reduction(_, model) => Box::new(rows.map(|row| model(&row))),
            Model::Rowwise(_, model) => Box::new(rows.flat_map(|row| model(&row))),
        };
        let errors = truths.enumerate().map(|(i, t)| (t.error(self.result, results[i]), i, t));
        let (error, index, truth) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("has inputs");
        if error <= self.limit {
            return Ok(error);
        }
        let place = match self.model {
            Model::Elementwise(..) => format!("{:?}", &at(index)[..call.inputs.len()]),
            _ => format!("result {index}"),
        };
        let (result, truth, limit) = (results[index], truth.describe(), self.limit);
        Err(format!("{title}: {place} gave {result:?} for {truth}: {error:.1} ULP, over {limit}")
            .into())
    }
}

/// Adds cases whose inputs are stored as `T`.
pub struct Cases<'a, D, T>(&'a mut Vec<Case<D>>, PhantomData<T>);

pub type Formula<W, R> = fn([Value<W>; 3]) -> Value<R>;

impl<'a, D: Device, T: Item> Cases<'a, D, T> {
    pub fn onto(all: &'a mut Vec<Case<D>>) -> Self {
        Cases(all, PhantomData)
    }

    pub fn add<R: Outcome>(
        &mut self,
        name: &'static str,
        limit: f64,
        formula: Formula<T::Widened, R>,
        model: Model,
    ) {
        let launch = Box::new(move |device: &D, call: &Call| {
            let upload = |bits: &Vec<Bits>| device.tensor(&typed::<T>(bits), call.shape);
            let inputs = call.inputs.iter().map(upload).collect::<Result<Vec<_>>>()?;
            let [x, y, z] = [0, 1, 2].map(|operand| &inputs[operand % inputs.len()]);
            let shape = (call.shape.0, call.results_per_row.unwrap_or(call.shape.1));
            let poison = typed::<R::Stored>(&[Bits::MAX / 3]).repeat(shape.0 * shape.1);
            let mut output = device.tensor(&poison, shape)?;
            let record = |(x, y, z, output)| R::store(formula([x, y, z]), output);
            match call.results_per_row {
                None => device.map((x, y, z, &mut output), record)?,
                Some(_) => device.map_axes((x, y, z, &mut output), [1], record)?,
            }
            Ok(decode(R::Stored::TYPE, untyped(&device.read(&output)?)))
        });
        self.0.push(Case { name, source: T::TYPE, limit, launch, result: R::KIND, model });
    }

    /// An operation with one right answer, which is the model's, converted to the result's type.
    pub fn exact<R: Outcome>(
        &mut self,
        name: &'static str,
        arity: usize,
        formula: Formula<T::Widened, R>,
        model: fn([Number; 3]) -> Number,
    ) {
        self.add(name, 0.0, formula, exactly(arity, model));
    }
}

fn exactly(arity: usize, model: fn([Number; 3]) -> Number) -> Model {
    let model = Box::new(move |operands| Truth::Exact(model(operands)));
    Model::Elementwise(Operands::Assorted(arity), model)
}

fn decode(of: Type, results: Vec<Bits>) -> Vec<Number> {
    results.into_iter().map(|bits| of.decode(bits)).collect()
}
