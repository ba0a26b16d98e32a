//! From the terms of a formula to instructions.

use super::builder::{Blocking, Builder, Value};
use super::{Action, Context, Part, RESULTS, Spot, Stage, TOTALS};
use crate::cpu::dot::Dot;
use crate::cpu::kernel::dot::{self, Form};
use crate::cpu::kernel::sieve;
use crate::cpu::key;
use crate::cpu::shape::Method;
use crate::formula::{Function, Id, Node, Store};
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::Channel;
use crate::plan::nest::Loop;

const F32_SIZE: usize = size_of::<f32>();

impl Stage {
    pub fn new(context: &Context<'_>, blocking: &Blocking<'_>, part: Part) -> Stage {
        let (job, folds) = (context.job, &context.reducers.folds);
        let formula = job.formula;
        let stores = formula.stores.iter().filter(|store| {
            let per_element = job.is_per_element(store);
            match part {
                Part::All => true,
                Part::Pass { is_last, .. } => is_last && per_element,
                Part::Results => !per_element,
                Part::ScanTotals(_) | Part::Sweep(_) => false,
            }
        });
        let passing = (0..folds.len()).filter(
            |&index| matches!(part, Part::Pass { number, .. } if number == folds[index].pass),
        );

        let mut builder = Builder::new(context, blocking, part);
        let mut needed = vec![false; formula.terms.len()];
        let roots = stores
            .clone()
            .map(|store| store.value)
            .chain(passing.clone().flat_map(|index| folds[index].inputs()));
        roots.for_each(|id| needed[usize::from(id.0)] = true);
        match part {
            Part::ScanTotals(index) => {
                needed[usize::from(context.reducers.scans[index].term.0)] = true
            }
            Part::Sweep(index) => {
                let operands = formula[context.reducers.selections[index].term].node.operands();
                operands.iter().for_each(|id| needed[usize::from(id.0)] = true)
            }
            Part::All | Part::Pass { .. } | Part::Results => {}
        }
        for (id, term) in formula.live().rev() {
            if !needed[usize::from(id.0)] {
                continue;
            }
            let mut need = |id: Id| needed[usize::from(id.0)] = true;
            match term.node {
                Node::Fold(..) if part == Part::All => {
                    folds[context.fold_index(id)].inputs().for_each(need)
                }
                Node::Fold(..) | Node::Select(_) if part != Part::All => {}
                Node::Inside(..) if builder.access(id).slope.is_some() => {
                    builder.access(id).inputs(&mut need)
                }
                Node::Gather(..) | Node::Scatter(..) => {
                    builder.access(id).inputs(&mut need);
                    term.node.operands()[2..].iter().copied().for_each(need)
                }
                _ => match key::source(formula, id) {
                    Some(x) => need(x),
                    None => term.node.operands().iter().copied().for_each(need),
                },
            }
        }
        let terms = formula.live().filter(|(id, _)| needed[usize::from(id.0)]);

        // What an output held is copied before anything is stored.
        for (id, term) in terms.clone() {
            if matches!(term.node, Node::Load(port) if formula.written >> port & 1 == 1) {
                builder.lower(id);
            }
        }
        for (id, term) in terms {
            builder.lower(id);
            for &Store { port, .. } in stores.clone().filter(|store| store.value == id) {
                match term.node {
                    Node::Scatter(_, [.., value]) => {
                        builder.scatter(id, port.into(), builder.term(value))
                    }
                    _ => builder.store(port.into(), builder.term(id)),
                }
            }
            for index in passing.clone().filter(|&index| folds[index].inputs().max() == Some(id)) {
                builder.fold(index, false);
            }
        }
        if let Part::Sweep(index) = part {
            let (action, from) = builder.search(index, false);
            builder.push(action, Spot::NONE, &from, 0);
        }
        builder.finish()
    }
}

impl Context<'_> {
    fn fold_index(&self, id: Id) -> usize {
        self.reducers.folds.partition_point(|fold| fold.term < id)
    }
}

impl Builder<'_> {
    #[inline(never)]
    pub fn term(&self, id: Id) -> Value {
        self.terms[usize::from(id.0)].expect("a term comes after its operands")
    }

    fn lower(&mut self, id: Id) {
        if self.terms[usize::from(id.0)].is_some() {
            return;
        }
        let job = self.context.job;
        let (node, kind) = (job.formula[id].node, job.formula[id].kind);
        let keyed = key::source(job.formula, id).map(|x| self.term(x));
        let value = match node {
            Node::Scatter(..) => return,
            _ if keyed.is_some() => {
                self.map(sieve::keys_of_f32(self.context.isa), keyed.as_slice(), 0, F32_SIZE)
            }
            Node::Scan(..) => self.scan(id),
            Node::Select(_) => self.selection(id),
            Node::Require(demand, operands) => self.require(demand, operands),
            Node::Gather(port, _) => self.gather(id, port.into()),
            Node::Inside(..) if self.access(id).slope.is_some() => self.mark(id),
            Node::Inside(_, [.., wanted]) => self.inside(id, self.term(wanted)),
            Node::Load(port) => self.load(port.into()),
            Node::Argument(word) => {
                self.emit(Action::Argument(word), &[], kind.size(), 0, self.level_of(|_| false))
            }
            Node::Constant(bits) => self.constant(bits, kind.size()),
            Node::Count => self.constant(job.reduced_count().get as u64, kind.size()),
            Node::Position(axis) => self.channel(Channel::axis(axis.into()), kind, 1),
            Node::Apply(Function::Convert, [x, ..]) => {
                self.convert(self.term(x), self.held_as(x), kind)
            }
            Node::Apply(Function::Reinterpret, [x, ..]) => self.term(x),
            Node::Apply(function, ids) => {
                let last = function.arity() - 1;
                let operands = [0, 1, 2].mapped(|at| self.term(ids[last.min(at)]));
                self.apply(function, job.formula[ids[last]].kind, &operands[..=last], kind.size())
            }
            Node::Fold(..) => {
                let index = self.context.fold_index(id);
                if self.part == Part::All {
                    self.fold(index, true);
                }
                let result = self.result(index);
                self.convert(result, self.context.reducers.folds[index].result, kind)
            }
        };
        let axes = job.formula[id].axes;
        debug_assert_eq!(value.mask & !self.mask_of(|each| each.axes & axes != 0), 0);
        self.terms[usize::from(id.0)] = Some(value);
    }

    fn fold(&mut self, index: usize, is_whole: bool) {
        let fold = &self.context.reducers.folds[index];
        let (all, mut method) = (self.mask_of(|_| true), self.blocking.shape.method);
        let mut items = match fold.dot {
            Some(dot) if matches!(method, Method::Rows) => self.dot(dot),
            Some(dot) => self.column_sums(dot),
            None => {
                let kind = self.context.job.formula[fold.operand].kind;
                let items = self.convert(self.term(fold.operand), kind, fold.item);
                self.spread(items, all)
            }
        };
        if matches!(method, Method::Columns(2..)) {
            items = self.dense(items);
        }
        let (mut lines, mut len) =
            (self.count(items.mask & !self.line), self.count(items.mask & self.line));
        if fold.dot.is_some() && matches!(method, Method::Rows) && len == 1 {
            (method, lines, len) = (Method::Columns(1), 1, lines);
        }
        let totals = Spot { base: TOTALS, offset: (self.blocking.totals)(index), ..Spot::NONE };
        self.push(Action::Fold { index, method, lines, len, is_whole }, totals, &[items.spot], 0);
    }

    /// The sum of each run of a row that shares its zero and its scale.
    fn dot(&mut self, dot: Dot) -> Value {
        let kind = self.context.job.formula[dot.weights].kind;
        // The loop over vectors that share their weights is the block's slowest.
        let is_shared = self.blocking.shape.vectors > 1;
        let (form, vectors) =
            if is_shared { (Form::Shared, 1 << (self.loops.len() - 1)) } else { (Form::Paired, 0) };
        let (kernel, item) = dot::kernel(self.context.isa, kind, form);
        let (zero, scale) = (dot.zero.map(|id| self.term(id)), dot.scale.map(|id| self.term(id)));
        let changes = zero.iter().chain(&scale).fold(!self.line, |mask, value| mask | value.mask);
        let (all, run) = (self.mask_of(|_| true), changes.wrapping_sub(1) & !changes);

        let weights = self.convert(self.term(dot.weights), kind, item);
        let mut from = [Spot::NONE; 4];
        let matrix = all & !vectors;
        from[0] = self.operand(weights, matrix, false);
        from[1] = self.operand(
            self.term(dot.vector),
            if is_shared { self.line | vectors } else { all },
            false,
        );
        let zero = item.is_integer().then(|| zero.unwrap_or_else(|| self.constant(0, F32_SIZE)));
        for (spot, (value, mask)) in from[2..].iter_mut().paired([(zero, matrix), (scale, all)]) {
            if let Some(value) = value {
                let for_each_run = self.spread(value, mask & !run);
                *spot = self.dense(for_each_run).spot;
            }
        }
        let [lines, runs, len] =
            [all & !self.line, self.line & !run, run].mapped(|mask| self.count(mask));
        let rows = is_shared.then(|| self.count(matrix & !self.line));
        let action =
            Action::Dot { kernel, last: scale.and(Some(dot.last)), lines, rows, runs, len };
        self.emit(action, &from, F32_SIZE, all & !run, 0)
    }

    /// The sum of each column of the block.
    fn column_sums(&mut self, dot: Dot) -> Value {
        let kind = self.context.job.formula[dot.weights].kind;
        let (kernel, item) = dot::kernel(self.context.isa, kind, Form::Columns);
        let (all, line) = (self.mask_of(|_| true), self.line);
        let weights = self.convert(self.term(dot.weights), kind, item);
        let from =
            [self.spread(weights, all).spot, self.spread(self.term(dot.vector), all & !line).spot];
        let (lines, len) = (self.count(all & !line), self.count(line));
        let action = Action::Dot { kernel, last: None, lines, rows: None, runs: 1, len };
        self.emit(action, &from, F32_SIZE, line, 0)
    }

    fn result(&mut self, index: usize) -> Value {
        let fold = &self.context.reducers.folds[index];
        let axes = self.context.job.formula[fold.term].axes;
        let varies = |each: &Loop| each.axes & axes != 0;
        let (mask, level) = (self.mask_of(|each| !each.reduced), self.level_of(varies));
        let spot =
            self.dense_spot(RESULTS, (self.blocking.totals)(index), fold.result.size(), mask);
        let results = match fold.totals_are_results() {
            true => Value { spot, mask, level },
            false => {
                let action = Action::Finish { index, len: self.count(mask) };
                self.emit(action, &[spot], fold.result.size(), mask, level)
            }
        };
        // Each result has a total, but those of an operand that is broadcast are equal.
        let distinct = self.mask_of(varies);
        if distinct == mask { results } else { self.gathered(results, distinct) }
    }
}
