//! A block's copies of a table, in shared memory. The copies of a bin are neighbours, so a warp's lie in different banks.

use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, compute, emit};
use super::convert::convert;
use super::function::extreme;
use super::number::{Number, arithmetic, width_of};
use super::port::Port;
use super::{atomic, index};
use crate::element::kind::Kind;
use crate::formula::Combine;
use crate::plan::gpu::numbers::Bins;

/// The type of a bin, and its bytes.
fn cell(port: &Port<'_>) -> (Kind, usize) {
    let kind = port.access.kind.in_register();
    (kind, kind.size())
}

/// The address of the first bin, the bins, and the copies of each.
fn numbers(code: &mut Code, bins: Bins, shared: &str) -> [Reg; 3] {
    let [region, count, copies] =
        [bins.region, bins.count, bins.copies].map(|input| index::load(code, B32, input));
    [compute!(code, B32, "add.u32"; "{shared}, {region}"), count, copies]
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
    code.repeat((thread, cells), ("add.u32", threads), |code, cell| {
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
        let (lowest, bin) = (index::load(code, B64, bins.lowest), index::resize(code, bin, B64));
        let offset = compute!(code, B64, "add.s64"; "{lowest}, {bin}");
        let (address, is_used) = (
            port.global(code, offset),
            compute!(code, Pred, "setp.ne.{width}"; "{total}, {identity}"),
        );
        let value = convert(code, Number::real(kind, total), port.access.kind);
        atomic::combine(code, how, Some(is_used), address, value);
    });
}
