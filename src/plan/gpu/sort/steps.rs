//! A sort as a sequence.
//!
//! | Lines | Way |
//! |---|---|
//! | No longer than a tile | The network sorts several at a time |
//! | Longer, and 1,024 keys are kept at most | The network selects as the keys stream by |
//! | Longer, and a small share is kept | A radix search finds a threshold, and the keys that pass it are sorted |
//! | Any others | A radix sort, with a pass for each byte of a key |
//!
//! Of ragged rows, the network takes those that fit a tile or that one block can select from, and the radix sort the others.

use super::item::Item;
use super::{Part, Pass, kind_of, value_bytes};
use crate::element::kind::Kind;
use crate::few::sort_few;
use crate::formula::{Sort, Source};
use crate::lean::{Lean, LeanArray};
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

/// The two buffers between which the passes of a radix sort take turns. The last pass writes the first.
struct Relay {
    kinds: Pair<Kind>,
    /// Each is made when it is first needed.
    buffers: [Pair<Operand>; 2],
}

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
    /// The parts of the workspace.
    buffers: Vec<Operand>,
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
        supplies: [Some(sort.keys), values].mapped(|source| source.map(supply)),
        goals: [sort.sorted_keys, sorted_values]
            .mapped(|port| Some(Operand::of(job, port?.into()))),
        sequence: Sequence::default(),
        buffers: Vec::new(),
    };
    steps.choose();
    // Only with two whole copies of each can the gaps between them pass this.
    if steps.sequence.workspace_bytes > steps.bytes().saturating_mul(2) {
        steps.sequence.pack(&mut steps.buffers);
    }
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

    /// Those of the keys and the values.
    fn bytes(&self) -> i64 {
        let values = self.goals[1].map_or(0, |goal| goal.kind.size() as i64);
        (self.columns() * self.length).saturating_mul(self.key_bytes() + values)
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
            self.launch(network, self.goals, self.kept, Pass::default());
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
    /// The workspace holds no copy of a 4-bit type.
    fn is_awkward(&self, operand: &Operand, lines: i64) -> bool {
        self.job.ragged.is_none()
            && operand.kind.bits() >= 8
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
            if let Some(kind) = self.awkward_source(side, lines) {
                let buffer = self.buffer(kind, self.job.shape[self.axis]);
                self.copy_in(side, buffer);
            }
        }
        let goals = self.goals;
        let outputs = goals.mapped(|goal| {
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
        self.launch(network, outputs, self.kept, Pass::default());
        self.copy_out(outputs);
    }

    /// The type of the keys or the values, if they should be copied first.
    fn awkward_source(&self, side: usize, lines: i64) -> Option<Kind> {
        let Some(Supply::Elements(source)) = &self.supplies[side] else { return None };
        self.is_awkward(source, lines).then_some(source.kind)
    }

    /// The types in which the keys and the values wait between passes. Keys of 4 bits take only one.
    fn carried(&self) -> Pair<Kind> {
        let values = self.supplies[1].zip(self.goals[1]).map(|(supply, goal)| {
            let count = match supply {
                Supply::Elements(values) if values.kind.bits() < 8 => return Kind::U8,
                Supply::Elements(values) => return values.kind,
                Supply::Offsets(indices) => indices.layout.len() as i64,
                Supply::Places => self.length,
            };
            if goal.kind.size() > 4 && count <= 1 << 32 { Kind::U32 } else { goal.kind }
        });
        [Some(kind_of(self.sort.keys, self.kind())), values]
    }

    /// A destination that has the shape and the size of a buffer is the one that the last pass writes.
    fn relay(&self) -> Relay {
        let kinds = self.carried();
        let last = [0, 1].mapped(|side| {
            let (goal, kind) = self.goals[side].zip(kinds[side])?;
            let is_whole = self.kept.get == self.length && goal.addressing == self.addressing();
            (is_whole && kind.bits() == goal.kind.bits() && !self.is_across(&goal))
                .then_some(Operand { kind, ..goal })
        });
        Relay { kinds, buffers: [last, [None; 2]] }
    }

    /// The buffer for the keys or the values, when some passes are left.
    fn relayed(&mut self, relay: &mut Relay, passes_left: i64, side: usize) -> Option<Operand> {
        let (kind, length) = (relay.kinds[side]?, self.job.shape[self.axis]);
        Some(
            *relay.buffers[passes_left as usize % 2][side]
                .get_or_insert_with(|| self.buffer(kind, length)),
        )
    }

    fn key_bytes(&self) -> i64 {
        kind_of(self.sort.keys, self.kind()).size() as i64
    }

    fn by_radix(&mut self, mut pass: Pass) {
        let digits = self.key_bytes().min(self.sort.bits.div_ceil(8).max(1).into());
        let searches = digits > 1 && self.kept.get * SEARCHED_SHARE <= self.length;
        let stage =
            Stage::new(self.target, self.key_bytes(), value_bytes(&self.sort, self.kind()), false);
        pass.spans = radix::spans(self.target, stage.tile, self.columns() * self.length);
        pass.length = self.length;

        let relay = &mut self.relay();
        for side in 0..2 {
            if self.awkward_source(side, 0).is_some()
                && let Some(first) = self.relayed(relay, digits + i64::from(searches), side)
            {
                self.copy_in(side, first);
            }
        }
        if searches && self.sorts_places() {
            // What is kept of a ragged row stays at its start.
            let outputs = [0, 1].mapped(|side| self.relayed(relay, digits, side));
            self.search(pass, outputs);
            pass.length = self.kept.get;
        } else if searches {
            let outputs = relay.kinds.mapped(|kind| Some(self.buffer(kind?, self.kept)));
            self.search(pass, outputs);
            let mut step = self.step(self.supplies, self.goals);
            step.shape[self.axis] = self.kept;
            return self.sequence.steps.push(step);
        }
        for digit in 0..digits - 1 {
            let outputs = [0, 1].mapped(|side| self.relayed(relay, digits - 1 - digit, side));
            self.move_by(Pass { digit, ..pass }, outputs, self.job.shape[self.axis]);
        }
        let outputs = [0, 1].mapped(|side| match self.goals[side]? {
            goal if self.is_awkward(&goal, 0) => self.relayed(relay, 0, side),
            goal => Some(goal),
        });
        self.move_by(Pass { digit: digits - 1, ..pass }, outputs, self.kept);
        self.copy_out(outputs);
    }

    /// Finds the last code that is kept of each line, and moves the keys up to it.
    fn search(&mut self, pass: Pass, outputs: Pair<Operand>) {
        (0..=self.key_bytes()).rev().for_each(|digit| self.count(Pass { digit, ..pass }, true));
        self.launch(Radix::Move { selects: true }, outputs, self.kept, pass);
        self.supplies = outputs.mapped(|output| output.map(Supply::Elements));
    }

    fn move_by(&mut self, pass: Pass, outputs: Pair<Operand>, kept: Quantity) {
        self.count(pass, false);
        self.launch(Radix::Move { selects: false }, outputs, kept, pass);
        self.supplies = outputs.mapped(|output| output.map(Supply::Elements));
    }

    /// Counts the digits of the lines that blocks share, and sums the counts.
    fn count(&mut self, pass: Pass, selects: bool) {
        if pass.spans > 1 {
            self.launch(Radix::Count { selects }, [None; 2], self.kept, pass);
            self.launch(Radix::Sum, [None; 2], self.kept, pass);
        }
    }

    fn addressing(&self) -> Addressing {
        if self.job.ragged.is_some() { Addressing::Ragged } else { Addressing::Streamed }
    }

    /// A part of the workspace, with dense lines of some length in the order of the keys' lines.
    fn buffer(&mut self, kind: Kind, length: Quantity) -> Operand {
        let (mut shape, mut others) = (self.job.shape.to_vec(), self.others().listed());
        shape[self.axis] = length;
        let keys = &self.job.ports[self.sort.keys.port().unwrap_or(0)];
        sort_few(&mut others, |&axis| keys.own_axis(axis).map(|own| own.stride.unsigned_abs()));
        let dense = Operand::dense(kind, &shape, [self.axis].into_iter().chain(others));
        let addressing = self.addressing();
        let buffer = self.sequence.house(Operand { addressing, ..dense });
        self.buffers.push(buffer);
        buffer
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
        for (output, goal) in outputs.into_iter().paired(self.goals) {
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
        let [keys, values] = [supplies[0], outputs[1].and(supplies[1])].mapped(|supply| {
            Some(match supply? {
                Supply::Elements(operand) => Source::Elements(add(operand)),
                Supply::Offsets(operand) => Source::Offsets(add(operand)),
                Supply::Places => Source::Places,
            })
        });
        let [sorted_keys, sorted_values] = outputs.mapped(|output| output.map(&mut add));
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

    fn launch(
        &mut self,
        scheme: impl Into<Scheme>,
        outputs: Pair<Operand>,
        kept: Quantity,
        pass: Pass,
    ) {
        let mut step = self.step(self.supplies, outputs);
        step.role = Role::Sort(Part { scheme: scheme.into(), kept, pass });
        self.sequence.steps.push(step);
    }
}
