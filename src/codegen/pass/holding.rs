//! Where a row's packets wait from one pass to the next.

use super::Passes;
use crate::codegen::code::Width::B32;
use crate::codegen::code::{Code, Reg, compute};
use crate::codegen::index::{self};
use crate::codegen::port::Port;
use crate::codegen::site::Site;
use crate::codegen::words::At;
use crate::lean::Lean;
use crate::plan::gpu::accumulator::padded;

impl<'a> Passes<'a> {
    /// Where a held packet waits in shared memory, and its padded words. Neighbouring threads have neighbouring chunks.
    fn stash(
        &self,
        code: &mut Code,
        stash: Reg,
        port: Port<'_>,
        copy: usize,
    ) -> Vec<(At<'static, Reg>, usize)> {
        let words = |port: &Port<'_>| {
            padded(port.access.pattern.words(port.access.kind, &self.kernel.packets))
        };
        let held = self.ports.iter().filter(|other| other.access.held);
        let before: usize =
            held.clone().take_while(|other| other.access.port != port.access.port).map(words).sum();
        let (first, chunk) = (copy * held.map(words).sum::<usize>() + before, words(&port).min(4));
        let thread = code.copy(B32, "%tid.x");
        let own = compute!(code, B32, "mad.lo.u32"; "{thread}, {}, {stash}", 4 * chunk);
        let threads = index::load(code, B32, self.kernel.numbers.geometry.threads);
        let at = |done| {
            let address =
                compute!(code, B32, "mad.lo.u32"; "{threads}, {}, {own}", 4 * (first + done));
            (At::new("shared", address), 4 * chunk)
        };
        (0..words(&port)).step_by(chunk).map(at).listed()
    }

    pub(super) fn hold(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        stash: Option<Reg>,
        (port, copy): (Port<'_>, usize),
        words: &[Reg],
    ) {
        let Some(stash) = stash else {
            let held = self.held_words(code, port, copy);
            return code.assign_each(&held, words);
        };
        for ((at, bytes), words) in
            self.stash(code, stash, port, copy).into_iter().paired(words.chunks(4))
        {
            at.store(code, site.live, bytes, words);
        }
    }

    fn held_words(&mut self, code: &mut Code, port: Port<'_>, copy: usize) -> Vec<Reg> {
        let count = port.access.pattern.words(port.access.kind, &self.kernel.packets);
        let fresh = || (0..count).map(|_| code.fresh(B32)).listed();
        self.held.get_or_insert_with((port.access.port, copy), fresh).clone()
    }

    pub(super) fn recall(
        &mut self,
        code: &mut Code,
        site: &Site<'_>,
        stash: Option<Reg>,
        (port, copy): (Port<'_>, usize),
    ) -> Vec<Reg> {
        let Some(stash) = stash else { return self.held_words(code, port, copy) };
        self.stash(code, stash, port, copy)
            .into_iter()
            .flat_listed(|(at, bytes)| at.load(code, site.live, bytes))
    }
}
