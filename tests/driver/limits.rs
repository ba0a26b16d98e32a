//! `Cuda` counts on nothing that CUDA does not promise.

use std::sync::atomic::Ordering::SeqCst;

use tilex::{Cuda, Device};

use crate::{Outcome, State};

on_the_mock!(the_host_may_free_what_it_has_sent, clusters_are_as_large_as_the_driver_allows);

fn the_host_may_free_what_it_has_sent(driver: &State) -> Outcome {
    let gpu = Cuda::new(0)?;
    let mut x = gpu.tensor(&[1.0_f32; 4], (4,))?;
    assert_eq!(driver.copying.load(SeqCst), 0, "after `upload`");
    gpu.write(&mut x, &[2.0; 4])?;
    assert_eq!(driver.copying.load(SeqCst), 0, "after `write`");
    Ok(())
}

fn clusters_are_as_large_as_the_driver_allows(driver: &State) -> Outcome {
    for (limit, blocks) in [(16, 8), (8, 8), (6, 4), (2, 1), (1, 1)] {
        driver.cluster_limit.store(limit, SeqCst);
        let gpu = Cuda::new(0)?;
        let mut x = gpu.zero_tensor::<f32, _>((1, 152_064))?;
        gpu.map_axes(&mut x, [1], |x| x.set(x.get().softmax()))?;
        assert_eq!(driver.cluster.load(SeqCst), blocks, "with a limit of {limit}");
    }
    Ok(())
}
