//! Prepares the convolutions of a `.safetensors` file for a quantiser.
//!
//! For each tensor of rank 4 it finds the minimum and maximum of every output channel, and repacks
//! the weights from OIHW f32 to OHWI f16. Try `model.safetensors` of `timm/resnet18.a1_in1k`:
//!
//! ```text
//! cargo run --release --example weights -- model.safetensors --save packed.safetensors
//! python examples/weights_check.py model.safetensors packed.safetensors
//! ```

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tilex::{
    AnyLayout, Const, Cpu, Cuda, Device, Layout, RowMajor, Strided, View, ViewMut, f16, op,
};

const USAGE: &str = "usage: weights FILE.safetensors [--cpu] [--save OUT.safetensors]
  --cpu   use the CPU even if there is a GPU
  --save  write NAME.min, NAME.max and NAME.ohwi for each convolution NAME";

type Fallible<T> = Result<T, Box<dyn Error>>;

/// The results for one convolution.
pub(crate) struct Prepared {
    pub(crate) name: String,
    /// Output channels, input channels, height and width.
    pub(crate) shape: [usize; 4],
    pub(crate) min: Vec<f32>,
    pub(crate) max: Vec<f32>,
    pub(crate) ohwi: Vec<f16>,
}

/// The results for one file.
pub(crate) struct Outcome {
    pub(crate) prepared: Vec<Prepared>,
    /// Why each other tensor of rank 3 or more was left out.
    pub(crate) skipped: Vec<String>,
}

/// One convolution, on a device.
struct Convolution<'a, D: Device> {
    device: &'a D,
    name: String,
    shape: [usize; 4],
    weights: D::Buffer<f32>,
}

impl<D: Device> Convolution<'_, D> {
    fn prepare(self) -> tilex::Result<Prepared> {
        match self.shape {
            [_, _, 1, 1] => self.square::<1>(),
            [_, _, 3, 3] => self.square::<3>(),
            [_, _, 7, 7] => self.square::<7>(),
            _ => self.any_size(),
        }
    }

    /// The kernel size is in the type, and the channel counts are arguments.
    fn square<const K: usize>(self) -> tilex::Result<Prepared> {
        let [outputs, inputs, ..] = self.shape;
        let shape = (outputs, inputs, Const::<K>, Const::<K>);
        let ohwi = Strided::new(shape, (K * K * inputs, Const::<1>, K * inputs, inputs));
        self.run(RowMajor::new(shape), ohwi)
    }

    /// The same for a size that was not foreseen: it is baked in at run time.
    fn any_size(self) -> tilex::Result<Prepared> {
        let shape = self.shape;
        let [_, inputs, height, width] = shape.map(|extent| extent as isize);
        let layout = |strides: [isize; 4]| {
            AnyLayout::new(&shape, &strides, 0).map(|layout| layout.specialized_except([0, 1]))
        };
        let channel = inputs * height * width;
        let oihw = layout([channel, height * width, width, 1])?;
        self.run(oihw, layout([channel, 1, width * inputs, inputs])?)
    }

    /// Both layouts have the axes O, I, H, W; only their strides differ.
    fn run(self, oihw: impl Layout, ohwi: impl Layout) -> tilex::Result<Prepared> {
        let Convolution { device, name, shape, weights } = self;
        let weights = View::new(&weights, oihw)?;
        let per_channel = |op: op::ReductionOp| {
            let mut results = device.zeros::<f32>(shape[0])?;
            let channels = ViewMut::new(&mut results, RowMajor::new((shape[0],)))?;
            device.reduce_axes(op, weights, [1, 2, 3], channels)?;
            device.download(&results)
        };
        let (min, max) = (per_channel(op::ReductionOp::Min)?, per_channel(op::ReductionOp::Max)?);
        let mut packed = device.zeros::<f16>(shape.iter().product())?;
        device.transform(op::Identity, weights, ViewMut::new(&mut packed, ohwi)?)?;
        Ok(Prepared { name, shape, min, max, ohwi: device.download(&packed)? })
    }
}

/// The shape of a convolution that this program can take, or why it cannot.
fn supported(tensor: &TensorView) -> Result<[usize; 4], String> {
    let shape = tensor.shape();
    match <[usize; 4]>::try_from(shape) {
        Err(_) => Err(format!("its shape is {shape:?}, and only 4 axes (OIHW) are supported")),
        Ok(_) if shape.contains(&0) => Err(format!("its shape, {shape:?}, has no elements")),
        Ok(shape) if tensor.dtype() == Dtype::F32 => Ok(shape),
        Ok(_) => Err(format!("its type is {:?}, and only F32 is supported", tensor.dtype())),
    }
}

/// Prepares every convolution in the bytes of a file, in order of name.
pub(crate) fn process<D: Device>(device: &D, bytes: &[u8]) -> Fallible<Outcome> {
    let file = SafeTensors::deserialize(bytes).map_err(|cause| {
        format!("damaged, or not a safetensors file ({} bytes): {cause}", bytes.len())
    })?;
    let mut tensors = file.tensors();
    // Biases, norms and linear layers are no convolutions.
    tensors.retain(|(_, tensor)| tensor.shape().len() > 2);
    tensors.sort_by(|a, b| a.0.cmp(&b.0));

    let mut outcome = Outcome { prepared: Vec::new(), skipped: Vec::new() };
    for (name, tensor) in tensors {
        match supported(&tensor) {
            Err(reason) => outcome.skipped.push(format!("skipped {name:?}: {reason}")),
            Ok(shape) => {
                let words = tensor.data().as_chunks().0.iter();
                let host: Vec<f32> = words.map(|&word| f32::from_le_bytes(word)).collect();
                let weights = device.upload(&host)?;
                outcome.prepared.push(Convolution { device, name, shape, weights }.prepare()?);
            }
        }
    }
    Ok(outcome)
}

/// The bytes of a `.safetensors` file that holds the results.
pub(crate) fn serialize(prepared: &[Prepared]) -> Fallible<Vec<u8>> {
    let mut parts = Vec::new();
    for Prepared { name, shape: [o, i, h, w], min, max, ohwi } in prepared {
        let singles = |values: &[f32]| values.iter().flat_map(|x| x.to_le_bytes()).collect();
        let halves: Vec<u8> = ohwi.iter().flat_map(|x| x.to_le_bytes()).collect();
        parts.push((format!("{name}.min"), Dtype::F32, vec![*o], singles(min)));
        parts.push((format!("{name}.max"), Dtype::F32, vec![*o], singles(max)));
        parts.push((format!("{name}.ohwi"), Dtype::F16, vec![*o, *h, *w, *i], halves));
    }
    let mut tensors = Vec::new();
    for (name, dtype, shape, bytes) in &parts {
        tensors.push((name, TensorView::new(*dtype, shape.clone(), bytes)?));
    }
    Ok(safetensors::serialize(tensors, None)?)
}

fn print_table(prepared: &[Prepared], out: &mut impl Write) -> Fallible<()> {
    let width = prepared.iter().map(|conv| conv.name.len()).fold(11, usize::max);
    let [least, greatest, narrowest, widest] = ["min", "max", "least range", "most range"];
    writeln!(
        out,
        "{:width$}  {:18}{least:>12}{greatest:>12}{narrowest:>12}{widest:>12}",
        "convolution", "OIHW"
    )?;
    // Unlike `f32::min`, these let a NaN show.
    let cpu = Cpu::new();
    let extremes = |values: &Vec<f32>| -> tilex::Result<(f32, f32)> {
        let view = View::new(values, RowMajor::new((values.len(),)))?;
        Ok((cpu.reduce(op::Min, view)?, cpu.reduce(op::Max, view)?))
    };
    for Prepared { name, shape, min, max, .. } in prepared {
        let ranges = max.iter().zip(min).map(|(max, min)| max - min).collect();
        let ((least, _), (_, greatest)) = (extremes(min)?, extremes(max)?);
        let (narrowest, widest) = extremes(&ranges)?;
        let shape = format!("{shape:?}");
        writeln!(
            out,
            "{name:width$}  {shape:18}{least:12.4}{greatest:12.4}{narrowest:12.2e}{widest:12.2e}"
        )?;
    }
    let channels: usize = prepared.iter().map(|conv| conv.min.len()).sum();
    let weights: usize = prepared.iter().map(|conv| conv.ohwi.len()).sum();
    writeln!(
        out,
        "Convolutions: {}. Output channels: {channels}. Weights repacked: {weights}.",
        prepared.len()
    )?;
    Ok(())
}

struct Options {
    input: PathBuf,
    cpu: bool,
    save: Option<PathBuf>,
}

fn options() -> Option<Options> {
    let (mut input, mut cpu, mut save) = (None, false, None);
    let mut arguments = env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.to_str() {
            Some("--cpu") => cpu = true,
            Some("--save") => save = Some(arguments.next()?.into()),
            Some(flag) if flag.starts_with('-') => return None,
            _ if input.is_some() => return None,
            _ => input = Some(argument.into()),
        }
    }
    Some(Options { input: input?, cpu, save })
}

fn run(Options { input, cpu, save }: Options) -> Fallible<()> {
    let shown = input.display();
    let bytes = fs::read(&input).map_err(|cause| format!("cannot read {shown}: {cause}"))?;
    if save.as_ref().is_some_and(|save| save.canonicalize().ok() == input.canonicalize().ok()) {
        return Err(format!("--save would overwrite the input, {shown}; name another file").into());
    }
    let outcome = match (!cpu).then(|| Cuda::new(0)) {
        Some(Ok(gpu)) => {
            println!("Running on the GPU ({}).", gpu.name());
            process(&gpu, &bytes)
        }
        other => {
            let reason = other.and_then(Result::err).map(|reason| format!(" ({reason})"));
            println!("Running on the CPU{}.", reason.unwrap_or_default());
            process(&Cpu::new(), &bytes)
        }
    };
    let Outcome { prepared, skipped } = outcome.map_err(|cause| format!("{shown}: {cause}"))?;
    for message in skipped {
        eprintln!("{message}");
    }
    if prepared.is_empty() {
        return Err(format!("{shown} has no convolution: an F32 tensor with 4 axes").into());
    }
    if let Some(path) = save {
        let written = fs::write(&path, serialize(&prepared)?);
        written.map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    }
    // A reader such as `head` may have left.
    let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match print_table(&prepared, &mut io::stdout()) {
        Err(error) if error.downcast_ref().is_some_and(is_closed) => Ok(()),
        printed => printed,
    }
}

fn main() -> ExitCode {
    let Some(options) = options() else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    match run(options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
