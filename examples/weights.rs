//! Prepares the convolutions of a `.safetensors` file for a quantiser.
//!
//! For each tensor of rank 4 it finds the minimum and maximum of every output channel, and repacks
//! the weights from OIHW f32, f16 or bf16 to OHWI f16.
//! Try `model.safetensors` of `timm/resnet18.a1_in1k`:
//!
//! ```text
//! cargo run --release --example weights -- model.safetensors --save packed.safetensors
//! python examples/weights_check.py model.safetensors packed.safetensors
//! ```

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use same_file::Handle;
use tilex::{
    AnyLayout, Const, Cpu, Cuda, Device, Layout, RowMajor, Strided, View, ViewMut, bf16, f16, op,
};

/// How the text starts that a clone without Git LFS has in place of a large file.
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// Finds the range of each output channel of a model's convolutions, and repacks them to OHWI f16.
#[derive(Parser)]
#[command(name = "weights", args_override_self = true)]
pub(crate) struct Options {
    /// The model
    #[arg(value_name = "FILE.safetensors")]
    input: PathBuf,
    /// Use the CPU even if there is a GPU
    #[arg(long)]
    cpu: bool,
    /// Write NAME.min, NAME.max and NAME.ohwi for each convolution NAME
    #[arg(long, value_name = "OUT.safetensors")]
    save: Option<PathBuf>,
}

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
    /// One for each convolution with weights that f16 cannot hold.
    pub(crate) warnings: Vec<String>,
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

/// The shape and the weights of a convolution that this program can take, or why it cannot.
fn decode(tensor: &TensorView) -> Result<([usize; 4], Vec<f32>), String> {
    let shape = tensor.shape();
    let shape = <[usize; 4]>::try_from(shape)
        .map_err(|_| format!("its shape is {shape:?}, and only 4 axes (OIHW) are supported"))?;
    if shape.contains(&0) {
        return Err(format!("its shape, {shape:?}, has no elements"));
    }
    let (words, halves) = (tensor.data().as_chunks().0.iter(), tensor.data().as_chunks().0.iter());
    // f32 holds every f16 and bf16 exactly.
    let weights = match tensor.dtype() {
        Dtype::F32 => words.map(|&word| f32::from_le_bytes(word)).collect(),
        Dtype::F16 => halves.map(|&half| f16::from_le_bytes(half).to_f32()).collect(),
        Dtype::BF16 => halves.map(|&half| bf16::from_le_bytes(half).to_f32()).collect(),
        other => {
            return Err(format!("its type is {other:?}, and only F32, F16 and BF16 are supported"));
        }
    };
    Ok((shape, weights))
}

fn overflow_warning(weights: &[f32], Prepared { name, ohwi, .. }: &Prepared) -> Option<String> {
    let before = weights.iter().filter(|weight| weight.is_infinite()).count();
    let overflowed = ohwi.iter().filter(|weight| weight.is_infinite()).count() - before;
    (overflowed > 0).then(|| {
        let (len, max) = (ohwi.len(), f16::MAX);
        format!("warning: {overflowed} of the {len} weights of {name:?} became infinite: f16 holds magnitudes up to {max}")
    })
}

/// Prepares every convolution in the bytes of a file, in order of name.
pub(crate) fn process<D: Device>(device: &D, bytes: &[u8]) -> Fallible<Outcome> {
    if bytes.starts_with(LFS_POINTER) {
        return Err("a Git LFS pointer, not the model; fetch the model with `git lfs pull`".into());
    }
    let file = SafeTensors::deserialize(bytes).map_err(|cause| {
        format!("damaged, or not a safetensors file ({} bytes): {cause}", bytes.len())
    })?;
    let mut tensors = file.tensors();
    // Biases, norms and linear layers are no convolutions.
    tensors.retain(|(_, tensor)| tensor.shape().len() > 2);
    tensors.sort_by(|a, b| a.0.cmp(&b.0));

    let mut outcome = Outcome { prepared: Vec::new(), skipped: Vec::new(), warnings: Vec::new() };
    for (name, tensor) in tensors {
        match decode(&tensor) {
            Err(reason) => outcome.skipped.push(format!("skipped {name:?}: {reason}")),
            Ok((shape, host)) => {
                let weights = device.upload(&host)?;
                let prepared = Convolution { device, name, shape, weights }.prepare()?;
                outcome.warnings.extend(overflow_warning(&host, &prepared));
                outcome.prepared.push(prepared);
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

/// A file's identity, which is the same under each of its names, and its bytes. It is opened once, as a pipe must be.
fn read(path: &Path) -> io::Result<(Handle, Vec<u8>)> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.read_to_end(&mut bytes)?;
    Ok((Handle::from_file(file)?, bytes))
}

/// Prints the table to `out`, and what was skipped or lost to `notes`.
pub(crate) fn run(options: Options, out: &mut impl Write, notes: &mut impl Write) -> Fallible<()> {
    let Options { input, cpu, save } = options;
    let shown = input.display();
    let (file, bytes) = read(&input).map_err(|cause| format!("cannot read {shown}: {cause}"))?;
    let is_input = |path: &Path| path.is_file() && Handle::from_path(path).is_ok_and(|h| h == file);
    if save.as_deref().is_some_and(is_input) {
        return Err(format!("--save would overwrite the input, {shown}; name another file").into());
    }
    let (device, outcome) = match (!cpu).then(|| Cuda::new(0)) {
        Some(Ok(gpu)) => (format!("GPU ({})", gpu.name()), process(&gpu, &bytes)),
        Some(Err(reason)) => (format!("CPU ({reason})"), process(&Cpu::new(), &bytes)),
        None => ("CPU".into(), process(&Cpu::new(), &bytes)),
    };
    let Outcome { prepared, skipped, warnings } =
        outcome.map_err(|cause| format!("{shown}: {cause}"))?;
    for message in skipped.iter().chain(&warnings) {
        // The results are still wanted if no one reads this.
        let _ = writeln!(notes, "{message}");
    }
    if prepared.is_empty() {
        let wanted = "an F32, F16 or BF16 tensor with 4 axes";
        return Err(format!("{shown} has no convolution: {wanted}").into());
    }
    if let Some(path) = save {
        let written = fs::write(&path, serialize(&prepared)?);
        written.map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    }
    writeln!(out, "Running on the {device}.")?;
    print_table(&prepared, out)
}

fn main() -> ExitCode {
    // A reader such as `head` may have left.
    let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match run(Options::parse(), &mut io::stdout(), &mut io::stderr()) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
