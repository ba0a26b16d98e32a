//! To take a shared factor out of a sum never turns a finite result into an infinity, a NaN or 0.

use std::ops::Mul;

use tilex::{AnyLayout, ConvertTo, Device, Float, Real, Result, Storable, Value, View, e4m3, u4};

use super::kind::Kind;
use crate::harness::value::Value::Real as Number;

const LENGTHS: [usize; 5] = [15, 16, 17, 64, 4096];
const RESULTS: usize = 2;
const SPELLINGS: usize = 12;

/// The product of three factors, in one of its orders and associations.
fn spelled<T: Copy + Mul<Output = T>>(spelling: usize, factors: [T; 3]) -> T {
    let (last, swaps_pair, swaps_last) = (spelling % 3, spelling / 3 % 2, spelling / 6);
    let pair = factors[(last + 1 + swaps_pair) % 3] * factors[(last + 2 - swaps_pair) % 3];
    if swaps_last == 1 { factors[last] * pair } else { pair * factors[last] }
}

/// Each spelling at one length, and each association at the others.
fn spellings(len: usize) -> std::ops::Range<usize> {
    let first = LENGTHS.iter().position(|&each| each == len).expect("a listed length") % 4 * 3;
    if len == 16 { 0..SPELLINGS } else { first..first + 3 }
}

/// Where the scale comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Scale {
    Host,
    PerRow,
    PerGroup,
}

/// The numbers of a sum of `code * x * scale`.
#[derive(Clone, Copy, Debug)]
struct Factors {
    code: f32,
    x: f32,
    scale: f32,
}

/// The shape of a call: results, groups, and the elements of a group.
struct Call {
    shape: [usize; 3],
    scale: Scale,
    by_columns: bool,
}

impl Call {
    fn all() -> impl Iterator<Item = Call> {
        LENGTHS.into_iter().flat_map(|len| {
            [Scale::Host, Scale::PerRow, Scale::PerGroup].into_iter().flat_map(move |scale| {
                let shape = [RESULTS, if scale == Scale::PerGroup { 2 } else { 1 }, len];
                [false, true].map(|by_columns| Call { shape, scale, by_columns })
            })
        })
    }

    fn layout(&self) -> Result<AnyLayout> {
        let [results, groups, len] = self.shape.map(|extent| extent as isize);
        let strides =
            if self.by_columns { [1, len * results, results] } else { [groups * len, len, 1] };
        AnyLayout::new(&self.shape, &strides, 0)
    }

    /// The scale of each group of each result. They differ where they can.
    fn scales(&self, scale: f32) -> Vec<f32> {
        let multiple = |index| if self.scale == Scale::Host { 1.0 } else { (index + 1) as f32 };
        (0..RESULTS * self.shape[1]).map(|index| scale * multiple(index)).collect()
    }

    fn sums<D: Device, C: Storable<Widened: Real>>(
        &self,
        device: &D,
        kind: Kind,
        Factors { code, x, scale }: Factors,
        spelling: usize,
    ) -> Result<Vec<f32>> {
        let [_, groups, len] = self.shape;
        let count = RESULTS * groups * len;
        let (mut bytes, bits) =
            (vec![0; count * kind.bits() / 8], kind.encode(Number(code.into())));
        (0..count).for_each(|index| kind.put(&mut bytes, index, bits));
        let bytes = device.upload(&bytes)?;
        let codes = View::from_bytes::<C>(&bytes, 0, self.layout()?)?;
        let xs = device.tensor(&vec![x; groups * len], (groups, len))?;
        let scales = device.tensor(&self.scales(scale), (RESULTS, groups, 1))?;
        let mut sums = device.zero_tensor::<f32, _>((RESULTS,))?;
        device.map_axes((codes, &xs, &scales, &mut sums), [1, 2], |(code, x, scales, sum)| {
            let scale = if self.scale == Scale::Host { Value::from(scale) } else { scales };
            sum.set(spelled(spelling, [code.to::<f32>(), x, scale]).sum());
        })?;
        device.read(&sums)
    }
}

/// A spelling whose own terms overflow or vanish promises nothing, and is left out.
fn check<D: Device, C: Storable<Widened: Real>>(
    device: &D,
    kind: Kind,
    factors @ Factors { code, x, scale }: Factors,
) -> Result<()> {
    for call in Call::all() {
        let ([_, groups, len], scales) = (call.shape, call.scales(scale));
        let term = |spelling, scale| spelled(spelling, [code, x, scale]);
        let is_sound = |&spelling: &usize| {
            scales.iter().all(|&scale| {
                let exact = f64::from(code) * f64::from(x) * f64::from(scale);
                (f64::from(term(spelling, scale)) - exact).abs() <= 1e-6 * exact.abs()
            })
        };
        let sound: Vec<_> = spellings(len).filter(is_sound).collect();
        assert!(sound.len() >= 2, "{factors:?} test too little");
        for spelling in sound {
            let sums = call.sums::<D, C>(device, kind, factors, spelling)?;
            for (found, scales) in sums.into_iter().zip(scales.chunks(groups)) {
                let terms = scales.iter().map(|&scale| f64::from(term(spelling, scale)));
                let expected = terms.sum::<f64>() * len as f64;
                assert!(
                    (f64::from(found) - expected).abs() <= 1e-5 * expected.abs(),
                    "{found:e} is not {expected:e}: spelling {spelling} of {kind:?} {factors:?}, \
                     shape {:?}, {:?}, by columns: {}",
                    call.shape,
                    call.scale,
                    call.by_columns,
                );
            }
        }
    }
    Ok(())
}

fn a_small_scale_keeps_a_sum_finite<D: Device>(device: &D) -> Result<()> {
    let large = |code| Factors { code, x: 1e37, scale: 1e-30 };
    check::<D, i8>(device, Kind::I8, large(100.0))?;
    check::<D, u4>(device, Kind::U4, large(15.0))?;
    check::<D, e4m3>(device, Kind::E4m3, large(-24.0))
}

fn a_large_scale_keeps_a_sum_from_vanishing<D: Device>(device: &D) -> Result<()> {
    check::<D, f32>(device, Kind::F32, Factors { code: 1e-25, x: -1e-25, scale: 1e30 })?;
    check::<D, e4m3>(device, Kind::E4m3, Factors { code: 1.0 / 512.0, x: 1e-42, scale: 1e30 })
}

fn a_scale_of_zero_hides_a_sum_that_overflows<D: Device>(device: &D) -> Result<()> {
    let hidden = |code| Factors { code, x: 1e37, scale: 0.0 };
    check::<D, i8>(device, Kind::I8, hidden(-100.0))?;
    check::<D, u4>(device, Kind::U4, hidden(15.0))
}

fn a_scale_keeps_a_sum_of_squares_in_range<D: Device>(device: &D) -> Result<()> {
    /// Only the large square is itself in range, so the small one meets the scale first.
    fn of<D: Device, T: Float>(device: &D, large: [f64; 2], small: [f64; 2]) -> Result<()> {
        for len in LENGTHS {
            let cases = spellings(len).flat_map(|spelling| [(large, spelling), (small, spelling)]);
            for ([x, scale], spelling) in cases.filter(|&(of, at)| of == large || at % 3 != 2) {
                let xs = device.tensor::<T, _>(&vec![x.convert(); len], (len,))?;
                let found: f64 = device.map_reduce(&xs, |x| {
                    let scale = Value::<T>::from(ConvertTo::<T>::convert(scale));
                    spelled(spelling, [x, x, scale]).sum().to::<f64>()
                })?;
                let expected = x * scale * x * len as f64;
                let is_close = (found / expected - 1.0).abs() < 1e-5;
                assert!(is_close, "{found:e} is not {expected:e}: spelling {spelling} of {len}");
            }
        }
        Ok(())
    }
    of::<D, f32>(device, [1e19, 1e-30], [1e-25, 1e30])?;
    of::<D, f64>(device, [1e154, 1e-200], [1e-170, 1e200])
}

/// Only one group needs its scale first, and its neighbours' sums must still count once each.
fn one_group_among_ordinary_ones_may_need_its_scale<D: Device>(device: &D) -> Result<()> {
    let (rows, groups, len) = (3, 5, 32);
    for (odd, large, scale) in [(0, 1e37, 1e-37), (2, 1e37, 0.0), (4, -1e37, 1e-37)] {
        let x = |at: usize| if at / len == odd { large } else { (at % 3) as f32 };
        let scale = |at: usize| if at % groups == odd { scale } else { (at + 1) as f32 };
        let code = |at: usize| 100 - (at % 7) as i8;
        let codes: Vec<_> = (0..rows * groups * len).map(code).collect();
        let codes = device.tensor(&codes, (rows, groups, len))?;
        let xs = device.tensor(&(0..groups * len).map(x).collect::<Vec<_>>(), (groups, len))?;
        let scales: Vec<_> = (0..rows * groups).map(scale).collect();
        let scales = device.tensor(&scales, (rows, groups, 1))?;
        let mut sums = device.zero_tensor::<f32, _>((rows,))?;
        device.map_axes((&codes, &xs, &scales, &mut sums), [1, 2], |(code, x, scale, sum)| {
            sum.set(((code.to::<f32>() - 8.0) * scale * x).sum());
        })?;
        for (row, found) in device.read(&sums)?.into_iter().enumerate() {
            let term = |at| (f32::from(code(at)) - 8.0) * scale(at / len) * x(at % (groups * len));
            let terms = (row * groups * len..).take(groups * len).map(term);
            let expected: f64 = terms.map(f64::from).sum();
            assert!((f64::from(found) / expected - 1.0).abs() < 1e-5, "{found} is not {expected}");
        }
    }
    Ok(())
}

on_every_device!(
    a_small_scale_keeps_a_sum_finite,
    a_large_scale_keeps_a_sum_from_vanishing,
    a_scale_of_zero_hides_a_sum_that_overflows,
    a_scale_keeps_a_sum_of_squares_in_range,
    one_group_among_ordinary_ones_may_need_its_scale,
);
