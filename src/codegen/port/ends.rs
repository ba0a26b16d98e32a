//! Loads near the ends of a view, which no load may pass.

use super::Port;
use crate::codegen::code::Width::{B32, B64, Pred};
use crate::codegen::code::{Code, Reg, compute, emit};
use crate::codegen::index;
use crate::codegen::site::Site;
use crate::codegen::words::At;
use crate::lean::LeanArray;

impl Port<'_> {
    fn byte_pointer(&self, code: &mut Code) -> Reg {
        let pointer = self.pointer(code);
        if self.access.kind.bits() < 8 {
            compute!(code, B64, "shr.u64"; "{pointer}, 1")
        } else {
            pointer
        }
    }

    /// Whether `bytes` at `address` pass either end of the view, and so perhaps of its buffer.
    pub fn leaves_view(&self, code: &mut Code, address: Reg, bytes: usize) -> Option<Reg> {
        let [first, span] = self.location.clip?.mapped(|input| index::load(code, B64, input));
        let pointer = self.byte_pointer(code);
        let start = compute!(code, B64, "add.s64"; "{pointer}, {first}");
        let distance = compute!(code, B64, "sub.s64"; "{address}, {start}");
        let stays = index::is_within(code, distance, span, bytes);
        Some(code.not(stays))
    }

    /// Whether the loads of a packet might, unless they surely do not.
    pub fn overhangs(&self, code: &mut Code, site: &Site<'_>) -> Option<Reg> {
        let (leaves, is_packed) =
            (self.packet_leaves_view(code, site)?, self.steps_by(code, site, 1));
        code.both(Some(leaves), is_packed)
    }

    fn packet_leaves_view(&self, code: &mut Code, site: &Site<'_>) -> Option<Reg> {
        let (access, packets) = (self.access, &site.kernel.packets);
        let is_exposed = self.pattern(site).is_packed() && self.origin.is_none();
        if !is_exposed || site.is_interior || self.location.clip.is_none() {
            return None;
        }
        if access.kind.bits() < 8 {
            let address = self.packet_address(code, site);
            return self.leaves_view(code, address, self.span(site) / 2);
        }
        let chunk = if access.realigns(packets) { access.chunk(packets) } else { 0 };
        let offset = self.packet_offset(code, site);
        let stays = self.has_room(code, offset, chunk, self.span(site));
        Some(code.not(stays))
    }

    /// Whether the view holds `span` elements at an offset, and the chunks of this many from which they would be cut.
    pub fn has_room(&self, code: &mut Code, offset: Reg, chunk: usize, span: usize) -> Reg {
        // Offsets are quicker to compare than addresses.
        let (width, bits, slack) = (offset.width, offset.width.bits(), chunk.saturating_sub(1));
        let [first, length] = self.location.clip.expect("the port is clipped").mapped(|bytes| {
            let bytes = index::load(code, B64, bytes);
            let elements =
                compute!(code, B64, "shr.s64"; "{bytes}, {}", self.access.kind.size().ilog2());
            index::resize(code, elements, width)
        });
        let first = compute!(code, width, "add.s{bits}"; "{first}, {slack}");
        let distance = compute!(code, width, "sub.s{bits}"; "{offset}, {first}");
        index::is_within(code, distance, length, slack + span + chunk)
    }

    /// Reads only those of `bytes` at `address` that are within the view. Few threads of a launch come here.
    pub fn load_clipped(&self, code: &mut Code, address: Reg, bytes: usize, words: &[Reg]) {
        words.iter().for_each(|word| emit!(code, "mov.b32 {word}, 0"));
        code.repeat((0, bytes), ("add.u32", 1), |code, done| {
            let from_end = compute!(code, B32, "sub.u32"; "{}, {done}", bytes - 1);
            let at = compute!(code, B64, "mad.wide.u32"; "{from_end}, 1, {address}");
            let inside = self.leaves_view(code, at, 1).map(|outside| code.not(outside));
            let byte = At::new("global", at).load(code, inside, 1)[0];
            words
                .windows(2)
                .rev()
                .for_each(|pair| emit!(code, "shf.l.wrap.b32 {1}, {0}, {1}, 8", pair[0], pair[1]));
            emit!(code, "prmt.b32 {0}, {0}, {byte}, 0x2104", words[0]);
        });
    }

    /// The same in more code and less time, for a port whose ends every row meets.
    fn load_clipped_at_once(&self, code: &mut Code, address: Reg, bytes: usize, words: &[Reg]) {
        let [first, span] = self
            .location
            .clip
            .expect("the port is clipped")
            .mapped(|input| index::load(code, B64, input));
        let (pointer, size) = (self.byte_pointer(code), self.access.kind.size().min(4));
        let start = compute!(code, B64, "add.s64"; "{pointer}, {first}");
        let distance = compute!(code, B64, "sub.s64"; "{address}, {start}");
        let left = compute!(code, B64, "sub.s64"; "{span}, {distance}");
        let [distance, left] = [distance, left].mapped(|far| {
            let near = compute!(code, B64, "min.s64"; "{far}, {bytes}");
            index::resize(code, near, B32)
        });
        words.iter().for_each(|word| emit!(code, "mov.b32 {word}, 0"));
        for at in (0..bytes).step_by(size) {
            let before_end = compute!(code, Pred, "setp.gt.s32"; "{left}, {at}");
            let inside = compute!(code, Pred, "setp.ge.and.s32"; "{distance}, -{at}, {before_end}");
            let part = At::new("global", address).plus(at).load(code, Some(inside), size)[0];
            emit!(code, "mad.lo.u32 {0}, {part}, {1}, {0}", words[at / 4], 1 << (8 * (at % 4)));
        }
    }

    /// A packet near an end of such a port. If it is aligned after all, only the chunk after it was outside the view.
    pub(super) fn load_at_end(
        &self,
        code: &mut Code,
        site: &Site<'_>,
        address: Reg,
        words: &[Reg],
    ) {
        let (packets, bits) = (&site.kernel.packets, self.access.kind.bits());
        let (bytes, chunk) = (self.span(site) * bits / 8, self.access.chunk(packets) * bits / 8);
        if !(site.kernel.is_often_tidy && self.access.realigns(packets) && chunk == 16) {
            return self.load_clipped_at_once(code, address, bytes, words);
        }
        let (low, offset) = (index::resize(code, address, B32), self.packet_offset(code, site));
        let shift = compute!(code, B32, "and.b32"; "{low}, {}", chunk - 1);
        let is_inside = self.has_room(code, offset, 0, self.span(site));
        let is_whole = compute!(code, Pred, "setp.eq.and.u32"; "{shift}, 0, {is_inside}");
        code.either(is_whole, |code, is_whole| match is_whole {
            true => At::new("global", address).load_into(code, None, bytes, words),
            false => self.load_clipped_at_once(code, address, bytes, words),
        });
    }
}
