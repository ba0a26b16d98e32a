//! The blocks that run together, and their barriers. A launch with no clusters has one block in each.

use super::access::Memory;
use super::registers::Registers;
use super::warp::{Fault, Strand, Warp};
use super::{Gpu, Launch};
use crate::emulator::memory::Bytes;
use crate::emulator::program::{Lanes, Op, Program, Special, WARP, low_bits};

pub struct Cluster<'a> {
    program: &'a Program,
    launch: &'a Launch,
    first_block: u32,
    blocks: Vec<Vec<Warp<'a>>>,
    shared: Vec<Option<Bytes>>,
}

fn have_ended(warps: &[Warp<'_>]) -> bool {
    warps.iter().all(|warp| warp.live == 0)
}

impl<'a> Cluster<'a> {
    pub fn new(gpu: &mut Gpu, program: &'a Program, launch: &'a Launch, number: u32) -> Self {
        let first_block = number * launch.cluster;
        let mut warp = |rank: u32, first_thread: u32| {
            let live = low_bits((launch.threads - first_thread).min(WARP as u32)) as Lanes;
            let mut registers =
                Registers::unwritten(program, gpu.spare_registers.pop().unwrap_or_default());
            for &(register, special) in &program.specials {
                let value = |lane: usize| match special {
                    Special::Thread => first_thread + lane as u32,
                    Special::Threads => launch.threads,
                    Special::Block => first_block + rank,
                    Special::Blocks => launch.blocks,
                    Special::Lane => lane as u32,
                    Special::LanesBelow => (1 << lane) - 1,
                    Special::Rank => rank,
                    Special::Ranks => launch.cluster,
                };
                registers.write(register, live, &std::array::from_fn(|lane| value(lane).into()));
            }
            let (strands, early) = (
                vec![Strand { at: 0, lanes: live, waits: false }],
                if launch.overlaps { live } else { 0 },
            );
            Warp {
                registers,
                strands,
                live,
                local: vec![],
                copies: vec![],
                arrived: 0,
                released: 0,
                early,
            }
        };
        let block =
            |rank| (0..launch.threads).step_by(WARP).map(|first| warp(rank, first)).collect();
        let blocks = (0..launch.cluster).map(block).collect();
        Cluster {
            program,
            launch,
            first_block,
            blocks,
            shared: (0..launch.cluster).map(|_| None).collect(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.blocks.iter().all(|warps| have_ended(warps))
    }

    pub fn retire(self, gpu: &mut Gpu) {
        gpu.spare_registers
            .extend(self.blocks.into_iter().flatten().map(|warp| warp.registers.storage));
    }

    fn describe(
        &self,
        rank: usize,
        warp: usize,
        (at, Fault { lane, cause }): (usize, Fault),
    ) -> String {
        let (block, thread) = (self.first_block as usize + rank, warp * WARP + lane);
        format!(
            "{}, block {block}, thread {thread}: {cause}",
            self.program.quote(self.program.code[at].line)
        )
    }

    /// Takes each block through one barrier or a few, so that any may get ahead of the others.
    pub fn take_turn(&mut self, gpu: &mut Gpu, parameters: &mut Bytes) -> Result<(), String> {
        let mut has_moved = false;
        for rank in gpu.shuffled(self.blocks.len()) {
            for _ in 0..=gpu.random_below(4) {
                has_moved |= self.run_block(gpu, parameters, rank)?;
            }
        }
        if has_moved {
            return Ok(());
        }
        let mut warps = self.blocks.iter().enumerate().flat_map(|(rank, warps)| {
            warps
                .iter()
                .enumerate()
                .filter_map(move |(index, warp)| Some((rank, index, *warp.strands.first()?)))
        });
        let (rank, warp, Strand { at, lanes, .. }) =
            warps.next().expect("the cluster has not ended");
        let (lane, cause) =
            (lanes.trailing_zeros() as usize, "deadlock: every thread of the cluster waits".into());
        Err(self.describe(rank, warp, (at, Fault { lane, cause })))
    }

    /// Whether any thread got further.
    fn run_block(
        &mut self,
        gpu: &mut Gpu,
        parameters: &mut Bytes,
        rank: usize,
    ) -> Result<bool, String> {
        if have_ended(&self.blocks[rank]) {
            return Ok(false);
        }
        self.shared[rank]
            .get_or_insert_with(|| Bytes::unwritten(self.launch.shared_bytes as usize));
        let mut has_moved = false;
        for warp in gpu.shuffled(self.blocks[rank].len()) {
            let (global, local_bytes) = (&mut gpu.global, self.program.local_bytes);
            let mut memory =
                Memory { global, parameters, shared: &mut self.shared, rank, local_bytes };
            let outcome = self.blocks[rank][warp].run(self.program, &mut memory, &mut gpu.laps);
            has_moved |= outcome.map_err(|fault| self.describe(rank, warp, fault))?;
        }
        if have_ended(&self.blocks[rank]) {
            self.shared[rank] = None;
        }
        Ok(has_moved | self.open_block_barrier(rank) | self.open_cluster_barrier())
    }

    /// Lets the block's threads go on, if all that have not ended wait at one barrier.
    fn open_block_barrier(&mut self, rank: usize) -> bool {
        let (code, warps) = (&self.program.code, &mut self.blocks[rank]);
        let (mut barrier, mut holding, mut threads, mut is_poisoned) = (None, 0, 0, false);
        for warp in warps.iter() {
            for &Strand { at, lanes, waits } in &warp.strands {
                match code[at].op {
                    Op::Barrier(id, _) if waits && *barrier.get_or_insert(id) == id => {
                        threads += lanes.count_ones()
                    }
                    _ => return false,
                }
                if let Some(&predicate) = code[at].sources.first() {
                    holding += (warp.registers.holding(predicate) & lanes).count_ones();
                    is_poisoned |= warp.registers.tainted(predicate) & lanes != 0;
                }
            }
        }
        for Warp { strands, registers, .. } in warps {
            for Strand { at, lanes, waits } in strands {
                if let (Op::Barrier(_, Some(outcome)), &[target]) =
                    (&code[*at].op, &code[*at].targets[..])
                {
                    registers.write(
                        target,
                        *lanes,
                        &[outcome(holding.into(), threads.into()); WARP],
                    );
                    registers.spoil(target, if is_poisoned { *lanes } else { 0 });
                }
                (*at, *waits) = (*at + 1, false);
            }
        }
        barrier.is_some()
    }

    fn open_cluster_barrier(&mut self) -> bool {
        let is_full = self.blocks.iter().flatten().all(|warp| warp.live & !warp.arrived == 0);
        if is_full {
            self.blocks
                .iter_mut()
                .flatten()
                .for_each(|warp| warp.released |= std::mem::take(&mut warp.arrived));
        }
        is_full
    }
}
