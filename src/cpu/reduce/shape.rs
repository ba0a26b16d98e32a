//! Picks the loops of a reduction's block.

use crate::cpu::space::{Loop, Order, Space};

/// With fewer elements than this, a block's overhead outweighs reading it in memory order.
const MIN_ROWS_BLOCK: usize = 128;
/// Columns take at least this many rows at a time, to spread the cost of updating the totals.
const MIN_ROWS: usize = 4;

/// A block, as a matrix of kept by reduced elements.
pub struct Shape {
    pub kept: Order,
    /// Only the last can be cut short, and then it is the slowest loop of the block.
    pub reduced: Order,
    /// Whether each row becomes one result. Otherwise each column does.
    pub by_rows: bool,
}

/// Adds `candidates` to `group` while it has at most `limit` elements, cutting the last to a power of two.
fn fill(
    loops: &mut [Loop],
    group: &mut Order,
    candidates: impl IntoIterator<Item = usize>,
    limit: usize,
) -> usize {
    let mut len: usize = group.iter().map(|&index| loops[index].chunk).product();
    for index in candidates {
        let room = limit / len;
        if room < 2 {
            break;
        }
        let each = &mut loops[index];
        each.chunk = if each.extent <= room { each.extent } else { 1 << room.ilog2() };
        len *= each.chunk;
        group.push(index);
    }
    len
}

/// The one reduced loop that a block of an arg reduction has, so that positions in it are evenly
/// spaced: the fastest that fills a block well, or else the longest.
fn position_loop(loops: &[Loop]) -> Option<usize> {
    let results: usize =
        loops.iter().filter(|each| !each.reduced).map(|each| each.extent).product();
    let reduced = (0..loops.len()).filter(|&index| loops[index].reduced);
    reduced
        .rev()
        .max_by_key(|&index| loops[index].extent.saturating_mul(results).min(MIN_ROWS_BLOCK))
}

impl Shape {
    /// Sets the chunks of a block of at most `capacity` elements, `max_kept` of them kept.
    pub fn choose(space: &mut Space, capacity: usize, max_kept: usize, positions: bool) -> Shape {
        let only = position_loop(&space.loops).filter(|_| positions);
        let usable =
            |&index: &usize| !space.loops[index].reduced || !positions || only == Some(index);
        let (reduced, kept): (Order, Order) =
            (0..space.loops.len()).filter(usable).partition(|&index| space.loops[index].reduced);
        let leading = |group: &Order, other: &Order| {
            group.partition_point(|index| other.first().is_none_or(|first| index < first))
        };
        let (leading_reduced, leading_kept) = (leading(&reduced, &kept), leading(&kept, &reduced));
        let (mut down, mut across) = (Order::new(), Order::new());
        let loops = &mut space.loops[..];

        let mut by_rows = leading_reduced > 0;
        if by_rows {
            let len =
                fill(loops, &mut across, reduced[..leading_reduced].iter().copied(), capacity);
            let rows = fill(loops, &mut down, kept.iter().copied(), max_kept.min(capacity / len));
            by_rows = rows * len >= MIN_ROWS_BLOCK || leading_reduced == reduced.len();
        }
        if by_rows {
            return Shape { kept: down, reduced: across, by_rows };
        }

        loops.iter_mut().for_each(|each| each.chunk = 1);
        let (mut down, mut across) = (Order::new(), Order::new());
        let (near, far) = kept.split_at(leading_kept);
        let max_kept = max_kept.min(capacity / MIN_ROWS);
        let len = fill(loops, &mut across, near.iter().copied(), max_kept);
        let rows = fill(loops, &mut down, reduced, capacity / len);
        fill(loops, &mut across, far.iter().copied(), max_kept.min(capacity / rows));
        Shape { kept: across, reduced: down, by_rows }
    }

    /// The block's loops, the fastest first.
    pub fn order(&self) -> Order {
        let groups =
            if self.by_rows { [&self.reduced, &self.kept] } else { [&self.kept, &self.reduced] };
        groups.into_iter().flatten().copied().collect()
    }
}
