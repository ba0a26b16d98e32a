//! What must hold of every launch. It is checked with the call's own numbers, of which its kernel knew nothing.

use super::access::{Access, Lanes, Pattern};
use super::bind::Grid;
use super::kernel::{Edge, Kernel, Packets, Rounds};
use super::numbers::{MAX_ARGUMENTS, Numbers};
use super::skeleton::Skeleton;
use super::target::{MAX_BLOCKS, TICKETS, TOTALS_BYTES};
use crate::plan::nest::count;
use crate::{Error, Result};

/// # Errors
/// If the call is too large for a launch.
///
/// # Panics
/// If the kernel does not suit the call, which is a fault of the planner's.
pub fn check(lanes: &Lanes<'_>, kernel: &Kernel, numbers: &Numbers, grid: &Grid) -> Result<()> {
    let (call, packets) = (lanes.call, &kernel.packets);
    if grid.blocks > MAX_BLOCKS {
        return Err(Error::TooLarge {
            elements: count(&call.loops).get as u64,
            blocks: grid.blocks as u64,
        });
    }
    let fills = |extent: i64, lanes: usize| extent % lanes as i64 == 0;
    let are_whole = fills(lanes.within.extent.get, packets.taps)
        && fills(lanes.abreast.extent.get, packets.results());
    let most_packets = match kernel.rounds {
        Rounds::One => packets.unroll as i64,
        Rounds::Many { per_flush: None, .. } => call.packets_per_flush(packets).unwrap_or(i64::MAX),
        Rounds::Many { .. } => i64::MAX,
    };
    let invariants = [
        (grid.packets_per_thread <= most_packets, "a thread has room for its packets"),
        (*numbers == kernel.numbers, "its baked numbers are the call's"),
        (numbers.argument_count <= MAX_ARGUMENTS, "its arguments fit"),
        (grid.blocks >= 1 && grid.blocks % grid.cluster == 0, "its grid is whole clusters"),
        (grid.cluster <= call.target.cluster, "its clusters fit"),
        ((1..=kernel.max_threads).contains(&grid.geometry.threads.get), "its threads fit"),
        (grid.shared_bytes <= call.target.shared_bytes, "its shared memory fits"),
        (grid.tickets <= TICKETS, "its tickets fit"),
        (grid.scratch_cells * kernel.cell_bytes <= TOTALS_BYTES, "its totals fit the scratch"),
        // A box stores the loose ends of its runs apart.
        (
            are_whole || packets.edge != Edge::None || kernel.skeleton == Skeleton::StagedTransform,
            "its packets are whole",
        ),
        (
            kernel.accesses.iter().all(|access| is_aligned(lanes, packets, access)),
            "its packets are aligned",
        ),
    ];
    for (holds, invariant) in invariants {
        assert!(
            holds,
            "tilex planned a {:?} kernel of which it is false that {invariant}",
            kernel.skeleton
        );
    }
    Ok(())
}

fn is_aligned(lanes: &Lanes<'_>, packets: &Packets, access: &Access) -> bool {
    let (call, port) = (lanes.call, access.operand);
    let direction = match access.pattern {
        _ if call.is_table(port) => return true,
        Pattern::Any if lanes.step(port, packets) != Some((1, 0)) => return true,
        Pattern::Backward => -1,
        _ => 1,
    };
    // Each copy of a lead would need packets of its own.
    let has_one_lead = packets.early.is_none_or(|lead| call.port_copies(lead) == 1);
    has_one_lead
        && lanes
            .offsets(port, packets, direction)
            .all(|offset| offset.get % access.aligned as i64 == 0)
}
