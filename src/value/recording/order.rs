//! Recording scans and selections.

use super::{Mark, Recording, in_open};
use crate::CallError;
use crate::element::kind::{Class, Kind};
use crate::formula::{Demand, Draft, Id};

pub fn recurrence(a: Mark, b: Mark) -> Mark {
    in_open(|recording| {
        recording.count_reduction("recurrence");
        recording.write([a, b], |draft, [a, b]| draft.recurrence(a, b))
    })
}

pub fn median(x: Mark) -> Mark {
    in_open(|recording| {
        recording.count_passes("median", 2);
        recording.write([x], |draft, [x]| draft.quantile(x, None))
    })
}

/// A selection with its `k`, `q` or `p`.
pub fn selection(demand: Demand, x: Mark, number: Mark) -> Mark {
    in_open(|recording| {
        let ([method, _], may_be_empty) = (demand.names(), recording.setting.may_be_empty);
        let (passes, good) = match demand {
            Demand::Rank => (1, 1.0..=f64::MAX),
            Demand::Quantile => (2, 0.0..=1.0),
            Demand::Nucleus => (3, 0.0..=1.0),
        };
        recording.count_passes(method, passes);
        if recording.accepts([number.call].into_iter())
            && let Some(number) = host_number(&recording.draft, number.id)
            && !good.contains(&number)
        {
            recording.refuse(CallError::BadSelection { method, number });
        }
        recording.write([x, number], |draft, [x, number]| match demand {
            Demand::Rank => draft.kth_largest(x, number, may_be_empty),
            Demand::Quantile => draft.quantile(x, Some(number)),
            Demand::Nucleus => draft.nucleus(x, number),
        })
    })
}

impl Recording {
    /// A selection counts as a reduction for each of its passes.
    fn count_passes(&mut self, name: &'static str, passes: usize) {
        self.count_reduction(name);
        self.reductions += passes - 1;
    }
}

fn host_number(draft: &Draft, x: Id) -> Option<f64> {
    let (bits, kind) = (draft.known_bits(x)?, draft.kind(x));
    let spare_bits = 64 - kind.bits();
    Some(match kind.class() {
        Class::Float if kind == Kind::F32 => f32::from_bits(bits as u32).into(),
        Class::Float => f64::from_bits(bits),
        Class::Signed => ((bits as i64) << spare_bits >> spare_bits) as f64,
        _ => bits as f64,
    })
}
