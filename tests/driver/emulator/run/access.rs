//! A warp's loads, stores, atomics and asynchronous copies.

use super::warp::{Fault, Warp, fault};
use crate::emulator::memory::{Bytes, Global, RANK_SHIFT, SHARED_START};
use crate::emulator::program::{
    Access, Function, Instruction, Lanes, Reg, Space, WARP, each_lane, low_bits, sign_extend,
};

const TOO_EARLY: &str = "global memory is used before the wait for the launch ahead";

/// What a warp can reach, besides its local memory.
pub struct Memory<'a> {
    pub global: &'a mut Global,
    pub parameters: &'a mut Bytes,
    /// That of each block of the cluster, while it runs.
    pub shared: &'a mut [Option<Bytes>],
    pub rank: usize,
    pub local_bytes: usize,
}

/// A word on its way to shared memory.
pub struct Copy {
    lane: usize,
    at: usize,
    word: (u64, u64),
    commits: u64,
}

impl Memory<'_> {
    fn note_write(&mut self, space: Space, address: u64) {
        if space == Space::Global {
            self.global.note_write(address);
        }
    }

    #[inline(always)]
    fn find<'m>(
        &'m mut self,
        local: &'m mut Vec<Bytes>,
        space: Space,
        lane: usize,
        address: u64,
        len: usize,
    ) -> Result<(&'m mut Bytes, usize), String> {
        if address & (len as u64 - 1) != 0 {
            return Err(format!("address {address:#x} is misaligned for {len} bytes"));
        }
        let (bytes, at, name) = match space {
            Space::Global => return self.global.find(address, len),
            Space::Parameter => (&mut *self.parameters, address, "parameters"),
            Space::Local => {
                local.resize_with(WARP, || Bytes::unwritten(self.local_bytes));
                (&mut local[lane], address, "local memory")
            }
            Space::Shared | Space::Cluster => {
                let address = address & low_bits(32);
                let (rank, address) = match (address >> RANK_SHIFT).checked_sub(1) {
                    Some(rank) if space == Space::Cluster => {
                        (rank as usize, address & low_bits(RANK_SHIFT))
                    }
                    _ => (self.rank, address),
                };
                let Some(Some(bytes)) = self.shared.get_mut(rank) else {
                    return Err(format!("block {rank} of the cluster is not running"));
                };
                (bytes, address.wrapping_sub(SHARED_START), "shared memory")
            }
        };
        bytes.holds(at, len, name).map(|at| (bytes, at))
    }
}

fn in_lane(lane: usize) -> impl Fn(String) -> Fault {
    move |cause| Fault { lane, cause }
}

impl Warp<'_> {
    /// Checks the base of an address, which is one of an instruction's sources.
    fn check_base(
        &self,
        space: Space,
        instruction: &Instruction,
        source: usize,
        lanes: Lanes,
    ) -> Result<(), Fault> {
        if space == Space::Global && lanes & self.early != 0 {
            return fault(lanes & self.early, TOO_EARLY);
        }
        self.require_base(instruction, source, lanes)
    }

    fn require_base(
        &self,
        instruction: &Instruction,
        source: usize,
        lanes: Lanes,
    ) -> Result<(), Fault> {
        if instruction.is_harmless {
            Ok(())
        } else {
            self.require(instruction.sources[source], lanes, "an address")
        }
    }

    fn address(&self, base: Reg, offset: u64, lane: usize) -> u64 {
        self.registers.row(base)[lane].wrapping_add(offset)
    }

    pub fn load(
        &mut self,
        memory: &mut Memory<'_>,
        access: Access,
        instruction: &Instruction,
        lanes: Lanes,
    ) -> Result<(), Fault> {
        let Access { space, offset, size, is_signed } = access;
        let (targets, base) = (&instruction.targets, instruction.sources[0]);
        self.require_base(instruction, 0, lanes)?;
        for lane in each_lane(if space == Space::Global { lanes & self.early } else { 0 }) {
            if !memory.global.load_early(self.address(base, offset, lane)) {
                return fault(1 << lane, TOO_EARLY);
            }
        }
        let extend =
            |bits: u64| if is_signed { sign_extend(bits, 8 * size as u32) as u64 } else { bits };
        let first = lanes.trailing_zeros() as usize;
        let bases = self.registers.row(base);
        let is_uniform = space == Space::Parameter
            && bases.iter().fold(true, |same, &base| same & (base == bases[first]));
        for lane in each_lane(if is_uniform { 1 << first } else { lanes }) {
            let address = self.address(base, offset, lane);
            let (bytes, at) = memory
                .find(&mut self.local, space, lane, address, size * targets.len())
                .map_err(in_lane(lane))?;
            for (index, &target) in targets.iter().enumerate() {
                let (value, poison) = bytes.read(at + index * size, size);
                if is_uniform {
                    self.registers.write(target, lanes, &[extend(value); WARP]);
                    self.registers.spoil(target, if poison == 0 { 0 } else { lanes });
                } else {
                    self.registers.set(target, lane, (extend(value), extend(poison)));
                }
            }
        }
        Ok(())
    }

    /// Poison may rest in shared or local memory, as the masked lanes of a held row do.
    pub fn store(
        &mut self,
        memory: &mut Memory<'_>,
        access: Access,
        instruction: &Instruction,
        lanes: Lanes,
    ) -> Result<(), Fault> {
        let (Access { space, offset, size, .. }, base, values) =
            (access, instruction.sources[0], &instruction.sources[1..]);
        self.check_base(space, instruction, 0, lanes)?;
        for lane in each_lane(lanes) {
            let address = self.address(base, offset, lane);
            memory.note_write(space, address);
            let (bytes, at) = memory
                .find(&mut self.local, space, lane, address, size * values.len())
                .map_err(in_lane(lane))?;
            for (index, &value) in values.iter().enumerate() {
                let (value, poison) = self.registers.get(value, lane);
                if space == Space::Global && poison & low_bits(8 * size as u32) != 0 {
                    return fault(
                        1 << lane,
                        "a stored value depends on a register or on memory that was never written",
                    );
                }
                bytes.write(at + index * size, size, (value, poison));
            }
        }
        Ok(())
    }

    pub fn update(
        &mut self,
        memory: &mut Memory<'_>,
        access: Access,
        update: &Function,
        instruction: &Instruction,
        lanes: Lanes,
    ) -> Result<(), Fault> {
        let (Access { space, offset, size, .. }, sources) = (access, &instruction.sources);
        self.check_base(space, instruction, 0, lanes)?;
        sources[1..]
            .iter()
            .try_for_each(|&source| self.require(source, lanes, "an atomic's operand"))?;
        let (mut olds, mut news) = ([0; WARP], [0; WARP]);
        for lane in each_lane(lanes) {
            let address = self.address(sources[0], offset, lane);
            memory.note_write(space, address);
            let (bytes, at) =
                memory.find(&mut self.local, space, lane, address, size).map_err(in_lane(lane))?;
            let (old, poison) = bytes.read(at, size);
            if poison != 0 && !update.is_bitwise {
                return fault(1 << lane, "an atomic updates memory that was never written");
            }
            let [b, c] =
                [sources[1], sources[sources.len() - 1]].map(|source| self.registers.row(source));
            let [least, most] = [old & !poison, old | poison].map(|old| {
                olds[lane] = old;
                (update.apply)([&olds, b, c, c], &mut news);
                news[lane]
            });
            bytes.write(at, size, (least, least ^ most));
            self.registers.set(instruction.targets[0], lane, (old, poison));
        }
        Ok(())
    }

    /// The destination is poison until the wait.
    pub fn start_copies(
        &mut self,
        memory: &mut Memory<'_>,
        to: Access,
        offset: u64,
        instruction: &Instruction,
        lanes: Lanes,
    ) -> Result<(), Fault> {
        let sources = &instruction.sources;
        self.check_base(to.space, instruction, 0, lanes)?;
        self.check_base(Space::Global, instruction, 1, lanes)?;
        self.require(sources[2], lanes, "a copy's size")?;
        for lane in each_lane(lanes) {
            let (from, read) = (
                self.address(sources[1], offset, lane),
                self.registers.row(sources[2])[lane] as usize,
            );
            if from % to.size as u64 != 0 || read > to.size {
                return fault(
                    1 << lane,
                    format!("{read} bytes at {from:#x} are misaligned for a copy of {}", to.size),
                );
            }
            let mut words = [(0, 0); 4];
            if read > 0 {
                let (bytes, at) = memory.global.find(from, read).map_err(in_lane(lane))?;
                (0..read)
                    .step_by(4)
                    .for_each(|done| words[done / 4] = bytes.read(at + done, (read - done).min(4)));
            }
            let address = self.address(sources[0], to.offset, lane);
            let (bytes, start) = memory
                .find(&mut self.local, to.space, lane, address, to.size)
                .map_err(in_lane(lane))?;
            for (at, word) in (start..start + to.size).step_by(4).zip(words) {
                bytes.write(at, 4, (!word.0, u64::MAX));
                self.copies.push(Copy { lane, at, word, commits: 0 });
            }
        }
        Ok(())
    }

    pub fn commit_copies(&mut self, lanes: Lanes) {
        self.copies.iter_mut().for_each(|copy| copy.commits += u64::from(lanes >> copy.lane & 1));
    }

    pub fn land_copies(&mut self, memory: &mut Memory<'_>, commits: u64, lanes: Lanes) {
        let shared = memory.shared[memory.rank].as_mut().expect("the warp's own block is running");
        for copy in self
            .copies
            .extract_if(.., |copy| lanes >> copy.lane & 1 == 1 && copy.commits >= commits)
        {
            shared.write(copy.at, 4, copy.word);
        }
    }
}
