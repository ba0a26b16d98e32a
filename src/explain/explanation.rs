//! A plan, as a user reads it.

use std::fmt;

use super::Skeleton;
use crate::codegen;
use crate::plan::channel::Channel;
use crate::plan::gpu::access::{Access, Pattern};
use crate::plan::gpu::builder::Plan;
use crate::plan::gpu::kernel::{Edge, Input, Kernel, Step};
use crate::plan::gpu::name::Walk;

/// How one call would run. It prints as a short report, whose wording may change.
///
/// The report has the formula, the passes over each operand, and the index arithmetic.
#[derive(Debug)]
pub struct Explanation {
    plan: Plan,
    next: Option<Box<Explanation>>,
}

impl Explanation {
    pub(super) fn new(launches: &[Plan]) -> Option<Self> {
        let (plan, later) = launches.split_first()?;
        Some(Explanation { plan: plan.clone(), next: Explanation::new(later).map(Box::new) })
    }

    fn launches(&self) -> impl Iterator<Item = &Explanation> {
        std::iter::successors(Some(self), |launch| launch.next_launch())
    }

    #[cfg(any(test, feature = "cuda"))]
    pub(crate) fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.launches().map(|launch| &launch.plan.kernel)
    }

    /// The precompiled kernel that would be specialised.
    pub fn skeleton(&self) -> Skeleton {
        self.plan.kernel.skeleton
    }

    /// The vector width: the elements that a thread moves at once.
    pub fn lanes(&self) -> usize {
        self.plan.kernel.packets.lanes
    }

    /// The width of the index arithmetic: 32 or 64.
    pub fn index_bits(&self) -> u32 {
        if self.plan.kernel.wide { 64 } else { 32 }
    }

    /// The text that the driver would compile. Calls with equal texts share a kernel.
    pub fn ptx(&self) -> String {
        codegen::specialize(&self.plan.kernel)
    }

    /// The launch that follows this one, in a call whose rows are too long for the chip and too few to fill it.
    pub fn next_launch(&self) -> Option<&Explanation> {
        self.next.as_deref()
    }

    /// A number that is an argument stands in braces.
    fn number(&self, input: Input) -> String {
        match input {
            Input::Baked(value) => value.to_string(),
            Input::Argument(index) | Input::Divisor(index) => {
                format!("{{{}}}", self.plan.arguments[index] as i64)
            }
        }
    }

    /// Each channel that a walk moves, with the terms of its formula in the walk's index.
    fn formulas(&self, steps: &[(Walk, Step)]) -> Vec<(Channel, Vec<String>)> {
        let (mut rest, mut digit) = (String::from("i"), String::new());
        let mut formulas: Vec<(Channel, Vec<String>)> = Vec::new();
        for &(_, step) in steps {
            match step {
                Step::Digit(None) => digit.clone_from(&rest),
                Step::Digit(Some(radix)) => {
                    [digit, rest] =
                        ["%", "/"].map(|sign| format!("{rest} {sign} {}", self.number(radix)))
                }
                Step::Stride(Channel::ALONG | Channel::ACROSS | Channel::STAGED, _)
                | Step::Stride(_, Input::Baked(0)) => {}
                Step::Stride(_, Input::Argument(index)) if self.plan.arguments[index] == 0 => {}
                Step::Stride(channel, stride) => {
                    let term = if stride == Input::Baked(1) {
                        digit.clone()
                    } else {
                        format!("{digit} * {}", self.number(stride))
                    };
                    match formulas.iter_mut().find(|(known, _)| *known == channel) {
                        Some((_, terms)) => terms.push(term),
                        None => formulas.push((channel, vec![term])),
                    }
                }
            }
        }
        formulas
    }

    fn write_access(&self, f: &mut fmt::Formatter<'_>, access: &Access) -> fmt::Result {
        let Kernel { formula, packets, .. } = &self.plan.kernel;
        let is_on_chip = access.held || access.staging.is_some() || !access.per_lane;
        let reads = match access.read_in.count_ones() {
            _ if formula.read >> access.port & 1 == 0 => None,
            passes @ 2.. if !is_on_chip => Some(format!("read {passes} times")),
            _ => Some("read once".into()),
        };
        let writes = (formula.written >> access.port & 1 == 1).then(|| "written once".into());
        let way = match access.pattern {
            _ if access.staging.is_some_and(|staging| staging.marks.is_some()) => {
                "through shared memory, around its gaps"
            }
            _ if access.staging.is_some() => "through shared memory",
            Pattern::Boxed => "through shared memory",
            _ if !access.per_lane => "for each result",
            Pattern::Repeated => "one element for each packet",
            Pattern::Forward | Pattern::Backward if access.realigns(packets) => {
                "in misaligned packets"
            }
            Pattern::Forward | Pattern::Backward => "in packets",
            Pattern::Windows(_) => "in packets that hold a run for each result",
            Pattern::Strided | Pattern::Walked => "an element at a time",
        };
        let passes = Vec::from_iter(reads.into_iter().chain(writes)).join(" and ");
        writeln!(f, "  operand{}, {}: {passes}, {way}", access.port, access.kind.name())
    }

    fn write_launch(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Plan { kernel, launch, .. } = &self.plan;
        writeln!(f, "{:?}, for {}", kernel.skeleton, kernel.architecture.name())?;
        kernel.formula.to_string().lines().try_for_each(|line| writeln!(f, "  {line}"))?;
        kernel.accesses.iter().try_for_each(|access| self.write_access(f, access))?;
        let ragged = if kernel.packets.edge == Edge::None { "" } else { ", some partial" };
        writeln!(
            f,
            "  packets of {} lanes{ragged}, {} at a time",
            self.lanes(),
            kernel.packets.unroll
        )?;
        let clusters = if launch.cluster > 1 {
            format!(", in clusters of {}", launch.cluster)
        } else {
            String::new()
        };
        let (blocks, threads, shared_bytes) = (launch.blocks, launch.threads, launch.shared_bytes);
        writeln!(
            f,
            "  {blocks} blocks of {threads} threads, {shared_bytes} bytes of shared memory{clusters}"
        )?;
        write!(f, "  {}-bit indices, with arguments in braces:", self.index_bits())?;
        let walks = kernel.steps.chunk_by(|a, b| a.0 == b.0);
        for steps in walks.filter(|steps| !matches!(steps[0].0, Walk::Within | Walk::Abreast)) {
            for (channel, terms) in self.formulas(steps) {
                write!(f, "\n    {:?}: {channel} += {}", steps[0].0, terms.join(" + "))?;
            }
        }
        for Access { port, tile, .. } in &kernel.accesses {
            if let Some((expr, _)) = tile {
                write!(f, "\n    tile: operand{port} += {expr}, where k = operand{port}_k")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, launch) in self.launches().enumerate() {
            f.write_str(if index > 0 { "\nthen " } else { "" })?;
            launch.write_launch(f)?;
        }
        Ok(())
    }
}
