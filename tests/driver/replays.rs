//! What a recording's graph keeps, and when it gives way to its closure.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;

use tilex::interop::cudarc_019::CudaExt;
use tilex::interop::cudarc_019::cudarc::driver::DevicePtr;
use tilex::{Const, Cuda, Device, Recording, RowMajor, Tensor, ViewMut, op};

use crate::mock::state::{ACTIVE, State};
use crate::{Outcome, negate, set_capture};

on_the_mock!(
    a_graph_keeps_its_buffers_and_kernels_until_it_has_run,
    memory_that_a_graph_could_not_keep_or_order_gets_none,
    after_a_loan_to_another_stream_the_closure_borrows_again,
    a_closure_that_lends_a_buffer_is_always_run,
    a_capture_of_the_users_gets_the_calls,
    a_graph_that_cannot_be_made_runs_nothing,
    each_launch_of_a_graph_but_the_last_lets_the_next_start_early,
    a_graph_loads_early_only_what_none_of_its_launches_writes,
);

/// Which of the next replays are graphs.
fn graphs<const N: usize, S>(recording: &mut Recording<Cuda, S>) -> [bool; N] {
    [(); N].map(|()| recording.replay().map(|()| recording.is_graph()).unwrap())
}

fn a_graph_keeps_its_buffers_and_kernels_until_it_has_run(driver: &State) -> Outcome {
    let live = || [&driver.buffers, &driver.modules, &driver.graphs].map(|each| each.load(SeqCst));
    let gpu = Cuda::new(0)?;
    let shared = Mutex::new(Some(gpu.upload(&[1.0_f32])?));
    let mut step = gpu
        .record((), |gpu, ()| negate(gpu, shared.lock().unwrap().as_mut().expect("it is there")));
    assert_eq!(graphs(&mut step), [false, false, true]);
    let before = live();
    drop(shared.lock().unwrap().take());
    assert_eq!((graphs(&mut step), live()), ([true], before));
    drop(step);
    assert_eq!(driver.running.load(SeqCst), 0);
    drop(gpu);
    assert_eq!(live(), [0; 3]);
    Ok(())
}

fn memory_that_a_graph_could_not_keep_or_order_gets_none(_: &State) -> Outcome {
    let (gpu, other) = (Cuda::new(0)?, Cuda::new(0)?);
    let mut of_other = gpu.record(other.upload(&[1.0_f32])?, negate);
    assert_eq!(graphs(&mut of_other), [false; 3]);
    assert_eq!(gpu.download(of_other.state())?, [-1.0]);

    let mut of_cudarc = gpu.record(gpu.stream().clone_htod(&[1.0_f32])?, |gpu, x| {
        gpu.transform_in_place(op::Neg, ViewMut::new(x, RowMajor::new((1,)))?)
    });
    assert_eq!(graphs(&mut of_cudarc), [false; 3]);
    Ok(())
}

fn after_a_loan_to_another_stream_the_closure_borrows_again(_: &State) -> Outcome {
    let (gpu, other) = (Cuda::new(0)?, Cuda::new(0)?);
    let mut step = gpu.record(gpu.upload(&[1.0_f32])?, negate);
    assert_eq!(graphs(&mut step), [false, false, true]);
    assert_eq!(other.download(step.state())?, [-1.0]);
    assert_eq!(graphs(&mut step), [false, false, true]);
    drop(step.state().device_ptr(other.stream()));
    assert_eq!(graphs(&mut step), [false, false, true]);
    drop(step.state().device_ptr(gpu.stream()));
    assert_eq!(graphs(&mut step), [true]);
    assert_eq!(gpu.download(step.state())?, [1.0]);
    Ok(())
}

fn a_closure_that_lends_a_buffer_is_always_run(_: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let mut step = gpu.record(gpu.upload(&[1.0_f32])?, |gpu, x| {
        gpu.stream().memcpy_htod(&[5.0_f32], x).unwrap();
        negate(gpu, x)
    });
    assert_eq!(graphs(&mut step), [false; 4]);
    assert_eq!(gpu.download(step.state())?, [-5.0]);
    Ok(())
}

fn a_capture_of_the_users_gets_the_calls(driver: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let mut step = gpu.record(gpu.upload(&[1.0_f32])?, negate);
    assert_eq!(graphs(&mut step), [false, false, true]);
    set_capture(driver, &gpu, ACTIVE);
    assert_eq!(graphs(&mut step), [false; 3]);
    set_capture(driver, &gpu, 0);
    assert_eq!(gpu.download(step.state())?, [-1.0]);
    Ok(())
}

fn a_graph_that_cannot_be_made_runs_nothing(driver: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let mut step = gpu.record(gpu.upload(&[1.0_f32])?, negate);
    assert_eq!(graphs(&mut step), [false; 2]);
    driver.instantiate_result.store(2, SeqCst);
    assert_eq!(step.replay().unwrap_err().driver_code(), Some(2));
    assert_eq!(gpu.download(step.state())?, [1.0]);
    driver.instantiate_result.store(0, SeqCst);
    assert_eq!(graphs(&mut step), [true]);
    assert_eq!(gpu.download(step.state())?, [-1.0]);
    Ok(())
}

fn each_launch_of_a_graph_but_the_last_lets_the_next_start_early(driver: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let mut step =
        gpu.record(gpu.upload(&[1.0_f32])?, |gpu, x| (0..3).try_for_each(|_| negate(gpu, x)));
    assert_eq!((graphs(&mut step), driver.leading.load(SeqCst)), ([false; 2], 0));
    assert_eq!((graphs(&mut step), driver.leading.load(SeqCst)), ([true], 2));
    assert_eq!(gpu.download(step.state())?, [-1.0]);
    step.state_mut();
    assert_eq!((graphs(&mut step), gpu.kernel_count()), ([false, false, true], 2));
    Ok(())
}

fn a_graph_loads_early_only_what_none_of_its_launches_writes(driver: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let shape = (Const::<4>, Const::<1024>);
    // Whether the matrix is negated before its rows are summed, and whether after.
    for (before, after) in [(false, false), (true, false), (false, true)] {
        let state =
            (gpu.tensor(&[1.0_f32; 4096], shape)?, gpu.zero_tensor::<f32, _>((Const::<4>,))?);
        let mut step = gpu.record(state, |gpu, (matrix, sums)| {
            let negate_if = |holds: bool, matrix: &mut Tensor<Cuda, f32, _>| match holds {
                true => gpu.transform_in_place(op::Neg, matrix.view_mut()),
                false => Ok(()),
            };
            negate_if(before, matrix)?;
            gpu.map_axes((&*matrix, sums), [1], |(x, y)| y.set(x.sum()))?;
            negate_if(after, matrix)
        });
        assert_eq!(graphs(&mut step), [false, false, true]);
        assert_eq!(driver.early_loads.load(SeqCst), if before || after { 0 } else { 1024 });
        assert_eq!(gpu.read(&step.state().1)?, [if before { -1024.0 } else { 1024.0 }; 4]);
    }
    Ok(())
}
