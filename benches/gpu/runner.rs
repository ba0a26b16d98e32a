//! Runs one workload: checks it against the CPU, and times it.

use std::error::Error;
use std::time::Instant;

use tilex::{Cpu, Cuda, Device, DryRun, Explanation};

use crate::options::Options;
use crate::table::{Baking, Workload};
use crate::timing;
use crate::typed::{self, Call, ElementType, Erased};

pub struct Runner<'a> {
    workload: &'a Workload,
    options: &'a Options,
    call: Call<Cuda>,
    output: ElementType,
    inputs: usize,
    /// Elements from one input to the next, and from one output to the next.
    spacing: [usize; 2],
    source: Erased,
    expected: Erased,
    tolerance: f64,
}

pub struct Measurement {
    pub microseconds: Option<f64>,
    /// The first call, which compiles the kernel.
    pub first_call_milliseconds: f64,
}

fn unknown(Workload { op, input, output, .. }: &Workload) -> String {
    format!("there is no `{op}` from `{input}` to `{output}`")
}

fn elements(workload: &Workload) -> Result<(ElementType, ElementType), String> {
    let pair = typed::element(&workload.input).zip(typed::element(&workload.output));
    pair.ok_or_else(|| unknown(workload))
}

pub fn bytes(workload: &Workload) -> Result<usize, Box<dyn Error>> {
    let ((input, output), lens) = (elements(workload)?, workload.lens());
    Ok(lens[0] * input.size + lens[1] * output.size)
}

/// What the workload would launch on an H100.
pub fn explain(workload: &Workload, baking: Baking) -> Result<Vec<Explanation>, Box<dyn Error>> {
    let Workload { op, input, output, offset, axes, .. } = workload;
    let call = typed::call::<DryRun>(op, input, output).ok_or_else(|| unknown(workload))?;
    let ((input, output), lens) = (elements(workload)?, workload.lens());
    let [from, to] = workload.layouts(baking)?;
    Ok(tilex::explain(|dry| {
        let source = (input.dry_zeros)(dry, offset + lens[0])?;
        let mut destination = (output.dry_zeros)(dry, offset + lens[1])?;
        call(dry, (&*source, *offset, &from), axes, (&mut *destination, *offset, &to))
    })?)
}

impl<'a> Runner<'a> {
    pub fn new(
        gpu: &Cuda,
        workload: &'a Workload,
        options: &'a Options,
    ) -> Result<Self, Box<dyn Error>> {
        let Workload { op, input, output, offset, axes, .. } = workload;
        let unknown = || unknown(workload);
        let (call, on_cpu) = typed::call(op, input, output)
            .zip(typed::call::<Cpu>(op, input, output))
            .ok_or_else(unknown)?;
        let lens = workload.lens();
        let mut expected = typed::host_zeros(output, offset + lens[1]).ok_or_else(unknown)?;
        let (input, output) = elements(workload)?;

        // Factors near 1 keep a long product finite.
        let (low, width) = if op == "product" { (1.0 - 1e-4, 2e-4) } else { (0.0, 1.0) };
        let len = if options.checks() { offset + lens[0] } else { typed::PERIOD };
        let host = (input.random)(len.min(offset + lens[0]), low, width);
        let [from, to] = workload.layouts(Baking::Nothing)?;
        if options.checks() {
            on_cpu(&Cpu::new(), (&*host, *offset, &from), axes, (&mut *expected, *offset, &to))?;
        }

        let inputs = if options.times() { timing::rotation(lens[0] * input.size) } else { 1 };
        let spacing = lens.map(|len| (offset + len).next_multiple_of(512));
        let source = (input.repeat)(gpu, &*host, inputs * spacing[0])?;
        // Only float sums and products may differ between the devices: by the error of an f32 total, and one rounding.
        let tolerance = match op.as_str() {
            "sum" | "mean" => output.tolerance.max(input.tolerance.min(2e-6)),
            "product" => output.tolerance.max(input.tolerance.min(2e-6) * 1e3),
            _ => 0.0,
        };
        Ok(Runner { workload, options, call, output, inputs, spacing, source, expected, tolerance })
    }

    pub fn measure(&self, gpu: &Cuda, baking: Baking) -> Result<Measurement, Box<dyn Error>> {
        let Workload { offset, axes, .. } = self.workload;
        let [from, to] = self.workload.layouts(baking)?;
        let call = |destination: &mut Erased, index: usize| {
            let [source_at, destination_at] = self.spacing.map(|spacing| index * spacing + offset);
            (self.call)(
                gpu,
                (&*self.source, source_at, &from),
                axes,
                (&mut **destination, destination_at, &to),
            )
        };

        let mut single = (self.output.zeros)(gpu, self.spacing[1])?;
        gpu.synchronize()?;
        let start = Instant::now();
        call(&mut single, 0)?;
        let first_call_milliseconds = start.elapsed().as_secs_f64() * 1e3;
        if self.options.checks()
            && let Some(difference) =
                (self.output.first_difference)(gpu, &*self.expected, &*single, self.tolerance)?
        {
            return Err(difference.into());
        }

        let mut outputs = (self.output.zeros)(gpu, self.inputs * self.spacing[1])?;
        let time = || {
            timing::in_graph(gpu, self.inputs, timing::REPLAYS, |index| call(&mut outputs, index))
        };
        let microseconds = self.options.times().then(time).transpose()?;
        Ok(Measurement { microseconds, first_call_milliseconds })
    }
}
