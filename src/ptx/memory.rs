//! Loads and stores, and the packing of elements into their words.

use super::code::Width::{B16, B32, Pred};
use super::code::{Code, Reg, compute, emit};
use super::number::{Number, width_of};
use crate::element::kind::{Class, Kind};

/// The type and the operand of an access of `bytes`.
fn shape(bytes: usize, words: &[impl ToString]) -> (&'static str, String) {
    let list =
        words[..bytes.div_ceil(4)].iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match bytes {
        1 => ("u8", list),
        2 => ("u16", list),
        4 => ("b32", list),
        8 => ("v2.b32", format!("{{{list}}}")),
        _ => ("v4.b32", format!("{{{list}}}")),
    }
}

/// Loads up to 16 bytes into the first of `words`, and clears the others.
pub fn load(code: &mut Code, space: &str, address: &str, bytes: usize, words: &[impl ToString]) {
    let (ty, list) = shape(bytes, words);
    emit!(code, "ld.{space}.{ty} {list}, [{address}]");
    for unused in &words[bytes.div_ceil(4)..] {
        emit!(code, "mov.b32 {}, 0", unused.to_string());
    }
}

/// Stores `bytes` of `words`, 16 at a time, at `offset` from `address`.
pub fn store(
    code: &mut Code,
    guard: Option<Reg>,
    space: &str,
    (address, offset): (&str, usize),
    bytes: usize,
    words: &[impl ToString],
) {
    let guard = guard.map(|guard| format!("@{guard} ")).unwrap_or_default();
    for done in (0..bytes).step_by(16) {
        let (ty, list) = shape(bytes.min(16), &words[done / 4..]);
        emit!(code, "{guard}st.{space}.{ty} [{address}+{}], {list}", offset + done);
    }
}

/// The `bytes` that start `shift` bytes into two aligned packets of that size.
pub fn realign(
    code: &mut Code,
    low: &[Reg],
    high: &[Reg],
    shift: Reg,
    bytes: usize,
    element_size: usize,
) -> Vec<Reg> {
    let count = bytes.div_ceil(4);
    let mut words = [&low[..count], &high[..count]].concat();
    if bytes == 2 {
        words[0] = compute!(code, B32, "prmt.b32"; "{}, {}, 0x5410", low[0], high[0]);
    }
    for step in [2, 1].into_iter().filter(|&step| step < count && 4 * step >= element_size) {
        let bit = compute!(code, B32, "and.b32"; "{shift}, {}", 4 * step);
        let set = compute!(code, Pred, "setp.ne.u32"; "{bit}, 0");
        words = (0..words.len() - step)
            .map(|index| code.select(set, words[index + step], words[index]))
            .collect();
    }
    if element_size >= 4 {
        return words;
    }
    let bits = compute!(code, B32, "shl.b32"; "{shift}, 3");
    words
        .windows(2)
        .map(|pair| compute!(code, B32, "shf.r.wrap.b32"; "{}, {}, {bits}", pair[0], pair[1]))
        .collect()
}

/// Element `index` of a packet.
pub fn unpack(code: &mut Code, kind: Kind, words: &[Reg], index: usize) -> Number {
    let (first, byte) = (index * kind.size() / 4, index * kind.size() % 4);
    if kind.size() >= 4 {
        let words = &words[first..first + kind.size() / 4];
        let parts: Vec<Reg> = match kind.part().size() {
            4 => words.to_vec(),
            _ => words.chunks(2).map(|pair| code.join(pair[0], pair[1])).collect(),
        };
        return Number::from_parts(kind, &parts);
    }
    let value = match kind.class() {
        Class::Float => code.halves(words[first])[byte / 2],
        class => {
            // A selector of 4 takes a zero byte, and one with 8 added repeats a byte's sign.
            let fill = if class == Class::Signed { 8 + byte + kind.size() - 1 } else { 4 };
            let selector: usize = (0..4)
                .map(|at| (if at < kind.size() { byte + at } else { fill }) << (4 * at))
                .sum();
            compute!(code, B32, "prmt.b32"; "{}, 0, {selector:#x}", words[first])
        }
    };
    Number::real(kind, value)
}

/// Loads one element from shared memory.
pub fn load_staged(code: &mut Code, kind: Kind, address: &str) -> Number {
    if kind.size() < 4 {
        let (sign, bits) = (if kind.class() == Class::Signed { "s" } else { "u" }, 8 * kind.size());
        return Number::real(
            kind,
            compute!(code, width_of(kind), "ld.shared.{sign}{bits}"; "[{address}]"),
        );
    }
    let words = [(); 4].map(|()| code.fresh(B32));
    load(code, "shared", address, kind.size(), &words[..kind.size() / 4]);
    unpack(code, kind, &words, 0)
}

/// The words that hold a power-of-two count of elements of one type.
pub fn pack(code: &mut Code, numbers: &[Number]) -> Vec<Reg> {
    let mut parts: Vec<Reg> = numbers.iter().flat_map(|number| number.parts()).collect();
    let mut size = numbers[0].kind.part().size();
    if size == 8 {
        return parts.into_iter().flat_map(|part| code.halves(part)).collect();
    }
    if parts[0].width == B16 {
        return parts.chunks(2).map(|pair| code.join(pair[0], pair[pair.len() - 1])).collect();
    }
    while size < 4 && parts.len() > 1 {
        let selector = if size == 1 { "0x0040" } else { "0x5410" };
        parts = parts
            .chunks(2)
            .map(|pair| compute!(code, B32, "prmt.b32"; "{}, {}, {selector}", pair[0], pair[1]))
            .collect();
        size *= 2;
    }
    parts
}
