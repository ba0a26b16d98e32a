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
    captured_calls_share_one_workspace,
    a_captured_call_that_needs_more_gets_a_larger_workspace,
    a_workspace_has_no_room_to_spare_where_memory_is_short,
    a_call_or_a_wait_frees_the_workspace_of_a_destroyed_graph,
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
        self.run_on(self.results.len() / 2)
    }

    fn capture(&mut self, driver: &State, rows: usize) -> tilex::Result<()> {
        set_capture(driver, &self.gpu, ACTIVE);
        let outcome = self.run_on(rows);
        set_capture(driver, &self.gpu, 0);
        outcome
    }

    fn run_on(&mut self, rows: usize) -> tilex::Result<()> {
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
    call.capture(driver, MANY_ROWS)?;
    assert_eq!(live(&call.gpu)?, before + 1);
    destroy_the_graph()?;
    assert_eq!(live(&call.gpu)?, before);
    Ok(())
}

fn destroy_the_graph() -> Outcome {
    // SAFETY: it is the mock's graph, which nothing replays.
    Ok(unsafe { cuGraphDestroy(without_provenance_mut(GRAPH)) }.result()?)
}

fn captured_calls_share_one_workspace(driver: &State) -> Outcome {
    let mut call = Call::new(MANY_ROWS)?;
    let before = driver.buffers.load(SeqCst);
    for _graph in 0..2 {
        for _call in 0..2 {
            call.capture(driver, MANY_ROWS)?;
            assert_eq!(driver.buffers.load(SeqCst), before + 1);
        }
        destroy_the_graph()?;
    }
    Ok(())
}

fn a_captured_call_that_needs_more_gets_a_larger_workspace(driver: &State) -> Outcome {
    let rows = MANY_ROWS * 5 / 4;
    let mut call = Call::new(rows)?;
    let before = driver.buffers.load(SeqCst);
    // The second has room to spare.
    for (rows, workspaces) in [(MANY_ROWS, 1), (MANY_ROWS * 9 / 8, 2), (rows, 2)] {
        call.capture(driver, rows)?;
        assert_eq!(driver.buffers.load(SeqCst), before + workspaces, "{rows} rows");
    }
    destroy_the_graph()
}

fn a_workspace_has_no_room_to_spare_where_memory_is_short(driver: &State) -> Outcome {
    let rows = MANY_ROWS * 9 / 8;
    let mut call = Call::new(rows)?;
    let before = driver.buffers.load(SeqCst);
    driver.allocation_limit.store(2 * size_of::<f64>() * MANY_ROWS * 5 / 4, SeqCst);
    call.capture(driver, MANY_ROWS)?;
    call.capture(driver, rows)?;
    assert_eq!(driver.buffers.load(SeqCst), before + 2);
    destroy_the_graph()
}

fn a_call_or_a_wait_frees_the_workspace_of_a_destroyed_graph(driver: &State) -> Outcome {
    let mut call = Call::new(MANY_ROWS)?;
    let before = driver.buffers.load(SeqCst);
    for waits in [false, true] {
        call.capture(driver, MANY_ROWS)?;
        destroy_the_graph()?;
        if waits { call.gpu.synchronize() } else { call.run_on(1) }?;
        assert_eq!(driver.buffers.load(SeqCst), before, "waits: {waits}");
    }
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
