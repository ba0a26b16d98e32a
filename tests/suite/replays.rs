//! A replay does what its closure would, whether or not a graph has taken the closure's place.

use std::any::type_name;
use std::mem::swap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tilex::{DataError, Device, Error, Recording, Result, RowMajor, Tensor, random};

use crate::faster_ways::baked;

on_every_device!(
    the_third_replay_is_a_graph_that_sees_new_data,
    calls_of_several_launches_are_replayed,
    products_of_fixed_weights_see_what_the_launch_ahead_wrote,
    a_changed_state_is_recorded_anew,
    a_closure_whose_calls_change_is_always_run,
    a_closure_that_waits_or_allocates_is_always_run,
    calls_from_another_thread_or_recording_are_not_lost,
    bad_data_in_a_replay_is_reported_once,
    a_recording_outlives_an_error_and_a_panic,
);

type Vector<D, T = i32> = Tensor<D, T, RowMajor<(usize,)>>;

fn has_graphs<D>() -> bool {
    type_name::<D>().ends_with("Cuda")
}

fn replay<D: Device, S>(recording: &mut Recording<D, S>, times: usize) -> Result<()> {
    (0..times).try_for_each(|_| recording.replay())
}

fn add<D: Device>(dev: &D, x: &mut Vector<D>, step: i32) -> Result<()> {
    dev.map(x, |x| x.set(x.get() + step))
}

fn the_third_replay_is_a_graph_that_sees_new_data<D: Device>(dev: &D) -> Result<()> {
    let (runs, weights) = (AtomicUsize::new(0), dev.tensor(&[1, 10], (2,))?);
    let state = (dev.tensor(&[1, 2], (2,))?, dev.tensor(&[0_i64], ())?);
    let mut step = dev.record(state, |dev, (x, total)| {
        runs.fetch_add(1, SeqCst);
        add(dev, x, 1)?;
        dev.map_axes((&*x, &weights, total), [0], |(x, w, y)| y.set(y.get() + (x * w).sum()))
    });
    for (replays, total) in [(1, 32), (2, 75), (3, 129), (4, 194)] {
        step.replay()?;
        assert_eq!(dev.read(&step.state().1)?, [total]);
        assert_eq!(step.is_graph(), has_graphs::<D>() && replays > 2);
    }
    step.write(|(x, _)| x, &[-1, 99])?;
    step.replay()?;
    assert_eq!(runs.load(SeqCst), if has_graphs::<D>() { 2 } else { 5 });
    assert_eq!(dev.read(&step.into_state().1)?, [1194]);
    Ok(())
}

fn calls_of_several_launches_are_replayed<D: Device>(dev: &D) -> Result<()> {
    type State<D> = (Vector<D, u64>, Vector<D, f32>, Vector<D, f32>);
    let offsets = dev.tensor(&[0_u32, 700, 700, 3000], (4,))?;
    let calls = |dev: &D, (seed, x, sums): &mut State<D>| {
        dev.map(&mut *seed, |seed| seed.set(seed.get() + 1))?;
        dev.map((&*seed, tilex::indices((3000,)), &mut *x), |(seed, i, x)| {
            x.set(random::uniform(seed, i))
        })?;
        dev.map_axes(x.view_mut().ragged(&offsets)?, [1], |x| x.set(x.get().softmax()))?;
        dev.map((&*x, tilex::indices((3000,)), sums.table_mut()), |(x, i, y)| y.add(i % 5, x))
    };
    let new = || {
        Ok::<_, Error>((dev.zero_tensor((1,))?, dev.zero_tensor((3000,))?, dev.zero_tensor((5,))?))
    };
    let (mut plain, mut recording) = (new()?, dev.record(new()?, calls));
    (0..4).try_for_each(|_| calls(dev, &mut plain))?;
    replay(&mut recording, 4)?;
    assert_eq!(recording.is_graph(), has_graphs::<D>());
    assert_eq!(dev.read(&recording.state().2)?, dev.read(&plain.2)?);
    assert!((dev.map_reduce(&plain.2, |x| x.sum())? - 8.0).abs() < 1e-4);
    Ok(())
}

/// In a graph, a product starts to load its weights while the launch ahead still writes its other operands.
fn products_of_fixed_weights_see_what_the_launch_ahead_wrote<D: Device>(dev: &D) -> Result<()> {
    for (vectors, rows, len) in [(1, 37, 1001), (1, 64, 2048), (4, 512, 512), (8, 2048, 2048)] {
        let rows = rows.min(4 * crate::reuse::rows());
        let weights = Vec::from_iter((0..rows * len).map(|at| (at % 7 + at % 11) as i8 - 8));
        let matrix = dev.tensor(&weights, baked([1, rows, len])?)?;
        let x = dev.zero_tensor::<f32, _>(baked([vectors, 1, len])?)?;
        let y = dev.zero_tensor::<f32, _>(baked([vectors, rows, 1])?)?;
        let mut step = dev.record((x, y), |dev, (x, y)| {
            dev.map(&mut *x, |x| x.set(x.get() + 1.0))?;
            dev.map_axes((&matrix, &*x, &mut *y), [2], |(w, x, y)| {
                y.set((w.to::<f32>() * x).sum())
            })?;
            // Here the output is also needed before the first product.
            dev.map_axes((&matrix, &*x, y), [2], |(w, x, y)| {
                y.set(y.get() + (w.to::<f32>() * x).maximum(y.get()).min())
            })
        });
        replay(&mut step, 5)?;
        assert_eq!(step.is_graph(), has_graphs::<D>());
        let expected = weights.chunks(len).map(|row| {
            let products = row.iter().map(|&w| 5 * i32::from(w));
            let sum: i32 = products.clone().sum();
            (sum + products.min().unwrap().max(sum)) as f32
        });
        assert_eq!(dev.read(&step.state().1)?, Vec::from_iter(expected).repeat(vectors));
    }
    Ok(())
}

fn a_changed_state_is_recorded_anew<D: Device>(dev: &D) -> Result<()> {
    let mut step = dev.record((dev.zero_tensor((1,))?, 1), |dev, (x, step)| add(dev, x, *step));
    replay(&mut step, 4)?;
    let (old, _) = std::mem::replace(step.state_mut(), (dev.zero_tensor((2,))?, 100));
    replay(&mut step, 4)?;
    assert_eq!(step.is_graph(), has_graphs::<D>());
    assert_eq!((dev.read(&old)?, dev.read(&step.state().0)?), (vec![4], vec![400, 400]));
    Ok(())
}

fn a_closure_whose_calls_change_is_always_run<D: Device>(dev: &D) -> Result<()> {
    let mut counting = dev.record((dev.zero_tensor((1,))?, 0), |dev, (x, count)| {
        *count += 1;
        add(dev, x, *count)
    });
    replay(&mut counting, 5)?;
    assert_eq!(dev.read(&counting.state().0)?, [15]);

    let pair = (dev.tensor(&[1], (1,))?, dev.tensor(&[0], (1,))?);
    let mut swapping = dev.record(pair, |dev, (now, next)| {
        dev.map((&*now, &mut *next), |(now, next)| next.set(now * 2))?;
        swap(now, next);
        Ok(())
    });
    replay(&mut swapping, 5)?;
    assert_eq!(dev.read(&swapping.state().0)?, [32]);
    Ok(())
}

fn a_closure_that_waits_or_allocates_is_always_run<D: Device>(dev: &D) -> Result<()> {
    let mut waiting = dev.record((dev.zero_tensor((1,))?, 0), |dev, (x, seen)| {
        add(dev, x, 1)?;
        dev.map_reduce(&*x, |x| x.max()).map(|most| *seen = most)
    });
    replay(&mut waiting, 5)?;
    assert_eq!(waiting.state().1, 5);

    let mut allocating = dev
        .record(Vec::new(), |dev, buffers| dev.zeros::<u8>(1).map(|buffer| buffers.push(buffer)));
    replay(&mut allocating, 5)?;
    assert_eq!(allocating.state().len(), 5);
    Ok(())
}

fn calls_from_another_thread_or_recording_are_not_lost<D: Device>(dev: &D) -> Result<()> {
    let mut spawning = dev.record(dev.zero_tensor((1,))?, |dev, x| {
        add(dev, x, 1)?;
        std::thread::scope(|scope| scope.spawn(|| add(dev, x, 10)).join().unwrap())
    });
    replay(&mut spawning, 5)?;
    assert_eq!(dev.read(spawning.state())?, [55]);

    let mut outer = dev.record(spawning, |_, inner| inner.replay());
    replay(&mut outer, 5)?;
    assert_eq!(dev.read(outer.state().state())?, [110]);

    let mut graph = dev.record(dev.zero_tensor((1,))?, |dev, x| add(dev, x, 1));
    replay(&mut graph, 3)?;
    let mut outer = dev.record(graph, |_, inner| inner.replay());
    replay(&mut outer, 5)?;
    assert_eq!(dev.read(outer.state().state())?, [8]);
    Ok(())
}

fn bad_data_in_a_replay_is_reported_once<D: Device>(dev: &D) -> Result<()> {
    let next = dev.tensor(&[1, 2, 3, 9], (4,))?;
    let mut walk = dev.record(dev.tensor(&[0], (1,))?, |dev, place| {
        dev.map((next.table(), place), |(next, place)| place.set(next.at(place.get())))
    });
    replay(&mut walk, 4)?;
    let error = walk.replay().and_then(|()| dev.synchronize()).unwrap_err();
    assert!(matches!(error, Error::Data(DataError::Coordinate { coordinate: 9, .. })), "{error}");
    walk.replay()?;
    assert_eq!(dev.read(walk.state())?, [1]);
    Ok(())
}

fn a_recording_outlives_an_error_and_a_panic<D: Device>(dev: &D) -> Result<()> {
    let [fails, panics] = [true, true].map(AtomicBool::new);
    let mut step = dev.record(dev.zero_tensor((1,))?, |dev, x| {
        add(dev, x, 1)?;
        assert!(!panics.swap(false, SeqCst), "as the test wants");
        if fails.load(SeqCst) { dev.map(x, |_| ()) } else { Ok(()) }
    });
    assert!(catch_unwind(AssertUnwindSafe(|| step.replay())).is_err());
    assert!((0..3).all(|_| matches!(step.replay(), Err(Error::Call(_)))));
    fails.store(false, SeqCst);
    replay(&mut step, 3)?;
    assert_eq!((dev.read(step.state())?, step.is_graph()), (vec![7], has_graphs::<D>()));
    Ok(())
}
