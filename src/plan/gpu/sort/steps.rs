//! A sort as a sequence.
//!
//! | Lines | Way |
//! |---|---|
//! | No longer than a tile | The network sorts several at a time |
//! | Longer, and 1,024 keys are kept at most | The network selects as the keys stream by |
//! | Longer, and a small share is kept | A radix search finds a threshold, and the keys that pass it are sorted |
//! | Any others | A radix sort, with a pass for each byte of a key |
//!
//! Of ragged rows, the network takes those that fit a tile, and the radix sort the others.

use super::item::Item;
use super::{Part, Pass, kind_of, value_bytes};
use crate::element::kind::Kind;
use crate::formula::{Sort, Source};
use crate::plan::gpu::call::{SECTOR, power_above};
use crate::plan::gpu::load::Role;
use crate::plan::gpu::skeleton::Scheme;
use crate::plan::gpu::skeleton::network::{self, Network};
use crate::plan::gpu::skeleton::radix::{self, Radix, Stage};
use crate::plan::gpu::target::Target;
use crate::plan::quantity::Quantity;
use crate::plan::sequence::{Operand, Sequence, Step};
use crate::plan::{Addressing, Job, RaggedAxes};

/// A search for a threshold costs less than the passes that it saves, if no more than this share of the keys is kept.
const SEARCHED_SHARE: i64 = 4;

/// Keys or values, as a step reads them.
#[derive(Clone, Copy)]
enum Supply {
    Elements(Operand),
    Offsets(Operand),
    Places,
}

/// The keys, and any values.
type Pair<T> = [Option<T>; 2];

struct Steps<'a> {
    job: &'a Job<'a>,
    sort: Sort,
    target: Target,
    axis: usize,
    length: i64,
    kept: Quantity,
    /// Where the keys and values are now, and where they must end.
    supplies: Pair<Supply>,
    goals: Pair<Operand>,
    sequence: Sequence,
}

pub fn of(job: &Job<'_>, sort: Sort, target: Target) -> Sequence {
    let supply = |source| match source {
        Source::Elements(port) => Supply::Elements(Operand::of(job, port.into())),
        Source::Offsets(port) => Supply::Offsets(Operand::of(job, port.into())),
        Source::Places => Supply::Places,
    };
    let (axis, (values, sorted_values)) =
        (job.reduced.trailing_zeros() as usize, sort.values.unzip());
    let mut steps = Steps {
        job,
        sort,
        target,
        axis,
        length: job.shape[axis].get,
        kept: job.kept(&sort).combine(job.shape[axis], i64::min),
        supplies: [Some(sort.keys), values].map(|source| source.map(supply)),
        goals: [sort.sorted_keys, sorted_values].map(|port| Some(Operand::of(job, port?.into()))),
        sequence: Sequence::default(),
    };
    steps.choose();
    steps.sequence
}

impl Steps<'_> {
    fn kind(&self) -> impl Fn(usize) -> Kind {
        |port| self.job.ports[port].kind
    }

    /// The items of a tile.
    fn tile(&self, network: Network) -> i64 {
        Item::new(network, &self.sort, self.kind(), false).tile()
    }

    fn sorts_places(&self) -> bool {
        self.job.ragged.is_some_and(|ragged| ragged.axis + 1 == self.axis)
    }

    /// The elements along every axis but the sorted one, and the rows.
    fn columns(&self) -> i64 {
        self.others().map(|axis| self.job.shape[axis].get).product()
    }

    fn others(&self) -> impl Iterator<Item = usize> {
        let rows = self.job.ragged.map(|ragged| ragged.axis);
        (0..self.job.shape.len()).filter(move |&axis| axis != self.axis && Some(axis) != rows)
    }

    fn choose(&mut self) {
        let lines = self.tile(Network::ALONG) / power_above(self.length);
        let selects = self.kept.get <= network::MOST_SELECTED && self.kept.get < self.length;
        if let Some(ragged) = self.job.ragged.filter(|_| self.sorts_places()) {
            let network = Network::Rows { selects };
            self.launch(network, self.goals, Pass::default());
            let tile = self.tile(network);
            let longest_short = if selects { network::LONGEST_SELECTED_ROW } else { tile };
            if self.length > longest_short {
                let rows = self.job.shape[ragged.axis].get;
                let [_, verdicts] =
                    network::tasks(self.target, tile, rows + ragged.capacity, self.columns());
                self.by_radix(Pass { longest_short, verdicts, ..Pass::default() });
            }
        } else if lines > 0 || selects {
            self.by_network(lines);
        } else {
            self.by_radix(Pass::default());
        }
    }

    /// Whether an operand's neighbours in memory are in different lines.
    fn is_across(&self, operand: &Operand) -> bool {
        let stride = |axis: usize| {
            let own =
                &operand.layout.axes[(operand.axes & ((1 << axis) - 1)).count_ones() as usize];
            if operand.axes >> axis & 1 == 1 && own.extent != 1 {
                own.stride.unsigned_abs()
            } else {
                0
            }
        };
        self.others().any(|axis| (1..stride(self.axis)).contains(&stride(axis)))
    }

    /// Whether a block that takes some lines at a time would waste so much of each sector that a transposed copy pays.
    fn is_awkward(&self, operand: &Operand, lines: i64) -> bool {
        self.job.ragged.is_none()
            && self.is_across(operand)
            && lines * (operand.kind.size() as i64) < SECTOR
    }

    /// Whether so few are kept that it matters little how they are written, or their values read.
    fn keeps_few(&self) -> bool {
        self.kept.get * SECTOR / 4 <= self.length
    }

    /// With no `lines` in a tile, it selects.
    fn by_network(&mut self, lines: i64) {
        for side in 0..if self.keeps_few() { 1 } else { 2 } {
            if let Some(Supply::Elements(source)) =
                self.supplies[side].filter(|_| self.needs_copy(side, lines))
            {
                let buffer = self.buffer(source.kind, self.job.shape[self.axis]);
                self.copy_in(side, buffer);
            }
        }
        let goals = self.goals;
        let outputs = goals.map(|goal| {
            let is_copied = self.is_awkward(&goal?, lines) && !self.keeps_few();
            Some(if is_copied { self.buffer(goal?.kind, self.kept) } else { goal? })
        });
        let reads_across =
            matches!(&self.supplies[0], Some(Supply::Elements(keys)) if self.is_across(keys));
        let writes_across = outputs.iter().flatten().any(|output| self.is_across(output));
        let network = if lines > 0 {
            Network::Lines { reads_across, writes_across }
        } else {
            Network::Selection
        };
        self.launch(network, outputs, Pass::default());
        self.copy_out(outputs);
    }

    fn needs_copy(&self, side: usize, lines: i64) -> bool {
        matches!(&self.supplies[side], Some(Supply::Elements(source)) if self.is_awkward(source, lines))
    }

    /// The types in which the keys and the values wait between passes.
    fn carried(&self) -> Pair<Kind> {
        let values = self.supplies[1].zip(self.goals[1]).map(|(supply, goal)| {
            let count = match supply {
                Supply::Elements(values) => return values.kind,
                Supply::Offsets(indices) => indices.layout.len() as i64,
                Supply::Places => self.length,
            };
            if goal.kind.size() > 4 && count <= 1 << 32 { Kind::U32 } else { goal.kind }
        });
        [Some(kind_of(self.sort.keys, self.kind())), values]
    }

    fn by_radix(&mut self, mut pass: Pass) {
        let (kinds, whole) = (self.carried(), self.job.shape[self.axis]);
        let key_bytes = kind_of(self.sort.keys, self.kind()).size() as i64;
        let digits = key_bytes.min(self.sort.bits.div_ceil(8).max(1).into());
        let searches = digits > 1 && self.kept.get * SEARCHED_SHARE <= self.length;
        let tile =
            Stage::new(self.target, key_bytes, value_bytes(&self.sort, self.kind()), false).tile;
        (pass.length, pass.spans) =
            (self.length, radix::spans(self.target, tile, self.columns() * self.length));

        // The passes take turns between two buffers, of which the last writes the first. That may be the destination.
        let mut buffers: [Pair<Operand>; 2] = [[None; 2]; 2];
        for (side, goal) in self.goals.into_iter().enumerate() {
            let is_whole = |goal: &Operand| {
                self.kept.get == self.length && goal.addressing == self.addressing()
            };
            let has_size =
                |goal: &Operand| kinds[side].is_some_and(|kind| kind.size() == goal.kind.size());
            let goal =
                goal.filter(|goal| is_whole(goal) && has_size(goal) && !self.is_across(goal));
            buffers[0][side] = goal.zip(kinds[side]).map(|(goal, kind)| Operand { kind, ..goal });
        }
        let mut buffer = |steps: &mut Self, passes_left: i64, side: usize| {
            let kind = kinds[side]?;
            Some(
                *buffers[passes_left as usize % 2][side]
                    .get_or_insert_with(|| steps.buffer(kind, whole)),
            )
        };
        for side in 0..2 {
            if self.needs_copy(side, 0)
                && let Some(first) = buffer(self, digits + i64::from(searches), side)
            {
                self.copy_in(side, first);
            }
        }

        if searches {
            let is_dense = !self.sorts_places();
            let outputs = [0, 1].map(|side| {
                if is_dense {
                    Some(self.buffer(kinds[side]?, self.kept))
                } else {
                    buffer(self, digits, side)
                }
            });
            if pass.spans > 1 {
                (0..=key_bytes).rev().for_each(|digit| self.count(Pass { digit, ..pass }, true));
            }
            self.launch(Radix::Move { selects: true }, outputs, pass);
            self.supplies = outputs.map(|output| output.map(Supply::Elements));
            if is_dense {
                let mut step = self.step(self.supplies, self.goals);
                step.shape[self.axis] = self.kept;
                return self.sequence.steps.push(step);
            }
            pass.length = self.kept.get;
        }
        for digit in 0..digits {
            let (pass, left, goals) = (Pass { digit, ..pass }, digits - 1 - digit, self.goals);
            let outputs = [0, 1].map(|side| match left {
                0 if !self.is_awkward(&goals[side]?, 0) => goals[side],
                _ => buffer(self, left, side),
            });
            if pass.spans > 1 {
                self.count(pass, false);
            }
            let kept = self.kept;
            self.kept = if left == 0 { kept } else { whole };
            self.launch(Radix::Move { selects: false }, outputs, pass);
            (self.kept, self.supplies) = (kept, outputs.map(|output| output.map(Supply::Elements)));
            if left == 0 {
                self.copy_out(outputs);
            }
        }
    }

    /// Counts the digits of the lines that blocks share, and sums the counts.
    fn count(&mut self, pass: Pass, selects: bool) {
        for radix in [Radix::Count { selects }, Radix::Sum] {
            self.launch(radix, [None; 2], pass);
        }
    }

    fn addressing(&self) -> Addressing {
        if self.job.ragged.is_some() { Addressing::Ragged } else { Addressing::Streamed }
    }

    /// A part of the workspace, with dense lines of some length in the order of the keys' lines.
    fn buffer(&mut self, kind: Kind, length: Quantity) -> Operand {
        let (mut shape, mut others) = (self.job.shape.to_vec(), Vec::from_iter(self.others()));
        shape[self.axis] = length;
        let keys = &self.job.ports[self.sort.keys.port().unwrap_or(0)];
        others.sort_by_key(|&axis| keys.own_axis(axis).map(|own| own.stride.unsigned_abs()));
        let dense = Operand::dense(kind, &shape, [self.axis].into_iter().chain(others));
        let addressing = self.addressing();
        self.sequence.house(Operand { addressing, ..dense })
    }

    fn copy(&mut self, from: Operand, to: Operand, length: Quantity) {
        let mut step = Step::new(self.job.shape, 0);
        step.shape[self.axis] = length;
        let element = step.load(from);
        let element = step.draft.convert(element, to.kind);
        step.store(to, element);
        self.sequence.steps.push(step);
    }

    fn copy_in(&mut self, side: usize, buffer: Operand) {
        if let Some(Supply::Elements(source)) =
            self.supplies[side].replace(Supply::Elements(buffer))
        {
            self.copy(source, buffer, self.job.shape[self.axis]);
        }
    }

    /// Copies each output that is not the destination itself.
    fn copy_out(&mut self, outputs: Pair<Operand>) {
        for (output, goal) in outputs.into_iter().zip(self.goals) {
            if let Some((mut output, goal)) =
                output.zip(goal).filter(|(output, goal)| output.home != goal.home)
            {
                let own = &mut output.layout.axes[self.axis];
                (own.extent, own.static_extent) = (self.kept.get as usize, self.kept.baked);
                self.copy(output, goal, self.kept);
            }
        }
    }

    /// A step that sorts. It has values only if it has an output for them.
    fn step(&self, supplies: Pair<Supply>, outputs: Pair<Operand>) -> Step {
        let mut step = Step::new(self.job.shape, self.job.reduced);
        let mut add = |operand| step.add(operand) as u8;
        let [keys, values] = [supplies[0], outputs[1].and(supplies[1])].map(|supply| {
            Some(match supply? {
                Supply::Elements(operand) => Source::Elements(add(operand)),
                Supply::Offsets(operand) => Source::Offsets(add(operand)),
                Supply::Places => Source::Places,
            })
        });
        let [sorted_keys, sorted_values] = outputs.map(|output| output.map(&mut add));
        let ragged = self.job.ragged.map(|ragged| RaggedAxes {
            offsets: add(Operand::of(self.job, ragged.offsets)).into(),
            ..ragged
        });
        step.ragged = ragged;
        step.sort(Sort {
            keys: keys.expect("a sort has keys"),
            sorted_keys,
            values: values.zip(sorted_values),
            ..self.sort
        });
        step
    }

    fn launch(&mut self, scheme: impl Into<Scheme>, outputs: Pair<Operand>, pass: Pass) {
        let mut step = self.step(self.supplies, outputs);
        step.role = Role::Sort(Part { scheme: scheme.into(), kept: self.kept, pass });
        self.sequence.steps.push(step);
    }
}
