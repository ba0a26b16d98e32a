//! The rules of the stream skeleton.

use super::runs::{along_first, packets_along, packets_of};
use super::{Rules, Skeleton, spliced};
use crate::plan::gpu::bind::Grid;
use crate::plan::gpu::budget::{HEAVY_WORK, TOTAL_WORDS, UNROLLED_WORK};
use crate::plan::gpu::call::{Call, PACKET, Tier, WARP, power_below};
use crate::plan::gpu::kernel::{Edge, Kernel, Packets};
use crate::plan::gpu::menu::{Class, Menu};
use crate::plan::gpu::numbers::{Walk, Writer, parameters};
use crate::plan::gpu::tables;
use crate::plan::members;
use crate::plan::nest::{Loop, count};
use crate::plan::quantity::Quantity;

/// The runs that a block takes together where it reads their neighbours too.
const PATCH_ROWS: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Packed,
    /// An element at a time.
    Single,
    /// The first loops are one run, which is [`spliced`].
    Spliced,
}

parameters! {
    items: Quantity,
    /// From one of a thread's items to the next. If that is not its block's width, so many threads have any.
    spacing: Quantity,
    is_parted: bool,
}

pub fn most_lanes(call: &Call) -> i64 {
    // Both halves of a byte should be in one thread.
    call.natural_lanes().max(8 / call.bits(call.destination))
}

pub fn packets(call: &Call) -> Packets {
    let (first, is_alone) = (call.loops[0].extent, count(&call.loops[1..]).get == 1);
    let allowed = |lanes| {
        let is_long = first.get >= 2 * lanes
            || (!first.baked && (is_alone || call.hides_steps() || call.is_outline));
        Some(packets_of(call, lanes)).filter(|packets| packets.edge == Edge::None || is_long)
    };
    packets_of(call, along_first(call).widest(most_lanes(call), allowed))
}

/// Whether several inputs would be cut from two loads each, where single elements would fill the memory's requests.
fn has_shifted_words(call: &Call, packets: &Packets) -> bool {
    let is_shifted = |&port: &usize| {
        let (pattern, aligned) = along_first(call).pattern(port, packets);
        call.reads(port) && pattern.is_packed() && aligned < packets.lanes
    };
    call.formula.tables == 0
        && call.heavy_ports().all(|port| call.size(port) >= 4)
        && call.heavy_ports().filter(is_shifted).count() > 1
}

pub fn classify_spliced(call: &mut Call, menu: Menu) -> Option<Class> {
    (menu.has(Stream::Spliced) && spliced::suits(call)).then(|| {
        spliced::arrange(call);
        menu.settle(call, Stream::Spliced, false).expect("a regular call has 32-bit indices")
    })
}

pub fn classify(call: &mut Call, menu: Menu) -> Class {
    let own = packets(call);
    let is_single = !call.loops[0].extent.baked && own.lanes == 1 || has_shifted_words(call, &own);
    if let Some(class) = is_single.then(|| menu.settle(call, Stream::Single, false)).flatten() {
        return class;
    }
    let is_tidy = call.is_tidy(most_lanes(call));
    menu.settle_with_bundle(call, Stream::Packed, is_tidy, |call, bundle| {
        packets(call).early.is_none() && call.add_bundle(bundle, false)
    })
}

pub fn items(call: &Call, packets: &Packets) -> Quantity {
    packets_along(call, packets).extent * count(&call.loops[1..])
}

/// The first two loops, cut so that a block takes a few short runs, if it then finds a stencil's neighbours in its cache.
fn patch(call: &Call, first: &Loop) -> Option<[Loop; 4]> {
    let second = call.loops.get(1)?;
    let is_stencil = |port| {
        call.reads(port)
            && tables::offsets(&call.formula, port).count() > 1
            && first.moves(port).0 != 0
            && second.moves(port).0 != 0
    };
    if call.tier == Tier::General || !members(call.formula.tables).any(is_stencil) {
        return None;
    }
    let cut = |each: &Loop, part: i64| {
        (each.extent.or(1) % part == 0)
            .then(|| [Loop { extent: part.into(), ..*each }, each.stepped(part)])
    };
    let ([across, later], [down, lower]) = (cut(first, WARP)?, cut(second, PATCH_ROWS)?);
    Some([across, down, later, lower])
}

/// Whether it does little but gather runs that each fill a block.
fn copies_long_runs(call: &Call, packets: &Packets) -> bool {
    call.is_table(call.source)
        && call.loops[0].moves(call.source) == (1, 0)
        && call.work() < HEAVY_WORK
        && packets_along(call, packets).extent.or(0) >= 256
}

fn choose_spliced(call: &Call) -> Kernel {
    let packets = spliced::packets(call);
    let mut kernel = Kernel::new(Skeleton::Stream, &along_first(call), packets, 128);
    for access in &mut kernel.accesses {
        (access.pattern, access.aligned) = spliced::pattern(call, access.port, &packets);
    }
    kernel
}

fn bind_spliced(kernel: &Kernel, writer: &mut Writer<'_>) -> Grid {
    let (call, threads) = (writer.call, kernel.max_threads);
    let ([part, parts], others) = (spliced::parts(call, &kernel.packets), &call.loops[1..]);
    writer.walk(Walk::Items, [part].into_iter().chain(others.iter().copied()).chain([parts]));
    writer.walk(Walk::Spliced, &call.spliced);
    let spacing = part.extent * count(others);
    Parameters { items: spacing * parts.extent, spacing, is_parted: true }.write(writer);
    Grid::new(call, spacing.div_ceil(threads).get, threads.into())
}

impl Rules for Stream {
    fn choose(&self, call: &Call) -> Kernel {
        let packets = match self {
            Stream::Packed => packets(call),
            Stream::Single => packets_of(call, 1),
            Stream::Spliced => return choose_spliced(call),
        };
        // Blocks that end soon after they start copy fastest. With much to compute, too few threads are loading at a
        // time, and each must take more.
        let (threads, thread_bytes) = if call.work() >= HEAVY_WORK { (128, 32) } else { (512, 8) };
        let (threads, thread_bytes) = match (call.formula.tables, call.formula.read) {
            (0, _) => (threads, thread_bytes),
            (tables, read) if tables & read == 0 => (threads.min(256), thread_bytes),
            // A block within one gathered run has a single coordinate to wait for.
            _ if copies_long_runs(call, &packets) => (256, 48),
            // A gather waits for its coordinates first, so it takes twice as long.
            _ => (128, 96),
        };
        let read = call.heavy_inputs().map(|port| call.bits(port));
        let packet_bits = packets.lanes as i64 * read.sum::<i64>().max(call.bits(call.source));
        let items = items(call, &packets);
        // A small job is spread over more threads, to end sooner.
        let takes_one = items.or(i64::MAX) < call.capacity()
            || call.work() > UNROLLED_WORK
            || call.is_bundled();
        let unroll =
            if takes_one { 1 } else { power_below((8 * thread_bytes / packet_bits).min(8)) };
        // Where the output is narrower, a block would otherwise have too little to store.
        let is_short = !takes_one && call.narrows() && packet_bits <= 8 * PACKET;
        let unroll = if is_short { unroll.max(2) } else { unroll };
        // Inputs may be views of one buffer, and then a thread has fewer bytes in flight than they add up to.
        let is_single = *self == Stream::Single && !takes_one && call.formula.tables == 0;
        let (threads, unroll) = if is_single { (256, unroll.max(4)) } else { (threads, unroll) };
        let unroll = if call.formula.tables == 0 {
            unroll
        } else {
            // A map has no totals, and their registers are free.
            along_first(call).in_flight(&packets, unroll, call.words_in_flight() + TOTAL_WORDS)
        };
        let certain = if items.or(1) % (threads * unroll) == 0 { unroll as usize } else { 0 };
        let packets = Packets { unroll: unroll as usize, certain, ..packets };
        Kernel::new(Skeleton::Stream, &along_first(call), packets, threads)
    }

    fn bind(&self, kernel: &Kernel, writer: &mut Writer<'_>) -> Grid {
        let (call, packets) = (writer.call, &kernel.packets);
        if *self == Stream::Spliced {
            return bind_spliced(kernel, writer);
        }
        let items = items(call, packets);
        let first = packets_along(call, packets);
        match patch(call, &first) {
            Some(patch) => {
                writer.walk(Walk::Items, patch.into_iter().chain(call.loops[2..].iter().copied()))
            }
            None => writer.walk(Walk::Items, call.loops_from(&first, false)),
        }
        Parameters { items, spacing: kernel.max_threads.into(), is_parted: false }.write(writer);
        let blocks = items.div_ceil(kernel.max_threads * packets.unroll as i64);
        Grid::new(call, blocks.get, kernel.max_threads.into())
    }
}
