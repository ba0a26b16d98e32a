//! An operand as bytes, with random ones in its gaps and around it.

use tilex::{AnyLayout, Device, Result, Storable, View, ViewMut, u4};

use crate::harness::random::Random;
use crate::plain_loop::Place;
use crate::random_layout::{Baking, Freedom, guard, strided};
use crate::random_tree;

/// The most elements of a random tile.
const LARGEST_TILE: usize = 1 << 12;

#[derive(Clone)]
pub struct Memory {
    pub place: Place,
    /// Those of an element.
    bits: usize,
    bytes: Vec<u8>,
}

impl Memory {
    /// Any layout of the shape. One of 4 bits that is written needs an even last extent.
    pub fn draw(
        shape: &[usize],
        bits: usize,
        is_written: bool,
        baking: Baking,
        random: &mut Random,
    ) -> Self {
        loop {
            let place = guard(baking.apply(any_place(shape, is_written, random), random), random);
            let len = ((place.lead + place.layout.span() + place.trail) * bits).div_ceil(8);
            let mut bytes = Vec::with_capacity(len + 8);
            while bytes.len() < len {
                bytes.extend_from_slice(&random.bits().to_le_bytes());
            }
            bytes.truncate(len);
            if bits > 4
                || !is_written
                || ViewMut::from_bytes::<u4>(&mut bytes, place.lead, place.layout).is_ok()
            {
                return Memory { place, bits, bytes };
            }
        }
    }

    pub fn len(&self) -> usize {
        self.place.offsets.len()
    }

    /// The bits of the element at a row-major position.
    pub fn get(&self, position: usize) -> u128 {
        let first = (self.place.lead + self.place.offsets[position]) * self.bits;
        let mut bytes = [0; 16];
        let size = self.bits.div_ceil(8);
        bytes[..size].copy_from_slice(&self.bytes[first / 8..][..size]);
        u128::from_le_bytes(bytes) >> (first % 8) & u128::MAX >> (128 - self.bits)
    }

    /// Stores the low bits of `value`.
    pub fn set(&mut self, position: usize, value: u128) {
        let first = (self.place.lead + self.place.offsets[position]) * self.bits;
        let bytes = &mut self.bytes[first / 8..][..self.bits.div_ceil(8)];
        if self.bits == 4 {
            bytes[0] = bytes[0] & 0xF0 >> (first % 8) | (value as u8 & 0xF) << (first % 8);
        } else {
            bytes.copy_from_slice(&value.to_le_bytes()[..self.bits / 8]);
        }
    }

    pub fn fill(&mut self, mut value: impl FnMut(usize) -> u128) {
        (0..self.len()).for_each(|position| self.set(position, value(position)));
    }

    pub fn upload<D: Device>(&self, device: &D) -> Result<Uploaded<D>> {
        let (lead, layout) = (self.place.lead, self.place.layout);
        Ok(Uploaded { buffer: device.upload(&self.bytes)?, lead, layout })
    }

    /// The same layout, with the bytes that a device has.
    pub fn download<D: Device>(&self, device: &D, uploaded: &Uploaded<D>) -> Result<Memory> {
        let bytes = device.download(&uploaded.buffer)?;
        Ok(Memory { place: self.place.clone(), bits: self.bits, bytes })
    }

    /// Tells how `found` differs from it, if it does.
    pub fn compare(&self, found: &Memory) -> std::result::Result<(), String> {
        if self.bytes == found.bytes {
            return Ok(());
        }
        let layout = self.place.describe();
        Err(match (0..self.len()).find(|&position| self.get(position) != found.get(position)) {
            Some(at) => {
                let (found, expected) = (found.get(at), self.get(at));
                format!("element {at} of {layout} is {found:#x}, and not {expected:#x}")
            }
            None => format!("a byte outside {layout} was written"),
        })
    }
}

fn any_place(shape: &[usize], is_written: bool, random: &mut Random) -> Place {
    let len: usize = shape.iter().product();
    if !(2..=LARGEST_TILE).contains(&len) || !random.one_in(6) {
        let loosest = if is_written { Freedom::Injective } else { Freedom::Any };
        return strided(shape, random.pick(&[Freedom::Dense, loosest]), random);
    }
    let tile = if is_written { random_tree::injective } else { random_tree::source }(shape, random);
    if random.one_in(2) {
        return tile;
    }
    // A tile that is flipped starts at a `k` other than 0.
    let offsets = tile.offsets.chunks(len / shape[0]).rev().flatten().copied().collect();
    Place::new(tile.layout.flip(0).expect("an axis"), offsets, tile.text + " flipped")
}

pub struct Uploaded<D: Device> {
    buffer: D::Buffer<u8>,
    lead: usize,
    layout: AnyLayout,
}

impl<D: Device> Uploaded<D> {
    pub fn view<T: Storable>(&self) -> View<'_, D, T, AnyLayout> {
        View::from_bytes(&self.buffer, self.lead, self.layout).expect("a layout that fits")
    }

    pub fn view_mut<T: Storable>(&mut self) -> ViewMut<'_, D, T, AnyLayout> {
        ViewMut::from_bytes(&mut self.buffer, self.lead, self.layout).expect("a destination")
    }
}
