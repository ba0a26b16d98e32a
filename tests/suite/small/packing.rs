//! Halves of bytes, read from and written to any layout.

use tilex::layouts::{self, BlockScales, Morton};
use tilex::{AnyLayout, Const, Device, Layout, Result, RowMajor, Value, View, ViewMut};
use tilex::{e2m1, e4m3, i4, quant, u4};

use super::formats::{pack, unpack};
use crate::calls::{assert_refused, dense};
use crate::harness::random::Random;

/// The halves before and after each view.
const GUARD: usize = 64;

fn random_halves(count: usize) -> Vec<u8> {
    let mut random = Random(count as u64);
    (0..count.next_multiple_of(2)).map(|_| random.below(16) as u8).collect()
}

/// The offset of each element, in row-major order.
fn offsets(layout: &AnyLayout) -> Vec<usize> {
    let shape: Vec<usize> = layout.shape().collect();
    let offset = |k: usize| {
        let index = |axis: usize| k / shape[axis + 1..].iter().product::<usize>() % shape[axis];
        layout.offset_at(&(0..shape.len()).map(index).collect::<Vec<_>>()).unwrap() as usize
    };
    (0..layout.len()).map(offset).collect()
}

fn a_scale_and_its_codes_are_written_and_read<D: Device>(dev: &D) -> Result<()> {
    let shape = (1, Const::<4>);
    let x = dev.tensor(&[1.0_f32, 12.0, -2.0, 4.0], shape)?;
    let (mut bytes, mut scales) = (dev.zeros::<u8>(2)?, dev.zero_tensor::<e4m3, _>((1,))?);

    let codes = ViewMut::from_bytes::<e2m1>(&mut bytes, 0, RowMajor::new(shape))?;
    dev.map_axes((&x, codes, &mut scales), [1], |(x, codes, scales)| {
        let scale = (x.abs().max() / 6.0).to::<e4m3>();
        scales.set(scale);
        codes.set(x / scale);
    })?;
    assert_eq!((dev.download(&bytes)?, dev.read(&scales)?[0].to_bits()), (vec![0x71, 0x4A], 0x40));

    let codes = View::from_bytes::<e2m1>(&bytes, 0, RowMajor::new(shape))?;
    assert_eq!(dev.map_reduce((codes, &scales), |(code, scale)| (code * scale).sum())?, 15.0);
    Ok(())
}

fn a_source_may_have_any_layout<D: Device>(device: &D) -> Result<()> {
    let sources = [
        dense(&[1]),
        dense(&[4096]),
        dense(&[4099]).flip(0)?.to_any()?,
        dense(&[64, 128]).flip(1)?.to_any()?,
        dense(&[37, 65]).slice(1, 1, 63, 1)?.to_any()?,
        dense(&[40, 96]).slice(1, 1, 32, 3)?.to_any()?,
        dense(&[96, 160]).permute([1, 0])?.to_any()?,
        dense(&[67, 45]).permute([1, 0])?.to_any()?,
        dense(&[33, 1]).broadcast((33, 48))?.to_any()?,
        dense(&[200]).windows(0, 32, 3)?.to_any()?,
        Morton::<Const<32>, Const<32>>::new().repeat(3, 1025).to_any()?,
        layouts::gptq(64, 48)?,
        layouts::q4_0(5, 96)?.0,
    ];
    for (layout, start) in sources.into_iter().flat_map(|layout| [(layout, 0), (layout, 3)]) {
        let offsets = offsets(&layout);
        // The view ends in the buffer's last byte.
        let halves = random_halves(start + offsets.iter().max().unwrap() + 1);
        let bytes = device.upload(&pack::<i4>(&halves))?;
        let signed = |&offset: &usize| (halves[start + offset] as i8 ^ 8) - 8;
        let wanted: Vec<i8> = offsets.iter().map(signed).collect();

        let x = View::from_bytes::<i4>(&bytes, start, layout)?;
        let shape: Vec<usize> = layout.shape().collect();
        let mut copy = device.zeros::<i8>(wanted.len())?;
        device.map((x, ViewMut::new(&mut copy, dense(&shape))?), |(x, y)| y.set(x))?;
        assert_eq!(device.download(&copy)?, wanted, "{layout:?} from {start}");

        let (&last, kept) = shape.split_last().unwrap();
        let mut sums = device.zeros::<i64>(wanted.len() / last)?;
        let operands = (x, ViewMut::new(&mut sums, dense(kept))?);
        device.map_axes(operands, [kept.len()], |(x, y)| y.set(x.sum()))?;
        let rows = wanted.chunks(last).map(|row| row.iter().map(|&x| i64::from(x)).sum::<i64>());
        assert_eq!(device.download(&sums)?, rows.collect::<Vec<_>>(), "{layout:?} from {start}");
    }
    Ok(())
}

/// Checks that `write` gives each element `wanted(position, old code)`, and changes no other half.
fn check_written<D: Device>(
    device: &D,
    layout: AnyLayout,
    write: impl FnOnce(ViewMut<D, u4, AnyLayout>) -> Result<()>,
    wanted: impl Fn(usize, u8) -> u8,
) -> Result<()> {
    let offsets = offsets(&layout);
    let mut halves = random_halves(offsets.iter().max().unwrap() + 2 * GUARD);
    let mut bytes = device.upload(&pack::<u4>(&halves))?;
    write(ViewMut::from_bytes::<u4>(&mut bytes, GUARD, layout)?)?;
    for (k, offset) in offsets.into_iter().enumerate() {
        halves[GUARD + offset] = wanted(k, halves[GUARD + offset]) & 0xF;
    }
    let written = unpack::<u4>(&device.download(&bytes)?);
    assert_eq!(written.iter().zip(&halves).position(|(a, b)| a != b), None, "{layout:?}");
    Ok(())
}

fn a_destination_may_have_any_layout_of_whole_bytes<D: Device>(device: &D) -> Result<()> {
    let destinations = [
        dense(&[2]),
        dense(&[4100]).slice(0, 2, 4094, 1)?.to_any()?,
        dense(&[64, 128]).flip(1)?.to_any()?,
        dense(&[37, 70]).slice(1, 2, 62, 1)?.to_any()?,
        dense(&[6, 37]),
        dense(&[96, 160]).permute([1, 0])?.to_any()?,
        // The halves of a byte are as far apart as they can be, and there is work for many threads.
        dense(&[70_001, 2]).permute([1, 0])?.to_any()?,
        Morton::<Const<32>, Const<32>>::new().permute([1, 0])?.to_any()?,
        layouts::gptq(128, 200)?,
        layouts::q4_0(5, 96)?.0,
    ];
    for layout in destinations {
        let codes = random_halves(layout.len());
        let source = device.upload(&codes)?;
        let x = View::new(&source, dense(&layout.shape().collect::<Vec<_>>()))?;
        let copy = |y: ViewMut<D, u4, _>| device.map((x, y), |(x, y)| y.set(x));
        check_written(device, layout, copy, |k, _| codes[k])?;
        let add = |y: ViewMut<D, u4, _>| device.map((x, y), |(x, y)| y.set(y.get() + x));
        check_written(device, layout, add, |k, old| old + codes[k])?;
    }
    Ok(())
}

fn results_may_share_a_byte<D: Device>(device: &D) -> Result<()> {
    for (results, len) in [(2, 40_000), (6, 3000), (130, 128), (2050, 3)] {
        let codes = random_halves(results * len);
        let source = device.upload(&codes)?;
        let rows = dense(&[results, len]);
        let columns = dense(&[len, results]).permute([1, 0])?.to_any()?;
        for (layout, step, pitch) in [(rows, 1, len), (columns, results, 1)] {
            let x = View::new(&source, layout)?;
            let sum =
                |k: usize| (0..len).fold(0, |sum, i| (sum + codes[k * pitch + i * step]) % 16);
            let write =
                |y: ViewMut<D, u4, _>| device.map_axes((x, y), [1], |(x, y)| y.set(x.sum()));
            check_written(device, dense(&[results]).flip(0)?.to_any()?, write, |k, _| sum(k))?;

            // Here each element needs its row's result, and shares its byte with another row.
            let sums: Vec<u8> = (0..results).map(sum).collect();
            let write = |y: ViewMut<D, u4, _>| {
                device.map_axes((x, y), [1], |(x, y)| {
                    y.set((x.sum() + Value::position(1)).to::<u4>())
                })
            };
            check_written(device, columns, write, |k, _| sums[k / len] + (k % len % 16) as u8)?;
        }
    }
    Ok(())
}

fn half_a_byte_is_refused<D: Device>(device: &D) -> Result<()> {
    let mut bytes = device.zeros::<u8>(16)?;
    let every_other = dense(&[8]).slice(0, 0, 4, 2)?.to_any()?;
    for (start, layout) in [(1, dense(&[4])), (0, dense(&[5])), (0, every_other)] {
        assert_refused(ViewMut::from_bytes::<u4>(&mut bytes, start, layout), &["half a byte"]);
    }
    assert_refused(View::from_bytes::<u4>(&bytes, 1, dense(&[32])), &["1 to 32", "32 elements"]);
    Ok(())
}

fn one_call_writes_codes_and_tiled_scales<D: Device>(device: &D) -> Result<()> {
    fn of<D: Device, const ROWS: usize, const BLOCKS: usize>(device: &D) -> Result<()> {
        // Each block is the same eight codes twice, times a scale of its own.
        let scale = |block: usize| e4m3::from_bits(8 + (block % 113) as u8);
        let value = |k: usize| e2m1::from_bits(k as u8 % 8).to_f32() * scale(k / 16).to_f32();
        let shape = (ROWS, BLOCKS, Const::<16>);
        let x = device.tensor(&(0..ROWS * BLOCKS * 16).map(value).collect::<Vec<_>>(), shape)?;
        let mut wanted = vec![0xFF; ROWS.next_multiple_of(128) * BLOCKS.next_multiple_of(4)];
        let (mut bytes, mut scales) = (device.zeros(ROWS * BLOCKS * 8)?, device.upload(&wanted)?);

        let tiles = BlockScales::<Const<ROWS>, Const<BLOCKS>>::new();
        let codes = ViewMut::from_bytes::<e2m1>(&mut bytes, 0, RowMajor::new(shape))?;
        let tiled = ViewMut::from_bytes::<e4m3>(&mut scales, 0, tiles)?;
        device.map_axes((&x, codes, tiled), [2], |(x, codes, scales)| {
            let (code, scale) = quant::nvfp4(x, 1.0);
            codes.set(code);
            scales.set(scale);
        })?;
        for (block, offset) in offsets(&tiles.to_any()?).into_iter().enumerate() {
            wanted[offset] = scale(block).to_bits();
        }
        assert_eq!(device.download(&scales)?, wanted);
        assert_eq!(device.download(&bytes)?, [0x10, 0x32, 0x54, 0x76].repeat(ROWS * BLOCKS * 2));
        Ok(())
    }
    of::<D, 256, 8>(device)?;
    of::<D, 130, 6>(device)
}

on_every_device!(
    a_scale_and_its_codes_are_written_and_read,
    a_source_may_have_any_layout,
    a_destination_may_have_any_layout_of_whole_bytes,
    results_may_share_a_byte,
    half_a_byte_is_refused,
    one_call_writes_codes_and_tiled_scales,
);
