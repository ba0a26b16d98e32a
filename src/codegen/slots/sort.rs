//! The slots of sorts. They move keys and values as bits, in the words that the skeleton lends.

use super::Slots;
use crate::codegen::code::Width::{B32, B64, Pred};
use crate::codegen::code::{Reg, compute, emit};
use crate::codegen::index::{self, Cursor};
use crate::codegen::number::{Number, Vector};
use crate::codegen::site::Site;
use crate::codegen::sort::coding;
use crate::codegen::sort::item::{self, joined, split};
use crate::codegen::sort::network::Hand;
use crate::codegen::words::At;
use crate::element::kind::Kind;
use crate::formula::{Coding, Sort, Source};
use crate::lean::Lean;
use crate::plan::channel::Channel;
use crate::plan::gpu::call::LINE;
use crate::plan::gpu::numbers::{Input, Walk, WalkPart};
use crate::plan::gpu::sort::item::Item;
use crate::plan::gpu::sort::{kind_of, value_bytes};

impl Slots<'_> {
    fn sort(&self) -> Sort {
        self.kernel.formula.sort.expect("the kernel sorts")
    }

    fn item(&self) -> Item {
        self.kernel.numbers.item.expect("the kernel has a network")
    }

    fn kind(&self, source: Source) -> Kind {
        kind_of(source, |port| self.kernel.access(port).kind)
    }

    fn coding(&self) -> Coding {
        Coding::new(self.kind(self.sort().keys), self.sort().order)
    }

    /// What a key, a value or an item takes in shared memory.
    fn bytes_of(&self, what: &str) -> usize {
        match what {
            "key" => self.kind(self.sort().keys).size(),
            "value" => value_bytes(&self.sort(), |port| self.kernel.access(port).kind) as usize,
            _ => self.item().bytes() as usize,
        }
    }

    /// Copies of the first few of the skeleton's words.
    fn taken(&mut self, words: &[&str], count: usize) -> Vec<Reg> {
        words[..count].iter().map(|word| self.code.copy(B32, word)).listed()
    }

    fn holds(&mut self, flag: &str) -> Option<Reg> {
        Some(compute!(self.code, Pred, "setp.ne.u32"; "{flag}, 0"))
    }

    fn sum(&mut self, [place, further]: [&str; 2]) -> Reg {
        let bits = self.index.bits();
        compute!(self.code, self.index, "add.u{bits}"; "{place}, {further}")
    }

    fn along_line(&mut self, place: &str) -> Cursor {
        self.walked(&self.passes.base.clone(), Walk::Items, place)
    }

    /// Whether a port's elements are halves of a byte. The skeleton sees each as a whole one.
    fn has_halves(&self, port: usize) -> bool {
        self.kernel.access(port).kind.bits() < 8
    }

    /// Whether a port's lines are runs of neighbours, of whole bytes.
    fn is_dense(&self, port: usize) -> bool {
        let step = WalkPart::Stride(Channel::offset(port), Input::Baked(1));
        self.kernel.access(port).tile.is_none()
            && !self.has_halves(port)
            && self.kernel.numbers.walk(Walk::Items).any(|part| part == step)
    }

    /// The address of the sum of two places in the thread's line.
    fn address(&mut self, port: usize, parts: [&str; 2]) -> Reg {
        let is_dense = self.is_dense(port);
        let place = if is_dense { parts[0].into() } else { self.sum(parts).to_string() };
        let site = Site::new(self.kernel, self.along_line(&place), 1, 1);
        let address = self.passes.port(port).packet_address(&mut self.code, &site);
        if !is_dense {
            return address;
        }
        let further = self.code.copy(self.index, parts[1]);
        let (further, size) =
            (index::resize(&mut self.code, further, B64), self.kernel.access(port).kind.size());
        compute!(self.code, B64, "mad.lo.u64"; "{further}, {size}, {address}")
    }

    fn fetch(&mut self, source: Source, parts: [&str; 2], live: Option<Reg>) -> Vec<Reg> {
        let number = match source {
            Source::Elements(port) if self.has_halves(port.into()) => {
                let place = self.sum(parts).to_string();
                let site = Site { live, ..Site::new(self.kernel, self.along_line(&place), 1, 1) };
                let half = self.passes.port(port.into()).load(&mut self.code, &site).numbers[0].re;
                return vec![compute!(self.code, B32, "and.b32"; "{half}, 15")];
            }
            Source::Elements(port) => {
                let (address, bytes) = (self.address(port.into(), parts), self.kind(source).size());
                return At::new("global", address).load(&mut self.code, live, bytes);
            }
            Source::Offsets(port) => {
                let place = self.sum(parts).to_string();
                self.along_line(&place).get(&mut self.code, Channel::offset(port.into()))
            }
            Source::Places => self.sum(parts),
        };
        let number = index::resize(&mut self.code, number, B64);
        split(&mut self.code, number)
    }

    /// Stores the low `bytes` of some words, with zeros above them if the port's elements are longer.
    fn put(&mut self, port: u8, [place, is_live]: [&str; 2], words: &[&str], bytes: usize) {
        let (size, mut words) =
            (self.kernel.access(port.into()).kind.size(), self.taken(words, bytes.div_ceil(4)));
        if self.has_halves(port.into()) {
            let (port, live) = (self.passes.port(port.into()), self.holds(is_live));
            let site = Site { live, ..Site::new(self.kernel, self.along_line(place), 1, 1) };
            let half = Vector::from_iter([Number::real(port.access.kind, words[0])]);
            return port.store(&mut self.code, &site, &half);
        }
        words.resize(size.div_ceil(4), self.code.constant(B32, 0));
        let (address, is_live) = (self.address(port.into(), [place, "0"]), self.holds(is_live));
        At::new("global", address).store(&mut self.code, is_live, size, &words);
    }

    fn prefetch_keys(&mut self, place: &str, count: &str) {
        let Source::Elements(port) = self.sort().keys else { return };
        if self.is_dense(port.into()) {
            let thread = self.code.copy(B32, "%tid.x");
            let own = compute!(self.code, B32, "mul.lo.u32"; "{thread}, {}", LINE as usize / self.bytes_of("key"));
            let is_live = compute!(self.code, Pred, "setp.lt.u32"; "{own}, {count}");
            let own = index::resize(&mut self.code, own, self.index).to_string();
            let address = self.address(port.into(), [place, &own]);
            emit!(self.code, "@{is_live} prefetch.global.L2 [{address}]");
        }
    }

    fn code_of(&mut self, key: &[&str]) -> Reg {
        let (key, coding) = (self.taken(key, self.bytes_of("key").div_ceil(4)), self.coding());
        let key = joined(&mut self.code, &key);
        coding::encode(&mut self.code, coding, key)
    }

    /// The place, the code and the row of an item.
    fn unpacked(&mut self, words: &[&str]) -> [Reg; 3] {
        let (item, coding) = (self.item(), self.coding());
        let words = self.taken(words, item.words());
        let [mut place, mut coded, row] = item::unpack(&mut self.code, item, &words);
        if item.spreads {
            [coded, place] = coding::gather(&mut self.code, coding, coded);
        }
        [place, coded, row]
    }

    /// The slots that reach keys and values.
    fn fill_lines(&mut self, slot: &str, operands: &[&str]) -> bool {
        let Sort { keys, sorted_keys, values, .. } = self.sort();
        match (slot, operands) {
            ("load_key" | "load_value", &[place, further, is_live, ref outputs @ ..]) => {
                if let Some(source) = if slot == "load_key" { Some(keys) } else { values.unzip().0 }
                {
                    let is_live = self.holds(is_live);
                    let words = self.fetch(source, [place, further], is_live);
                    self.code.assign_each(outputs, &words);
                }
            }
            ("store_key", &[place, is_live, ref words @ ..]) => {
                if let Some(port) = sorted_keys {
                    self.put(port, [place, is_live], words, self.bytes_of("key"));
                }
            }
            ("store_value", &[place, is_live, ref words @ ..]) => {
                if let Some((_, port)) = values {
                    self.put(port, [place, is_live], words, self.bytes_of("value"));
                }
            }
            ("destination_phase", &[output]) => {
                let port = self.sort().destinations().next();
                let first = port.map(|port| {
                    (self.address(port, ["0"; 2]), self.kernel.access(port).kind.size())
                });
                let (address, size) = first.unwrap_or((self.code.constant(B64, 0), 1));
                let low = index::resize(&mut self.code, address, B32);
                emit!(self.code, "shr.u32 {output}, {low}, {}", size.ilog2());
            }
            ("prefetch_keys", &[place, count]) => self.prefetch_keys(place, count),
            ("read_words", &[space, what, address, ref outputs @ ..]) => {
                let bytes = self.bytes_of(what);
                let words = At::new(space, address).load(&mut self.code, None, bytes);
                self.code.assign_each(outputs, &words);
            }
            ("write_words", &[space, what, address, ref words @ ..]) => {
                let bytes = self.bytes_of(what);
                let count = if what == "item" { self.item().words() } else { bytes.div_ceil(4) };
                let mut words = self.taken(words, count);
                words.resize(bytes.div_ceil(4), self.code.constant(B32, 0));
                At::new(space, address).store(&mut self.code, None, bytes, &words);
            }
            ("code_of", &[low, high, output]) => {
                let coded = self.code_of(&[low, high]);
                let coded = index::resize(&mut self.code, coded, B64);
                self.code.assign(output, coded);
            }
            ("digit_of", &[low, high, byte, output]) => {
                let coded = self.code_of(&[low, high]);
                let digit = coding::digit(&mut self.code, coded, byte);
                self.code.assign(output, digit);
            }
            _ => return false,
        }
        true
    }

    /// The slots that make and compare items.
    fn fill_items(&mut self, slot: &str, operands: &[&str]) -> bool {
        let (Sort { keys, sorted_keys, .. }, coding) = (self.sort(), self.coding());
        match (slot, operands) {
            ("make_item", &[row, low, high, place, ref outputs @ ..]) => {
                let (item, mut coded) = (self.item(), self.code_of(&[low, high]));
                let code = &mut self.code;
                let (row, place) = (code.copy(B32, row), code.copy(self.index, place));
                if item.spreads {
                    let place = index::resize(code, place, coded.width);
                    coded = coding::spread(code, coding, coded, place);
                }
                let words = item::pack(code, item, [place, coded, row]);
                self.code.assign_each(outputs, &words);
            }
            ("is_less", &[output, ref both @ ..]) => {
                let [a, b] = [0, 4].map(|first| self.taken(&both[first..], self.item().words()));
                let is_less = item::is_less(&mut self.code, &a, &b);
                emit!(self.code, "selp.b32 {output}, 1, 0, {is_less}");
            }
            ("item_origin", &[row_output, place_output, ref words @ ..]) => {
                let [place, _, row] = self.unpacked(words);
                let place = index::resize(&mut self.code, place, self.index);
                self.code.assign_each(&[row_output, place_output], &[row, place]);
            }
            ("item_key", _) if sorted_keys.is_none() => {}
            ("item_key", &[place, is_live, low, high, ref words @ ..]) => {
                let [_, coded, _] = self.unpacked(words);
                let (key, is_lost) = coding::decode(&mut self.code, coding, coded);
                let key = split(&mut self.code, key);
                if let (Some(is_lost), Source::Elements(port)) = (is_lost, keys) {
                    let (is_live, bytes) = (self.holds(is_live), self.bytes_of("key"));
                    let only = self.code.both(is_live, Some(is_lost));
                    if self.has_halves(port.into()) {
                        let found = self.fetch(keys, [place, "0"], only)[0];
                        emit!(self.code, "@{is_lost} mov.b32 {}, {found}", key[0]);
                    } else {
                        let address = self.address(port.into(), [place, "0"]);
                        At::new("global", address).load_into(&mut self.code, only, bytes, &key);
                    }
                }
                self.code.assign_each(&[low, high], &key);
            }
            _ => return false,
        }
        true
    }

    /// The slots that take a turn at the network.
    fn fill_network(&mut self, slot: &str, operands: &[&str]) -> bool {
        let Some(item) = self.kernel.numbers.item else { return false };
        let code = &mut self.code;
        let (halves, low) = match (slot, operands) {
            ("sort_items", &[first, _]) => ([first; 2], "0"),
            ("clean_items", &[first, low, _]) | ("prune_items", &[first, _, low]) => {
                ([first; 2], low)
            }
            ("merge_items", &[first, mirrored, low]) => ([first, mirrored], low),
            _ => return false,
        };
        let mut hand = Hand::load(code, item, halves, low);
        match slot {
            "sort_items" => hand.sort(code, operands[1]),
            "clean_items" => hand.clean(code, operands[2]),
            "merge_items" => hand.merge(code),
            _ => {
                let other = Hand::load(code, item, [operands[1]; 2], low);
                hand.prune(code, other);
            }
        }
        hand.store(code);
        true
    }

    pub(super) fn fill_sort(&mut self, slot: &str, operands: &[&str]) -> bool {
        if self.kernel.formula.sort.is_none() {
            return false;
        }
        // The skeleton has code for ragged rows, which it runs only if there are any.
        let is_unused = self.kernel.numbers.offsets.is_none()
            && matches!(slot, "load_offset" | "report_offset");
        is_unused
            || self.fill_lines(slot, operands)
            || self.fill_items(slot, operands)
            || self.fill_network(slot, operands)
    }
}
