//! The `weights` example, on small files made here.

use std::fs;
use std::path::Path;

use clap::Parser;
use clap::error::ErrorKind;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tilex::{Cpu, Device, Result, bf16, f16};

#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../examples/weights.rs"]
mod example;

/// A file in which each F32 tensor counts up from 0.
fn file(tensors: &[(&str, Dtype, &[usize])]) -> Vec<u8> {
    let counting: Vec<u8> = (0..2048_u16).flat_map(|k| f32::from(k).to_le_bytes()).collect();
    let views = tensors.iter().map(|&(name, dtype, shape)| {
        let len = shape.iter().product::<usize>() * dtype.bitsize() / 8;
        (name, TensorView::new(dtype, shape.to_vec(), &counting[..len]).unwrap())
    });
    safetensors::serialize(views, None).unwrap()
}

fn convolutions_are_measured_and_repacked<D: Device>(device: &D) -> Result<()> {
    for shape in [[5, 6, 1, 1], [4, 5, 3, 3], [2, 3, 7, 7], [3, 4, 2, 5]] {
        let [outputs, inputs, height, width] = shape;
        let bytes = file(&[("conv", Dtype::F32, &shape), ("bias", Dtype::F32, &[outputs])]);
        let outcome = example::process(device, &bytes).unwrap();
        assert_eq!((outcome.prepared.len(), outcome.skipped.len()), (1, 0));

        let (conv, pixels) = (&outcome.prepared[0], height * width);
        let channel = inputs * pixels;
        let starts = (0..outputs).map(|output| (output * channel) as f32);
        assert_eq!(conv.min, starts.clone().collect::<Vec<_>>());
        assert_eq!(conv.max, starts.map(|start| start + (channel - 1) as f32).collect::<Vec<_>>());
        let origin = |k| (k / channel * channel + k % inputs * pixels + k / inputs % pixels) as f32;
        let packed: Vec<f32> = conv.ohwi.iter().map(|x| x.to_f32()).collect();
        assert_eq!(packed, (0..outputs * channel).map(origin).collect::<Vec<_>>());

        let saved = example::serialize(&outcome.prepared).unwrap();
        let saved = SafeTensors::deserialize(&saved).unwrap();
        assert_eq!(saved.tensor("conv.ohwi").unwrap().shape(), [outputs, height, width, inputs]);
    }
    Ok(())
}

/// A file whose one convolution, `conv`, has one output channel and a 1 × 1 kernel.
fn one_channel(dtype: Dtype, weights: &[f32]) -> Vec<u8> {
    let bytes: Vec<u8> = weights
        .iter()
        .flat_map(|&weight| match dtype {
            Dtype::F16 => f16::from_f32(weight).to_le_bytes().to_vec(),
            Dtype::BF16 => bf16::from_f32(weight).to_le_bytes().to_vec(),
            _ => weight.to_le_bytes().to_vec(),
        })
        .collect();
    let view = TensorView::new(dtype, vec![1, weights.len(), 1, 1], &bytes).unwrap();
    safetensors::serialize([("conv", view)], None).unwrap()
}

fn every_float_type_is_taken<D: Device>(device: &D) -> Result<()> {
    let weights = [0.375, -96.0, 1.5];
    for dtype in [Dtype::F32, Dtype::F16, Dtype::BF16] {
        let outcome = example::process(device, &one_channel(dtype, &weights)).unwrap();
        let conv = &outcome.prepared[0];
        assert_eq!((conv.min[0], conv.max[0]), (-96.0, 1.5), "{dtype:?}");
        assert_eq!(conv.ohwi, weights.map(f16::from_f32), "{dtype:?}");
        assert!(outcome.warnings.is_empty());
    }
    Ok(())
}

on_every_device!(convolutions_are_measured_and_repacked, every_float_type_is_taken);

/// Runs the example on the CPU with `--save`, and gives its notes or its error.
fn save(input: &Path, output: &Path) -> Result<String, String> {
    let arguments = ["weights".as_ref(), input, "--cpu".as_ref(), "--save".as_ref(), output];
    let (options, mut notes) = (example::Options::try_parse_from(arguments).unwrap(), Vec::new());
    example::run(options, &mut Vec::new(), &mut notes).map_err(|error| error.to_string())?;
    Ok(String::from_utf8(notes).unwrap())
}

#[test]
fn weights_that_f16_cannot_hold_are_counted() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in", "out"].map(|name| folder.path().join(name));
    // 65519 rounds to f16's greatest value, and an infinity loses nothing.
    for (dtype, count) in [(Dtype::F32, 2), (Dtype::BF16, 3)] {
        let weights = [1e5, -1e5, 65519.0, f32::INFINITY, f32::NAN];
        fs::write(&input, one_channel(dtype, &weights)).unwrap();
        let warning = format!(
            "warning: {count} of the 5 weights of \"conv\" became infinite: f16 holds magnitudes up to 65504\n"
        );
        assert_eq!(save(&input, &output), Ok(warning));
    }
}

#[test]
fn the_input_is_not_overwritten_under_any_name() {
    let (folder, model) = (tempfile::tempdir().unwrap(), one_channel(Dtype::F32, &[1.0]));
    let path = |name| folder.path().join(name);
    fs::write(path("model"), &model).unwrap();
    fs::hard_link(path("model"), path("hard")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(path("model"), path("soft")).unwrap();
    for name in ["model", "./model", "hard"].into_iter().chain(cfg!(unix).then_some("soft")) {
        let message = save(&path("model"), &path(name)).unwrap_err();
        assert!(message.starts_with("--save would overwrite the input"), "{message}");
        assert_eq!(fs::read(path("model")).unwrap(), model);
    }
    fs::write(path("copy"), &model).unwrap();
    save(&path("model"), &path("copy")).unwrap();
    assert_eq!(SafeTensors::deserialize(&fs::read(path("copy")).unwrap()).unwrap().len(), 3);
}

#[test]
#[cfg(unix)]
fn a_model_from_a_pipe_is_saved_to_a_new_file() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&one_channel(Dtype::F32, &[1.0])).unwrap();
    drop(writer);
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("new");
    save(format!("/dev/fd/{}", reader.as_raw_fd()).as_ref(), &output).unwrap();
    assert_eq!(SafeTensors::deserialize(&fs::read(output).unwrap()).unwrap().len(), 3);
}

#[test]
fn a_flag_is_not_taken_for_a_file() {
    let fault =
        |line: &str| example::Options::try_parse_from(line.split(' ')).err().map(|e| e.kind());
    assert_eq!(fault("weights in --save --cpu"), Some(ErrorKind::InvalidValue));
    assert_eq!(fault("weights in --save"), Some(ErrorKind::InvalidValue));
    assert_eq!(fault("weights in --gpu"), Some(ErrorKind::UnknownArgument));
    assert_eq!(fault("weights --cpu"), Some(ErrorKind::MissingRequiredArgument));
    assert_eq!(fault("weights --save a --cpu in --cpu --save b"), None);
}

#[test]
fn a_git_lfs_pointer_gets_its_remedy() {
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 46807446\n";
    let message = example::process(&Cpu::new(), pointer).err().expect("an error").to_string();
    assert_eq!(message, "a Git LFS pointer, not the model; fetch the model with `git lfs pull`");
}

#[test]
fn an_unsupported_tensor_is_named() {
    let bytes = file(&[
        ("empty", Dtype::F32, &[4, 0, 3, 3]),
        ("good", Dtype::F32, &[1, 1, 3, 3]),
        ("integers", Dtype::I16, &[2, 2, 3, 3]),
        ("line", Dtype::F32, &[2, 2, 3]),
    ]);
    let outcome = example::process(&Cpu::new(), &bytes).unwrap();
    assert_eq!(outcome.prepared.len(), 1);
    assert_eq!(
        outcome.skipped,
        [
            "skipped \"empty\": its shape, [4, 0, 3, 3], has no elements",
            "skipped \"integers\": its type is I16, and only F32, F16 and BF16 are supported",
            "skipped \"line\": its shape is [2, 2, 3], and only 4 axes (OIHW) are supported",
        ]
    );
}

#[test]
fn a_damaged_file_is_refused() {
    let whole = file(&[("conv", Dtype::F32, &[2, 2, 3, 3])]);
    let mut damaged: Vec<Vec<u8>> = (0..whole.len()).map(|len| whole[..len].to_vec()).collect();
    let extent = whole.iter().position(|&byte| byte == b'[').unwrap() + 1;
    for (at, byte) in [(7, 0xFF), (8, b'?'), (extent, b'9')] {
        let mut copy = whole.clone();
        copy[at] = byte;
        damaged.push(copy);
    }
    for bytes in damaged {
        let message = example::process(&Cpu::new(), &bytes).err().expect("an error").to_string();
        assert!(message.starts_with("damaged, or not a safetensors file"), "{message}");
    }
}
