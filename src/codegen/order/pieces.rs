//! Scans of a ragged row that is cut into pieces. An earlier launch has left the total of each.

use super::Scans;
use super::cells;
use crate::codegen::code::Width::{B32, B64, Pred};
use crate::codegen::code::{Code, Reg, compute};
use crate::codegen::words::At;

impl Scans<'_> {
    /// Writes the total that one scan has reached, in a span's cell.
    pub fn leave_piece(&self, code: &mut Code, cell: Reg, scan: Reg) {
        for (number, running) in self.all.iter().enumerate() {
            let is_wanted = compute!(code, Pred, "setp.eq.u32"; "{scan}, {number}");
            let at =
                At::new("global", cell).plus(number * self.seat.kernel.scan_cell_bytes as usize);
            cells::store(code, at, Some(is_wanted), &running.chains.total(&running.carry));
        }
    }

    /// Finds what comes before a row's piece `own`, for the scans that are `ready`. The pieces are numbered from 0, whose
    /// cell is `first`, to `last`. Each thread of the row chains one stretch of them, and then all chain the stretches.
    pub fn follow_pieces(&self, code: &mut Code, first: Reg, [own, last, ready]: [Reg; 3]) {
        let (seat, cell) = (&self.seat, self.seat.kernel.scan_cell_bytes as usize);
        for running in &self.all {
            let empty = running.chains.empty_carry(code);
            running.pieces.iter().for_each(|carry| cells::assign(code, carry, &empty));
        }
        let has_earlier = compute!(code, Pred, "setp.ne.u32"; "{own}, 0");
        code.when(has_earlier, |code| {
            let stretch = compute!(code, B32, "div.u32"; "{last}, {}", seat.members);
            let stretch = compute!(code, B32, "add.u32"; "{stretch}, 1");
            let whole = compute!(code, B32, "div.u32"; "{own}, {stretch}");
            let from = compute!(code, B32, "mul.lo.u32"; "{}, {stretch}", seat.rank);
            let to = compute!(code, B32, "add.u32"; "{from}, {stretch}");
            let (to, width) = (compute!(code, B32, "min.u32"; "{to}, {own}"), seat.width(code));
            let pitch = compute!(code, B32, "mul.lo.u32"; "{width}, {}", cell * self.all.len());
            for (number, running) in self.all.iter().enumerate() {
                let (chains, [near, far]) = (&running.chains, &running.pieces[..]) else { return };
                let is_ready = compute!(code, Pred, "setp.gt.u32"; "{ready}, {number}");
                code.when(is_ready, |code| {
                    let carry = chains.empty_carry(code);
                    code.repeat((from, to), ("add.u32", 1), |code, piece| {
                        let address =
                            compute!(code, B64, "mad.wide.u32"; "{piece}, {pitch}, {first}");
                        let at = At::new("global", address).plus(number * cell);
                        let total = cells::load(code, at, &chains.total(&carry));
                        chains.extend(code, &carry, &total);
                    });
                    let lane = seat.lane_of(code, whole);
                    let partial = cells::from_lane(code, &carry, lane);
                    cells::assign(code, near, &partial);
                    code.repeat((0, whole), ("add.u32", 1), |code, rank| {
                        let lane = seat.lane_of(code, rank);
                        let total = cells::from_lane(code, &chains.total(&carry), lane);
                        chains.extend(code, far, &total);
                    });
                });
            }
        });
    }
}
