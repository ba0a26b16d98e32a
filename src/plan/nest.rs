//! A job as one nest of loops over both sides, as few and as long as the layouts allow.

use arrayvec::ArrayVec;

use super::value::Value;
use super::{Job, recover};
use crate::layout::description::{Description, TileMap};

/// The most loops in a nest: axes, and the digits recovered from tiles.
pub const MAX_LOOPS: usize = 32;

/// The quantities that each loop advances by a stride of its own.
pub const CHANNELS: usize = 5;
/// The source's offset, in elements, less its tile's part.
pub const SOURCE: usize = 0;
/// The `k` of the source's tile.
pub const SOURCE_K: usize = 1;
/// The destination's offset, in elements, less its tile's part.
pub const DESTINATION: usize = 2;
/// The `k` of the destination's tile.
pub const DESTINATION_K: usize = 3;
/// The row-major position among the reduced axes; 0 except in arg reductions.
pub const POSITION: usize = 4;

pub type Loops = ArrayVec<Loop, MAX_LOOPS>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub extent: Value,
    pub strides: [Value; CHANNELS],
    pub reduced: bool,
}

/// The loops of a job, fastest in the source first.
///
/// No loop has extent 1, and a reduction of nothing has one reduced loop, of extent 0. Strides are
/// not negative in a reduction's source, nor in a transform's destination.
#[derive(Clone, Debug)]
pub struct Nest {
    pub loops: Loops,
    /// Each channel's value at the first iteration.
    pub start: [i64; CHANNELS],
    /// The tiles that are not affine: a side's offset adds its `expr` of the side's `k`.
    pub source_tile: Option<TileMap>,
    pub destination_tile: Option<TileMap>,
}

impl Loop {
    /// A loop of one iteration.
    pub const fn unit(reduced: bool) -> Self {
        Loop { extent: Value::ONE, strides: [Value::ZERO; CHANNELS], reduced }
    }

    pub fn stride(&self, channel: usize) -> i64 {
        self.strides[channel].get
    }

    /// The loop that takes `step` of this one's iterations at a time.
    pub fn stepped(&self, step: Value) -> Self {
        let scale = |stride: Value| if stride == Value::ZERO { stride } else { stride * step };
        Loop { extent: self.extent.div_ceil(step), strides: self.strides.map(scale), ..*self }
    }

    /// Runs the loop backwards, moving `start` to its other end.
    pub fn flip(&mut self, start: &mut [i64; CHANNELS]) {
        for (start, stride) in start.iter_mut().zip(&mut self.strides) {
            *start += (self.extent.get - 1) * stride.get;
            *stride = -*stride;
        }
    }

    /// Orders loops by how far they move one side. Those that do not move it come last.
    pub fn pace(&self, side: usize) -> (bool, u64, u64) {
        let (linear, tile) =
            (self.stride(side).unsigned_abs(), self.stride(side + 1).unsigned_abs());
        (linear == 0 && tile == 0, linear, tile)
    }

    fn continues(&self, inner: &Loop) -> bool {
        let follows = |channel| {
            inner.stride(channel).checked_mul(inner.extent.get) == Some(self.stride(channel))
        };
        self.reduced == inner.reduced && (0..CHANNELS).all(follows)
    }
}

impl Nest {
    pub fn new(job: &Job<'_>) -> Self {
        let (source, destination) = (job.source, job.destination);
        let start = [
            source.offset,
            source.tile_start as isize,
            destination.offset,
            destination.tile_start as isize,
            0,
        ];
        let mut nest = Nest {
            loops: join(job),
            start: start.map(|start| start as i64),
            source_tile: source.tile,
            destination_tile: destination.tile,
        };
        if nest.loops.iter().any(|each| each.extent.get == 0) {
            nest.forget_source();
        }
        nest.loops.retain(|each| each.extent.get != 1);
        nest.source_tile =
            nest.source_tile.filter(|tile| !recover::dissolve(&mut nest, tile, SOURCE));
        nest.destination_tile =
            nest.destination_tile.filter(|tile| !recover::dissolve(&mut nest, tile, DESTINATION));

        let leading = if job.pipeline.reducer.is_some() { SOURCE } else { DESTINATION };
        for each in &mut nest.loops {
            if (each.stride(leading), each.stride(leading + 1)) < (0, 0) {
                each.flip(&mut nest.start);
            }
        }
        nest.loops.sort_unstable_by_key(|each| {
            (each.pace(SOURCE), each.pace(DESTINATION), each.stride(POSITION))
        });
        merge(&mut nest.loops);
        nest
    }

    /// The number of values that become one result.
    pub fn reduced_count(&self) -> Value {
        count(self.loops.iter().filter(|each| each.reduced))
    }

    /// The number of results.
    pub fn kept_count(&self) -> Value {
        count(self.loops.iter().filter(|each| !each.reduced))
    }

    /// An empty source is never read, and its strides were never checked.
    fn forget_source(&mut self) {
        self.loops.retain(|each| !each.reduced);
        for each in &mut self.loops {
            each.strides[SOURCE..=SOURCE_K].fill(Value::ZERO);
        }
        self.loops.push(Loop { extent: Value::ZERO, ..Loop::unit(true) });
        self.start[SOURCE..=SOURCE_K].fill(0);
        self.source_tile = None;
    }
}

/// The product of the extents.
pub fn count<'a>(loops: impl IntoIterator<Item = &'a Loop>) -> Value {
    loops.into_iter().fold(Value::ONE, |product, each| product * each.extent)
}

/// Pairs each axis of the source with the destination's.
fn join(job: &Job<'_>) -> Loops {
    let strides = |layout: &Description, axis: usize| {
        let axis = layout.axes[axis];
        let value = |stride: isize| Value { get: stride as i64, baked: axis.static_stride };
        [
            value(axis.stride),
            if layout.tile.is_some() { value(axis.tile_stride) } else { Value::ZERO },
        ]
    };
    let finds_position = job.pipeline.reducer.is_some_and(|reducer| reducer.finds_position());
    let mut position = Value::ONE;
    let mut kept = job.destination.rank;
    let mut loops = Loops::new();
    for (index, axis) in job.source.axes().iter().enumerate().rev() {
        let mut each = Loop::unit(job.reduced >> index & 1 == 1);
        each.extent = Value { get: axis.extent as i64, baked: axis.static_extent };
        each.strides[SOURCE..=SOURCE_K].copy_from_slice(&strides(job.source, index));
        if !each.reduced {
            kept -= 1;
            each.extent.baked |= job.destination.axes[kept].static_extent;
            each.strides[DESTINATION..=DESTINATION_K]
                .copy_from_slice(&strides(job.destination, kept));
        } else if finds_position {
            each.strides[POSITION] = position;
            position = position * each.extent;
        }
        loops.push(each);
    }
    loops
}

/// Joins each pair of loops that one loop could walk.
fn merge(loops: &mut Loops) {
    let mut inner = 0;
    while inner < loops.len() {
        match (inner + 1..loops.len()).find(|&outer| loops[outer].continues(&loops[inner])) {
            Some(outer) => loops[inner].extent = loops[inner].extent * loops.remove(outer).extent,
            None => inner += 1,
        }
    }
}
