//! Reduces and repacks candle tensors with tilex, and compares with candle's own results.
//!
//! In this folder: `cargo run`, or for the GPU `cargo run --features cuda`.

mod engine;

use std::process::ExitCode;

use candle_core::{DType, Device, Result, Tensor};

use self::engine::Engine;

/// Convolution weights in OIHW order, views that share their storage, and copies in other types.
fn cases(device: &Device) -> Result<[(&'static str, Tensor); 6]> {
    let values = (0..64 * 24 * 9).map(|index| (index * 7919 % 10007 - 5003) as f32 / 37.0);
    let weights = Tensor::from_vec(values.collect(), (64, 24, 3, 3), device)?;
    Ok([
        ("contiguous", weights.clone()),
        ("permuted to OHWI", weights.permute((0, 2, 3, 1))?),
        ("narrowed", weights.narrow(0, 5, 40)?.narrow(1, 3, 17)?),
        ("broadcast", weights.narrow(1, 7, 1)?.broadcast_as((64, 10, 3, 3))?),
        ("bf16", weights.to_dtype(DType::BF16)?.transpose(0, 1)?),
        ("u8", weights.abs()?.to_dtype(DType::U8)?),
    ])
}

fn require_equal(name: &str, found: &Tensor, expected: &Tensor) -> Result<()> {
    let contents = |tensor: &Tensor| -> Result<_> {
        let values = tensor.to_device(&Device::Cpu)?.to_dtype(DType::F32)?.flatten_all()?;
        Ok((tensor.dtype(), tensor.shape().clone(), values.to_vec1::<f32>()?))
    };
    if contents(found)? != contents(expected)? {
        candle_core::bail!("{name}: tilex gives\n{found}\nbut candle gives\n{expected}");
    }
    Ok(())
}

fn compare(device: &Device) -> Result<()> {
    let engine = Engine::new(device)?;
    for (name, tensor) in cases(device)? {
        let peaks = engine.absolute_maximum(&tensor, &[1, 2, 3])?;
        require_equal(name, &peaks, &tensor.to_dtype(DType::F32)?.abs()?.flatten_from(1)?.max(1)?)?;
        let packed = engine.repack(&tensor)?;
        require_equal(name, &packed, &tensor.contiguous()?.to_dtype(DType::F16)?)?;
        println!("{name:>16}: {peaks:?} and {packed:?} equal candle's");
    }
    Ok(())
}

fn main() -> ExitCode {
    let device = if cfg!(feature = "cuda") { Device::new_cuda(0) } else { Ok(Device::Cpu) };
    let Err(error) = device.and_then(|device| compare(&device)) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_equal_candles_on_the_cpu() -> Result<()> {
        compare(&Device::Cpu)
    }

    #[test]
    #[cfg(feature = "cuda")]
    #[ignore = "needs a GPU"]
    fn results_equal_candles_on_the_gpu() -> Result<()> {
        compare(&Device::new_cuda(0)?)?;
        compare(&Device::new_cuda_with_stream(0)?)
    }

    #[test]
    fn a_wrong_axis_or_type_is_an_error() -> Result<()> {
        let engine = Engine::new(&Device::Cpu)?;
        let matrix = Tensor::ones((2, 3), DType::F32, &Device::Cpu)?;
        let message = |result: Result<Tensor>| result.unwrap_err().to_string();
        assert!(message(engine.absolute_maximum(&matrix, &[2])).contains("axis 2"));
        assert!(message(engine.repack(&matrix.to_dtype(DType::F8E4M3)?)).contains("F8E4M3"));
        Ok(())
    }
}
