//! The GPU's planner and its PTX, for calls of any size.
#![no_main]

use tilex::op::{self, ReductionInto, ReductionOp, Transform};
use tilex::{AnyLayout, Complex, Device, DryRun, Element, Result, View, ViewMut, bf16, f16};
use tilex_fuzz::{Gpu, Input, allow_refusal};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| allow_refusal(run(&mut Input::huge(bytes))));

struct Call {
    source: AnyLayout,
    axes: Option<Vec<usize>>,
    destination: AnyLayout,
    reduction: ReductionOp,
    in_place: bool,
}

fn run(input: &mut Input) -> Result<()> {
    use ReductionOp::*;
    let types: [fn(&Call, &DryRun) -> Result<()>; 11] = [
        Call::make::<f32, f32>,
        Call::make::<u8, u8>,
        Call::make::<f16, f16>,
        Call::make::<i64, i64>,
        Call::make::<u8, f64>,
        Call::make::<f32, i8>,
        Call::make::<f64, bf16>,
        Call::make::<bf16, u32>,
        Call::make::<i8, Complex<f64>>,
        Call::make::<Complex<f32>, Complex<f32>>,
        Call::make::<Complex<f64>, Complex<f64>>,
    ];
    let (make, gpu) = (input.pick(&types), Gpu::any(input));
    let reduction = input.pick(&[Sum, Max, Min, Product, ArgMax, ArgMin, Mean]);
    let in_place = input.flag();
    let (source, axes, destination) = input.call()?;
    let call = Call { source, axes, destination, reduction, in_place };
    gpu.check(destination.len(), |device| make(&call, device))
}

impl Call {
    fn make<T: Element, U: Element>(&self, device: &DryRun) -> Result<()>
    where
        op::Identity: Transform<T, U>,
        op::Neg: Transform<U>,
        ReductionOp: ReductionInto<T, U>,
    {
        let input = device.zeros::<T>(self.source.span())?;
        let mut output = device.zeros::<U>(self.destination.span())?;
        let source = View::new(&input, self.source)?;
        let destination = ViewMut::new(&mut output, self.destination)?;
        match &self.axes {
            Some(axes) => device.reduce_axes(self.reduction, source, &axes[..], destination),
            None if self.in_place => device.transform_in_place(op::Neg, destination),
            None => device.transform(op::Identity, source, destination),
        }
    }
}
