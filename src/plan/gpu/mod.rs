//! The GPU's planner. A call is one launch or a few, and each is planned in three stages:
//!
//! 1. [`classify`] finds its [`Key`]: what the call is like with its run-time numbers left out, and one class from a
//!    short menu.
//! 2. [`choose`] makes the [`Kernel`](kernel::Kernel) from the key alone. So a call site has no more kernels than keys.
//! 3. [`bind`] computes the launch's grid and arguments, and [`check`] makes sure that the kernel suits them.

pub(crate) mod access;
pub(crate) mod accumulator;
pub(crate) mod alarm;
pub(crate) mod alignment;
pub(crate) mod bind;
pub(crate) mod budget;
mod bundle;
pub(crate) mod call;
mod check;
pub(crate) mod choose;
mod classify;
pub(crate) mod factors;
pub(crate) mod filter;
mod idle_checks;
pub(crate) mod kernel;
pub(crate) mod key;
pub(crate) mod load;
pub(crate) mod menu;
pub(crate) mod numbers;
pub(crate) mod order;
#[cfg(feature = "cuda")]
mod overlap;
mod positions;
pub(crate) mod ragged;
mod setting;
pub(crate) mod skeleton;
pub(crate) mod sort;
pub(crate) mod tables;
pub(crate) mod target;

use self::call::Call;
use self::classify::classify;
use self::key::Key;
use self::load::Role;
use self::numbers::Numbers;
use self::positions::Gains;
use self::setting::Setting;
use self::target::Target;
use super::sequence::Sequence;
use super::{Job, Port};
use crate::Error;
use crate::element::kind::Kind;
use crate::formula::ExpSums;

/// The most keys of a call site with one pass of folds, over all run-time extents from 1. [`menu`] has the proof.
#[cfg(test)]
pub const KERNELS_PER_SITE: usize = 32;

/// The address of the element at a port's offset, in a buffer at `address`. For a 4-bit type it counts halves of a byte.
pub fn position(port: &Port<'_>, address: u64) -> u64 {
    let start = address << u32::from(port.kind.bits() < 8);
    start.wrapping_add((port.layout.offset as u64).wrapping_mul(port.kind.size() as u64))
}

/// The number of elements from a 16-byte boundary to a port's [`position`].
pub fn phase(kind: Kind, position: u64) -> u8 {
    let unit = kind.bits().min(8) as u8;
    ((position as u8).wrapping_mul(unit) & 127) >> kind.bits().trailing_zeros()
}

/// One launch of a call, after the first stage.
pub struct Classified<'a> {
    pub key: &'a Key,
    pub call: &'a Call,
    setting: Setting<'a>,
    host_numbers: &'a [u32],
    numbers: &'a mut Numbers,
}

/// What planning writes to. It is kept between calls, so that one with new extents allocates nothing.
pub struct Planner {
    call: Call,
    key: Key,
    numbers: Numbers,
    slopes: Vec<Option<i64>>,
    gains: Gains,
}

type Visit<'a, E> = &'a mut dyn FnMut(Classified<'_>) -> Result<(), E>;

impl Planner {
    pub fn new(target: Target) -> Self {
        Planner {
            call: Call::empty(target),
            key: Key::empty(target),
            numbers: Numbers::default(),
            slopes: Vec::new(),
            gains: Vec::new(),
        }
    }

    /// Lends each launch of a job to `visit`, in order, given the [`phase`] of each port.
    pub fn launches<E: From<Error>>(
        &mut self,
        job: &Job<'_>,
        phases: &[u8],
        visit: Visit<'_, E>,
    ) -> Result<(), E> {
        self.plan(job, Setting::of_call(job, phases), visit)
    }

    /// Plans a call or one of its steps: as one launch if it can be, and else as a sequence.
    fn plan<E: From<Error>>(
        &mut self,
        job: &Job<'_>,
        setting: Setting<'_>,
        visit: Visit<'_, E>,
    ) -> Result<(), E> {
        if let Some(own) = job.formula.sort {
            return self.follow(sort::steps::of(job, own, self.call.target), job, setting, visit);
        }
        let count = job.reduced_count().get;
        let is_trivial =
            job.formula.passes > 0 && count == 1 && job.run_time_axes() & job.reduced != 0;
        let role = if is_trivial { Role::Trivial } else { Role::Whole };
        job.rewritten(ExpSums::Fused, |job| {
            let crossed = |steered: &Job<'_>| Sequence::of_crossed_output(job, steered);
            let sequence = Sequence::of_sums(job)
                .or_else(|| Sequence::of_shared_folds(job))
                .or_else(|| Sequence::of_crossed_input(job))
                .or_else(|| tables::with_strides(job, &mut self.slopes, crossed));
            let sequence = match sequence {
                Some(sequence) => sequence,
                None if self.launch(job, setting, role, visit)? => return Ok(()),
                None => Sequence::of_passes(job),
            };
            self.follow(sequence, job, setting, visit)
        })
    }

    /// Plans each step of a job's sequence.
    fn follow<E: From<Error>>(
        &mut self,
        Sequence { mut steps, workspace_bytes }: Sequence,
        job: &Job<'_>,
        setting: Setting<'_>,
        visit: Visit<'_, E>,
    ) -> Result<(), E> {
        let count = steps.len();
        for (index, step) in steps.iter_mut().enumerate() {
            step.finish().map_err(Error::from)?;
            let (origins, phases) = setting.locate(job, step);
            let setting = Setting {
                origins: Some(&origins),
                phases: &phases,
                workspace_bytes: setting.workspace_bytes.saturating_add(workspace_bytes),
                inherited_words: if step.inherits { setting.inherited_words } else { 0 },
                is_followed: setting.is_followed || index + 1 < count,
            };
            step.lend(|job| match step.role {
                Role::Whole => self.plan(job, setting, visit),
                Role::Passes => self.follow(Sequence::of_passes(job), job, setting, visit),
                role => self.launch(job, setting, role, visit).map(|is_launched| {
                    assert!(is_launched, "only a whole job can take several launches");
                }),
            })?;
        }
        Ok(())
    }

    /// Whether one kernel could do the job. If not, nothing has been visited.
    fn launch<E>(
        &mut self,
        job: &Job<'_>,
        setting: Setting<'_>,
        role: Role,
        visit: Visit<'_, E>,
    ) -> Result<bool, E> {
        let Planner { call, key, numbers, slopes, gains } = self;
        call.is_followed = setting.is_followed;
        match role {
            Role::Sort(part) => call.load_sort(job, part),
            _ => tables::with_strides(job, slopes, |steered| {
                call.load(steered, job.ports, setting.phases, gains)
            }),
        }
        let Some(class) = classify(call, role) else { return Ok(false) };
        key.fill(call, class);
        for launches_left in (0..=class.scheme.rules().preparations(call)).rev() {
            call.launches_left = launches_left;
            visit(Classified { key, call, setting, host_numbers: job.arguments, numbers })?;
        }
        Ok(true)
    }
}
