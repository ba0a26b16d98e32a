//! Specialises a precompiled skeleton, by writing PTX into its slots.

mod accumulate;
mod code;
mod index;
#[cfg(test)]
mod index_tests;
mod memory;
mod number;
mod reducer;
mod slots;
mod step;

use self::accumulate::Accumulators;
use self::slots::Slots;
use crate::plan::gpu::kernel::{Kernel, Skeleton};

/// A skeleton's entry point, and its text with 32-bit and with 64-bit indices.
fn precompiled(skeleton: Skeleton) -> (&'static str, [&'static str; 2]) {
    macro_rules! files {
        ($name:literal) => {
            (
                concat!("tilex_", $name),
                [
                    include_str!(concat!("../../ptx/", $name, "_32.ptx")),
                    include_str!(concat!("../../ptx/", $name, "_64.ptx")),
                ],
            )
        };
    }
    match skeleton {
        Skeleton::Stream => files!("stream"),
        Skeleton::StagedTransform => files!("staged_transform"),
        Skeleton::InnerReduce => files!("inner_reduce"),
        Skeleton::OuterReduce => files!("outer_reduce"),
        Skeleton::StagedReduce => files!("staged_reduce"),
    }
}

#[cfg(feature = "cuda")]
pub fn entry_point(skeleton: Skeleton) -> &'static str {
    precompiled(skeleton).0
}

/// The text to hand to the driver.
pub fn specialize(kernel: &Kernel) -> String {
    let (entry, texts) = precompiled(kernel.skeleton);
    let (head, body) = texts[usize::from(kernel.wide)]
        .split_once(&format!("{entry}()\n{{\n"))
        .expect("a skeleton has one entry");

    let mut slots = Slots::new(kernel);
    let accumulators = Accumulators::new(&mut slots.code, kernel);
    for line in body.lines() {
        match line.trim_start().strip_prefix("// @") {
            Some(slot) => {
                let words: Vec<&str> =
                    slot.split([' ', ',']).filter(|word| !word.is_empty()).collect();
                slots.fill(words[0], &words[1..], accumulators.as_ref());
            }
            None => slots.code.text.extend([line, "\n"]),
        }
    }

    let head = head.replace(".target sm_75", &format!(".target {}", kernel.architecture.name()));
    let Kernel { argument_count, max_threads, min_blocks, .. } = kernel;
    format!(
        "{head}{entry}(.param .align 8 .b8 arguments[{}])\n.maxntid {max_threads}, 1, 1\n.minnctapersm {min_blocks}\n{{\n{}{}",
        8 * argument_count,
        slots.code.declarations(),
        slots.code.text
    )
}
