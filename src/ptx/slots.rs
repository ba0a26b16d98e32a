//! What each slot of a skeleton becomes. The files in ptx/src/ say what each is for.

use super::accumulate::Accumulators;
use super::code::Width::{B32, B64, Pred};
use super::code::{Code, Reg, Width, compute, emit};
use super::number::Number;
use super::{index, memory, step};
use crate::plan::gpu::kernel::{Kernel, LaneOrder, Operand};
use crate::plan::gpu::target::Architecture;

pub struct Slots<'a> {
    pub code: Code,
    kernel: &'a Kernel,
    /// Each lane's result, between the slot that computes it and the slot that stores it.
    results: Vec<Number>,
}

fn number(operand: &str) -> usize {
    operand.parse().expect("a slot's lane or copy is a constant")
}

impl<'a> Slots<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        let mut code = Code::default();
        let results = (0..kernel.access.results())
            .map(|_| Number::fresh(&mut code, kernel.pipeline.destination))
            .collect();
        Slots { code, kernel, results }
    }

    pub fn fill(&mut self, name: &str, operands: &[&str], accumulators: Option<&Accumulators<'_>>) {
        let filled = self.fill_index(name, operands)
            || self.fill_load(name, operands)
            || self.fill_store(name, operands)
            || accumulators
                .is_some_and(|accumulators| self.fill_reduction(name, operands, accumulators));
        assert!(filled, "no slot is called {name} and takes {operands:?}");
    }

    fn value(&self, name: &str) -> Operand {
        self.kernel
            .value(name)
            .unwrap_or_else(|| panic!("the plan for {:?} has no {name}", self.kernel.skeleton))
    }

    fn index_width(&self) -> Width {
        if self.kernel.wide { B64 } else { B32 }
    }

    fn read_index(&mut self, register: &str) -> Reg {
        self.code.copy(self.index_width(), register)
    }

    fn read_words(&mut self, registers: &[&str]) -> Vec<Reg> {
        registers.iter().map(|register| self.code.copy(B32, register)).collect()
    }

    fn write(&mut self, registers: &[&str], values: &[Reg]) {
        registers
            .iter()
            .zip(values)
            .for_each(|(register, &value)| self.code.assign(register, value));
    }

    fn set_result(&mut self, lane: usize, value: Number) {
        self.results[lane]
            .parts()
            .iter()
            .zip(value.parts())
            .for_each(|(result, part)| self.code.assign(result, part));
    }

    fn packet_bytes(&self) -> usize {
        self.kernel.access.packet_bytes(self.kernel.pipeline.source.size())
    }

    fn fill_index(&mut self, slot: &str, operands: &[&str]) -> bool {
        let kernel = self.kernel;
        match (slot, operands) {
            ("value", &[name, output]) => {
                let (width, operand) =
                    (if output.starts_with("%rd") { B64 } else { B32 }, self.value(name));
                match operand {
                    // The commonest slot by far, and the driver's time grows with the text.
                    Operand::Baked(value @ 0..0x8000_0000) => {
                        emit!(self.code, "mov.{width} {output}, {value}")
                    }
                    _ => {
                        let value = index::load(&mut self.code, width, operand);
                        self.code.assign(output, value);
                    }
                }
            }
            ("divide", &[name, dividend, ref outputs @ ..]) => {
                let (dividend, divisor) = (self.read_index(dividend), self.value(name));
                let results = index::divide(&mut self.code, dividend, divisor);
                self.write(outputs, &results);
            }
            ("walk", &[name, index, ref outputs @ ..]) => {
                let index = self.read_index(index);
                let fields = index::walk(&mut self.code, index, kernel.walk(name));
                self.write(outputs, &fields);
            }
            ("address", &[side, offset, k, output]) => {
                let (tile, kind) = match side {
                    "source" => (kernel.source_tile, kernel.pipeline.source),
                    _ => (kernel.destination_tile, kernel.pipeline.destination),
                };
                let (mut offset, bits, base) =
                    (self.read_index(offset), self.index_width().bits(), self.value(side));
                if let Some(tile) = tile {
                    let k = self.read_index(k);
                    let within = index::tile_offset(&mut self.code, tile, k);
                    offset = compute!(self.code, offset.width, "add.s{bits}"; "{offset}, {within}");
                }
                let base = index::load(&mut self.code, B64, base);
                let half = if kernel.wide { "lo" } else { "wide" };
                emit!(self.code, "mad.{half}.s{bits} {output}, {offset}, {}, {base}", kind.size());
            }
            _ => return false,
        }
        true
    }

    fn fill_load(&mut self, slot: &str, operands: &[&str]) -> bool {
        let (kernel, bytes) = (self.kernel, self.packet_bytes());
        let copies_async = kernel.architecture >= Architecture::Sm80;
        match (slot, operands) {
            ("wait_for_stream", []) if kernel.architecture >= Architecture::Sm90 => {
                emit!(self.code, "griddepcontrol.wait");
                emit!(self.code, "griddepcontrol.launch_dependents");
            }
            ("load", &[address, ref words @ ..]) => {
                memory::load(&mut self.code, "global", address, bytes, words)
            }
            ("load_staged", &[address, ref words @ ..]) => {
                memory::load(&mut self.code, "shared", address, bytes, words)
            }
            ("realign", &[ref inputs @ .., shift, w0, w1, w2, w3]) => {
                let mut words = self.read_words(inputs);
                if kernel.access.realign {
                    let shift = self.code.copy(B32, shift);
                    let size = kernel.pipeline.source.size();
                    let cut = memory::realign(
                        &mut self.code,
                        &words[..4],
                        &words[4..],
                        shift,
                        bytes,
                        size,
                    );
                    words[..bytes.div_ceil(4)].copy_from_slice(&cut[..bytes.div_ceil(4)]);
                }
                self.write(&[w0, w1, w2, w3], &words);
            }
            ("stage", &[shared, global]) if copies_async => {
                emit!(self.code, "cp.async.cg.shared.global [{shared}], [{global}], 16");
            }
            ("stage", &[shared, global]) => {
                let words = [(); 4].map(|()| self.code.fresh(B32));
                memory::load(&mut self.code, "global", global, 16, &words);
                memory::store(&mut self.code, None, "shared", (shared, 0), 16, &words);
            }
            ("wait_for_stage", []) if copies_async => emit!(self.code, "cp.async.wait_all"),
            ("wait_for_stream" | "wait_for_stage", []) => {}
            _ => return false,
        }
        true
    }

    fn fill_store(&mut self, slot: &str, operands: &[&str]) -> bool {
        let (kernel, access) = (self.kernel, self.kernel.access);
        match (slot, operands) {
            ("transform", &[copy, ..]) if number(copy) >= access.unroll => {}
            ("transform", [_, words @ ..]) => {
                let words = self.read_words(words);
                for lane in 0..access.lanes {
                    let index = match access.order {
                        LaneOrder::Forward => lane,
                        LaneOrder::Backward => access.lanes - 1 - lane,
                        LaneOrder::Repeated => 0,
                    };
                    let element =
                        memory::unpack(&mut self.code, kernel.pipeline.source, &words, index);
                    let result = step::transform(&mut self.code, kernel, element);
                    self.set_result(lane, result);
                }
            }
            ("gather", &[lane, _]) if number(lane) >= access.lanes => {}
            ("gather", &[lane, address]) => {
                let element = memory::load_staged(&mut self.code, kernel.pipeline.source, address);
                let result = step::transform(&mut self.code, kernel, element);
                self.set_result(number(lane), result);
            }
            ("store_packet", &[address]) => self.store(None, address, 0..access.results()),
            ("store_first_lane", &[address]) => self.store(None, address, 0..1),
            ("store_lanes", &[address, first, end]) => {
                for lane in 0..access.results() {
                    let started = compute!(self.code, Pred, "setp.le.s32"; "{first}, {lane}");
                    let present =
                        compute!(self.code, Pred, "setp.gt.and.s32"; "{end}, {lane}, {started}");
                    self.store(Some(present), address, lane..lane + 1);
                }
            }
            _ => return false,
        }
        true
    }

    fn store(&mut self, guard: Option<Reg>, address: &str, lanes: std::ops::Range<usize>) {
        let size = self.kernel.pipeline.destination.size();
        let words = memory::pack(&mut self.code, &self.results[lanes.clone()]);
        memory::store(
            &mut self.code,
            guard,
            "global",
            (address, lanes.start * size),
            lanes.len() * size,
            &words,
        );
    }

    fn fill_reduction(
        &mut self,
        slot: &str,
        operands: &[&str],
        accumulators: &Accumulators<'_>,
    ) -> bool {
        let (access, total) = (self.kernel.access, accumulators.total);
        let total_bytes = 4 * total.form.words(self.kernel.wide) as usize;
        match (slot, operands) {
            ("reset_totals", []) => accumulators.reset_totals(&mut self.code),
            ("reset_partials", []) => accumulators.reset_partials(&mut self.code),
            ("flush_partials", []) => accumulators.flush(&mut self.code),
            ("accumulate" | "accumulate_lanes", &[copy, ..]) if number(copy) >= access.unroll => {}
            ("accumulate", &[_, ref words @ .., position]) => {
                let (words, position) = (self.read_words(words), self.read_index(position));
                accumulators.add_packet(&mut self.code, &words, position);
            }
            ("accumulate_lanes", _) if !access.masked => {}
            ("accumulate_lanes", &[_, ref words @ .., position, count]) => {
                let (words, position) = (self.read_words(words), self.read_index(position));
                accumulators.add_lanes(&mut self.code, &words, position, count);
            }
            ("take_total" | "finish", &[lane, ..]) if number(lane) >= access.results() => {}
            ("take_total", &[lane, bias, ref outputs @ ..]) => {
                let bias = self.read_index(bias);
                let state = accumulators.take(&mut self.code, number(lane), bias);
                total.write_words(&mut self.code, &state, outputs);
            }
            ("finish", &[lane, ref words @ ..]) => {
                let state = total.read_words(&mut self.code, words);
                let result = total.finish(&mut self.code, &state);
                self.set_result(number(lane), result);
            }
            ("identity", outputs) => {
                let state = total.identity(&mut self.code);
                total.write_words(&mut self.code, &state, outputs);
            }
            ("merge", words) => {
                let [a, b] = [&words[..4], &words[4..8]]
                    .map(|words| total.read_words(&mut self.code, words));
                let state = total.merge(&mut self.code, &a, &b);
                total.write_words(&mut self.code, &state, &words[8..]);
            }
            ("write_total", &[space, address, ref words @ ..]) => {
                memory::store(&mut self.code, None, space, (address, 0), total_bytes, words);
            }
            ("read_total", &[space, address, ref words @ ..]) => {
                memory::load(&mut self.code, space, address, total_bytes, words)
            }
            _ => return false,
        }
        true
    }
}
