//! The slots that move boxes and stretches through shared memory.

use super::{Slots, number};
use crate::codegen::code::Width::{B32, B64};
use crate::codegen::code::compute;
use crate::codegen::site::Site;
use crate::codegen::stage::{self, Stretch};
use crate::plan::gpu::access::Pattern;
use crate::plan::gpu::numbers::Walk;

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
            for lane in 0..lanes {
                let bits = self.index.bits();
                let element = compute!(self.code, self.index, "add.u{bits}"; "{first}, {lane}");
                site.walked.push(run.walk(
                    &mut self.code,
                    element,
                    kernel.numbers.walk(Walk::DestinationRun),
                ));
            }
        }
        site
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
                self.gathered[number(lane)]
                    .iter()
                    .zip(words)
                    .for_each(|(own, word)| self.code.assign(own, word));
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
