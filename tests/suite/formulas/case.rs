//! One call of a formula, with whole buffers that are compared with the plain loop afterwards.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tilex::{Device, Explanation};

use super::kind::Kind;
use super::oracle::expect;
use super::program::Program;
use super::signatures::call;
use crate::harness::value::Value;
use crate::plain_loop::Place;

/// A NaN or a large number in every type, so that a stray read spoils a result.
const SPOILER: u8 = 0x7F;
const POISON: u8 = 0x5A;
const MOST_SHOWN: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    In,
    Out,
    /// A value of `map_reduce`. These come after the operands.
    Returned,
}

#[derive(Clone)]
pub struct Operand {
    pub role: Role,
    pub kind: Kind,
    /// Along each axis of the call, the whole extent or 1. The layout may leave out some of the ones.
    pub shape: Vec<usize>,
    pub place: Place,
    /// The whole buffer, before the call.
    pub bytes: Vec<u8>,
}

impl Operand {
    pub fn new(role: Role, kind: Kind, shape: &[usize], place: Place) -> Self {
        let len = place.lead + place.layout.span() + place.trail;
        // An empty vector is not aligned.
        let size = (len.max(1) * kind.bits()).div_ceil(8);
        let bytes = vec![if role == Role::In { SPOILER } else { POISON }; size];
        Operand { role, kind, shape: shape.to_vec(), place, bytes }
    }

    /// Gives each row-major position its value.
    pub fn filled(mut self, mut value: impl FnMut(usize) -> Value) -> Self {
        for (position, offset) in self.place.offsets.iter().enumerate() {
            let bits = self.kind.encode(value(position));
            self.kind.put(&mut self.bytes, self.place.lead + offset, bits);
        }
        self
    }

    fn slot(&self, position: usize) -> usize {
        self.place.lead + self.place.offsets[position]
    }

    pub fn value(&self, position: usize) -> Value {
        self.kind.decode(self.kind.get(&self.bytes, self.slot(position)))
    }
}

#[derive(Clone)]
pub struct Case {
    pub program: Program,
    pub shape: Vec<usize>,
    /// `None` for `map`. If values are returned, they are all the axes.
    pub axes: Option<Vec<usize>>,
    /// Their roles and types are one of the signatures.
    pub operands: Vec<Operand>,
}

impl Case {
    /// On failure, all that is needed to find the fault.
    pub fn run<D: Device>(&self, device: &D) -> Result<(), String> {
        self.run_with(&|| call(device, self))
    }

    fn run_with(&self, call: &dyn Fn() -> tilex::Result<Vec<Vec<u8>>>) -> Result<(), String> {
        let verdict = match catch_unwind(AssertUnwindSafe(call)) {
            Ok(Ok(buffers)) => self.judge(buffers),
            Ok(Err(error)) => Err(format!("\n  error: {error}")),
            Err(_) => Err("\n  panicked".into()),
        };
        verdict.map_err(|faults| {
            let plans = catch_unwind(AssertUnwindSafe(|| self.explain())).unwrap_or_default();
            let plans: String =
                plans.iter().map(|plan| format!("\n  on an H100: {plan}")).collect();
            format!("{self}{faults}{plans}")
        })
    }

    /// How a GPU would run it.
    pub fn explain(&self) -> Vec<Explanation> {
        tilex::explain(|device| call(device, self)).expect("a valid call")
    }

    /// Takes each operand's buffer as the call left it.
    pub fn judge(&self, mut buffers: Vec<Vec<u8>>) -> Result<(), String> {
        assert_eq!(buffers.len(), self.operands.len());
        let mut wrong = vec![(0, String::new()); buffers.len()];
        expect(self, &mut |output, position, bounds| {
            let (operand, (count, shown)) = (&self.operands[output], &mut wrong[output]);
            let (kind, slot) = (operand.kind, operand.slot(position));
            let (before, after) =
                (kind.get(&operand.bytes, slot), kind.get(&buffers[output], slot));
            kind.put(&mut buffers[output], slot, before);
            if !bounds.holds(kind.decode(after)) {
                *count += 1;
                if *count <= MOST_SHOWN {
                    let untouched = if after == before { " (untouched)" } else { "" };
                    let found = kind.decode(after);
                    *shown += &format!(" [{position}] is {found:?}{untouched}, not {bounds};");
                }
            }
        });

        let mut faults = String::new();
        for (index, (operand, (count, shown))) in self.operands.iter().zip(wrong).enumerate() {
            if count > 0 {
                let len = operand.place.offsets.len();
                faults += &format!("\n  #{index}: {count}/{len} wrong:{shown}");
            }
            // With each result put back, any difference is a write outside the outputs.
            if buffers[index] != operand.bytes {
                let differs = |at: &usize| buffers[index].get(*at) != operand.bytes.get(*at);
                let stray: Vec<_> = (0..operand.bytes.len()).filter(differs).collect();
                faults +=
                    &format!("\n  #{index}: {} stray bytes from byte {}", stray.len(), stray[0]);
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shape {:?}, axes {:?}\n  {}", self.shape, self.axes, self.program)?;
        for (index, Operand { role, kind, place, .. }) in self.operands.iter().enumerate() {
            write!(f, "\n  #{index} {role:?} {kind:?} {}", place.describe())?;
        }
        Ok(())
    }
}

/// Runs all the cases before it fails, since each run on a GPU should tell all that it can.
#[track_caller]
pub fn check_all<D: Device>(device: &D, cases: impl IntoIterator<Item = (String, Case)>) {
    const MOST_FAILURES: usize = 6;
    let run = |(name, case): (String, Case)| Some(format!("{name}: {}", case.run(device).err()?));
    let failures: Vec<_> = cases.into_iter().filter_map(run).take(MOST_FAILURES).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}
