//! A plan, as a user reads it.

use std::fmt;

use super::Skeleton;
use crate::plan::gpu::builder::Plan;
use crate::plan::gpu::kernel::{FIELDS, Kernel, Operand, WalkDigit};
use crate::ptx;

/// How one call would run. It prints as a short report, whose wording may change.
#[derive(Debug)]
pub struct Explanation {
    plan: Plan,
}

impl Explanation {
    pub(super) fn new(plan: Plan) -> Self {
        Explanation { plan }
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn into_kernel(self) -> Kernel {
        self.plan.kernel
    }

    /// The precompiled kernel that would be specialised.
    pub fn skeleton(&self) -> Skeleton {
        self.plan.kernel.skeleton
    }

    /// The vector width: the elements that a thread moves at once.
    pub fn lanes(&self) -> usize {
        self.plan.kernel.access.lanes
    }

    /// The width of the index arithmetic: 32 or 64.
    pub fn index_bits(&self) -> u32 {
        if self.plan.kernel.wide { 64 } else { 32 }
    }

    /// The text that the driver would compile. Calls with equal texts share a kernel.
    pub fn ptx(&self) -> String {
        ptx::specialize(&self.plan.kernel)
    }

    /// A number that is an argument stands in braces.
    fn number(&self, operand: Operand) -> String {
        match operand {
            Operand::Baked(value) => value.to_string(),
            Operand::Argument(index) | Operand::Divisor(index) => {
                format!("{{{}}}", self.plan.arguments[index] as i64)
            }
        }
    }

    /// One field of a walk as a formula in its index, unless it is always 0.
    fn formula(&self, digits: &[WalkDigit], field: usize) -> Option<String> {
        let mut rest = String::from("i");
        let mut terms = Vec::new();
        for digit in digits {
            let radix = digit.radix.map(|radix| self.number(radix));
            let value = radix.as_ref().map_or(rest.clone(), |radix| format!("{rest} % {radix}"));
            match digit.strides[field] {
                Operand::Baked(0) => {}
                Operand::Baked(1) => terms.push(value),
                stride => terms.push(format!("{value} * {}", self.number(stride))),
            }
            rest = format!("{rest} / {}", radix.unwrap_or_default());
        }
        (!terms.is_empty()).then(|| terms.join(" + "))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Plan { kernel, launch, .. } = &self.plan;
        let Kernel { skeleton, access, pipeline, .. } = kernel;
        let (source, destination) = (pipeline.source.name(), pipeline.destination.name());
        writeln!(f, "{skeleton:?}, {source} to {destination}, for {}", kernel.architecture.name())?;
        let shifted = if access.realign { ", shifted into line" } else { "" };
        let ragged = if access.masked { ", some partial" } else { "" };
        writeln!(f, "  packets of {} lanes{shifted}{ragged}", access.lanes)?;
        writeln!(
            f,
            "  {} blocks of {} threads, {} bytes of shared memory",
            launch.blocks, launch.threads, launch.shared_bytes
        )?;
        write!(f, "  {}-bit indices, with arguments in braces:", self.index_bits())?;
        for digits in kernel.digits.chunk_by(|a, b| a.walk == b.walk) {
            // The other fields serve only to find edges and cells.
            for (field, name) in FIELDS.iter().enumerate().take(crate::plan::nest::CHANNELS) {
                if let Some(formula) = self.formula(digits, field) {
                    write!(f, "\n    {}: {name} += {formula}", digits[0].walk)?;
                }
            }
        }
        for (side, tile) in
            [("source", kernel.source_tile), ("destination", kernel.destination_tile)]
        {
            if let Some((expr, _)) = tile {
                write!(f, "\n    tile: {side} += {expr}, where k = {side}_k")?;
            }
        }
        Ok(())
    }
}
