//! Memory that knows which of its bits have been written.

use std::collections::BTreeSet;

use super::program::low_bits;

/// Where a block's shared memory starts, and the bit from which an address in a cluster has its block's rank plus 1.
pub const SHARED_START: u64 = 1024;
pub const RANK_SHIFT: u32 = 24;

/// The bit from which an address has its allocation's number.
const NUMBER_SHIFT: u32 = 40;
/// An allocation starts just below a multiple of 2^32, so that a lost carry shows.
const START: u64 = (1 << 32) - 256;
/// Bytes past the end, so that any element can be read as a word.
const SLACK: usize = 8;

pub struct Bytes {
    data: Vec<u8>,
    /// The bits that have been written. Those before `filled` all have, so a large buffer's pages need no touch.
    written: Vec<u8>,
    filled: usize,
    is_zero: bool,
}

fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*bytes[at..].first_chunk().expect("there is slack"))
}

fn put(bytes: &mut [u8], at: usize, mask: u64, value: u64) {
    let word = word_at(bytes, at) & !mask | value & mask;
    bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
}

impl Bytes {
    pub fn unwritten(len: usize) -> Self {
        let [data, written] = [(); 2].map(|()| vec![0; len + SLACK]);
        Bytes { data, written, filled: 0, is_zero: true }
    }

    pub fn len(&self) -> usize {
        self.data.len() - SLACK
    }

    /// A value, and its poison.
    pub fn read(&self, at: usize, size: usize) -> (u64, u64) {
        let mask = low_bits(8 * size as u32);
        let poison = match self.filled.saturating_sub(at) {
            filled if filled >= size => 0,
            filled => !word_at(&self.written, at) & mask & u64::MAX << (8 * filled),
        };
        (word_at(&self.data, at) & mask, poison)
    }

    pub fn write(&mut self, at: usize, size: usize, (value, poison): (u64, u64)) {
        let mask = low_bits(8 * size as u32);
        put(&mut self.data, at, mask, value);
        self.is_zero = false;
        if at + size > self.filled {
            put(&mut self.written, at, mask, !poison);
        }
    }

    fn mark_written(&mut self, at: usize, len: usize) {
        if at <= self.filled {
            self.filled = self.filled.max(at + len);
        } else {
            self.written[at..at + len].fill(u8::MAX);
        }
    }

    /// Bytes that the caller will set.
    pub fn overwrite(&mut self, at: usize, len: usize) -> &mut [u8] {
        self.mark_written(at, len);
        self.is_zero = false;
        &mut self.data[at..at + len]
    }

    pub fn fill(&mut self, at: usize, len: usize, value: u8) {
        match self.is_zero && value == 0 {
            true => self.mark_written(at, len),
            false => self.overwrite(at, len).fill(value),
        }
    }

    /// Bytes for the host, which gets no poison.
    pub fn slice(&self, at: usize, len: usize) -> Result<&[u8], String> {
        match (self.filled.max(at)..at + len).find(|&at| self.written[at] != u8::MAX) {
            Some(at) => Err(format!("byte {at} of the allocation was never written")),
            None => Ok(&self.data[at..at + len]),
        }
    }

    /// Checks that an access at `at`, which may have wrapped below 0, is inside.
    pub fn holds(&self, at: u64, len: usize, name: &str) -> Result<usize, String> {
        if at.checked_add(len as u64).is_some_and(|end| end <= self.len() as u64) {
            return Ok(at as usize);
        }
        let (at, size) = (at as i64, self.len());
        Err(format!("{len} bytes at offset {at} are outside {name} of {size} bytes"))
    }
}

/// The allocations. No address is given out twice.
#[derive(Default)]
pub struct Global {
    allocations: Vec<Option<Bytes>>,
    /// While a graph runs: the numbers of those that its kernels have written.
    pub written_by_graph: Option<BTreeSet<u64>>,
    /// The loads that threads have made before the wait for the launch ahead.
    pub early_loads: i32,
}

impl Global {
    pub fn allocate(&mut self, len: usize) -> u64 {
        self.allocations.push(Some(Bytes::unwritten(len)));
        (self.allocations.len() as u64) << NUMBER_SHIFT | START
    }

    fn slot(&mut self, address: u64) -> Option<&mut Option<Bytes>> {
        self.allocations.get_mut(((address >> NUMBER_SHIFT) as usize).wrapping_sub(1))
    }

    pub fn free(&mut self, address: u64) -> Result<(), String> {
        let slot = self.slot(address).filter(|_| address & low_bits(NUMBER_SHIFT) == START);
        slot.and_then(Option::take)
            .map(drop)
            .ok_or_else(|| format!("no live allocation starts at {address:#x}"))
    }

    pub fn note_write(&mut self, address: u64) {
        self.written_by_graph.iter_mut().for_each(|own| _ = own.insert(address >> NUMBER_SHIFT));
    }

    /// Only in a graph can a kernel know that the launches ahead have not written what it loads.
    pub fn load_early(&mut self, address: u64) -> bool {
        self.early_loads += 1;
        self.written_by_graph.as_ref().is_some_and(|own| !own.contains(&(address >> NUMBER_SHIFT)))
    }

    /// The allocation that has `len` bytes at an address, and their offset in it.
    pub fn find(&mut self, address: u64, len: usize) -> Result<(&mut Bytes, usize), String> {
        let Some(Some(bytes)) = self.slot(address) else {
            return Err(format!("address {address:#x} is outside every live allocation"));
        };
        let offset = (address & low_bits(NUMBER_SHIFT)).wrapping_sub(START);
        bytes.holds(offset, len, "an allocation").map(|at| (bytes, at))
    }
}
