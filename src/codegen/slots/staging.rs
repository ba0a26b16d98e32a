//! The slots that move boxes and stretches through shared memory.

use super::{Slots, number};
use crate::codegen::code::Width::{B32, B64};
use crate::codegen::code::compute;
use crate::codegen::index::{self, Cursor};
use crate::codegen::site::Site;
use crate::codegen::stage::{self, Stretch};
use crate::lean::Lean;
use crate::plan::gpu::access::Pattern;
use crate::plan::gpu::numbers::{Input, Walk, WalkPart};

impl<'a> Slots<'a> {
    /// The site of `lanes` elements of a box, from element `first` of a run on.
    fn in_box(&mut self, run: &str, first: &str, lanes: usize) -> Site<'a> {
        let kernel = self.kernel;
        let run = self.walked(&self.passes.base.clone(), Walk::DestinationRuns, run);
        let mut site =
            Site::new(kernel, self.walked(&run, Walk::DestinationRun, first), lanes, lanes);
        let is_stored = |port: usize| kernel.formula.written >> port & 1 == 1;
        let walks = |pattern, port| {
            pattern == Pattern::Walked || (pattern == Pattern::Boxed && is_stored(port))
        };
        let needed = kernel.formula.positions != 0
            || kernel.accesses.iter().any(|access| walks(access.pattern, access.port));
        if needed && lanes > 1 && kernel.packets.wraps {
            site.walked = self.walk_lanes(&run, first, lanes);
        }
        site
    }

    /// The place of each lane. Those that stay within a run's first two loops share the walk along its others.
    fn walk_lanes(&mut self, run: &Cursor, first: &str, lanes: usize) -> Vec<Cursor> {
        let (bits, stays) = (self.index.bits(), self.value("two_loops") == Input::Baked(1));
        let mut steps = self.kernel.numbers.walk(Walk::DestinationRun).listed();
        let digits =
            (0..steps.len()).filter(|&at| matches!(steps[at], WalkPart::Digit(_))).listed();
        let (code, mut origin) = (&mut self.code, run.clone());
        let mut first = code.copy(self.index, first);
        if let (true, &[_, second, third, ..], Some(&WalkPart::Digit(Some(radix)))) =
            (stays, &digits[..], steps.first())
        {
            let [_, within] = index::divide(code, first, radix);
            let start = compute!(code, self.index, "sub.u{bits}"; "{first}, {within}");
            (origin, first) = (run.walk(code, start, steps.iter().copied()), within);
            steps[second] = WalkPart::Digit(None);
            steps.truncate(third);
        }
        let place = |lane| {
            let element = compute!(code, self.index, "add.u{bits}"; "{first}, {lane}");
            origin.walk(code, element, steps.iter().copied())
        };
        (0..lanes).map(place).listed()
    }

    pub(super) fn fill_staging(&mut self, slot: &str, operands: &[&str]) -> bool {
        let (kernel, lanes) = (self.kernel, self.kernel.packets.lanes);
        match (slot, operands) {
            ("copy_stretch_in" | "copy_stretch_out", &[shared, slabs]) => {
                for &port in self.passes.ports.iter() {
                    let stretch = Stretch::new(
                        &mut self.code,
                        port,
                        &self.passes.base,
                        [shared, slabs],
                        kernel.max_threads,
                    );
                    let among = |ports: u64| ports >> port.access.port & 1 == 1;
                    match stretch {
                        Some(stretch) if slot == "copy_stretch_in" => {
                            stretch.copy_in(&mut self.code, among(kernel.formula.read))
                        }
                        Some(stretch) if among(kernel.formula.written) => {
                            stretch.copy_out(&mut self.code)
                        }
                        Some(_) | None => {}
                    }
                }
            }
            ("stage_chunk", &[shared, global]) => {
                let (shared, global) = (self.code.copy(B32, shared), self.code.copy(B64, global));
                stage::chunk(&mut self.code, &self.passes.port(kernel.source), shared, global);
            }
            ("gather", &[lane, _]) if number(lane) >= lanes => {}
            ("gather", &[lane, address]) => {
                let address = self.code.copy(B32, address);
                let (words, _) =
                    self.passes.port(kernel.source).fetch_element(&mut self.code, None, address);
                self.code.assign_each(&self.gathered[number(lane)], &words);
            }
            ("map_packet" | "map_element", &[run, first]) => {
                let site = self.in_box(run, first, if slot == "map_packet" { lanes } else { 1 });
                self.passes.map_boxed(&mut self.code, &site, &self.gathered[..site.lanes].concat());
            }
            _ => return false,
        }
        true
    }
}
