//! The GPU's planner and its PTX, for calls of any size.
#![no_main]

use std::io::Write;
use std::process::{Command, Stdio};

use tilex::op::{self, ReductionInto, ReductionOp, Transform};
use tilex::{AnyLayout, Complex, Device, DryRun, Element, Result, View, ViewMut, bf16, f16};
use tilex_fuzz::{Input, allow_refusal};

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
    let (make, capability) = (input.pick(&types), input.pick(&[(9, 0), (8, 0), (7, 5)]));
    let multiprocessors = input.pick(&[132, 40, 1, 0, 1000, u32::MAX]);
    let reduction = input.pick(&[Sum, Max, Min, Product, ArgMax, ArgMin, Mean]);
    let in_place = input.flag();
    let (source, axes, destination) = input.call()?;
    let call = Call { source, axes, destination, reduction, in_place };
    for plan in tilex::explain_for(capability, multiprocessors, |device| make(&call, device))? {
        // A destination of over 2^36 elements fits no GPU, so its grid need not either.
        let most_blocks = if destination.len() >> 36 == 0 { i32::MAX.into() } else { i64::MAX };
        check_launch(&plan.to_string(), most_blocks);
        assemble(&plan.ptx());
    }
    Ok(())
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

fn check_launch(report: &str, most_blocks: i64) {
    let line = report.lines().find(|line| line.contains(" blocks of ")).unwrap();
    let numbers: Vec<i64> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
    let limits = [1..=most_blocks, 1..=1024, 0..=64 << 10];
    assert_eq!(numbers.len(), limits.len(), "{report}");
    assert!(limits.iter().zip(&numbers).all(|(limit, number)| limit.contains(number)), "{report}");
}

fn assemble(ptx: &str) {
    let Some(ptxas) = std::env::var_os("PTXAS") else { return };
    let mut child = Command::new(ptxas)
        .args(["-arch=sm_90", "-O0", "-o", "/dev/null", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(ptx.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "ptxas refused the kernel");
}
