//! A plan: a kernel, its arguments and its launch. The rules of each skeleton fill one in.

use super::accumulator::Accumulator;
use super::call::Call;
use super::kernel::{Access, FIELDS, Kernel, Operand, POINTERS, Reciprocal, Skeleton, WalkDigit};
use super::target::TICKETS;
use crate::element::kind::Kind;
use crate::op::pipeline::{Pipeline, Reducer, Step};
use crate::plan::nest::{CHANNELS, DESTINATION, DESTINATION_K, Loop, POSITION, SOURCE, SOURCE_K};
use crate::plan::value::Value;

/// The most 64-bit arguments that a kernel can take.
pub const MAX_ARGUMENTS: usize = 512;

/// A loop, with the strides of every field of a `Place`.
#[derive(Clone, Copy, Debug)]
pub struct Digit {
    pub extent: Value,
    pub strides: [Value; FIELDS.len()],
}

impl Digit {
    pub fn with(mut self, field: usize, stride: impl Into<Value>) -> Self {
        self.strides[field] = stride.into();
        self
    }
}

impl From<&Loop> for Digit {
    fn from(each: &Loop) -> Self {
        let mut strides = [Value::ZERO; FIELDS.len()];
        strides[..CHANNELS].copy_from_slice(&each.strides);
        Digit { extent: each.extent, strides }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Launch {
    pub blocks: i64,
    pub threads: i64,
    pub shared_bytes: i64,
    /// Bytes from the source's and the destination's offsets to the pointers that the kernel takes.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub starts: [i64; 2],
}

/// The lists of a plan, kept between calls so that planning allocates nothing.
#[derive(Debug)]
pub struct Lists {
    values: Vec<(&'static str, Operand)>,
    digits: Vec<WalkDigit>,
    arguments: Vec<u64>,
}

impl Lists {
    pub fn with_room() -> Self {
        Lists {
            values: Vec::with_capacity(64),
            digits: Vec::with_capacity(128),
            arguments: Vec::with_capacity(MAX_ARGUMENTS),
        }
    }
}

#[derive(Debug)]
pub struct Plan {
    pub kernel: Kernel,
    /// The pointers and the steps' parameters are left for each call to set.
    pub arguments: Vec<u64>,
    pub launch: Launch,
}

/// The indices of the steps that have parameters, which each take two arguments after the pointers.
pub fn steps_with_parameters(pipeline: &Pipeline) -> impl Iterator<Item = usize> {
    let steps = pipeline.steps().iter().enumerate();
    steps.filter(|(_, step)| matches!(step, Step::Clamp | Step::Affine)).map(|(index, _)| index)
}

/// Sets the arguments that a plan leaves open.
#[cfg(feature = "cuda")]
pub fn set_call_arguments(
    arguments: &mut [u64],
    pointers: [u64; 3],
    pipeline: &Pipeline,
    parameters: &crate::op::pipeline::Parameters,
) {
    arguments[..POINTERS.len()].copy_from_slice(&pointers);
    let values = steps_with_parameters(pipeline).flat_map(|step| parameters[step]);
    for (argument, value) in arguments[POINTERS.len()..].iter_mut().zip(values) {
        *argument = float_bits(value, pipeline.working().part());
    }
}

/// An unused number takes no argument: each 64 bytes of them cost a small kernel a miss in the constant cache.
fn argument_if(used: bool, get: i64) -> Value {
    if used { Value::argument(get) } else { Value::ZERO }
}

pub fn float_bits(value: f64, kind: Kind) -> u64 {
    if kind == Kind::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

impl Plan {
    /// Starts a plan with the values that every skeleton has.
    pub fn new(mut lists: Lists, call: &Call<'_>, skeleton: Skeleton, access: Access) -> Self {
        lists.values.clear();
        lists.digits.clear();
        lists.arguments.clear();
        lists.values.extend(
            POINTERS.iter().enumerate().map(|(index, &name)| (name, Operand::Argument(index))),
        );
        lists
            .arguments
            .resize(POINTERS.len() + 2 * steps_with_parameters(call.pipeline).count(), 0);
        let tile = |side| call.tile(side).map(|tile| (tile.expr, tile.len));
        let kernel = Kernel {
            skeleton,
            architecture: call.target.architecture,
            wide: call.wide,
            pipeline: *call.pipeline,
            access,
            max_threads: 0,
            min_blocks: 1,
            source_tile: tile(SOURCE),
            destination_tile: tile(DESTINATION),
            values: lists.values,
            digits: lists.digits,
            argument_count: 0,
        };
        let starts =
            [SOURCE, DESTINATION].map(|side| call.nest.start[side].wrapping_mul(call.size(side)));
        let mut plan = Plan {
            kernel,
            arguments: lists.arguments,
            launch: Launch { starts, ..Launch::default() },
        };
        plan.describe_access(call);
        plan
    }

    #[cfg(feature = "cuda")]
    pub fn into_lists(self) -> Lists {
        Lists { values: self.kernel.values, digits: self.kernel.digits, arguments: self.arguments }
    }

    fn describe_access(&mut self, call: &Call<'_>) {
        let (access, size, start) = (self.kernel.access, call.size(SOURCE), call.nest.start);
        self.value("lanes", access.lanes as i64);
        self.value("unroll", access.unroll as i64);
        self.value("packet_bytes", access.packet_bytes(size as usize) as i64);
        self.value("source_size", size);
        self.value("destination_size_log2", i64::from(call.size(DESTINATION).ilog2()));
        self.flag("realign", access.realign);
        self.flag("masked", access.masked);
        self.value("source_k", argument_if(call.tile(SOURCE).is_some(), start[SOURCE_K]));
        self.value(
            "destination_k",
            argument_if(call.tile(DESTINATION).is_some(), start[DESTINATION_K]),
        );
        self.value(
            "position",
            argument_if(
                call.pipeline.reducer.is_some_and(Reducer::finds_position),
                start[POSITION],
            ),
        );
    }

    /// Says whether a load may pass either end of the source, and so must be checked against them.
    pub fn clip(&mut self, call: &Call<'_>, clip: bool) {
        let ((least, greatest), size) = (call.source_range, call.size(SOURCE));
        self.flag("clip", clip);
        self.value("source_first", argument_if(clip, (least - call.nest.start[SOURCE]) * size));
        self.value("source_span", argument_if(clip, (greatest + 1 - least) * size));
    }

    /// Sets what a reduction's slots need. A thread takes `packets` in all; `lane` is the loop that a fold runs along.
    pub fn accumulate(
        &mut self,
        call: &Call<'_>,
        accumulator: &Accumulator,
        lane: &Loop,
        packets: i64,
    ) {
        let limit = accumulator.packets_per_flush().filter(|&limit| packets > limit);
        self.flag("flushes", limit.is_some());
        self.value("rounds_per_flush", limit.unwrap_or(0) / self.kernel.access.unroll as i64);
        self.value("total_words", accumulator.total.words(call.wide));
        self.value("ticket_bytes", 4 * TICKETS);
        self.value("lane_position", lane.strides[POSITION]);
        if accumulator.reducer == Reducer::Mean {
            let (count, kind) =
                (call.reduced_count, Reducer::Mean.result(call.pipeline.mapped()).part());
            let bits = if kind == Kind::F32 {
                (count.get as f32).to_bits().into()
            } else {
                (count.get as f64).to_bits()
            };
            self.value("mean_divisor", Value { get: bits as i64, ..count });
        }
    }

    /// Ends the plan. `threads` may vary from call to call, up to `max_threads`.
    pub fn launch(
        mut self,
        blocks: i64,
        threads: Value,
        max_threads: i64,
        shared_bytes: i64,
    ) -> Self {
        self.value("threads", threads);
        self.kernel.max_threads = max_threads;
        self.kernel.argument_count = self.arguments.len();
        self.launch = Launch { blocks, threads: threads.get, shared_bytes, ..self.launch };
        self
    }

    pub fn value(&mut self, name: &'static str, value: impl Into<Value>) {
        let operand = self.operand(value.into());
        self.kernel.values.push((name, operand));
    }

    pub fn flag(&mut self, name: &'static str, flag: bool) {
        self.value(name, i64::from(flag));
    }

    /// A value that the kernel also divides by.
    pub fn divisor(&mut self, name: &'static str, value: impl Into<Value>) {
        let operand = self.divisor_operand(value.into());
        self.kernel.values.push((name, operand));
    }

    /// A list of loops, fastest first, that the kernel walks with one index.
    pub fn walk(&mut self, walk: &'static str, digits: impl IntoIterator<Item = Digit>) {
        let mut digits = digits.into_iter().filter(|digit| digit.extent != Value::ONE).peekable();
        while let Some(digit) = digits.next() {
            let radix = digits.peek().map(|_| self.divisor_operand(digit.extent));
            let strides = digit.strides.map(|stride| self.operand(stride));
            self.kernel.digits.push(WalkDigit { walk, radix, strides });
        }
    }

    fn operand(&mut self, value: Value) -> Operand {
        if value.baked {
            return Operand::Baked(value.get);
        }
        self.arguments.push(value.get as u64);
        Operand::Argument(self.arguments.len() - 1)
    }

    fn divisor_operand(&mut self, value: Value) -> Operand {
        if value.baked {
            return Operand::Baked(value.get);
        }
        let reciprocal = Reciprocal::new(value.get as u64, if self.kernel.wide { 64 } else { 32 });
        self.arguments.extend([value.get as u64, reciprocal.multiplier, reciprocal.shift.into()]);
        Operand::Divisor(self.arguments.len() - 3)
    }
}
