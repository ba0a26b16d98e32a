//! Copying between global and shared memory, in aligned chunks.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute, emit, guard};
use super::index::{self, Cursor};
use super::marks;
use super::port::Port;
use super::words::At;
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::Channel;
use crate::plan::gpu::numbers::Staging;
use crate::plan::gpu::target::Architecture;

pub const CHUNK: usize = 16;

fn whole_chunk(code: &mut Code, only: Option<Reg>, [shared, global]: [Reg; 2]) {
    if code.architecture >= Architecture::Sm80 {
        emit!(code, "{}cp.async.cg.shared.global [{shared}], [{global}], {CHUNK}", guard(only));
    } else {
        let words = At::new("global", global).load(code, only, CHUNK);
        At::new("shared", shared).store(code, only, CHUNK, &words);
    }
}

/// Starts the copy of one chunk to shared memory.
pub fn chunk(code: &mut Code, port: &Port<'_>, shared: Reg, global: Reg) {
    let leaves = port.leaves_view(code, global, CHUNK);
    let stays = leaves.map(|leaves| code.not(leaves));
    whole_chunk(code, stays, [shared, global]);
    if let Some(leaves) = leaves {
        code.when(leaves, |code| {
            let words = [(); 4].mapped(|()| code.fresh(B32));
            port.load_clipped(code, global, CHUNK, &words);
            At::new("shared", shared).store(code, None, CHUNK, &words);
        });
    }
}

/// A port's part of a block's stretch. Its bytes have the same places in their chunks on both sides.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    pub port: Port<'a>,
    pub threads: i64,
    /// The addresses of the first chunk.
    pub global: Reg,
    pub shared: Reg,
    /// The bytes from there to the first element, and past the last.
    start: Reg,
    pub end: Reg,
    /// The offset of the first element.
    first: Reg,
}

impl<'a> Stretch<'a> {
    pub fn new(
        code: &mut Code,
        port: Port<'a>,
        corner: &Cursor,
        [shared, slabs]: [&str; 2],
        threads: i64,
    ) -> Option<Self> {
        let Staging { region, lowest, span, stride, .. } = port.location.staging?;
        let [region, lowest, span, stride] =
            [region, lowest, span, stride].mapped(|input| index::load(code, B32, input));
        let later = compute!(code, B32, "sub.u32"; "{slabs}, 1");
        let to_last = compute!(code, B32, "mul.lo.s32"; "{later}, {stride}");
        let (back, reach) = (
            compute!(code, B32, "min.s32"; "{to_last}, 0"),
            compute!(code, B32, "abs.s32"; "{to_last}"),
        );
        let lowest = compute!(code, B32, "add.s32"; "{lowest}, {back}");
        let corner = corner.get(code, Channel::offset(port.access.operand));
        let first = match corner.width {
            B64 => compute!(code, B64, "mad.wide.s32"; "{lowest}, 1, {corner}"),
            _ => compute!(code, B32, "add.s32"; "{lowest}, {corner}"),
        };
        let address = port.global(code, first);
        let low = index::resize(code, address, B32);
        let start = compute!(code, B32, "and.b32"; "{low}, {}", CHUNK - 1);
        let elements = compute!(code, B32, "add.u32"; "{reach}, {span}");
        Some(Stretch {
            port,
            threads,
            global: compute!(code, B64, "and.b64"; "{address}, -{CHUNK}"),
            shared: compute!(code, B32, "add.u32"; "{shared}, {region}"),
            start,
            end: compute!(code, B32, "mad.lo.u32"; "{elements}, {}, {start}", port.access.kind.size()),
            first: index::resize(code, first, B32),
        })
    }

    pub fn addresses(&self, code: &mut Code, distance: Reg) -> [Reg; 2] {
        let shared = compute!(code, B32, "add.u32"; "{}, {distance}", self.shared);
        [shared, compute!(code, B64, "mad.wide.u32"; "{distance}, 1, {}", self.global)]
    }

    /// Shares out the chunks from `first` to `end` among the block's threads.
    pub fn for_each_chunk(
        &self,
        code: &mut Code,
        first: Reg,
        end: Reg,
        body: impl FnOnce(&mut Code, [Reg; 2]),
    ) {
        let thread = code.copy(B32, "%tid.x");
        let first = compute!(code, B32, "mad.lo.u32"; "{thread}, {CHUNK}, {first}");
        code.repeat((first, end), ("add.u32", self.threads * CHUNK as i64), |code, distance| {
            let addresses = self.addresses(code, distance);
            body(code, addresses);
        });
    }

    /// Sets the port's origin, and starts the copy if it `is_read`.
    pub fn copy_in(&self, code: &mut Code, is_read: bool) {
        let (origin, size) =
            (self.port.origin.expect("a staged port has an origin"), self.port.access.kind.size());
        let start = compute!(code, B32, "add.u32"; "{}, {}", self.shared, self.start);
        emit!(code, "mad.lo.s32 {origin}, {}, -{size}, {start}", self.first);
        let zero = code.constant(B32, 0);
        if self.port.has_marks() {
            self.for_each_chunk(code, zero, self.end, |code, [shared, _]| {
                let marks = self.port.mark_of(code, shared);
                At::new("shared", marks).store(code, None, CHUNK, &[zero; 4]);
            });
        }
        if !is_read {
            return;
        }
        let overhangs = self.overhangs(code);
        code.either(overhangs, |code, overhangs| {
            self.for_each_chunk(code, zero, self.end, |code, [shared, global]| match overhangs {
                true => chunk(code, &self.port, shared, global),
                false => whole_chunk(code, None, [shared, global]),
            })
        });
    }

    /// Whether its first or its last chunk passes an end of the view.
    fn overhangs(&self, code: &mut Code) -> Reg {
        let last = compute!(code, B32, "sub.u32"; "{}, 1", self.end);
        let last = compute!(code, B32, "and.b32"; "{last}, -{CHUNK}");
        let [_, last] = self.addresses(code, last);
        let ends =
            [self.global, last].mapped(|address| self.port.leaves_view(code, address, CHUNK));
        let none = code.constant(Pred, 0);
        code.any(none, &ends.into_iter().flatten().listed())
    }

    pub fn copy_out(&self, code: &mut Code) {
        if self.port.has_marks() {
            return marks::copy_out(code, self);
        }
        let copy = |code: &mut Code, [shared, global]: [Reg; 2], only, bytes| {
            let words = At::new("shared", shared).load(code, only, bytes);
            At::new("global", global).store(code, only, bytes, &words);
        };
        let raised = compute!(code, B32, "add.u32"; "{}, {}", self.start, CHUNK - 1);
        let [body, tail] =
            [raised, self.end].mapped(|bytes| compute!(code, B32, "and.b32"; "{bytes}, -{CHUNK}"));
        self.for_each_chunk(code, body, tail, |code, addresses| copy(code, addresses, None, CHUNK));

        // The first warp takes the bytes on either side of those, one each.
        let thread = code.copy(B32, "%tid.x");
        let in_head = compute!(code, Pred, "setp.lt.u32"; "{thread}, {CHUNK}");
        let tail = compute!(code, B32, "max.u32"; "{tail}, {body}");
        let before_tail = compute!(code, B32, "sub.u32"; "{tail}, {CHUNK}");
        let (first, head_end) = (
            code.select(in_head, self.start, before_tail),
            compute!(code, B32, "min.u32"; "{body}, {}", self.end),
        );
        let (distance, end) = (
            compute!(code, B32, "add.u32"; "{first}, {thread}"),
            code.select(in_head, head_end, self.end),
        );
        let is_loose = compute!(code, Pred, "setp.lt.u32"; "{distance}, {end}");
        let addresses = self.addresses(code, distance);
        copy(code, addresses, Some(is_loose), 1);
    }
}
