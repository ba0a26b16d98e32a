//! Sorts that are prepared, captured once, and replayed on other data while the card is busy.

use tilex::Order::Descending;
use tilex::{Cuda, Device, Result, RowMajor, Tensor, indices, random};

use crate::graphs::capture;
use crate::{Outcome, own_process};

type Matrix<D, T> = Tensor<D, T, RowMajor<(usize, usize)>>;

fn top<D: Device>(device: &D, keys: &Matrix<D, u16>, places: &mut Matrix<D, u32>) -> Result<()> {
    device.argsort(keys, 1, Descending, places)
}

#[test]
#[ignore = "needs a GPU"]
fn a_prepared_sort_is_captured_and_repeats_on_a_busy_card() -> Outcome {
    let _alone = own_process();
    let (gpu, other) = (Cuda::new(0)?, Cuda::new(0)?);
    gpu.prepare_ranges([3..=3, 1..=1 << 20, 1..=1 << 20], |device, [lines, len, kept]| {
        top(
            device,
            &device.zero_tensor((lines, len))?,
            &mut device.zero_tensor((lines, kept.min(len)))?,
        )
    })?;
    let (prepared, mut busy) = (gpu.kernel_count(), other.zero_tensor::<u32, _>((1 << 26,))?);
    assert!(prepared <= 20, "{prepared} kernels");

    for [len, kept] in [[999, 999], [700_001, 50], [700_001, 30_000], [700_001, 700_001]] {
        let (mut keys, mut places) = (gpu.zero_tensor((3, len))?, gpu.zero_tensor((3, kept))?);
        let before = gpu.kernel_count();
        let graph = capture(&gpu, || top(&gpu, &keys, &mut places))?;
        assert_eq!(gpu.kernel_count(), before);
        for seed in [1, 2] {
            gpu.map((indices((3, len)), &mut keys), |(i, key)| key.set(random::bits(seed, i)))?;
            let order = |line: &[u16]| {
                let mut places = Vec::from_iter(0..len as u32);
                places.sort_by_key(|&place| !line[place as usize]);
                places.into_iter().take(kept)
            };
            let expected = Vec::from_iter(gpu.read(&keys)?.chunks(len).flat_map(order));
            for _ in 0..50 {
                gpu.map(&mut places, |place| place.set(0))?;
                other.map(&mut busy, |x| x.set(random::bits(0, x.get().to::<u64>())))?;
                graph.launch()?;
                assert!(gpu.read(&places)? == expected, "{kept} of {len}");
            }
        }
    }
    Ok(())
}
