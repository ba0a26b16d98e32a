//! A warm call leaves the heap alone.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;

use tilex::{Const, Cuda, Device, bf16};

use crate::{Outcome, State};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn a_warm_rms_norm_allocates_nothing(driver: &State) -> Outcome {
    let (gpu, shape) = (Cuda::new(0)?, (512, Const::<4096>));
    let (x, mut y) = (gpu.zero_tensor::<bf16, _>(shape)?, gpu.zero_tensor::<bf16, _>(shape)?);
    let weight = gpu.zero_tensor::<bf16, _>((Const::<4096>,))?;
    let mut allocations = |epsilon: f32| -> tilex::Result<usize> {
        let before = ALLOCATIONS.get();
        gpu.map_axes((&x, &weight, &mut y), [1], |(x, weight, y)| {
            y.set(x * ((x * x).mean() + epsilon).rsqrt() * weight);
        })?;
        Ok(ALLOCATIONS.get() - before)
    };
    assert!(allocations(1e-6)? > 0, "the first call writes a kernel");
    assert_eq!([allocations(1e-6)?, allocations(1e-5)?, allocations(0.0)?], [0; 3]);
    assert_eq!((driver.modules.load(SeqCst), driver.running.load(SeqCst)), (2, 4));
    Ok(())
}

on_the_mock!(a_warm_rms_norm_allocates_nothing);
