//! The third stage: a launch's grid and arguments.

use super::Classified;
use super::call::Call;
use super::check::check;
use super::kernel::{Edge, Kernel};
use super::numbers::{Divisor, FIRST_HOST_NUMBER, Geometry, Location, Numbers, Walk, Writer};
use super::skeleton::Rules;
use crate::Result;
use crate::formula::Node;
use crate::lean::{Lean, LeanArray};
use crate::plan::channel::Channel;
use crate::plan::nest::Loop;
use crate::plan::quantity::Quantity;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Launch {
    pub blocks: i64,
    pub threads: i64,
    pub shared_bytes: i64,
    /// The blocks that can reach each other's shared memory.
    pub cluster: i64,
}

/// What a skeleton makes of a call's numbers, its own parameters and walks aside.
pub struct Grid {
    pub blocks: i64,
    pub shared_bytes: i64,
    pub cluster: i64,
    /// The totals that split blocks leave in the scratch, and the tickets that they take.
    pub scratch_cells: i64,
    pub tickets: i64,
    /// The most that a thread takes in one pass.
    pub packets_per_thread: i64,
    pub geometry: Geometry<Quantity>,
}

impl Grid {
    /// Blocks whose threads share nothing, and whose packets run along the first loop.
    pub fn new(call: &Call, blocks: i64, threads: Quantity) -> Self {
        let (length, one) = (call.loops[0].extent, Quantity::ONE);
        let geometry = Geometry {
            threads,
            width: one,
            members: one,
            split: Quantity::ZERO,
            run_length: length,
            row_length: length,
        };
        Grid {
            blocks,
            shared_bytes: 0,
            cluster: 1,
            scratch_cells: 0,
            tickets: 0,
            packets_per_thread: 0,
            geometry,
        }
    }
}

/// The memory that a pointer leads into.
#[derive(Clone, Copy, Debug)]
pub enum Memory {
    Port(usize),
    Scratch,
    Workspace,
}

/// An argument that each call sets, to an address.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
pub struct Pointer {
    pub argument: usize,
    pub memory: Memory,
    /// From the port's offset, in bytes or, for a 4-bit type, in halves of one.
    pub distance: i64,
}

/// A launch that lacks only its pointers and its call's host numbers.
#[derive(Clone, Debug, Default)]
pub struct Binding {
    pub launch: Launch,
    pub arguments: Vec<u64>,
    pub pointers: Vec<Pointer>,
    /// The least workspace that its call must have.
    pub workspace_bytes: i64,
    /// How many words of its host numbers are the call's, which come first. The others are the same in each call.
    pub inherited_words: usize,
}

impl Binding {
    /// Replaces its first host numbers.
    #[inline]
    pub fn set_host_numbers(&mut self, words: &[u32]) {
        for (argument, words) in
            self.arguments[FIRST_HOST_NUMBER..].iter_mut().paired(words.chunks(2))
        {
            *argument = words.iter().rfold(0, |high, &word| high << 32 | u64::from(word));
        }
    }
}

impl Classified<'_> {
    /// Replaces `binding` by this launch's, given the kernel that was chosen for its key.
    pub fn bind(&mut self, kernel: &Kernel, binding: &mut Binding) -> Result<()> {
        let rules = self.key.class.scheme.rules();
        binding.workspace_bytes = self.setting.workspace_bytes;
        binding.inherited_words = self.setting.inherited_words;
        let grid = write(self.call, rules, kernel, self.numbers, binding);
        binding.set_host_numbers(self.host_numbers);
        for pointer in &mut binding.pointers {
            if let Memory::Port(port) = pointer.memory {
                let (memory, distance) = self.setting.origin(port);
                (pointer.memory, pointer.distance) =
                    (memory, pointer.distance.wrapping_add(distance));
            }
        }
        check(&rules.lanes(self.call), kernel, self.numbers, &grid)
    }
}

/// Replaces `numbers` and `binding` by those of a call, or of an outline.
pub fn write(
    call: &Call,
    rules: &dyn Rules,
    kernel: &Kernel,
    numbers: &mut Numbers,
    binding: &mut Binding,
) -> Grid {
    numbers.parameters.clear();
    numbers.locations.clear();
    numbers.starts.clear();
    numbers.item = None;
    numbers.walks.clear();
    (numbers.offsets, numbers.crew, numbers.tree, numbers.histograms) = (None, None, None, None);
    binding.arguments.clear();
    binding.pointers.clear();
    let writer = &mut Writer { call, numbers, binding };
    writer.pointer(Memory::Scratch, 0);
    let shifts = call
        .shifted_positions()
        .map(|(axis, copy)| call.shift(Channel::axis(axis), copy).get as u64);
    writer.binding.arguments.extend(std::iter::repeat_n(0, call.host_numbers).chain(shifts));

    for access in &kernel.accesses {
        let (port, channel) = (access.operand, Channel::offset(access.operand));
        let shift = call.shift(channel, access.copy);
        let start = if call.is_table(port) { 0 } else { call.start[channel] + shift.get };
        let original = kernel.accesses.iter().position(|own| own.port == port);
        let (pointer, shift) = match original.and_then(|at| writer.numbers.locations.get(at)) {
            Some(original) if shift.baked => {
                (original.pointer, shift.get.wrapping_mul(call.size(port)))
            }
            _ => (writer.pointer(Memory::Port(port), start.wrapping_mul(call.size(port))), 0),
        };
        let clip = access.overhangs.then(|| {
            let bytes = |offset: i64| (offset - start).wrapping_mul(call.bits(port)).div_euclid(8);
            let (first, last) =
                (bytes(call.operands[port].range.0), bytes(call.operands[port].range.1));
            [first, last + call.size(port) - first]
                .mapped(|bytes| writer.input(Quantity::argument(bytes)))
        });
        writer.numbers.locations.push(Location { pointer, shift, clip, staging: None, bins: None });
    }
    for channel in call.counters() {
        let start = writer.input(Quantity::argument(call.start[channel]));
        writer.numbers.starts.push((channel, start));
    }
    let (lanes, packets) = (rules.lanes(call), &kernel.packets);
    let within = lanes
        .within
        .with(Channel::ALONG, i64::from(matches!(packets.edge, Edge::Along | Edge::Both)));
    for (walk, each) in [(Walk::Within, within), (Walk::Abreast, lanes.abreast)] {
        writer.digit(walk, None, &if packets.lanes > 1 { each } else { Loop::unit(false) });
    }
    let counts = call.formula.live().any(|(_, term)| term.node == Node::Count);
    writer.numbers.count = writer.input(if counts { call.count } else { Quantity::ZERO });

    writer.numbers.strands = [None; 2];
    if kernel.deal.is_some() {
        call.write_strands(writer);
    }

    let grid = rules.bind(kernel, writer);
    let Geometry { threads, width, members, split, run_length, row_length } = grid.geometry;
    writer.numbers.geometry = Geometry {
        threads: writer.input(threads),
        width: writer.input(Divisor(width)),
        members: writer.input(members),
        split: writer.input(split),
        run_length: writer.input(run_length),
        row_length: writer.input(row_length),
    };
    writer.numbers.argument_count = writer.binding.arguments.len();
    let Grid { blocks, shared_bytes, cluster, .. } = grid;
    writer.binding.launch = Launch { blocks, threads: threads.get, shared_bytes, cluster };
    grid
}
