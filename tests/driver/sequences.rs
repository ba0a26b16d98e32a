//! Calls of several launches, and the workspace in which those leave values for each other.

use std::ptr::without_provenance_mut;
use std::sync::atomic::Ordering::SeqCst;

use tilex::interop::cudarc_019::cudarc::driver::sys::cuGraphDestroy;
use tilex::{AnyLayout, Cuda, CudaBuffer, Device, Error, RowMajor, View, ViewMut};

use crate::mock::state::{ACTIVE, GRAPH, State};
use crate::{Outcome, negate, set_capture};

on_the_mock!(
    a_large_workspace_is_freed_after_its_call,
    a_call_that_cannot_have_its_workspace_writes_nothing,
    a_graph_keeps_its_workspace_until_it_is_destroyed,
    only_a_launch_that_its_call_follows_lets_the_next_start_early,
);

/// The most rows whose two f64 folds fit the 2 MiB that the scratch has for them.
const ROWS_THAT_FIT: usize = 1 << 17;
const MANY_ROWS: usize = ROWS_THAT_FIT + 1;
const UNWRITTEN: f32 = -1.0;

/// A call in which the two results of each row share two folds, which a first launch computes.
struct Call {
    gpu: Cuda,
    scores: CudaBuffer<f64>,
    values: CudaBuffer<f32>,
    results: CudaBuffer<f32>,
}

impl Call {
    fn new(rows: usize) -> tilex::Result<Self> {
        let gpu = Cuda::new(0)?;
        let scores = gpu.upload(&[3.0, 5.0].repeat(rows))?;
        let values = gpu.upload(&[1.0, 2.0, 3.0, 4.0].repeat(rows))?;
        let results = gpu.upload(&vec![UNWRITTEN; 2 * rows])?;
        Ok(Call { gpu, scores, values, results })
    }

    fn run(&mut self) -> tilex::Result<()> {
        let rows = self.results.len() / 2;
        let operands = (
            View::new(&self.scores, AnyLayout::new(&[rows, 2, 1], &[2, 1, 1], 0)?)?,
            View::new(&self.values, RowMajor::new((rows, 2, 2)))?,
            ViewMut::new(&mut self.results, RowMajor::new((rows, 2)))?,
        );
        self.gpu.map_axes(operands, [1], |(s, v, y)| {
            y.set(((s - s.min()).to::<f32>() * v).sum().to::<f64>() + s.max())
        })
    }

    fn has_left(&self, row: [f32; 2]) -> tilex::Result<bool> {
        Ok(self.gpu.download(&self.results)?.chunks(2).all(|found| found == row))
    }
}

fn a_large_workspace_is_freed_after_its_call(driver: &State) -> Outcome {
    for lacks_memory_pools in [0, 1] {
        driver.lacks_memory_pools.store(lacks_memory_pools, SeqCst);
        let mut call = Call::new(MANY_ROWS)?;
        let before = driver.buffers.load(SeqCst);
        call.run()?;
        assert_eq!(driver.buffers.load(SeqCst), before, "lacks pools: {lacks_memory_pools}");
        assert!(call.has_left([11.0, 13.0])?);
    }
    Ok(())
}

fn a_call_that_cannot_have_its_workspace_writes_nothing(driver: &State) -> Outcome {
    for lacks_memory_pools in [0, 1] {
        driver.lacks_memory_pools.store(lacks_memory_pools, SeqCst);
        driver.allocation_limit.store(0, SeqCst);
        let (mut large, mut fitting) = (Call::new(MANY_ROWS)?, Call::new(ROWS_THAT_FIT)?);
        driver.allocation_limit.store(1, SeqCst);
        let error = large.run().unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
        assert_eq!(driver.running.load(SeqCst), 0);
        assert!(large.has_left([UNWRITTEN; 2])?);
        fitting.run()?;
        assert!(fitting.has_left([11.0, 13.0])?);
    }
    Ok(())
}

fn a_graph_keeps_its_workspace_until_it_is_destroyed(driver: &State) -> Outcome {
    let mut call = Call::new(MANY_ROWS)?;
    // An allocation first frees all that has been let go.
    let live = |gpu: &Cuda| gpu.zeros::<u8>(0).map(|_| driver.buffers.load(SeqCst));
    let before = live(&call.gpu)?;
    set_capture(driver, &call.gpu, ACTIVE);
    call.run()?;
    set_capture(driver, &call.gpu, 0);
    assert_eq!(live(&call.gpu)?, before + 1);
    // SAFETY: it is the mock's graph, and is not used again.
    unsafe { cuGraphDestroy(without_provenance_mut(GRAPH)) }.result()?;
    assert_eq!(live(&call.gpu)?, before);
    Ok(())
}

fn only_a_launch_that_its_call_follows_lets_the_next_start_early(driver: &State) -> Outcome {
    let launches = || [&driver.running, &driver.leading].map(|count| count.load(SeqCst));
    let mut call = Call::new(100)?;
    call.run()?;
    assert_eq!(launches(), [2, 1]);
    negate(&call.gpu, &mut call.results)?;
    assert_eq!(launches(), [3, 1]);
    assert!(call.has_left([-11.0, -13.0])?);
    Ok(())
}
