//! The lanes of a packet that lie past the last result of a ragged row's place.
//!
//! A workspace holds nothing after the last row. Those lanes are cleared, since their totals are merged with the others,
//! and can send a thread through its items again.

use crate::codegen::code::Width::B32;
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::port::Port;
use crate::codegen::site::Site;
use crate::lean::Lean;
use crate::plan::gpu::access::Pattern;
use crate::plan::gpu::kernel::Edge;

/// A packet's words, with zeros in those lanes.
pub fn cleared(code: &mut Code, site: &Site<'_>, port: &Port<'_>, words: &[Reg]) -> Vec<Reg> {
    let (kernel, pattern, bits) = (site.kernel, port.access.pattern, port.access.kind.bits());
    let is_ragged = kernel.numbers.offsets.is_some();
    if !(is_ragged && kernel.packets.edge == Edge::Across && pattern.is_packed()) {
        return words.to_vec();
    }
    // Then the masks are the same for each of a thread's packets.
    let site = Site { live: None, ..site.clone() };
    let masks = words.iter().map(|_| code.constant(B32, u32::MAX.into())).listed();
    for lane in 1..site.lanes {
        let exists = site.has(code, lane).expect("the packet has bounds");
        let first = bits * if pattern == Pattern::Backward { site.lanes - 1 - lane } else { lane };
        for at in (first..first + bits).step_by(32) {
            let others = !(u32::MAX >> (32 - bits.min(32)) << (at % 32));
            emit!(code, "@!{exists} and.b32 {0}, {0}, {others}", masks[at / 32]);
        }
    }
    let clear = |(word, mask): (&Reg, Reg)| compute!(code, B32, "and.b32"; "{word}, {mask}");
    words.iter().paired(masks).map(clear).listed()
}
