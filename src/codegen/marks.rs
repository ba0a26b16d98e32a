//! Stores around gaps. Each element of a stretch has a mark in shared memory, and only marked ones are copied out.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute, emit};
use super::index;
use super::stage::{CHUNK, Stretch};
use super::warp;
use super::words::At;
use crate::lean::Lean;
use crate::plan::gpu::call::{LINE, WARP};

/// The elements that a thread reads from shared memory before it stores any.
const UNROLL: usize = 4;

/// A stretch that starts early, at an aligned address.
struct Aligned<'a> {
    stretch: Stretch<'a>,
    /// The bytes before its own first chunk, and those from there on.
    early: Reg,
    own: Reg,
}

pub fn copy_out(code: &mut Code, stretch: &Stretch<'_>) {
    let size = stretch.port.access.kind.size();
    Aligned::new(code, stretch, LINE as usize).prefetch(code, size);
    Aligned::new(code, stretch, WARP as usize * size).copy(code, size);
}

impl<'a> Aligned<'a> {
    fn new(code: &mut Code, stretch: &Stretch<'a>, alignment: usize) -> Self {
        let low = index::resize(code, stretch.global, B32);
        let early = compute!(code, B32, "and.b32"; "{low}, {}", alignment - 1);
        let mut longer = *stretch;
        longer.global = compute!(code, B64, "and.b64"; "{}, -{alignment}", stretch.global);
        longer.shared = compute!(code, B32, "sub.u32"; "{}, {early}", stretch.shared);
        longer.end = compute!(code, B32, "add.u32"; "{}, {early}", stretch.end);
        Aligned { stretch: longer, early, own: stretch.end }
    }

    /// Whether the place `further` on from an address in shared memory is the stretch's own.
    fn owns(&self, code: &mut Code, shared: Reg, further: usize) -> Option<Reg> {
        let first = compute!(code, B32, "add.u32"; "{}, {}", self.stretch.shared, self.early);
        let distance = compute!(code, B32, "sub.u32"; "{shared}, {first}");
        let distance = compute!(code, B32, "add.u32"; "{distance}, {further}");
        Some(compute!(code, Pred, "setp.lt.u32"; "{distance}, {}", self.own))
    }

    /// Prefetches each line with several sectors that have a gap. The L2 must read those, and is slow to do it at the store.
    fn prefetch(&self, code: &mut Code, size: usize) {
        let (stretch, zero) = (&self.stretch, code.constant(B32, 0));
        stretch.for_each_chunk(code, zero, stretch.end, |code, [shared, global]| {
            let (marks, exists) = (stretch.port.mark_of(code, shared), self.owns(code, shared, 0));
            let words = At::new("shared", marks).load(code, exists, CHUNK).into_iter();
            let marks = words.fold(zero, |a, b| compute!(code, B32, "mad.lo.u32"; "{a}, 2, {b}"));
            let count = compute!(code, B32, "popc.b32"; "{marks}");
            let others = compute!(code, B32, "sub.u32"; "{count}, 1");
            let is_partial = compute!(code, Pred, "setp.lt.u32"; "{others}, {}", CHUNK / size - 1);

            let sectors = sectors_in_line(code, is_partial);
            // A prefetch reads the line's other sectors for nothing. Small elements take more stores, and need it more.
            let least = if size <= 2 { 2 } else { 3 };
            let pays = compute!(code, Pred, "setp.ge.and.u32"; "{sectors}, {least}, {is_partial}");
            emit!(code, "@{pays} prefetch.global.L2 [{global}]");
        });
    }

    /// A warp takes whole sectors, so that each is one request.
    fn copy(&self, code: &mut Code, size: usize) {
        let (stretch, thread) = (&self.stretch, code.copy(B32, "%tid.x"));
        let first = compute!(code, B32, "mul.lo.u32"; "{thread}, {size}");
        let step = stretch.threads as usize * size;
        let round = step * UNROLL;
        code.repeat((first, stretch.end), ("add.u32", round as i64), |code, distance| {
            let [shared, global] = stretch.addresses(code, distance);
            let marks = stretch.port.mark_of(code, shared);
            let load = |further| {
                let exists = self.owns(code, shared, further);
                let mark = At::new("shared", marks).plus(further).load(code, exists, 1)[0];
                let words = At::new("shared", shared).plus(further).load(code, exists, size);
                (further, compute!(code, Pred, "setp.ne.u32"; "{mark}, 0"), words)
            };
            for (further, is_element, words) in (0..round).step_by(step).map(load).listed() {
                At::new("global", global).plus(further).store(code, Some(is_element), size, &words);
            }
        });
    }
}

/// The sectors of a thread's line in which a chunk `counts`. Neighbouring threads have neighbouring chunks.
fn sectors_in_line(code: &mut Code, counts: Reg) -> Reg {
    let (thread, active) = (code.copy(B32, "%tid.x"), warp::active(code));
    let chunks = compute!(code, B32, "vote.sync.ballot.b32"; "{counts}, {active}");
    let first = compute!(code, B32, "and.b32"; "{thread}, {}", WARP - LINE / CHUNK as i64);
    let even = compute!(code, B32, "shr.u32"; "{chunks}, {first}");
    let odd = compute!(code, B32, "shr.u32"; "{even}, 1");
    let either = compute!(code, B32, "or.b32"; "{even}, {odd}");
    let sectors = compute!(code, B32, "and.b32"; "{either}, 0b01010101");
    compute!(code, B32, "popc.b32"; "{sectors}")
}
