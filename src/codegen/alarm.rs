//! Reporting bad data. The first thread to find any sets the alarm, and writes its report to the host's memory.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute, emit};
use super::gather::exists;
use super::index;
use super::number::Vector;
use super::scope::Scope;
use super::site::Site;
use crate::formula::{Demand, Id};
use crate::plan::gpu::alarm::Finding;
use crate::plan::gpu::numbers::Input;
use crate::plan::gpu::target::ALARM;

/// `numbers` are 64 bits each, and in the order that the finding lists them.
pub fn raise(code: &mut Code, finding: Finding, numbers: &[Reg]) {
    let scratch = index::load(code, B64, Input::Argument(0));
    // Where all the data are bad, most threads get no further than this load.
    let seen = compute!(code, B32, "ld.relaxed.gpu.global.u32"; "[{scratch}+{ALARM}]");
    let is_first = compute!(code, Pred, "setp.eq.u32"; "{seen}, 0");
    emit!(code, "@{is_first} atom.relaxed.gpu.global.exch.b32 {seen}, [{scratch}+{ALARM}], 1");
    let is_first = compute!(code, Pred, "setp.eq.u32"; "{seen}, 0");
    code.when(is_first, |code| {
        let report = compute!(code, B64, "ld.global.u64"; "[{scratch}+{}]", ALARM + 8);
        for (index, number) in numbers.iter().enumerate() {
            emit!(code, "st.global.u64 [{report}+{}], {number}", 8 * (index + 1));
        }
        let word = code.constant(B64, finding.word());
        emit!(code, "st.release.sys.global.u64 [{report}], {word}");
    });
}

impl Scope<'_> {
    /// A number, which is reported where it is not good.
    pub fn require(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        demand: Demand,
        operands: [Id; 2],
    ) -> Vector {
        let [is_good, x] = self.get_both(code, site, operands);
        for (lane, number) in x.numbers.iter().enumerate() {
            let is_bad = code.not(is_good.lane(lane, x.numbers.len()).re);
            let exists = exists(code, site, lane, x.numbers.len());
            let is_bad = code.both(Some(is_bad), exists).unwrap_or(is_bad);
            code.when(is_bad, |code| raise(code, Finding::Selection(demand), &[number.re]));
        }
        x
    }
}
