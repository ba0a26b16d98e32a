//! A block's copies of a table, in shared memory. The copies of a bin are neighbours, so a warp's lie in different banks.
//!
//! A table that is too large has a cache instead. A bin belongs to the first element that asks for it, which is
//! likely to be one that many do, and the others go to global memory.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute, emit};
use super::convert::convert;
use super::function::extreme;
use super::number::{Number, arithmetic, width_of};
use super::port::Port;
use super::{atomic, index};
use crate::element::kind::Kind;
use crate::formula::Combine;
use crate::lean::LeanArray;
use crate::plan::gpu::numbers::Bins;

/// The tag of a bin that no element has asked for.
const FREE: u32 = u32::MAX;
/// 2^32 over the golden ratio. Its multiples spread indices of any stride over a cache.
const SPREAD: u32 = 0x9E37_79B9;

/// The type of a bin, and its bytes.
fn cell(port: &Port<'_>) -> (Kind, usize) {
    let kind = port.access.kind.in_register();
    (kind, kind.size())
}

/// The address of the first bin, the bins, and the copies of each.
fn numbers(code: &mut Code, bins: Bins, shared: &str) -> [Reg; 3] {
    let [region, count, copies] =
        [bins.region, bins.count, bins.copies].mapped(|input| index::load(code, B32, input));
    [compute!(code, B32, "add.u32"; "{shared}, {region}"), count, copies]
}

pub fn are_cache(code: &mut Code, bins: Bins) -> Reg {
    let tags = index::load(code, B32, bins.tags);
    compute!(code, Pred, "setp.ne.u32"; "{tags}, 0")
}

/// The address of a bin's tag, given that of the first bin.
fn tag_address(code: &mut Code, bins: Bins, start: Reg, bin: Reg) -> Reg {
    let [region, tags] = [bins.region, bins.tags].mapped(|input| index::load(code, B32, input));
    let distance = compute!(code, B32, "sub.u32"; "{tags}, {region}");
    let first = compute!(code, B32, "add.u32"; "{start}, {distance}");
    compute!(code, B32, "mad.lo.u32"; "{bin}, 4, {first}")
}

/// Empties the bins, and points the port's origin at this thread's copy.
pub fn clear(
    code: &mut Code,
    port: &Port<'_>,
    bins: Bins,
    how: Combine,
    shared: &str,
    threads: i64,
) {
    let ([start, count, copies], (kind, size)) = (numbers(code, bins, shared), cell(port));
    let (thread, width) = (code.copy(B32, "%tid.x"), width_of(kind));
    let (identity, cells) = (
        code.constant(width, atomic::identity(how, kind)),
        compute!(code, B32, "mul.lo.u32"; "{count}, {copies}"),
    );
    let (is_cache, free) = (are_cache(code, bins), code.constant(B32, FREE.into()));
    code.repeat((thread, cells), ("add.u32", threads), |code, cell| {
        let tag = tag_address(code, bins, start, cell);
        emit!(code, "@{is_cache} st.shared.b32 [{tag}], {free}");
        let address = compute!(code, B32, "mad.lo.u32"; "{cell}, {size}, {start}");
        emit!(code, "st.shared.{width} [{address}], {identity}");
    });
    let (lowest, last) =
        (index::load(code, B32, bins.lowest), compute!(code, B32, "sub.u32"; "{copies}, 1"));
    let (own, before) = (
        compute!(code, B32, "and.b32"; "{thread}, {last}"),
        compute!(code, B32, "mul.lo.u32"; "{lowest}, {copies}"),
    );
    let first = compute!(code, B32, "sub.u32"; "{own}, {before}");
    emit!(
        code,
        "mad.lo.u32 {}, {first}, {size}, {start}",
        port.origin.expect("a port with bins has an origin")
    );
}

pub fn combine(
    code: &mut Code,
    port: &Port<'_>,
    bins: Bins,
    how: Combine,
    only: Option<Reg>,
    offset: Reg,
    value: Number,
) {
    let ((kind, size), copies) = (cell(port), index::load(code, B32, bins.copies));
    let (pitch, offset) =
        (compute!(code, B32, "mul.lo.u32"; "{copies}, {size}"), index::resize(code, offset, B32));
    let address = compute!(code, B32, "mad.lo.u32"; "{offset}, {pitch}, {}", port.origin.expect("a port with bins has an origin"));
    let value = convert(code, value, kind);
    atomic::combine(code, how, only, address, value);
}

/// The same, where the bins are a cache.
pub fn combine_in_cache(
    code: &mut Code,
    port: &Port<'_>,
    bins: Bins,
    how: Combine,
    only: Reg,
    offset: Reg,
    value: Number,
) {
    let [lowest, count] = [bins.lowest, bins.count].mapped(|input| index::load(code, B32, input));
    let (low, (kind, size)) = (index::resize(code, offset, B32), cell(port));
    let element = compute!(code, B32, "sub.u32"; "{low}, {lowest}");
    let spread = compute!(code, B32, "mul.lo.u32"; "{element}, {SPREAD}");
    let bin = compute!(code, B32, "mul.hi.u32"; "{spread}, {count}");
    let origin = port.origin.expect("a port with bins has an origin");
    let start = compute!(code, B32, "mad.lo.u32"; "{lowest}, {size}, {origin}");
    let (tag, owner) = (tag_address(code, bins, start, bin), code.constant(B32, 0));
    emit!(code, "@{only} ld.relaxed.cta.shared.b32 {owner}, [{tag}]");
    let is_free = compute!(code, Pred, "setp.eq.u32"; "{owner}, {FREE}");
    emit!(code, "@{is_free} atom.relaxed.cta.shared.cas.b32 {owner}, [{tag}], {owner}, {element}");
    let has_claimed = compute!(code, Pred, "setp.eq.u32"; "{owner}, {FREE}");
    let is_own = compute!(code, Pred, "setp.eq.or.u32"; "{owner}, {element}, {has_claimed}");
    let is_others = code.not(is_own);
    let [hits, misses] = [is_own, is_others].mapped(|each| code.both(Some(each), Some(only)));
    let (address, wide) =
        (compute!(code, B32, "mad.lo.u32"; "{bin}, {size}, {start}"), convert(code, value, kind));
    atomic::combine(code, how, hits, address, wide);
    let address = port.global(code, offset);
    atomic::combine(code, how, misses, address, value);
}

/// Joins each bin to its element of the table. One that nothing has changed is left out, and so is every gap.
pub fn empty(
    code: &mut Code,
    port: &Port<'_>,
    bins: Bins,
    how: Combine,
    shared: &str,
    threads: i64,
) {
    let ([start, count, copies], (kind, size)) = (numbers(code, bins, shared), cell(port));
    let (width, bits, last) =
        (width_of(kind), kind.bits(), compute!(code, B32, "sub.u32"; "{copies}, 1"));
    let identity = code.constant(width, atomic::identity(how, kind));
    code.repeat(("%tid.x", count), ("add.u32", threads), |code, bin| {
        let total = code.copy(width, identity);
        code.repeat((0, copies), ("add.u32", 1), |code, turn| {
            // Neighbouring threads start at different copies, and so in different banks.
            let turned = compute!(code, B32, "add.u32"; "{turn}, {bin}");
            let copy = compute!(code, B32, "and.b32"; "{turned}, {last}");
            let cell = compute!(code, B32, "mad.lo.u32"; "{bin}, {copies}, {copy}");
            let address = compute!(code, B32, "mad.lo.u32"; "{cell}, {size}, {start}");
            let own = compute!(code, width, "ld.shared.{width}"; "[{address}]");
            let joined = match how {
                Combine::Min | Combine::Max => extreme(code, &atomic::name(how), kind, total, own),
                _ if kind.is_integer() => compute!(code, width, "add.u{bits}"; "{total}, {own}"),
                _ => arithmetic(code, "add", total, own),
            };
            code.assign(total, joined);
        });
        let (element, is_cache, tag) =
            (code.copy(B32, bin), are_cache(code, bins), tag_address(code, bins, start, bin));
        emit!(code, "@{is_cache} ld.shared.b32 {element}, [{tag}]");
        let (lowest, element) =
            (index::load(code, B64, bins.lowest), compute!(code, B64, "cvt.u64.u32"; "{element}"));
        let offset = compute!(code, B64, "add.s64"; "{lowest}, {element}");
        let (address, is_used) = (
            port.global(code, offset),
            compute!(code, Pred, "setp.ne.{width}"; "{total}, {identity}"),
        );
        let value = convert(code, Number::real(kind, total), port.access.kind);
        atomic::combine(code, how, Some(is_used), address, value);
    });
}
