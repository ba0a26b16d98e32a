//! The `quantise` example, on a corner of a matrix of HuggingFaceTB/SmolLM2-135M-Instruct (Apache-2.0).
//!
//! The file is what its reference.py writes for `--only layers.0.mlp.down_proj --crop 34 96`, with
//! torchao 0.18.0 and gguf 0.19.0.

use safetensors::SafeTensors;
use tilex::{Cpu, Device, Result};

use self::example::{Tallies, compare};

#[path = "../../../examples/quantise/compare.rs"]
mod example;

static FILE: &[u8] = include_bytes!("smollm2.safetensors");

/// The results that differ, and in how many bytes.
fn differences<D: Device>(device: &D, file: &[u8]) -> Vec<(String, usize)> {
    let mut tallies = Tallies::new();
    compare(device, file, &mut tallies).unwrap();
    assert_eq!(tallies.values().filter(|tally| tally.bytes > 0).count(), 6 * 2 + 4 + 2);
    let differing = tallies.into_iter().filter(|(_, tally)| tally.different > 0);
    differing.map(|(name, tally)| (name, tally.different)).collect()
}

fn every_byte_is_that_of_torchao_or_gguf<D: Device>(device: &D) -> Result<()> {
    assert_eq!(differences(device, FILE), []);
    Ok(())
}

on_every_device!(every_byte_is_that_of_torchao_or_gguf);

#[test]
fn one_wrong_bit_is_found() {
    let codes = SafeTensors::deserialize(FILE).unwrap().tensor("nvfp4.codes").unwrap().data();
    let mut file = FILE.to_vec();
    file[codes.as_ptr().addr() - FILE.as_ptr().addr() + 100] ^= 1;
    assert_eq!(differences(&Cpu::new(), &file), [("nvfp4.codes".into(), 1)]);
}

#[test]
fn a_cut_file_is_refused() {
    assert!(compare(&Cpu::new(), &FILE[..FILE.len() - 1], &mut Tallies::new()).is_err());
}
