//! Finds the terms that turn an f32 into the key of a selection, so that one kernel does the work of five.

use crate::element::kind::Kind;
use crate::formula::Function::{self, Ne, Or, Reinterpret, Select, Shr, Xor};
use crate::formula::{Formula, Id, Node};

/// The f32 of which a term is the key.
pub fn source(formula: &Formula, key: Id) -> Option<Id> {
    let of = |id: Id, wanted: Function, kind: Kind| match formula[id].node {
        Node::Apply(function, operands) if (function, formula[id].kind) == (wanted, kind) => {
            Some(operands)
        }
        _ => None,
    };
    let bits_of = |mut id: Id| {
        while let Node::Apply(Reinterpret, [x, ..]) = formula[id].node {
            id = x;
        }
        id
    };
    let is = |id: Id, bits: u32| formula[id].node == Node::Constant(bits.into());

    let [is_nan, ones, flipped] = of(key, Select, Kind::U32)?;
    let [x, again, _] = of(is_nan, Ne, Kind::Bool)?;
    let [bits, flips, _] = of(flipped, Xor, Kind::U32)?;
    let [spread, sign, _] = of(flips, Or, Kind::U32)?;
    let [signed, top, _] = of(bits_of(spread), Shr, Kind::I32)?;
    let is_of_x = x == again && bits_of(bits) == bits_of(x) && bits_of(signed) == bits_of(x);
    let has_constants = is(ones, u32::MAX) && is(sign, 1 << 31) && is(top, 31);
    (formula[x].kind == Kind::F32 && is_of_x && has_constants).then_some(x)
}
