//! From a step of a sort to a [`Call`]. Its first loop is along the lines, and any last two are those of ragged rows.
//!
//! No loop is flipped, as a nest's may be. And the loops from line to line have only run-time numbers, so a call site
//! has a kernel for each number of them at most.

use super::Part;
use crate::few::sort_few;
use crate::formula::Source;
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::Channel;
use crate::plan::gpu::call::{Call, Operand, Tier};
use crate::plan::gpu::load::NARROW_LIMIT;
use crate::plan::gpu::tables;
use crate::plan::nest::{Loop, Loops, merge};
use crate::plan::quantity::Quantity;
use crate::plan::{Job, members};

impl Call {
    pub fn load_sort(&mut self, job: &Job<'_>, part: Part) {
        let (mut loops, mut operands) =
            (std::mem::take(&mut self.loops), std::mem::take(&mut self.operands));
        loops.clear();
        operands.clear();
        let (formula, is_followed) = (job.formula.clone(), self.is_followed);
        *self = Call {
            formula,
            loops,
            operands,
            is_followed,
            is_map: false,
            tier: Tier::Regular,
            pass: part.pass,
            ..Call::empty(self.target)
        };
        // Only the number of passes depends on this.
        self.formula.sort.iter_mut().for_each(|sort| sort.bits = 0);
        for (twin, port) in job.ports.iter().enumerate() {
            let (kind, tile) = (port.kind, port.layout.tile);
            self.operands.push(Operand {
                kind,
                tile,
                per_lane: true,
                weight: 0,
                twin,
                is_staged: false,
                first: 0,
                packed_axis: None,
                range: (0, 0),
            });
            if tile.is_some() {
                self.start[Channel::tile(twin)] = port.layout.tile_start as i64;
            }
        }

        let sort = self.sort();
        let ports = || sort.sources().filter_map(Source::port).chain(sort.destinations());
        let along = |axis: usize| {
            let mut each = Loop {
                extent: Quantity::argument(job.shape[axis].get),
                axes: 1 << axis,
                ..Loop::unit(false)
            };
            for port in ports() {
                // An extent of 1 has the stride that it has at others, unless it is broadcast.
                let is_broadcast = job.formula.written >> port & 1 == 0 && each.extent.get != 1;
                let own =
                    job.ports[port].own_axis(axis).filter(|own| own.extent != 1 || !is_broadcast);
                let [stride, tile_stride] = own.map_or([0; 2], |own| {
                    [own.stride, own.tile_stride].mapped(|stride| stride as i64)
                });
                each = each.with(Channel::offset(port), Quantity::argument(stride));
                if job.ports[port].layout.tile.is_some() {
                    each = each.with(Channel::tile(port), Quantity::argument(tile_stride));
                }
            }
            each
        };
        let sorted = job.reduced.trailing_zeros() as usize;
        let mut line = Loop { extent: job.shape[sorted], reduced: true, ..along(sorted) };
        line.strides.change(|stride| Quantity { baked: stride.get == 1, ..stride });
        let ragged = job.ragged.map_or(0, |ragged| ragged.rows() | ragged.places());
        let others = ((1 << job.shape.len()) - 1) & !(job.reduced | ragged | job.unit_axes());
        let mut columns: Loops = members(others.into()).map(along).arrayed();
        sort_few(&mut columns, |each| each.pace(sort.keys.port().unwrap_or(0)));
        merge(&mut columns, 0);
        if columns.is_empty() {
            columns.push(Loop { extent: Quantity::argument(1), ..along(sorted) });
        }
        self.loops.extend([line].into_iter().chain(columns));
        if let Some(ragged) = job.ragged {
            self.loops.extend([ragged.axis + 1, ragged.axis].mapped(along));
            self.load_offsets(job, ragged);
        }
        self.count = part.kept;

        let reach = |port: usize| {
            let (layout, (least, greatest)) =
                (job.ports[port].layout, tables::range(job.ports[port].layout));
            greatest.max(greatest - least).max(layout.tile.map_or(0, |tile| tile.len as i64))
        };
        let elements = self.most_columns().saturating_mul(line.extent.get);
        if ports().map(reach).fold(elements, i64::max) >= NARROW_LIMIT {
            self.widen();
        }
    }
}
