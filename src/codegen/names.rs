//! The numbers that a skeleton asks for by name.

use crate::plan::gpu::call::PACKET;
use crate::plan::gpu::kernel::{Kernel, Rounds};
use crate::plan::gpu::numbers::Input;
use crate::plan::gpu::skeleton::chain::MARKED;
use crate::plan::gpu::target::{RISING_TICKETS, TICKET_BYTES};

/// One of the skeleton's own parameters, or a number that every kernel has.
pub fn value(kernel: &Kernel, name: &str) -> Option<Input> {
    let (geometry, formula) = (&kernel.numbers.geometry, &kernel.formula);
    let passes = i64::from(formula.passes);
    let per_flush =
        if let Rounds::Many { per_flush, .. } = kernel.rounds { per_flush } else { None };
    Some(match name {
        "scratch" => Input::Argument(0),
        "threads" => geometry.threads,
        "width" => geometry.width,
        "split" => geometry.split,
        "row_length" => geometry.row_length,
        "lanes" => Input::Baked(kernel.packets.lanes as i64),
        "unroll" => Input::Baked(kernel.packets.unroll as i64),
        "fold_passes" => Input::Baked(passes),
        "passes" => {
            Input::Baked(passes.max(i64::from(kernel.maps()) * i64::from(formula.store_pass + 1)))
        }
        "folding" => {
            Input::Baked(formula.folds().fold(0, |set, (.., x)| set | 1 << formula[x].passes))
        }
        "has_order" => Input::Baked(formula.has_order().into()),
        "has_scans" => Input::Baked(formula.has_scans.into()),
        "deals" => Input::Baked(kernel.deal.is_some().into()),
        "merges_dealt" => Input::Baked(kernel.merges_dealt().into()),
        "scans_runs" => Input::Baked(kernel.scans_runs.into()),
        "scans_bytes" => Input::Baked(kernel.scan_cell_bytes * formula.scans().count() as i64),
        "one_round" => Input::Baked((kernel.rounds == Rounds::One).into()),
        "flushes" => Input::Baked(per_flush.is_some().into()),
        "rounds_per_flush" => Input::Baked(per_flush.unwrap_or(0)),
        "cell_bytes" => Input::Baked(kernel.cell_bytes),
        "column_bytes" if kernel.cell_pitch > PACKET => Input::Baked(kernel.cell_bytes.min(PACKET)),
        "column_bytes" => Input::Baked(kernel.cell_bytes),
        "marked_cell_bytes" => Input::Baked(MARKED * kernel.cell_bytes),
        "ticket_bytes" => Input::Baked(TICKET_BYTES),
        "rising_tickets" => Input::Baked(RISING_TICKETS),
        _ => {
            let own = kernel.skeleton.precompiled().names.iter().position(|&own| own == name)?;
            *kernel.numbers.parameters.get(own)?
        }
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::{Device, Skeleton, op};

    /// The names in a skeleton's slots.
    fn asked_for(text: &str) -> BTreeSet<&str> {
        let slots = text.lines().filter_map(|line| line.trim_start().strip_prefix("// @"));
        let words = slots
            .map(|slot| Vec::from_iter(slot.split([' ', ',']).filter(|word| !word.is_empty())));
        let name = |words: Vec<_>| match words[..] {
            ["value" | "divide" | "store_among", name, ..] | ["merge_in_warp", _, name] => {
                Some(name)
            }
            _ => None,
        };
        words.filter_map(name).collect()
    }

    #[test]
    fn each_skeleton_asks_for_exactly_its_parameters() -> crate::Result<()> {
        let calls = crate::explain(|device| {
            device.transform_in_place(op::Abs, device.zero_tensor::<f32, _>((9,))?.view_mut())
        })?;
        let mut bare = calls[0].kernel().clone();
        bare.numbers.parameters.clear();
        for skeleton in Skeleton::ALL {
            let precompiled = skeleton.precompiled();
            for text in precompiled.texts {
                let mut own = asked_for(text);
                own.retain(|name| super::value(&bare, name).is_none());
                assert_eq!(
                    own,
                    BTreeSet::from_iter(precompiled.names.iter().copied()),
                    "{skeleton:?}"
                );
            }
        }
        Ok(())
    }
}
