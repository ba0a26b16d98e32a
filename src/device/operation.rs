//! An operator as a value: the last generic step before a call becomes a `Job`.

use super::check;
use crate::element::Element;
use crate::layout::description::Description;
use crate::memory::Backend;
use crate::op::chain::Operator;
use crate::op::pipeline::{MAX_STEPS, Parameters, Pipeline, Step};
use crate::plan::Job;
use crate::{CallError, Result};

pub struct Operation {
    pipeline: Pipeline,
    parameters: Parameters,
}

impl Operation {
    /// `operator`, from `T` to `U`.
    #[inline]
    pub fn new<T: Element, U: Element, O: Operator>(operator: O) -> Self {
        let pipeline = Pipeline {
            source: T::KIND,
            destination: U::KIND,
            step_count: O::STEPS.count,
            steps: O::STEPS.list,
            reducer: operator.reducer(),
        };
        let mut operation = Operation { pipeline, parameters: [[0.0; 2]; MAX_STEPS] };
        operator.write_parameters(&mut operation.parameters);
        operation
    }

    /// Checks the call. There is no job if it has nothing to write.
    pub fn job<'a>(
        &'a self,
        source: &'a Description,
        reduced: u32,
        destination: &'a Description,
    ) -> Result<(), CallError> {
        let Operation { pipeline, parameters } = self;
        check::shapes(source, reduced, destination)?;
        for (&step, &[min, max]) in pipeline.steps().iter().zip(parameters) {
            if step == Step::Clamp && min.partial_cmp(&max).is_none_or(|order| order.is_gt()) {
                return Err(CallError::ClampBounds { min, max });
            }
        }
        if let Some(reducer) = pipeline.reducer {
            if check::needs_order(reducer)
                && pipeline.source.is_complex()
                && pipeline.mapped().is_complex()
            {
                let (reduction, element) = (reducer.name(), pipeline.source.name());
                return Err(CallError::Unordered { reduction, element });
            }
            check::results(source, reduced, reducer, pipeline.destination)?;
        }
        Ok(())
    }

    /// Checks the call and runs it.
    ///
    /// # Safety
    /// As [`Backend::run`].
    pub unsafe fn run<D: Backend>(
        &self,
        device: &D,
        (from, source): (D::Handle, &Description),
        reduced: u32,
        (to, destination): (D::Handle, &Description),
    ) -> Result<()> {
        unimplemented!()
    }

    /// Checks a reduction over every axis, and runs it.
    ///
    /// # Safety
    /// As [`Backend::run_to_host`].
    pub unsafe fn run_to_host<D: Backend>(
        &self,
        device: &D,
        (from, source): (D::Handle, &Description),
    ) -> Result<[u8; 16]> {
        unimplemented!()
    }
}
