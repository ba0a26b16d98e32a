//! Your own kernel, with a swizzled shared-memory tile. One Rust type defines the tile, proves it
//! free of bank conflicts, and is written out as the kernel's index function.
//!
//! `cargo run --release --example own_kernel` needs NVRTC. With `-- --source` it only prints the CUDA C++.

use std::error::Error;
use std::process::ExitCode;

use cudarc::driver::{LaunchConfig, PushKernelArg};
use cudarc::nvrtc::{self, Ptx};
use tilex::interop::cudarc_019::{CudaExt, cudarc};
use tilex::layouts::Swizzle;
use tilex::{Const, Cuda, Device, Ik, Layout, RowMajor, Tile, View, op};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIDE: usize = 32;
type Square<E> = Tile<(Const<SIDE>, Const<SIDE>), E>;
/// The row is xored into the column.
type Shared = Square<Swizzle<5, 0, 5>>;

const _: () = {
    assert!(Shared::IS_BIJECTION);
    // A warp meets no conflict along a row or down a column. Unswizzled, a column takes 32 turns.
    assert!(Shared::worst_bank_conflict(1, size_of::<f32>(), 1) == 1);
    assert!(Shared::worst_bank_conflict(0, size_of::<f32>(), 1) == 1);
    assert!(Square::<Ik>::worst_bank_conflict(0, size_of::<f32>(), 1) == 32);
};

fn source() -> Result<String> {
    let (span, slot) = (Shared::SPAN, Shared::new().cuda_function("slot")?);
    let kernel = include_str!("transpose.cu");
    Ok(format!("constexpr unsigned SIDE = {SIDE}, SPAN = {span};\n\n{slot}\n{kernel}"))
}

fn compile(source: &str) -> Result<Ptx> {
    // SAFETY: this loads NVRTC, whose initialisers are sound to run. cudarc would panic without it.
    if !unsafe { nvrtc::sys::is_culib_present() } {
        return Err("cannot load libnvrtc.so, which this example needs and tilex does not; \
                    install the CUDA toolkit, or add the library's folder to LD_LIBRARY_PATH"
            .into());
    }
    Ok(nvrtc::compile_ptx(source)?)
}

fn run() -> Result<()> {
    let source = source()?;
    match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => {}
        [flag] if flag == "--source" => {
            print!("{source}");
            return Ok(());
        }
        _ => return Err("the only option is --source".into()),
    }
    let ptx = compile(&source)?;
    let gpu = Cuda::new(0)?;
    let kernel = gpu.stream().context().load_module(ptx)?.load_function("transpose")?;

    // Neither extent is a multiple of the tile's, and each element holds its own position.
    let (rows, columns) = (1000_u32, 777_u32);
    let len = (rows * columns) as usize;
    let input = gpu.upload(&(0..len).map(|position| position as f32).collect::<Vec<_>>())?;
    let mut output = gpu.upload(&vec![f32::NAN; len])?;

    let side = SIDE as u32;
    let config = LaunchConfig {
        grid_dim: (columns.div_ceil(side), rows.div_ceil(side), 1),
        block_dim: (side, 8, 1),
        shared_mem_bytes: 0,
    };
    let mut launch = gpu.stream().launch_builder(&kernel);
    launch.arg(&input).arg(&mut output).arg(&rows).arg(&columns);
    // SAFETY: the arguments are the kernel's, each buffer has `rows * columns` elements, and this is their stream.
    unsafe { launch.launch(config) }?;

    // tilex's calls follow the kernel on that stream, with no wait between.
    let largest = gpu.reduce(op::Max, View::new(&output, RowMajor::new((len,)))?)?;
    if largest != (len - 1) as f32 {
        return Err(format!("the largest element is {largest}, not {}", len - 1).into());
    }
    for (position, found) in (0..).zip(gpu.download(&output)?) {
        let expected = (position % rows * columns + position / rows) as f32;
        if found != expected {
            return Err(format!("element {position} is {found}, not {expected}").into());
        }
    }
    println!("Transposed {rows} x {columns} on {}: all {len} elements are right.", gpu.name());
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
