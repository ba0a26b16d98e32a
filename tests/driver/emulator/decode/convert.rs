//! `cvt` and `setp`, which take integers and floats alike.

use super::float::{Mode, ROUNDINGS};
use super::format::{F32, F64, Rounding, to_odd};
use super::opcode::{Class, Opcode, Type};
use crate::emulator::program::{Function, low_bits};

/// Two integers saturate, and are shifted into the low end of a third.
pub fn pack(opcode: &mut Opcode<'_>, to: Type, from: Type) -> Option<Function> {
    let one = move |a| to.saturate(from.integer(a)) & low_bits(to.bits);
    let packed = move |[high, low, rest]: [u64; 3]| (rest << 8 | one(high)) << 8 | one(low);
    (opcode.take("pack") && opcode.take("sat") && to.bits == 8)
        .then(|| Function::new(32, [32; 3], packed).bitwise())
}

pub fn convert(opcode: &mut Opcode<'_>, to: Type, from: Type) -> Option<Function> {
    let (rounding, whole) =
        (opcode.rounding(ROUNDINGS), opcode.rounding(["rni", "rzi", "rmi", "rpi"]));
    let (flushes, saturates) = (opcode.take("ftz"), opcode.take("sat"));
    let mode = |format| Mode {
        format,
        rounding: rounding.unwrap_or(Rounding::Nearest),
        flushes: flushes && format == F32,
        saturates,
    };
    let (result, operands) = (to.bits, [from.bits]);
    Some(match (to.class, from.class) {
        (Class::Float(target), Class::Float(source)) => {
            let (target, source, is_finite) =
                (mode(target), mode(source), opcode.take("satfinite"));
            let (shift, source_shift) = (target.format.bits(), source.format.bits());
            let one = move |code: u64| {
                let x = source.value(code & low_bits(source_shift));
                let code = target.code(whole.map_or(x, |whole| whole.to_whole(x)));
                if is_finite { target.format.finite(code) } else { code }
            };
            match (to.bits > shift, from.bits > source_shift) {
                (false, false) => Function::new(result, operands, move |[a]| one(a)),
                (true, false) => Function::new(result, [from.bits; 2], move |[high, low]| {
                    one(high) << shift | one(low)
                })
                .bitwise(),
                (true, true) => Function::new(result, operands, move |[a]| {
                    one(a >> source_shift) << shift | one(a)
                })
                .bitwise(),
                (false, true) => return None,
            }
        }
        (Class::Float(target), _) => {
            let (target, is_last_rounding) = (mode(target), target == F64);
            if is_last_rounding && rounding? != Rounding::Nearest {
                return None;
            }
            Function::new(result, operands, move |[a]| {
                let nearest = if from.is_signed() {
                    from.extend(a) as i64 as f64
                } else {
                    from.extend(a) as f64
                };
                if is_last_rounding || from.bits < 64 {
                    return target.code(nearest);
                }
                target.code(to_odd(nearest, (from.integer(a) - nearest as i128) as f64))
            })
        }
        (_, Class::Float(source)) => {
            let of_nan = if source == F64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
            let (source, whole) = (mode(source), whole?);
            Function::new(result, operands, move |[a]| match source.value(a) {
                x if x.is_nan() => of_nan,
                x => to.saturate(whole.to_whole(x) as i128),
            })
        }
        _ if saturates => Function::new(result, operands, move |[a]| to.saturate(from.integer(a))),
        _ => Function::new(result, operands, move |[a]| to.extend(from.extend(a))).bitwise(),
    })
}

/// The comparison alone, without the predicate that it may be joined with.
pub fn compare(opcode: &mut Opcode<'_>, ty: Type) -> Option<Function> {
    let flushes = opcode.take("ftz");
    let test = opcode.modifiers.pop()?;
    let [less, equal, greater] = match test.strip_suffix('u').unwrap_or(test) {
        "eq" => [false, true, false],
        "ne" => [true, false, true],
        "lt" | "lo" => [true, false, false],
        "le" | "ls" => [true, true, false],
        "gt" | "hi" => [false, false, true],
        "ge" | "hs" => [false, true, true],
        "num" => [true; 3],
        "nan" => [false; 3],
        _ => return None,
    };
    let (operands, unordered) = ([ty.bits; 2], test == "nan" || test.ends_with('u'));
    let of_floats = move |a: f64, b: f64| {
        let is_unordered = a.is_nan() | b.is_nan();
        u64::from(less & (a < b) | equal & (a == b) | greater & (a > b) | unordered & is_unordered)
    };
    Some(match ty.class {
        Class::Float(F32) if !flushes => {
            Function::new(1, operands, move |[a, b]| of_floats(F32.value(a), F32.value(b)))
        }
        Class::Float(format) if format.bits() == ty.bits => {
            let mode = Mode { format, rounding: Rounding::Nearest, flushes, saturates: false };
            Function::new(1, operands, move |[a, b]| of_floats(mode.value(a), mode.value(b)))
        }
        Class::Float(_) => return None,
        Class::Signed | Class::Unsigned => {
            let bias = u64::from(ty.is_signed()) << (ty.bits - 1);
            Function::new(1, operands, move |[a, b]| {
                let (a, b) = (a ^ bias, b ^ bias);
                u64::from(less & (a < b) | equal & (a == b) | greater & (a > b))
            })
        }
    })
}
