//! Selection by radix. The keys that are still in the running add their weights to a histogram of their next digit, and
//! a [search](super::search) finds the bin in which the target is reached. Bins run from the greatest key down.

use super::Seat;
use crate::codegen::code::Width::{B32, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::convert::convert;
use crate::codegen::index;
use crate::codegen::number::{Number, wrap};
use crate::codegen::scope::Scope;
use crate::codegen::site::Site;
use crate::codegen::statistics::pairwise;
use crate::codegen::words::At;
use crate::element::kind::Kind;
use crate::formula::Id;
use crate::lean::{Lean, LeanArray};
use crate::plan::gpu::numbers::Histograms;
use crate::plan::gpu::order::{PROGRESS_BYTES, bin_kind};

/// A selection's value, while it is found, is the greatest key that it may be. `Scope`s have that as they do a fold's.
#[derive(Clone)]
pub struct Selections<'a> {
    pub(super) seat: Seat<'a>,
    pub(super) histograms: Histograms,
    pub(super) bin: Kind,
    /// That of the digit which is being counted.
    shift: Reg,
}

impl<'a> Selections<'a> {
    pub fn new(code: &mut Code, seat: Seat<'a>) -> Option<Self> {
        let (kernel, histograms) = (seat.kernel, seat.kernel.numbers.histograms?);
        let bin = bin_kind(&kernel.formula, kernel.wide);
        Some(Selections { seat, histograms, bin, shift: code.fresh(B32) })
    }

    /// Those of a pass.
    fn each(&self, pass: u8) -> impl Iterator<Item = (Id, [Id; 3])> + use<'a> {
        let formula = &self.seat.kernel.formula;
        formula.selections().filter(move |&(id, _)| formula[id].passes == pass + 1)
    }

    /// The number of the histogram of one of a pass's selections, for one of the thread's results.
    fn histogram(&self, code: &mut Code, selection: usize, result: usize) -> Reg {
        let (all, own) = (self.histograms.results, self.seat.kernel.packets.results());
        let all = index::load(code, B32, all);
        let result = compute!(code, B32, "mad.lo.u32"; "{}, {own}, {result}", self.seat.row);
        compute!(code, B32, "mad.lo.u32"; "{all}, {selection}, {result}")
    }

    /// The address of what a histogram's selection has yet to reach. Its chosen bin is 8 bytes on.
    pub(super) fn progress(&self, code: &mut Code, histogram: Reg) -> At<'static, Reg> {
        let first = self.seat.at(code, self.histograms.progress);
        At::new(
            "shared",
            compute!(code, B32, "mad.lo.u32"; "{histogram}, {PROGRESS_BYTES}, {first}"),
        )
    }

    /// The number of a histogram's bins, but for a spare one after them.
    pub(super) fn all_bins(&self, code: &mut Code) -> Reg {
        let bits = index::load(code, B32, self.histograms.digit_bits);
        compute!(code, B32, "shl.b32"; "1, {bits}")
    }

    /// The address of the first.
    pub(super) fn bins(&self, code: &mut Code, histogram: Reg) -> Reg {
        let (first, bins) = (self.seat.at(code, self.histograms.bins), self.all_bins(code));
        let before = compute!(code, B32, "mad.lo.u32"; "{histogram}, {bins}, {histogram}");
        compute!(code, B32, "mad.lo.u32"; "{before}, {}, {first}", self.bin.size())
    }

    /// Empties every bin, and waits for the block.
    pub fn clear(&self, code: &mut Code) {
        let [first, end] =
            [self.histograms.bins, self.histograms.end].mapped(|at| self.seat.at(code, at));
        let (thread, zero) = (code.copy(B32, "%tid.x"), code.constant(B32, 0));
        let own = compute!(code, B32, "mad.lo.u32"; "{thread}, 16, {first}");
        let step = index::load(code, B32, self.seat.kernel.numbers.geometry.threads);
        let step = compute!(code, B32, "mul.lo.u32"; "{step}, 16");
        code.repeat((own, end), ("add.u32", step), |code, address| {
            At::new("shared", address).store(code, None, 16, &[zero; 4]);
        });
        emit!(code, "bar.sync 0");
    }

    /// Puts every key in the running. `kept` has the registers of the selections and the values of their targets.
    pub fn begin(&self, code: &mut Code, pass: u8, kept: &Scope<'_>) {
        for (selection, (id, [.., target])) in self.each(pass).enumerate() {
            let (first, leads) =
                (index::load(code, B32, self.histograms.top_shift), self.seat.leads(code));
            code.assign(self.shift, first);
            let tops = &kept.values[&id].numbers;
            for (result, top) in tops.iter().enumerate() {
                emit!(
                    code,
                    "mov.{} {}, {}",
                    top.re.width,
                    top.re,
                    u64::MAX >> (64 - top.kind.bits())
                );
                let target =
                    convert(code, kept.values[&target].lane(result, tops.len()), Kind::U64);
                let (histogram, words) =
                    (self.histogram(code, selection, result), code.halves(target.re));
                self.progress(code, histogram).store(code, Some(leads), 8, &words);
            }
        }
    }

    /// Adds a packet to the histograms. After the first digit, most packets have no key in the running.
    pub fn count(
        &self,
        code: &mut Code,
        (pass, is_first): (u8, bool),
        site: &Site<'_>,
        scope: &mut Scope<'_>,
    ) {
        for (selection, (id, [key, weight, _])) in self.each(pass).enumerate() {
            let (keys, tops) = (scope.get_exact(code, site, key), scope.values[&id].clone());
            let width = keys.numbers[0].re.width;
            let bits = width.bits();
            let below = |lane| {
                let [top, key] = [&tops, &keys].mapped(|each| each.lane(lane, site.lanes).re);
                compute!(code, width, "sub.u{bits}"; "{top}, {key}")
            };
            let distances = (0..site.lanes).map(below).listed();
            let least = pairwise(
                distances.clone(),
                |a, b| compute!(code, width, "min.u{bits}"; "{a}, {b}"),
            );
            let (_, has_any) = self.bin_at(code, least);
            let has_any = code.both(site.live, (!is_first).then_some(has_any));
            let add = |code: &mut Code, site: &Site<'_>, scope: &mut Scope<'_>| {
                let weights = scope.get_exact(code, site, weight);
                for (lane, &distance) in distances.iter().enumerate() {
                    let histogram = self.histogram(code, selection, lane / site.taps);
                    let exists = site.bounds.and_then(|_| site.has(code, lane));
                    self.add(code, histogram, distance, exists, weights.lane(lane, site.lanes));
                }
            };
            match has_any {
                Some(has_any) => code.when(has_any, |code| add(code, site, &mut scope.clone())),
                None => add(code, site, scope),
            }
        }
    }

    /// The bin of a key that is some distance below the greatest in the running, or else the spare one; and which.
    fn bin_at(&self, code: &mut Code, distance: Reg) -> (Reg, Reg) {
        let (width, bits, bins) = (distance.width, distance.width.bits(), self.all_bins(code));
        let bins = index::resize(code, bins, width);
        let bin = compute!(code, width, "shr.u{bits}"; "{distance}, {}", self.shift);
        let counts = compute!(code, Pred, "setp.lt.u{bits}"; "{bin}, {bins}");
        let bin = compute!(code, width, "min.u{bits}"; "{bin}, {bins}");
        (index::resize(code, bin, B32), counts)
    }

    fn add(
        &self,
        code: &mut Code,
        histogram: Reg,
        distance: Reg,
        exists: Option<Reg>,
        weight: Number,
    ) {
        let ((bin, counts), first) = (self.bin_at(code, distance), self.bins(code, histogram));
        let address = |code: &mut Code, bin| compute!(code, B32, "mad.lo.u32"; "{bin}, {}, {first}", self.bin.size());
        // A warp's additions of 1 to one bin take no longer than one, but a predicate on them would cost a branch.
        if self.bin == Kind::U32 {
            let spare = self.all_bins(code);
            let bin = exists.map_or(bin, |exists| code.select(exists, bin, spare));
            let address = address(code, bin);
            return emit!(code, "red.shared.add.u32 [{address}], 1");
        }
        // Shared memory adds only 32 bits at a time without a loop, so the carry is added apart.
        let counts = code.both(Some(counts), exists).unwrap_or(counts);
        code.when(counts, |code| {
            let ([low, high], address) = (code.halves(weight.re), address(code, bin));
            let before = compute!(code, B32, "atom.shared.add.u32"; "[{address}], {low}");
            compute!(code, B32, "add.cc.u32"; "{before}, {low}");
            let high = compute!(code, B32, "addc.u32"; "{high}, 0");
            let is_some = compute!(code, Pred, "setp.ne.u32"; "{high}, 0");
            emit!(code, "@{is_some} red.shared.add.u32 [{address}+4], {high}");
        });
    }

    /// Finds the digits, the first of which has been counted. `count_again` goes through the thread's items.
    pub fn find(
        &self,
        code: &mut Code,
        pass: u8,
        kept: &Scope<'_>,
        count_again: impl FnOnce(&mut Code),
    ) {
        let selections = self.each(pass).count();
        if selections == 0 {
            return;
        }
        code.do_while(|code| {
            self.search(code, selections);
            for (selection, (id, _)) in self.each(pass).enumerate() {
                for (result, top) in kept.values[&id].numbers.iter().enumerate() {
                    let (width, bits) = (top.re.width, top.re.width.bits());
                    let histogram = self.histogram(code, selection, result);
                    let bin = self.progress(code, histogram).plus(8).load(code, None, 4)[0];
                    let bin = index::resize(code, bin, width);
                    let passed = compute!(code, width, "shl.{width}"; "{bin}, {}", self.shift);
                    let lower = compute!(code, width, "sub.u{bits}"; "{}, {passed}", top.re);
                    let lower = wrap(code, top.kind, lower);
                    code.assign(top.re, lower);
                }
            }
            self.clear(code);
            let has_more = compute!(code, Pred, "setp.ne.u32"; "{}, 0", self.shift);
            code.when(has_more, |code| {
                let bits = index::load(code, B32, self.histograms.digit_bits);
                emit!(code, "sub.u32 {0}, {0}, {bits}", self.shift);
                count_again(code);
            });
            has_more
        });
    }
}
