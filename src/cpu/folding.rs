//! The kernels that make up each fold of a formula.

use super::dot::Dot;
use super::isa::Isa;
use super::kernel::arithmetic::{Added, Product, Sum, SumOfBf16};
use super::kernel::fold::Folder;
use super::kernel::order::{self, Keying};
use super::kernel::{arg, deviation};
use crate::element::kind::{Class, Kind};
use crate::element::{C32, C64};
use crate::formula::{Fold, Formula, Function, Id, Node};
use crate::plan::nest::Nest;

pub struct Folding {
    pub term: Id,
    pub pass: u8,
    /// The term that it reads, which may be a narrower form of the fold's operand.
    pub operand: Id,
    /// The factors of that term, if they are read in its place.
    pub dot: Option<Dot>,
    /// The type in which the folder takes that term, and the type that it gives.
    pub item: Kind,
    pub result: Kind,
    pub folder: Folder,
    pub keying: Keying,
}

impl Folding {
    pub fn new(
        isa: Isa,
        formula: &Formula,
        nest: &Nest<'_>,
        (term, fold, mut operand): (Id, Fold, Id),
    ) -> Self {
        let pass = formula[operand].passes;
        while let Node::Apply(Function::Convert, [narrow, ..]) = formula[operand].node
            && folds_alike(fold, formula[narrow].kind, formula[operand].kind)
        {
            operand = narrow;
        }
        let (kind, mut keying) = (formula[operand].kind, Keying::default());
        let mut ordered = |folder: fn(Isa, usize) -> Folder, seeks_least| {
            let keyed = |kind| Some((kind, Keying::new(kind, seeks_least)?));
            let item;
            (item, keying) =
                keyed(kind).or(keyed(kind.widened())).expect("a real type has an order");
            (folder(isa, item.size()), item)
        };
        let (folder, item) = match fold {
            Fold::Sum => sum(isa, kind),
            Fold::Product => (product(isa, kind.accumulator()), kind.accumulator()),
            Fold::Max => ordered(order::folder, false),
            Fold::Min => ordered(order::folder, true),
            Fold::ArgMax => ordered(arg::folder, false),
            Fold::ArgMin => ordered(arg::folder, true),
            Fold::ExactSum => {
                let folder = match kind.class() {
                    Class::Signed => Folder::narrow::<Sum<i64, i128, i128>>(isa),
                    Class::Unsigned | Class::Bool => Folder::narrow::<Sum<u64, i128, i128>>(isa),
                    Class::Float | Class::Complex => unreachable!("{kind:?} has no exact sum"),
                };
                (folder.finished::<Added<i128>>(), kind.accumulator())
            }
            Fold::Deviation => match kind {
                Kind::F32 => (deviation::folder::<f32>(isa), kind),
                Kind::F64 => (deviation::folder::<f64>(isa), kind),
                _ => unreachable!("{kind:?} has no deviation"),
            },
            Fold::ExpSum => unreachable!("a sum of exponentials has been rewritten"),
        };
        let dot = if fold == Fold::Sum { Dot::find(formula, nest, operand) } else { None };
        Folding { term, pass, operand, dot, item, result: fold.result(item), folder, keying }
    }

    /// The terms whose values it needs.
    pub fn inputs(&self) -> impl Iterator<Item = Id> {
        let terms = match self.dot {
            Some(dot) => [Some(dot.weights), dot.zero, Some(dot.vector), dot.scale],
            None => [Some(self.operand), None, None, None],
        };
        terms.into_iter().flatten()
    }
}

/// Whether a fold of values that were converted to `wide` gives what it does of the `narrow` ones, converted.
fn folds_alike(fold: Fold, narrow: Kind, wide: Kind) -> bool {
    wide.holds(narrow)
        && wide.is_integer() != (narrow.class() == Class::Float)
        && match fold {
            Fold::Max | Fold::Min | Fold::ArgMax | Fold::ArgMin | Fold::ExactSum => true,
            Fold::Sum | Fold::Product => wide.is_integer() || narrow.accumulator() == wide,
            Fold::Deviation | Fold::ExpSum => false,
        }
}

/// The folder of a sum, and the type that it reads. Narrow integers are added in narrow lanes, which
/// one block cannot overflow.
fn sum(isa: Isa, operand: Kind) -> (Folder, Kind) {
    use Kind::*;

    let folder = match operand {
        I4 | E2m1 | E4m3 | E5m2 | E8m0 | F16 => return sum(isa, operand.widened()),
        I8 => Folder::of::<Sum<i8, i32, i64>>(isa),
        Bool | U4 | U8 => Folder::of::<Sum<u8, i32, i64>>(isa),
        I16 => Folder::narrow::<Sum<i16, i32, i64>>(isa),
        U16 => Folder::narrow::<Sum<u16, i32, i64>>(isa),
        I32 => Folder::narrow::<Sum<i32, i64, i64>>(isa),
        U32 => Folder::narrow::<Sum<u32, i64, i64>>(isa),
        I64 | U64 => Folder::narrow::<Sum<i64, i64, i64>>(isa),
        Bf16 => Folder::of::<SumOfBf16>(isa),
        F32 => Folder::of::<Sum<f32, f32, f32>>(isa),
        F64 => Folder::of::<Sum<f64, f64, f64>>(isa),
        C32 => Folder::narrow::<Sum<self::C32, self::C32, self::C32>>(isa),
        C64 => Folder::narrow::<Sum<self::C64, self::C64, self::C64>>(isa),
    };
    (folder, operand)
}

fn product(isa: Isa, accumulator: Kind) -> Folder {
    match accumulator {
        Kind::I64 | Kind::U64 => Folder::narrow::<Product<i64>>(isa),
        Kind::F32 => Folder::narrow::<Product<f32>>(isa),
        Kind::F64 => Folder::narrow::<Product<f64>>(isa),
        Kind::C32 => Folder::narrow::<Product<C32>>(isa),
        Kind::C64 => Folder::narrow::<Product<C64>>(isa),
        _ => unreachable!("{accumulator:?} is no accumulator"),
    }
}
