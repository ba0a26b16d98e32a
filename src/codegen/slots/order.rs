//! The slots of scans and selections.

use super::{Slots, number};
use crate::codegen::code::Width::{B32, B64};
use crate::lean::LeanArray;

impl Slots<'_> {
    pub(super) fn fill_order(&mut self, slot: &str, operands: &[&str]) -> bool {
        let (code, passes) = (&mut self.code, &mut self.passes);
        match (slot, operands) {
            ("take_seat" | "stop_after" | "follow_pieces" | "leave_piece" | "select", _)
                if !self.kernel.formula.has_order() => {}
            ("take_seat", numbers) => passes.take_seat(code, numbers),
            ("stop_after", &[scan]) => passes.scans.stop_after(code, scan),
            ("leave_piece", &[cell, scan]) => {
                let (cell, scan) = (code.copy(B64, cell), code.copy(B32, scan));
                passes.scans.leave_piece(code, cell, scan);
            }
            ("follow_pieces", &[first, own, last, ready]) => {
                let numbers = [own, last, ready].mapped(|number| code.copy(B32, number));
                let first = code.copy(B64, first);
                passes.scans.follow_pieces(code, first, numbers);
            }
            ("prefetch_round", &[pass, first, spacing, end]) => {
                let items = [first, spacing, end].mapped(|index| code.copy(self.index, index));
                passes.prefetch(code, number(pass) as u8, items);
            }
            ("select", &[pass, first, spacing, end, step, overrun, stash, stash_step]) => {
                let items =
                    [first, spacing, end, step, overrun].mapped(|own| code.copy(self.index, own));
                let stash = [stash, stash_step].mapped(|own| code.copy(B32, own));
                passes.select(code, number(pass) as u8, items, stash);
            }
            _ => return false,
        }
        true
    }
}
