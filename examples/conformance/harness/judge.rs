//! Runs one kernel over dense inputs, and judges it with `tilex::conformance`.

use std::error::Error;
use std::fmt;

use tilex::AnyLayout;
use tilex::conformance::{Case, Failure, Report, Tolerance};

use super::data::{self, Mixture};
use super::kernel::{Buffers, Call, Kernel, Method, Operand};
use super::model::{Model, Reducer, Step, magnitude};
use super::random::Random;
use super::value::{Bits, Item, Type, Value, Visitor, typed};

/// How many inputs a kernel gets.
#[derive(Clone, Copy)]
pub struct Effort {
    /// A transform of a type with no more values than this gets them all; any other, as many and its edges.
    pub values: usize,
    /// The number of matrices that a reduction gets.
    pub matrices: usize,
}

/// The magnitude of the worst error in ULPs, or what went wrong.
pub type Verdict = Result<f64, Box<dyn Error + Send + Sync>>;

pub fn judge<D>(device: &D, kernel: &Kernel<D>, effort: Effort) -> Verdict {
    let launch = |call: &Call| (kernel.launch)(device, call);
    let trial = Trial { model: &kernel.model, method: kernel.method, launch: &launch };
    match kernel.model.reducer {
        None => trial.transform(effort.values),
        Some(_) => trial.reduction(effort.matrices),
    }
}

struct Trial<'a> {
    model: &'a Model,
    method: Method,
    launch: &'a dyn Fn(&Call) -> tilex::Result<Buffers>,
}

/// How a result is judged.
#[derive(Clone, Copy)]
enum Standard {
    /// It is the model's, to the sign of a zero.
    Exact,
    /// It is within 2 ULP of the true complex magnitude.
    Magnitude,
    /// It is within the accuracy bound of the unrounded reduction.
    Accurate,
}

impl Trial<'_> {
    fn transform(&self, count: usize) -> Verdict {
        let source = self.model.source;
        let inputs: Vec<Bits> = if source.size() <= 2 && 1 << source.width() <= count {
            (0..1 << source.width()).collect()
        } else {
            let mut inputs = data::edges(source.part());
            inputs.extend(data::assorted(source, count, &mut Random(1)));
            inputs
        };
        let results = self.run(&inputs, &[inputs.len()], &[])?;
        if self.model.copies_bits() && results != inputs {
            let index = inputs.iter().zip(&results).take_while(|(a, b)| a == b).count();
            let (input, result) = (inputs[index], results[index]);
            return Err(
                format!("{}: index {index}: {input:#x} became {result:#x}", self.model).into()
            );
        }
        self.check(self.standard(), &inputs, 1, &results)
    }

    fn standard(&self) -> Standard {
        if self.model.takes_magnitude() { Standard::Magnitude } else { Standard::Exact }
    }

    fn reduction(&self, matrices: usize) -> Verdict {
        let (model, mut random, mut worst) = (self.model, Random(2), 0.0);
        let rows = if self.method == Method::Reduce { 1 } else { 12 };
        for matrix in 0..matrices {
            let terms = [67, 1000][matrix % 2];
            let mixture = Mixture::new(model, terms, 1, &mut random);
            let inputs: Vec<Bits> = (0..rows * terms).map(|_| mixture.draw(&mut random)).collect();
            worst = self.reduce_rows(self.standard(), &inputs, terms)?.max(worst);
        }
        let terms = match model.reducer {
            Some(Reducer::Sum | Reducer::Mean) => 1000,
            // The parts of a complex product cancel, so no bound holds for each alone.
            Some(Reducer::Product) if !model.source.is_complex() => 8,
            _ => return Ok(worst),
        };
        if model.source.is_integer() || !model.steps.is_empty() || model.destination.size() == 2 {
            return Ok(worst);
        }
        let mut draw = || match model.source.is_complex() {
            true => Value::Complex(random.fraction(), random.fraction()),
            false => Value::Real(random.fraction()),
        };
        let inputs: Vec<Bits> = (0..rows * terms).map(|_| model.source.encode(draw())).collect();
        Ok(self.reduce_rows(Standard::Accurate, &inputs, terms)?.max(worst))
    }

    /// Reduces each row; with `reduce_axes`, also each column of the transpose.
    fn reduce_rows(&self, standard: Standard, inputs: &[Bits], terms: usize) -> Verdict {
        let rows = inputs.len() / terms;
        let by_rows =
            self.check(standard, inputs, terms, &self.run(inputs, &[rows, terms], &[1])?)?;
        if self.method == Method::Reduce {
            return Ok(by_rows);
        }
        let transposed: Vec<Bits> =
            (0..inputs.len()).map(|k| inputs[k % rows * terms + k / rows]).collect();
        let results = self.run(&transposed, &[terms, rows], &[0])?;
        Ok(self.check(standard, inputs, terms, &results)?.max(by_rows))
    }

    fn run(&self, inputs: &[Bits], shape: &[usize], axes: &[usize]) -> Result<Vec<Bits>, String> {
        let dense = |buffer: Vec<Bits>, shape: &[usize]| {
            let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
            let strides: Vec<isize> = (0..shape.len()).map(stride).collect();
            AnyLayout::new(shape, &strides, 0).map(|layout| Operand { buffer, offset: 0, layout })
        };
        let results = inputs.len() / axes.iter().map(|&axis| shape[axis]).product::<usize>();
        let launched = dense(inputs.to_vec(), shape).and_then(|source| {
            let destination = dense(vec![poison(self.model.destination); results], &[results])?;
            (self.launch)(&Call { source, destination, axes: axes.to_vec() })
        });
        launched.map(|buffers| buffers.written).map_err(|error| format!("{}: {error}", self.model))
    }

    fn check(
        &self,
        standard: Standard,
        inputs: &[Bits],
        terms: usize,
        results: &[Bits],
    ) -> Verdict {
        let model = self.model;
        let values: Vec<Value> = inputs.iter().map(|&bits| model.source.decode(bits)).collect();
        let rows: Vec<Row> = values.chunks(terms).map(Row).collect();
        let name = format!("{model} ({:?})", self.method);
        let check = Check { name, model, standard, rows: &rows, results };
        Ok(model.destination.visit(check)?.worst_ulps.abs())
    }
}

/// What a destination holds before a call.
pub fn poison(of: Type) -> Bits {
    0xA5C3_A5C3_A5C3_A5C3_A5C3_A5C3_A5C3_A5C3 >> (128 - of.width())
}

/// The inputs of one result.
#[derive(Clone, Copy)]
struct Row<'a>(&'a [Value]);

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [only] => only.fmt(f),
            row => write!(f, "{} terms that start {:?}", row.len(), &row[..4]),
        }
    }
}

struct Check<'a> {
    name: String,
    model: &'a Model,
    standard: Standard,
    rows: &'a [Row<'a>],
    results: &'a [Bits],
}

impl Visitor for Check<'_> {
    type Output = Result<Report, Failure>;

    fn visit<T: Item>(self) -> Self::Output {
        let Check { model, standard, .. } = self;
        let case = Case::new(self.name, |Row(inputs)| {
            T::wide(match (standard, inputs[0].parts()) {
                (Standard::Magnitude, (re, im))
                    if model.steps == [Step::Abs] && inputs.len() == 1 =>
                {
                    Value::Real(magnitude(re, im))
                }
                (Standard::Accurate, _) => model.reduce(inputs),
                _ => model.result(inputs),
            })
        });
        let case = match standard {
            Standard::Exact if model.frees_zero_sign() => case,
            Standard::Exact => case.with_signed_zeros(),
            // Among the subnormals, 2 ULP is more than any fraction.
            Standard::Magnitude => {
                case.with_ulp_limit(2.0).with_tolerance(Tolerance::Absolute(f64::MAX))
            }
            Standard::Accurate => {
                let bound = if T::TYPE.part() == Type::F64 { 1e-14 } else { 1e-6 };
                case.without_ulp_limit().with_tolerance(Tolerance::Relative(bound))
            }
        };
        case.check(self.rows, &typed::<T>(self.results))
    }
}
