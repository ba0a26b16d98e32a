//! A formula of a fold's definition, as calls of the elementwise kernels on vectors.

use crate::cpu::isa::{Compiled, Isa};
use crate::cpu::kernel::copy::{self, Repetition};
use crate::cpu::kernel::{Batch, convert, function};
use crate::cpu::tuning::ROUTINE_LANES;
use crate::element::kind::Kind;
use crate::formula::fold::Parts;
use crate::formula::{Formula, Function, Node};
use crate::lean::LeanArray;

pub struct Routine {
    /// Each writes a register of its own.
    calls: Vec<(Call, Register)>,
    outputs: Parts<Register>,
    pub register_bytes: usize,
}

/// The bytes before a vector in the routine's scratch.
type Register = usize;

#[derive(Clone, Copy)]
enum Source {
    Input(usize),
    Register(Register),
}

enum Call {
    /// The value is in the first bytes of the number.
    Fill(Compiled<Repetition>, u64),
    Apply(Compiled<Batch>, [Source; 3]),
}

impl Routine {
    pub fn new(isa: Isa, formula: &Formula) -> Self {
        let mut routine = Routine { calls: Vec::new(), outputs: Parts::new(), register_bytes: 0 };
        let mut sources = vec![Source::Input(0); formula.terms.len()];
        for (id, term) in formula.live() {
            let (kind, size) = (term.kind, term.kind.size());
            sources[usize::from(id.0)] = match term.node {
                Node::Load(port) => Source::Input(port.into()),
                Node::Constant(bits) => {
                    let first =
                        if cfg!(target_endian = "big") { bits << (64 - 8 * size) } else { bits };
                    Source::Register(routine.push(Call::Fill(copy::repeat(isa, size), first), size))
                }
                Node::Apply(function, ids) => {
                    let last = function.arity() - 1;
                    let operands = [0, 1, 2].mapped(|at| sources[usize::from(ids[last.min(at)].0)]);
                    routine.apply(isa, function, operands, formula[ids[last]].kind, kind)
                }
                node => unreachable!("a fold's definition has no {node:?}"),
            };
        }
        for store in &formula.stores {
            let size = formula[store.value].kind.size();
            let output = match sources[usize::from(store.value.0)] {
                Source::Register(register) => register,
                input => routine.push(Call::Apply(copy::plain(size), [input; 3]), size),
            };
            routine.outputs.push(output);
        }
        routine
    }

    fn push(&mut self, call: Call, size: usize) -> Register {
        let register = self.register_bytes;
        self.register_bytes += ROUTINE_LANES * size;
        self.calls.push((call, register));
        register
    }

    /// `from` is the type of the last operand, and `to` that of the result.
    fn apply(
        &mut self,
        isa: Isa,
        function: Function,
        operands: [Source; 3],
        mut from: Kind,
        to: Kind,
    ) -> Source {
        let mut value = operands[0];
        match function {
            Function::Reinterpret => {}
            Function::Convert => {
                while from != to {
                    let kernel;
                    (kernel, from) = convert::leg(isa, from, to);
                    if let Some(kernel) = kernel {
                        value = Source::Register(
                            self.push(Call::Apply(kernel, [value; 3]), from.size()),
                        );
                    }
                }
            }
            _ => {
                let call = Call::Apply(function::kernel(isa, function, from), operands);
                value = Source::Register(self.push(call, to.size()));
            }
        }
        value
    }

    /// Gives a vector for each output. They lie in `scratch`, so the inputs may then be overwritten.
    ///
    /// # Safety
    /// `len` is at most [`ROUTINE_LANES`], and each input that the formula reads has that many aligned values.
    /// `scratch` is aligned for any value, has `register_bytes`, and overlaps no input.
    pub unsafe fn run(&self, scratch: *mut u8, inputs: &[*mut u8], len: usize) -> Parts<*mut u8> {
        let address = |source| match source {
            Source::Input(port) => inputs[port].cast_const(),
            Source::Register(register) => scratch.wrapping_add(register).cast_const(),
        };
        for (call, register) in &self.calls {
            let to = scratch.wrapping_add(*register);
            // SAFETY: the caller's promise. Each kernel was picked for the types of its operands.
            unsafe {
                match call {
                    Call::Fill(kernel, bits) => {
                        let from = std::ptr::from_ref(bits).cast();
                        kernel(&Repetition { to, from, len: 1, times: len })
                    }
                    Call::Apply(kernel, from) => {
                        kernel(&Batch { to, from: from.mapped(address), len })
                    }
                }
            }
        }
        self.outputs.iter().map(|&register| scratch.wrapping_add(register)).collect()
    }
}
