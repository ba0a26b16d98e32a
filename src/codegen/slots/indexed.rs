//! The slots of tables' bins and of ragged rows.

use super::Slots;
use crate::codegen::code::Width::{B32, B64, Pred};
use crate::codegen::code::{compute, emit};
use crate::codegen::convert::convert;
use crate::codegen::segments::{self, Places};
use crate::codegen::site::Site;
use crate::codegen::words::At;
use crate::codegen::{alarm, bins};
use crate::element::kind::Kind;
use crate::lean::{Lean, LeanArray};
use crate::plan::gpu::alarm::Finding;
use crate::plan::gpu::call::WARP;
use crate::plan::gpu::numbers::Walk;

impl<'a> Slots<'a> {
    /// The site of one element, to which an index leads from the start.
    fn element(&mut self, walk: Walk, index: &str) -> Site<'a> {
        let start = self.start();
        Site::new(self.kernel, self.walked(&start, walk, index), 1, 1)
    }

    fn prefetch(&mut self, walk: Walk, index: &str, port: usize) {
        let site = self.element(walk, index);
        let address = self.passes.port(port).packet_address(&mut self.code, &site);
        emit!(self.code, "prefetch.global.L2 [{address}]");
    }

    pub(super) fn fill_indexed(&mut self, slot: &str, operands: &[&str]) -> bool {
        let kernel = self.kernel;
        let offsets = || kernel.numbers.offsets.expect("a kernel of ragged rows has offsets");
        match (slot, operands) {
            ("clear_bins" | "empty_bins", &[shared]) => {
                for port in self.passes.ports.iter() {
                    let Some(own) = port.location.bins else { continue };
                    let how = kernel
                        .formula
                        .combine(port.access.port)
                        .expect("a table with bins is written");
                    let act = if slot == "clear_bins" { bins::clear } else { bins::empty };
                    act(&mut self.code, port, own, how, shared, kernel.max_threads);
                }
            }
            ("load_offset", &[row, output]) => {
                let site = self.element(Walk::Offsets, row);
                let offset =
                    self.passes.port(offsets().port).load(&mut self.code, &site).numbers[0];
                let offset = convert(&mut self.code, offset, Kind::I64);
                self.code.assign(output, offset.re);
            }
            ("list_row", &[address, start]) => {
                let (address, start) =
                    (self.code.copy(B32, address), self.code.copy(self.index, start));
                segments::list_row(&mut self.code, &self.passes, address, start);
            }
            ("prefetch_offset", &[row]) => self.prefetch(Walk::Offsets, row, offsets().port),
            ("prefetch_place", &[place]) => {
                let is_read =
                    |port: &usize| kernel.formula.read >> port & 1 == 1 && offsets().moves(*port);
                for port in kernel.accesses.iter().map(|access| access.port).filter(is_read) {
                    self.prefetch(Walk::Starts, place, port);
                }
            }
            ("fetch_places", &[first, from, to]) => {
                let [first, from, to] =
                    [first, from, to].mapped(|index| self.code.copy(self.index, index));
                let start = self.start();
                self.fetched =
                    Places { first, span: [from, to] }.fetch(&mut self.code, &self.passes, &start);
            }
            ("take_places", &[least, heads, scans, cells, ref rows @ ..]) => {
                let (packets, code) = (std::mem::take(&mut self.fetched), &mut self.code);
                assert!(
                    !packets.is_empty(),
                    "the skeleton's text fetches its places before it takes them"
                );
                let (least, heads) = (code.copy(self.index, least), code.copy(B32, heads));
                let scans = compute!(code, Pred, "setp.ne.u32"; "{scans}, 0");
                let cells = (At::new("shared", cells), (WARP * kernel.cell_bytes) as usize, scans);
                for (packet, rows) in packets.into_iter().paired(rows.chunks(kernel.packets.lanes))
                {
                    let rows = rows.iter().map(|row| code.copy(B32, row)).listed();
                    let (site, mut scope) = packet.arrive(code, &self.passes, &rows, least);
                    match kernel.is_map {
                        true => self.passes.store(code, &mut scope, &site, true),
                        false => {
                            self.totals[0].add_segments(code, (&site, &mut scope), heads, cells)
                        }
                    }
                }
            }
            ("report_offset", numbers) => {
                let numbers = numbers.iter().map(|number| self.code.copy(B64, number)).listed();
                alarm::raise(&mut self.code, Finding::Offset(offsets().operand), &numbers);
            }
            ("set_count", &[places]) => self.passes.set_count(&mut self.code, places),
            _ => return false,
        }
        true
    }
}
