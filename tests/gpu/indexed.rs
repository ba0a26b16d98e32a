//! Calls whose addresses come from data, captured once and replayed on other data.

use tilex::{Cuda, DataError, Device, Error};

use crate::graphs::capture;
use crate::{Outcome, own_process};

const LEN: usize = 1 << 20;

#[test]
#[ignore = "needs a GPU"]
fn a_graph_follows_new_offsets_and_coordinates_and_reports_bad_ones() -> Outcome {
    let _alone = own_process();
    let gpu = Cuda::new(0)?;
    let (mut ids, mut offsets) =
        (gpu.zero_tensor::<i32, _>((LEN,))?, gpu.zero_tensor::<u32, _>((4,))?);
    let weights = gpu.tensor(&[1.0_f32, 2.0, 4.0], (3,))?;
    let (mut sums, mut counts) =
        (gpu.zero_tensor::<f32, _>((3,))?, gpu.zero_tensor::<u32, _>((3,))?);
    let graph = capture(&gpu, || {
        gpu.map(&mut counts, |count| count.set(0))?;
        let operands =
            (ids.view().ragged(&offsets)?, weights.table(), &mut sums, counts.table_mut());
        gpu.map_axes(operands, [1], |(id, weights, sum, counts)| {
            sum.set(weights.at(id).sum());
            counts.add(id, 1);
        })
    })?;

    let len = LEN as u32;
    for (id, ends) in [(1, [0, 5, 5, len]), (3, [0, 1, 2, 3]), (2, [7, len - 9, len - 1, len])] {
        gpu.write(&mut ids, &vec![id; LEN])?;
        gpu.write(&mut offsets, &ends)?;
        graph.launch()?;
        if id == 3 {
            let found = gpu.synchronize();
            let is_named = matches!(
                found,
                Err(Error::Data(DataError::Coordinate { coordinate: 3, extent: 3, .. }))
            );
            assert!(is_named, "{found:?}");
            continue;
        }
        let expected = ends.windows(2).map(|row| ((row[1] - row[0]) << id) as f32);
        assert_eq!(gpu.read(&sums)?, Vec::from_iter(expected));
        assert_eq!(
            gpu.read(&counts)?,
            [0, 1, 2].map(|bin| if bin == id { ends[3] - ends[0] } else { 0 })
        );
    }
    Ok(())
}
