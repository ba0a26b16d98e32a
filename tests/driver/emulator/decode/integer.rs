//! The table of arithmetic on integers and bits. A result is cut to its register's width when it is written.

use super::opcode::{Opcode, Type};
use crate::emulator::memory::RANK_SHIFT;
use crate::emulator::program::{Function, low_bits};

pub fn copy(bits: u32) -> Function {
    Function::new(bits, [bits], |[a]| a).bitwise()
}

fn high_product(ty: Type, a: u64, b: u64) -> u64 {
    match ty.bits {
        64 => (ty.integer(a).wrapping_mul(ty.integer(b)) >> 64) as u64,
        bits => ty.extend(a).wrapping_mul(ty.extend(b)) >> bits & low_bits(bits),
    }
}

/// `len` ones, or as many as fit.
fn ones(len: u64) -> u64 {
    !u64::MAX.unbounded_shl(len.min(64) as u32)
}

fn shift_right(ty: Type, a: u64, count: u64) -> u64 {
    match ty.is_signed() {
        true => (ty.extend(a) as i64 >> count.min(63)) as u64,
        false => a.unbounded_shr(count as u32),
    }
}

fn extract(ty: Type, a: u64, start: u64, len: u64) -> u64 {
    let field = shift_right(ty, a, start);
    let is_negative = ty.is_signed() && len > 0 && field >> (len.min(64) - 1) & 1 == 1;
    if is_negative { field | !ones(len) } else { field & ones(len) }
}

/// The place of the highest bit that differs from the sign.
fn top_bit(ty: Type, a: u64) -> Option<u32> {
    let value = ty.integer(a);
    (if value < 0 { !value } else { value }).checked_ilog2()
}

fn permute(bytes: u64, selectors: u64) -> u64 {
    (0..4).fold(0, |word, place| {
        let selector = selectors >> (4 * place);
        let byte = bytes >> (8 * (selector & 7)) & 0xff;
        word | (if selector & 8 == 0 { byte } else { (byte >> 7) * 0xff }) << (8 * place)
    })
}

fn look_up(table: u64, [a, b, c]: [u64; 3]) -> u64 {
    (0..8).fold(0, |word, row| {
        let agrees = |x: u64, bit: u64| if row & bit == 0 { !x } else { x };
        word | agrees(a, 4) & agrees(b, 2) & agrees(c, 1) & (table >> row & 1).wrapping_neg()
    })
}

pub fn function(opcode: &mut Opcode<'_>, ty: Type) -> Option<Function> {
    let (name, bits) = (opcode.name, ty.bits);
    let (one, two, three) = ([bits; 1], [bits; 2], [bits; 3]);
    let bias = u64::from(ty.is_signed()) << (bits - 1);
    let product = move |a, b| ty.extend(a).wrapping_mul(ty.extend(b));
    Some(match (name, opcode.take_any(&["lo", "hi", "wide", "l", "r"]).unwrap_or_default()) {
        ("add", "") => Function::new(bits, two, |[a, b]| a.wrapping_add(b)),
        ("sub", "") => Function::new(bits, two, |[a, b]| a.wrapping_sub(b)),
        ("mul", "lo") => Function::new(bits, two, |[a, b]| a.wrapping_mul(b)),
        ("mul", "hi") => Function::new(bits, two, move |[a, b]| high_product(ty, a, b)),
        ("mul", "wide") => Function::new(2 * bits, two, move |[a, b]| product(a, b)),
        ("mad", "lo") => Function::new(bits, three, |[a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
        ("mad", "hi") => {
            Function::new(bits, three, move |[a, b, c]| high_product(ty, a, b).wrapping_add(c))
        }
        ("mad", "wide") => Function::new(2 * bits, [bits, bits, 2 * bits], move |[a, b, c]| {
            product(a, b).wrapping_add(c)
        }),
        // PTX leaves a division by 0 open, so it gives a number that no rule would.
        ("div", "") => Function::new(bits, two, move |[a, b]| {
            ty.integer(a).checked_div(ty.integer(b)).unwrap_or(0x5a5a) as u64
        }),
        ("rem", "") => Function::new(bits, two, move |[a, b]| {
            ty.integer(a).checked_rem(ty.integer(b)).unwrap_or(0x5a5a) as u64
        }),
        ("neg", "") => Function::new(bits, one, |[a]| a.wrapping_neg()),
        ("abs", "") => Function::new(bits, one, move |[a]| (ty.extend(a) as i64).unsigned_abs()),
        ("min", "") => Function::new(bits, two, move |[a, b]| (a ^ bias).min(b ^ bias) ^ bias),
        ("max", "") => Function::new(bits, two, move |[a, b]| (a ^ bias).max(b ^ bias) ^ bias),
        ("popc", "") => Function::new(32, one, |[a]| a.count_ones().into()),
        ("clz", "") => Function::new(32, one, move |[a]| (a.leading_zeros() + bits - 64).into()),
        ("bfind", "") => {
            let gives_shift = opcode.take("shiftamt");
            Function::new(32, one, move |[a]| match top_bit(ty, a) {
                Some(place) if gives_shift => (bits - 1 - place).into(),
                place => place.unwrap_or(u32::MAX).into(),
            })
        }
        ("brev", "") => {
            Function::new(bits, one, move |[a]| a.reverse_bits() >> (64 - bits)).bitwise()
        }
        ("not", "") => Function::new(bits, one, |[a]| !a).bitwise(),
        ("and", "") => Function::new(bits, two, |[a, b]| a & b).bitwise(),
        ("or", "") => Function::new(bits, two, |[a, b]| a | b).bitwise(),
        ("xor", "") => Function::new(bits, two, |[a, b]| a ^ b).bitwise(),
        ("lop3", "") => {
            Function::new(32, [32; 4], |[a, b, c, table]| look_up(table, [a, b, c])).bitwise()
        }
        ("prmt", "") => Function::new(32, [32; 3], |[a, b, c]| permute(b << 32 | a, c)).bitwise(),
        ("shl", "") => {
            Function::new(bits, [bits, 32], |[a, count]| a.unbounded_shl(count as u32)).bitwise()
        }
        ("shr", "") => {
            Function::new(bits, [bits, 32], move |[a, count]| shift_right(ty, a, count)).bitwise()
        }
        ("shf", side @ ("l" | "r")) => {
            let (is_left, wraps) = (side == "l", opcode.take_any(&["wrap", "clamp"])? == "wrap");
            Function::new(32, [32; 3], move |[low, high, count]| {
                let count = if wraps { count & 31 } else { count.min(32) };
                (high << 32 | low) >> if is_left { 32 - count } else { count }
            })
            .bitwise()
        }
        ("bfe", "") => Function::new(bits, [bits, 32, 32], move |[a, start, len]| {
            extract(ty, a, start & 0xff, len & 0xff)
        })
        .bitwise(),
        ("bfi", "") => Function::new(bits, [bits, bits, 32, 32], |[a, b, start, len]| {
            let [field, a] = [ones(len & 0xff), a].map(|x| x.unbounded_shl(start as u32 & 0xff));
            a & field | b & !field
        })
        .bitwise(),
        ("mapa", "") if opcode.take("shared::cluster") => {
            Function::new(bits, [bits, 32], |[a, rank]| {
                a & low_bits(RANK_SHIFT) | (rank + 1) << RANK_SHIFT
            })
        }
        ("cvta", "") if opcode.take("global") => {
            opcode.take("to");
            copy(bits)
        }
        _ => return None,
    })
}

/// It counts as bitwise, since a weight of 0 masks a byte.
pub fn dot_product(left: Type, right: Type) -> Function {
    let byte = |ty: Type, word: u64, place: u64| Type { bits: 8, ..ty }.extend(word >> (8 * place));
    Function::new(32, [32; 3], move |[a, b, c]| {
        (0..4)
            .fold(c, |sum, at| sum.wrapping_add(byte(left, a, at).wrapping_mul(byte(right, b, at))))
    })
    .bitwise()
}

/// The result of a step of long arithmetic, and the carry out of it. The last operand is the carry into it.
pub fn with_carry(opcode: &mut Opcode<'_>, ty: Type) -> Option<[Function; 2]> {
    fn both<const N: usize>(
        bits: u32,
        total: impl Fn([u128; N]) -> u128 + Send + Sync + Copy + 'static,
    ) -> [Function; 2] {
        let operands = std::array::from_fn(|at| if at + 1 < N { bits } else { 1 });
        [(bits, 0), (1, bits)].map(|(width, shift)| {
            Function::new(width, operands, move |words| {
                (total(words.map(u128::from)) >> shift) as u64
            })
        })
    }
    let bits = ty.bits;
    Some(match (opcode.name.trim_end_matches('c'), opcode.take_any(&["lo", "hi"])) {
        ("add", None) => both(bits, |[a, b, carry]| a + b + carry),
        ("sub", None) => both(bits, |[a, b, borrow]| a.wrapping_sub(b + borrow)),
        ("mad", Some("lo")) => {
            both(bits, move |[a, b, c, carry]| (a * b) % (1 << bits) + c + carry)
        }
        ("mad", Some("hi")) => both(bits, move |[a, b, c, carry]| {
            u128::from(high_product(ty, a as u64, b as u64)) + c + carry
        }),
        _ => return None,
    })
}

/// What only an atomic does to the old value.
pub fn atomic(name: &str, bits: u32) -> Option<Function> {
    Some(match name {
        "exch" => Function::new(bits, [bits; 2], |[_, new]| new).bitwise(),
        "cas" => Function::new(
            bits,
            [bits; 3],
            |[old, expected, new]| if old == expected { new } else { old },
        ),
        "inc" => {
            Function::new(bits, [bits; 2], |[old, last]| if old >= last { 0 } else { old + 1 })
        }
        "dec" => {
            Function::new(
                bits,
                [bits; 2],
                |[old, last]| if old == 0 || old > last { last } else { old - 1 },
            )
        }
        _ => return None,
    })
}
