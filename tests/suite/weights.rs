//! The `weights` example, on small files made here.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tilex::{Cpu, Device, Result};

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

on_every_device!(convolutions_are_measured_and_repacked);

#[test]
fn an_unsupported_tensor_is_named() {
    let bytes = file(&[
        ("empty", Dtype::F32, &[4, 0, 3, 3]),
        ("good", Dtype::F32, &[1, 1, 3, 3]),
        ("half", Dtype::BF16, &[2, 2, 3, 3]),
        ("line", Dtype::F32, &[2, 2, 3]),
    ]);
    let outcome = example::process(&Cpu::new(), &bytes).unwrap();
    assert_eq!(outcome.prepared.len(), 1);
    assert_eq!(
        outcome.skipped,
        [
            "skipped \"empty\": its shape, [4, 0, 3, 3], has no elements",
            "skipped \"half\": its type is BF16, and only F32 is supported",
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
