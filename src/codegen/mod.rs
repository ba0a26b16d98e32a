//! Specialises a precompiled skeleton, by writing PTX into its slots.

mod accumulate;
mod code;
mod convert;
mod divide;
mod elementary;
mod fold;
mod function;
mod index;
#[cfg(test)]
mod index_tests;
mod interior;
mod marks;
mod number;
mod pass;
mod port;
mod scope;
mod site;
mod slots;
mod small_float;
mod stage;
mod statistics;
mod totals;
mod words;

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
        Skeleton::Row => files!("row"),
    }
}

#[cfg(feature = "cuda")]
pub fn entry_point(skeleton: Skeleton) -> &'static str {
    precompiled(skeleton).0
}

/// The text to hand to the driver.
pub fn specialize(kernel: &Kernel) -> String {
    let (entry, texts) = precompiled(kernel.skeleton);
    fill(kernel, entry, texts[usize::from(kernel.wide)])
}

fn fill(kernel: &Kernel, entry: &str, skeleton: &str) -> String {
    let mut lines = skeleton.lines();
    let head: Vec<&str> =
        lines.by_ref().take_while(|line| !line.ends_with(&format!(".entry {entry}()"))).collect();
    let head = head
        .join("\n")
        .replace(".target sm_75", &format!(".target {}", kernel.architecture.name()));
    assert_eq!(lines.next(), Some("{"), "a skeleton has one entry");

    let kinds = scope::held_kinds(kernel);
    let mut slots = Slots::new(kernel, &kinds);
    for line in lines {
        match line.trim_start().strip_prefix("// @") {
            Some(slot) => {
                let words: Vec<&str> =
                    slot.split([' ', ',']).filter(|word| !word.is_empty()).collect();
                slots.fill(words[0], &words[1..]);
            }
            None => slots.code.text.extend([line, "\n"]),
        }
    }

    let (Kernel { argument_count, max_threads, min_blocks, .. }, code) = (kernel, slots.code);
    format!(
        "{head}\n{}.visible .entry {entry}(.param .align 8 .b8 arguments[{}])\n\
         .maxntid {max_threads}, 1, 1\n.minnctapersm {min_blocks}\n{{\n{}{}",
        String::from_iter(code.definitions.iter().copied()),
        8 * argument_count,
        code.declarations(),
        code.text
    )
}

#[cfg(test)]
mod tests {
    use crate::{Device, RowMajor, View, op};

    #[test]
    fn a_skeleton_with_crlf_gives_the_same_kernel() -> crate::Result<()> {
        let calls = crate::explain(|device| {
            device.reduce(op::Sum, View::new(&device.zeros::<f32>(999)?, RowMajor::new((999,)))?)
        })?;
        let kernel = calls[0].kernels().next().expect("a call has a launch");
        let (entry, [text, _]) = super::precompiled(kernel.skeleton);
        assert_eq!(super::fill(kernel, entry, &text.replace('\n', "\r\n")), calls[0].ptx());
        Ok(())
    }
}
