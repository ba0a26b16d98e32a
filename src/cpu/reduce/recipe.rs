//! The kernels that make up a reducer for one element type.

use crate::cpu::isa::Isa;
use crate::cpu::kernel::arithmetic::{Product, Sum, SumOfBf16};
use crate::cpu::kernel::fold::Folder;
use crate::cpu::kernel::order::{self, Keying};
use crate::cpu::kernel::{arg, convert};
use crate::cpu::program::Program;
use crate::element::kind::{Class, Kind};
use crate::element::{C32, C64};
use crate::op::pipeline::Reducer;
use crate::plan::Job;

pub struct Recipe {
    /// From the source's elements to the folder's items.
    pub prepare: Program,
    pub folder: Folder,
    pub keying: Keying,
    /// From the folder's totals to the destination's elements.
    pub finish: Program,
}

/// The folder of a sum, and the type that it reads. Narrow integers are added in narrow lanes, which
/// one block cannot overflow.
fn sum(isa: Isa, operand: Kind) -> (Folder, Kind) {
    let folder = match operand {
        Kind::I8 => Folder::of::<Sum<i8, i32, i64>>(isa),
        Kind::U8 => Folder::of::<Sum<u8, i32, i64>>(isa),
        Kind::I16 => Folder::of::<Sum<i16, i32, i64>>(isa),
        Kind::U16 => Folder::of::<Sum<u16, i32, i64>>(isa),
        Kind::I32 => Folder::of::<Sum<i32, i64, i64>>(isa),
        Kind::U32 => Folder::of::<Sum<u32, i64, i64>>(isa),
        Kind::I64 | Kind::U64 => Folder::of::<Sum<i64, i64, i64>>(isa),
        Kind::F16 => return sum(isa, Kind::F32),
        Kind::Bf16 => Folder::of::<SumOfBf16>(isa),
        Kind::F32 => Folder::of::<Sum<f32, f32, f32>>(isa),
        Kind::F64 => Folder::of::<Sum<f64, f64, f64>>(isa),
        Kind::C32 => Folder::of::<Sum<C32, C32, C32>>(isa),
        Kind::C64 => Folder::of::<Sum<C64, C64, C64>>(isa),
    };
    (folder, operand)
}

fn product(isa: Isa, accumulator: Kind) -> Folder {
    match accumulator {
        Kind::F32 => Folder::of::<Product<f32>>(isa),
        Kind::F64 => Folder::of::<Product<f64>>(isa),
        Kind::C32 => Folder::of::<Product<C32>>(isa),
        Kind::C64 => Folder::of::<Product<C64>>(isa),
        _ => Folder::of::<Product<i64>>(isa),
    }
}

/// Whether a sum of `count` values might not fit in 64 bits.
fn may_wrap(operand: Kind, count: usize) -> bool {
    operand.is_integer() && (count as u128) << (8 * operand.size()) > 1 << 63
}

impl Recipe {
    /// `count` values become each result.
    pub fn new(isa: Isa, job: &Job<'_>, reducer: Reducer, count: usize) -> Self {
        let operand = job.pipeline.mapped();
        let (result, accumulator) = (reducer.result(operand), Reducer::Sum.result(operand));
        let keying = Keying::new(operand, matches!(reducer, Reducer::Min | Reducer::ArgMin));
        let (folder, item, decode) = match reducer {
            Reducer::Mean if may_wrap(operand, count) => {
                let folder = match operand.class() {
                    Class::Signed => Folder::of::<Sum<i64, i128, i128>>(isa),
                    _ => Folder::of::<Sum<u64, i128, i128>>(isa),
                };
                (folder, accumulator, Some(convert::wide_sum_to_f64(isa)))
            }
            Reducer::Sum | Reducer::Mean => {
                let (folder, item) = sum(isa, operand);
                (folder, item, None)
            }
            Reducer::Product => (product(isa, accumulator), accumulator, None),
            Reducer::Max | Reducer::Min => {
                let (folder, decode) = order::kernels(isa, operand.size());
                (folder, operand, Some(decode))
            }
            Reducer::ArgMax | Reducer::ArgMin => {
                let (folder, decode) = arg::kernels(isa, operand.size());
                (folder, operand, Some(decode))
            }
        };

        let mut prepare = Program::for_steps(isa, job);
        prepare.convert(item);
        let mut finish = match decode {
            Some(decode) => Program::decoding(isa, folder.total_size, decode, keying, result),
            None => Program::new(isa, accumulator),
        };
        finish.convert(result);
        if reducer == Reducer::Mean {
            finish.divide(count);
        }
        finish.convert(job.pipeline.destination);
        Recipe { prepare, folder, keying, finish }
    }
}
