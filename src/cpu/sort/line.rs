//! The elements of an operand along the axis of a sort.

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::cpu::buffer::Address;
use crate::formula::{Coding, Source};
use crate::layout::description::TileMap;
use crate::lean::LeanArray;
use crate::plan::Port;

/// One line of an operand, or of a source that has no memory.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// With none, an element is its own offset.
    memory: Option<Address>,
    /// The whole bytes of an element, which are 0 in a 4-bit type.
    size: usize,
    /// The offset of the first element and the tile's `k` there; and how far a step moves each.
    start: [isize; 2],
    step: [isize; 2],
    tile: Option<&'a TileMap>,
}

/// Evaluates `$rule` with `$word` as the unsigned integer of `$size` bytes.
macro_rules! with_word {
    ($size:expr, |$word:ident| $rule:expr) => {
        match $size {
            1 => {
                type $word = u8;
                $rule
            }
            2 => {
                type $word = u16;
                $rule
            }
            4 => {
                type $word = u32;
                $rule
            }
            _ => {
                type $word = u64;
                $rule
            }
        }
    };
}

impl<'a> Line<'a> {
    /// The first line of a port, along an axis of the whole shape.
    #[inline]
    pub fn of_port(port: &Port<'a>, memory: Option<Address>, axis: usize) -> Self {
        Line {
            memory,
            size: port.kind.bits() / 8,
            start: [port.layout.offset, port.layout.tile_start as isize],
            step: step(port, axis),
            tile: port.layout.tile.as_ref(),
        }
    }

    #[inline]
    pub fn of_source(source: Source, ports: &[Port<'a>], handles: &[Address], axis: usize) -> Self {
        match (source, source.port()) {
            (Source::Elements(_), Some(port)) => {
                Line::of_port(&ports[port], Some(handles[port]), axis)
            }
            (_, Some(port)) => Line::of_port(&ports[port], None, axis),
            (_, None) => Line { memory: None, size: 8, start: [0; 2], step: [1, 0], tile: None },
        }
    }

    /// Moves it by some steps along another axis.
    #[inline]
    pub fn advance(&mut self, step: [isize; 2], count: usize) {
        self.start = [0, 1].mapped(|at| self.start[at] + step[at] * count as isize);
    }

    /// The line through one of its places that runs along another axis.
    #[inline]
    pub fn across(mut self, place: usize, step: [isize; 2]) -> Self {
        self.advance(self.step, place);
        Line { step, ..self }
    }

    #[inline]
    fn offset(&self, place: usize) -> isize {
        let [offset, k] = [0, 1].mapped(|at| self.start[at] + self.step[at] * place as isize);
        offset + self.tile.map_or(0, |tile| tile.value(k as usize) as isize)
    }

    /// The bits of an element of up to 8 bytes.
    ///
    /// # Safety
    /// The line has that place, and nothing writes to it.
    #[inline]
    pub unsafe fn get(&self, place: usize) -> u64 {
        let offset = self.offset(place);
        let Some(Address(memory)) = self.memory else { return offset as u64 };
        if self.size == 0 {
            // SAFETY: the caller's promise.
            return u64::from(unsafe { *memory.offset(offset >> 1) } >> (4 * (offset & 1)) & 15);
        }
        // SAFETY: the caller's promise. A complex number is aligned only as its parts are.
        with_word!(self.size, |Word| widen(unsafe {
            memory.cast::<Word>().offset(offset).read_unaligned()
        }))
    }

    /// Gives an element of up to 8 bytes the low bits of a number.
    ///
    /// # Safety
    /// The line has memory and that place, which nothing else reads or writes.
    #[inline]
    pub unsafe fn set(&self, place: usize, bits: u64) {
        let (offset, memory) = (self.offset(place), self.first());
        if self.size == 0 {
            // SAFETY: the caller's promise. The byte's other half is the destination's too, and is reached only here.
            let byte = unsafe { AtomicU8::from_ptr(memory.offset(offset >> 1)) };
            let shift = 4 * (offset & 1);
            byte.fetch_xor((byte.load(Relaxed) ^ (bits as u8) << shift) & 15 << shift, Relaxed);
            return;
        }
        // SAFETY: the caller's promise.
        with_word!(self.size, |Word| unsafe {
            memory.cast::<Word>().offset(offset).write_unaligned(bits as Word)
        })
    }

    /// Sets each of some places to its `bits`.
    ///
    /// # Safety
    /// As `set`, for each of those.
    #[inline(always)]
    pub unsafe fn fill(&self, places: Range<usize>, bits: impl Fn(usize) -> u64) {
        // SAFETY: the caller's promise.
        unsafe {
            // A loop of its own knows the commonest size.
            if self.size == 4 && self.tile.is_none() {
                let line = Line { size: 4, tile: None, ..*self };
                return places.for_each(|place| line.set(place, bits(place)));
            }
            places.for_each(|place| self.set(place, bits(place)));
        }
    }

    /// Gives an element of any size that of another line.
    ///
    /// # Safety
    /// As `set` for this line, and as `get` for the other, which has this size if it has 16 bytes.
    #[inline]
    pub unsafe fn copy(&self, place: usize, (other, from): (&Line<'_>, usize)) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.size <= 8 {
                return self.set(place, other.get(from));
            }
            let bits = other.first().cast::<u128>().offset(other.offset(from)).read_unaligned();
            self.first().cast::<u128>().offset(self.offset(place)).write_unaligned(bits);
        }
    }

    #[inline]
    fn first(&self) -> *mut u8 {
        self.memory.map_or(std::ptr::null_mut(), |memory| memory.0)
    }

    /// Fills `codes` with those of the keys from a place on.
    ///
    /// # Safety
    /// As `get`, for each of those places.
    #[inline]
    pub unsafe fn encode(&self, coding: Coding, first: usize, codes: &mut [u64]) {
        if self.memory.is_some() && self.size > 0 && self.tile.is_none() {
            let (start, step) = (self.offset(first), self.step[0]);
            with_word!(self.size, |Word| {
                let keys = self.first().cast::<Word>().wrapping_offset(start);
                for (at, code) in codes.iter_mut().enumerate() {
                    // SAFETY: the caller's promise.
                    *code = coding.encode(widen(unsafe { *keys.offset(at as isize * step) }));
                }
            })
        } else {
            // SAFETY: the caller's promise.
            let code_at = |place| coding.encode(unsafe { self.get(place) });
            codes.iter_mut().zip(first..).for_each(|(code, place)| *code = code_at(place));
        }
    }
}

#[inline]
fn widen(word: impl Into<u64>) -> u64 {
    word.into()
}

/// How far a step along an axis of the whole shape moves a port's offset, and its tile's `k`.
#[inline]
pub fn step(port: &Port<'_>, axis: usize) -> [isize; 2] {
    port.axis(axis).map_or([0; 2], |own| [own.stride, own.tile_stride])
}
