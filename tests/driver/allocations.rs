//! A warm call leaves the heap alone.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;

use tilex::{Const, Cuda, Device, Value, bf16, indices, random};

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

fn warm_tables_and_ragged_rows_allocate_nothing(_: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let (ids, offsets) = (gpu.zero_tensor::<u32, _>((50,))?, gpu.tensor(&[0_u32, 9, 40], (3,))?);
    let (table, mut sums) = (gpu.zero_tensor::<f32, _>((7, 2))?, gpu.zero_tensor::<f32, _>((2,))?);
    let mut counts = gpu.zero_tensor::<u32, _>((7,))?;
    let mut allocations = |seed: u64| -> tilex::Result<usize> {
        let before = ALLOCATIONS.get();
        gpu.map_axes(
            (ids.view().ragged(&offsets)?, table.table(), &mut sums),
            [1],
            |(id, table, y)| y.set(table.at((id, Value::position(0))).sum()),
        )?;
        gpu.map((indices((50,)), counts.table_mut()), |(i, counts)| {
            counts.add(random::bits(seed, i) % 7, i)
        })?;
        Ok(ALLOCATIONS.get() - before)
    };
    assert!(allocations(1)? > 0, "the first calls write kernels");
    assert_eq!([allocations(1)?, allocations(2)?], [0; 2]);
    Ok(())
}

on_the_mock!(a_warm_rms_norm_allocates_nothing, warm_tables_and_ragged_rows_allocate_nothing);
