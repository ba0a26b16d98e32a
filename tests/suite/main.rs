//! The tests that every back end must pass. Each runs as `cpu::name`, `gpu::name`, `gpu_sm_75::name` and `gpu_sm_80::name`.
//!
//! ```text
//! cargo test --test suite                                       # the CPU
//! cargo test --release --test suite -- --ignored --skip huge    # the GPU, which must be there
//! cargo test --release --test suite -- --ignored huge::cpu      # needs about 9 GB; or huge::gpu
//! ```
//!
//! `TILEX_CASES` and `TILEX_SEED` set the number of cases in each property test, and its first seed.
#![cfg(feature = "std")]

/// Makes a test on each device of each `fn name<D: Device>(&D) -> tilex::Result<()>`.
macro_rules! on_every_device {
    (ignore = $reason:literal: $($name:ident),* $(,)?) => {
        on_every_device!(@ #[ignore = $reason] #[ignore = "needs a GPU, and gigabytes"] $($name)*);
    };
    ($($name:ident),* $(,)?) => {
        on_every_device!(@ #[cfg(test)] #[ignore = "needs a GPU"] $($name)*);
    };
    (@ #[$on_cpu:meta] #[$on_gpu:meta] $($name:ident)*) => {
        on_every_device!(@ cpu, tilex::Cpu::new(), #[$on_cpu] $($name)*);
        #[cfg(feature = "cuda")]
        on_every_device!(@ gpu, tilex::Cuda::new(0)?, #[$on_gpu] $($name)*);
        #[cfg(feature = "cuda")]
        on_every_device!(@ gpu_sm_75, tilex::Cuda::emulating_sm_75(0)?, #[$on_gpu] $($name)*);
        #[cfg(feature = "cuda")]
        on_every_device!(@ gpu_sm_80, tilex::Cuda::emulating_sm_80(0)?, #[$on_gpu] $($name)*);
    };
    (@ $module:ident, $device:expr, #[$attribute:meta] $($name:ident)*) => {
        mod $module {$(
            #[test]
            #[$attribute]
            fn $name() -> tilex::Result<()> {
                super::$name(&$device)
            }
        )*}
    };
}

#[path = "../../examples/conformance/harness/mod.rs"]
mod harness;

mod calls;
mod plain_loop;
mod random_layout;
mod random_shape;
mod random_tree;

mod composites;
mod conformance;
mod formulas;
mod functions;
mod half_skeletons;
mod huge;
mod layouts;
mod long_integers;
mod properties;
mod recording;
mod reductions;
mod row_skeletons;
mod skeletons;
mod small;
mod tensors;
mod transforms;
#[cfg(feature = "cuda")]
mod weights;
