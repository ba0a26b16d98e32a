//! The numbers that the network sorts.

use super::kind_of;
use crate::element::kind::Kind;
use crate::formula::{Coding, Sort};
use crate::plan::gpu::skeleton::network::{Network, THREADS};

/// The bytes of the items that a thread holds. They span the banks of shared memory once.
const OWN_BYTES: i64 = 128;
/// The bits that tell the items of any tile apart, or its rows.
const TILE_BITS: u32 = (THREADS * OWN_BYTES / 4).ilog2();

/// The fields of an item are, from its lowest bit: a place, a key's code, and a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Item {
    /// It is 0 where nothing would show the order of equal keys.
    pub place_bits: u32,
    pub code_bits: u32,
    pub row_bits: u32,
    /// Whether zeros and NaNs have their place in their code instead. All NaNs have one code, so many are spare.
    pub spreads: bool,
}

impl Item {
    pub fn new(network: Network, sort: &Sort, kind: impl Fn(usize) -> Kind, wide: bool) -> Self {
        let key = kind_of(sort.keys, kind);
        let (code_bits, has_twins) =
            (8 * key.size() as u32, Coding::new(key, sort.order).greatest.is_some());
        let row_bits = if matches!(network, Network::Rows { .. }) { TILE_BITS } else { 0 };
        let spreads = matches!(network, Network::Lines { .. })
            && has_twins
            && code_bits >= 32
            && sort.values.is_none();
        let place_bits = match network {
            Network::Selection => 32 << u32::from(wide),
            _ if spreads || (sort.values.is_none() && !has_twins) => 0,
            // It takes what is left of the words, which often puts the code in one of its own.
            _ => ((TILE_BITS + code_bits + row_bits).next_multiple_of(32) - code_bits - row_bits)
                .min(32),
        };
        Item { place_bits, code_bits, row_bits, spreads }
    }

    pub fn words(&self) -> usize {
        (self.place_bits + self.code_bits + self.row_bits).div_ceil(32) as usize
    }

    /// What it takes in memory.
    pub fn bytes(&self) -> i64 {
        4 * self.words().next_power_of_two() as i64
    }

    /// The items that a thread holds.
    pub fn own(&self) -> i64 {
        OWN_BYTES / self.bytes()
    }

    /// The items of a block.
    pub fn tile(&self) -> i64 {
        THREADS * self.own()
    }
}
