//! An interpreter of PTX, which traps what a GPU would let pass in silence.
//!
//! `decode` turns a text into a `program`, once, and `run` takes it a warp at a time. Bits that were never written are
//! *poison*: a kernel may compute with them, but not store them to global memory, branch on them or use them as an address.
//! The one exception is a branch or an address inside arithmetic: see `Instruction::is_harmless`.

mod decode;
mod memory;
mod program;
mod run;

pub use decode::decode;
pub use program::Program;
pub use run::{Failure, Gpu, Launch, MAX_CLUSTER, MAX_SHARED_BYTES, UNRESERVED_SHARED_BYTES};
