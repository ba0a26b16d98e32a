//! A filter's writes. A warp packs the elements that it keeps in shared memory, which frees their registers while it
//! waits for the count before it. Then neighbouring threads write neighbouring elements, and so fill whole sectors.

use super::Seat;
use super::cells::{self, Row};
use crate::codegen::code::Width::{B32, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::index;
use crate::codegen::number::{Number, Vector};
use crate::codegen::scope::Scope;
use crate::codegen::site::Site;
use crate::codegen::words::{self, At};
use crate::element::kind::Kind;
use crate::formula::{Id, Node};
use crate::lean::Lean;
use crate::plan::gpu::call::WARP;
use crate::plan::gpu::filter::Filter;

/// The elements of a thread whose loads overlap.
const TOGETHER: usize = 4;

/// What a warp has packed for one filter.
pub(super) struct Window {
    filter: Filter,
    address: Reg,
    len: Reg,
}

impl Seat<'_> {
    /// Packs the elements of each filter that has this `count`. `before` is the count in the warp before each packet.
    pub(super) fn pack(
        &self,
        code: &mut Code,
        count: Id,
        packets: &mut [(Site<'_>, Scope<'_>)],
        before: &[Reg],
        total: Reg,
    ) -> Vec<Window> {
        let (kernel, mut windows, mut earlier) = (self.kernel, Vec::new(), 0);
        let per_thread = (kernel.packets.lanes * kernel.packets.unroll) as i64;
        for &filter in &kernel.filters {
            let size = filter.cell_bytes(&kernel.formula);
            earlier += size * per_thread * kernel.max_threads;
            let Node::Scatter(_, [.., value]) = kernel.formula[filter.write].node else { continue };
            if filter.count != count {
                continue;
            }
            let start = self.at(code, kernel.numbers.tree.expect("a filter is in a chain").windows);
            let start = compute!(code, B32, "add.u32"; "{start}, {}", earlier - size * per_thread * kernel.max_threads);
            let address = compute!(code, B32, "mad.lo.u32"; "{}, {}, {start}", self.warp, size * per_thread * WARP);
            for ((site, scope), &before) in packets.iter_mut().paired(before) {
                let [keeps, values] = scope.get_both(code, site, [filter.mask, value]);
                let before = index::resize(code, before, B32);
                let next = compute!(code, B32, "mad.lo.u32"; "{before}, {size}, {address}");
                for lane in 0..site.lanes {
                    let (keeps, exists) = (keeps.lane(lane, site.lanes).re, site.has(code, lane));
                    let keeps = code.both(Some(keeps), exists).unwrap_or(keeps);
                    let words = words::pack(code, &[values.lane(lane, site.lanes)]);
                    At::new("shared", next).store(code, Some(keeps), size as usize, &words);
                    emit!(code, "@{keeps} add.u32 {next}, {next}, {size}");
                }
            }
            let len = index::resize(code, total, B32);
            windows.push(Window { filter, address, len: code.copy(B32, len) });
        }
        windows
    }

    /// Makes the writes. `first` has the count that the thread's first element would have if it were kept.
    pub(super) fn unpack(
        &self,
        code: &mut Code,
        window: &Window,
        first: &Row,
        (site, scope): &(Site<'_>, Scope<'_>),
    ) {
        let (Window { filter, address, len }, formula) = (window, &self.kernel.formula);
        let Node::Scatter(scatter, operands) = formula[filter.write].node else { return };
        let leader = code.constant(B32, 0);
        let first = cells::from_lane(code, first, leader)[0][0];
        let (size, kind) = (filter.cell_bytes(formula), formula[filter.write].kind);
        // The threads line up with the count, which most often lines their stores up with the sectors.
        let low = index::resize(code, first, B32);
        let place = compute!(code, B32, "sub.u32"; "{}, {low}", self.rank);
        let place = compute!(code, B32, "and.b32"; "{place}, {}", WARP - 1);
        let lead = compute!(code, Pred, "setp.gt.u32"; "{place}, {}", self.rank);
        emit!(code, "@{lead} sub.u32 {place}, {place}, {WARP}");
        emit!(code, "bar.warp.sync -1");
        code.do_while(|code| {
            for _ in 0..TOGETHER {
                let exists = compute!(code, Pred, "setp.lt.u32"; "{place}, {len}");
                let at = compute!(code, B32, "mad.lo.u32"; "{place}, {size}, {address}");
                let words = At::new("shared", at).load(code, Some(exists), size as usize);
                let (steps, bits) = (index::resize(code, place, first.width), first.width.bits());
                let count = compute!(code, first.width, "add.u{bits}"; "{first}, {steps}");
                let mut scope = scope.per_result();
                let known = [
                    (operands[2], words::unpack(code, kind, &words, 0)),
                    (filter.count, Number::real(scope.kind(filter.count), count)),
                    (filter.mask, Number::real(Kind::Bool, exists)),
                ];
                scope.values.extend(known.map(|(id, number)| (id, Vector::from_iter([number]))));
                scope.scatter(
                    code,
                    &Site::new(self.kernel, site.place.clone(), 1, 1),
                    scatter,
                    operands,
                );
                emit!(code, "add.u32 {place}, {place}, {WARP}");
            }
            compute!(code, Pred, "setp.lt.s32"; "{place}, {len}")
        });
    }
}
