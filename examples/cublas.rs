//! A matrix product from cuBLAS between two formulas: `silu(rms_norm(x) · weights)`.
//!
//! `cargo run --release --example cublas`. It needs cuBLAS, which tilex itself does not.

use cudarc::cublas::sys::{self, cublasOperation_t::CUBLAS_OP_N};
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use tilex::interop::cudarc_019::CudaExt;
use tilex::{Cuda, Device};

const ROWS: usize = 2;
const INNER: usize = 4;
const COLUMNS: usize = 3;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let gpu = Cuda::new(0)?;
    // SAFETY: it only tries to load the library. Without this test, cudarc would panic.
    if !unsafe { sys::is_culib_present() } {
        return Err("cuBLAS is not on the library path".into());
    }
    // On one stream, the two libraries' calls run in order with no wait between them.
    let blas = CudaBlas::new(gpu.stream().clone())?;

    let mut x = gpu.tensor(&[3.0_f32, 3.0, 3.0, 3.0, 0.0, 0.0, 0.0, 5.0], (ROWS, INNER))?;
    let weights = gpu.tensor(&Vec::from_iter((10..22).map(|n| n as f32)), (INNER, COLUMNS))?;
    let mut y = gpu.zero_tensor::<f32, _>((ROWS, COLUMNS))?;

    gpu.map_axes(&mut x, [1], |x| x.set(x.get() / x.get().powi(2).mean().sqrt()))?;
    // cuBLAS is column-major, so it sees each matrix transposed, and computes yᵀ = weightsᵀ · xᵀ.
    let [m, n, k] = [COLUMNS, ROWS, INNER].map(|extent| extent as i32);
    let (transa, transb) = (CUBLAS_OP_N, CUBLAS_OP_N);
    let product =
        GemmConfig { transa, transb, m, n, k, alpha: 1.0, lda: m, ldb: k, beta: 0.0, ldc: m };
    // SAFETY: each tensor is dense, and has the extents that `product` gives it.
    unsafe { blas.gemm(product, &weights, &x, &mut y) }?;
    gpu.map(&mut y, |y| y.set(y.get().silu()))?;

    let text = format!("{:.2}", gpu.display(&y)?);
    println!("{text}");
    assert_eq!(text, "[[58.00 62.00 66.00]\n [38.00 40.00 42.00]]");
    Ok(())
}
