//! The sum, minimum and maximum of values spread over every GPU: tilex reduces each shard, and one
//! NCCL all-reduce joins the partials. Several GPUs are untested.
//!
//! `cargo run --release --example nccl`

mod shards;

use std::error::Error;
use std::process::ExitCode;

use cudarc::driver::CudaContext;
use cudarc::nccl::result::NcclError;
use cudarc::nccl::{self, Comm, ReduceOp};
use tilex::interop::cudarc_019::CudaExt;
use tilex::{Cuda, Device, f16};

use self::shards::{Partial, Summary};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn failed(NcclError(code): NcclError) -> String {
    format!("NCCL failed with {code:?}; set NCCL_DEBUG=WARN to see why")
}

/// Each rank's copy of the result.
fn summarise(gpus: &[Cuda], comms: &[Comm], values: &[f16]) -> Result<Vec<Summary>> {
    let ranks = gpus.len();
    let mut tables = Vec::new();
    for (rank, gpu) in gpus.iter().enumerate() {
        let shard = &values[values.len() * rank / ranks..values.len() * (rank + 1) / ranks];
        let own = shards::reduce_shard(gpu, shard, rank, ranks)?;
        tables.push((gpu.zeros::<Partial>(own.len())?, own));
    }

    // NCCL is on tilex's streams, so nothing waits here. One thread serves all ranks, hence the group.
    nccl::group_start().map_err(failed)?;
    for (comm, (joined, own)) in comms.iter().zip(&mut tables) {
        comm.all_reduce(own, joined, &ReduceOp::Sum).map_err(failed)?;
    }
    nccl::group_end().map_err(failed)?;

    gpus.iter()
        .zip(&tables)
        .map(|(gpu, (joined, _))| Ok(shards::join(gpu, joined, ranks)?))
        .collect()
}

fn run() -> Result<()> {
    // SAFETY: this loads NCCL, whose initialisers are sound to run. cudarc would panic without it.
    if !unsafe { nccl::sys::is_culib_present() } {
        return Err("cannot load libnccl.so; install NCCL, and if it has only libnccl.so.2, \
                    put a link named libnccl.so in a folder of LD_LIBRARY_PATH"
            .into());
    }
    // The first also shows that there is a driver, which cudarc takes for granted.
    let mut gpus = vec![Cuda::new(0)?];
    for ordinal in 1..CudaContext::device_count()? as usize {
        gpus.push(Cuda::new(ordinal)?);
    }
    let streams = gpus.iter().map(|gpu| gpu.stream().clone()).collect();
    let comms = Comm::from_devices(streams).map_err(failed)?;
    println!("{} rank(s); the first is on {}.", gpus.len(), gpus[0].name());

    // Every partial sum is exact in f32, and the total is too large for f16.
    let ramps: Vec<f32> = (0..1 << 20).map(|index| (index % 8 - 2) as f32).collect();
    let cases = [
        ("2^20 values", &ramps[..], 1_572_864.0, Some([-2.0, 5.0])),
        ("a NaN", &[4.0, f32::NAN, 9.0], f32::NAN, Some([f32::NAN; 2])),
        ("a negative zero", &[-0.0, -5.0], -5.0, Some([-5.0, -0.0])),
        ("nothing", &[], 0.0, None),
    ];
    for (name, values, sum, range) in cases {
        let values: Vec<f16> = values.iter().copied().map(f16::from_f32).collect();
        let (found, expected) = (summarise(&gpus, &comms, &values)?, Summary { sum, range });
        if found.iter().any(|found| *found != expected) {
            return Err(format!("{name}: the ranks have {found:?}, not {expected:?}").into());
        }
        println!("{name:>15}: {:?}, as expected", found[0]);
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
