//! Every code and every tie, against the definitions and against ml_dtypes.

use tilex::{Complex, ConvertTo, Device, Real, Result, RowMajor, View, ViewMut};
use tilex::{bf16, e2m1, e4m3, e5m2, e8m0, f16, i4, u4};

use super::formats::{Small, for_each_small, pack, same, unpack};

const ML_DTYPES: &str = include_str!("ml_dtypes.tsv");

/// Checks that the host, `set` and `to` all turn each value into its code.
fn check<D: Device, T: Real<Widened: Real>, U: Small>(device: &D, cases: &[(T, u8)]) -> Result<()> {
    // An even number, so that they fill their bytes.
    let cases = [cases, &cases[..cases.len() % 2]].concat();
    let (values, shape): (Vec<T>, _) = (cases.iter().map(|case| case.0).collect(), (cases.len(),));
    let (x, mut rounded) = (device.tensor(&values, shape)?, device.zero_tensor::<f32, _>(shape)?);
    let mut bytes = device.upload(&vec![0x5A; cases.len() * U::BITS / 8])?;
    let codes = ViewMut::from_bytes::<U>(&mut bytes, 0, RowMajor::new(shape))?;
    device.map((&x, codes, &mut rounded), |(x, codes, rounded)| {
        codes.set(x);
        rounded.set(x.to::<U>());
    })?;

    let (codes, rounded) = (unpack::<U>(&device.download(&bytes)?), device.read(&rounded)?);
    let (format, name) = (U::format(), U::NAME);
    for (k, &(x, code)) in cases.iter().enumerate() {
        let (on_host, from) = (ConvertTo::<U>::convert(x).code(), std::any::type_name::<T>());
        assert_eq!((on_host, codes[k]), (code, code), "{from} {x:?} to {name}");
        assert!(
            same(rounded[k].into(), format.values[usize::from(code)]),
            "{from} {x:?} as {name}"
        );
    }
    Ok(())
}

fn check_by_definition<D: Device, T: Real<Widened: Real>, U: Small>(
    device: &D,
    values: impl IntoIterator<Item = T>,
) -> Result<()> {
    let format = U::format();
    let cases: Vec<_> = values.into_iter().map(|x| (x, format.code(x.convert()))).collect();
    check::<D, T, U>(device, &cases)
}

fn floats_round_once_on_both_sides_of_every_tie<D: Device>(device: &D) -> Result<()> {
    fn to<D: Device, U: Small>(device: &D) -> Result<()> {
        let landmarks = U::format().landmarks();
        macro_rules! from {
            ($($type:ty),*) => {$(
                let nearest = landmarks.iter().map(|&x| ConvertTo::<$type>::convert(x).to_bits());
                let around = nearest.flat_map(|bits| [bits.wrapping_sub(1), bits, bits.wrapping_add(1)]);
                check_by_definition::<D, $type, U>(device, around.map(<$type>::from_bits))?;
            )*};
        }
        from!(f16, bf16, f32, f64);
        Ok(())
    }
    for_each_small!(to::<D>(device));
    Ok(())
}

fn every_16_bit_float_converts<D: Device>(device: &D) -> Result<()> {
    fn to<D: Device, U: Small>(device: &D) -> Result<()> {
        check_by_definition::<D, _, U>(device, (0..=u16::MAX).map(f16::from_bits))?;
        check_by_definition::<D, _, U>(device, (0..=u16::MAX).map(bf16::from_bits))
    }
    for_each_small!(to::<D>(device));
    Ok(())
}

fn integers_round_once_or_keep_their_low_bits<D: Device>(device: &D) -> Result<()> {
    fn to<D: Device, U: Small>(device: &D) -> Result<()> {
        let format = U::format();
        let landmarks = format.landmarks().into_iter().filter(|x| x.abs() < 1e20);
        let around = landmarks.flat_map(|x| [x as i128 - 1, x as i128, x as i128 + 1]);
        let cases = around.chain([i64::MIN.into(), u64::MAX.into()]).map(|x| {
            // An f64 on the same side of every landmark, though it may not hold the integer.
            let stand_in =
                x as f64 * (1.0 + 1e-12 * (x.abs() - (x as f64).abs() as i128).signum() as f64);
            (x, if format.is_integer() { x as u8 & 0xF } else { format.code(stand_in) })
        });
        macro_rules! from {
            ($($type:ty),*) => {$(
                let held = cases.clone().filter_map(|(x, code)| Some((x.try_into().ok()?, code)));
                check::<D, $type, U>(device, &held.collect::<Vec<_>>())?;
            )*};
        }
        from!(i8, u16, i32, u32, i64, u64);
        Ok(())
    }
    for_each_small!(to::<D>(device));
    Ok(())
}

fn every_code_has_its_value_in_every_type<D: Device>(device: &D) -> Result<()> {
    fn from<D: Device, T: Small>(device: &D) -> Result<()> {
        let (values, name) = (T::format().values, T::NAME);
        let codes: Vec<u8> = (0..values.len()).map(|code| code as u8).collect();
        assert!(codes.iter().all(|&code| T::from_code(code).code() == code));
        let (bytes, shape) = (device.upload(&pack::<T>(&codes))?, (codes.len(),));
        let x = View::from_bytes::<T>(&bytes, 0, RowMajor::new(shape))?;
        macro_rules! to {
            ($($type:ty),*) => {$(
                let mut y = device.zero_tensor::<$type, _>(shape)?;
                device.map((x, &mut y), |(x, y)| y.set(x))?;
                for (&value, y) in values.iter().zip(device.read(&y)?) {
                    let wanted: $type = value.convert();
                    assert!(same(y.convert(), wanted.convert()), "{name} {value}: {y:?}, not {wanted:?}");
                }
            )*};
        }
        to!(f64, f32, f16, bf16, i8, i64);

        let mut complex = device.zero_tensor::<Complex<f32>, _>(shape)?;
        device.map((x, &mut complex), |(x, y)| y.set(x))?;
        for (&value, z) in values.iter().zip(device.read(&complex)?) {
            assert!(same(z.re.into(), value) && z.im == 0.0, "{name} {value}: {z}");
        }
        Ok(())
    }
    for_each_small!(from::<D>(device));
    Ok(())
}

fn bytes_convert_to_each_other<D: Device>(device: &D) -> Result<()> {
    let codes = || 0..=u8::MAX;
    check_by_definition::<D, _, e5m2>(device, codes().map(e4m3::from_bits))?;
    check_by_definition::<D, _, e2m1>(device, codes().map(e4m3::from_bits))?;
    check_by_definition::<D, _, e4m3>(device, codes().map(e5m2::from_bits))?;
    check_by_definition::<D, _, i4>(device, codes().map(e5m2::from_bits))?;
    check_by_definition::<D, _, e4m3>(device, codes().map(e8m0::from_bits))?;
    check_by_definition::<D, _, u4>(device, codes().map(e8m0::from_bits))
}

/// The columns after the first, of the rows for `T`.
fn ml_dtypes_rows<T: Small>() -> Vec<Vec<&'static str>> {
    let rows = ML_DTYPES.lines().filter_map(|line| line.strip_prefix(T::NAME));
    rows.map(|row| row.split_whitespace().collect()).collect()
}

fn codes_change_where_those_of_ml_dtypes_do<D: Device>(device: &D) -> Result<()> {
    fn to<D: Device, U: Small>(device: &D, thresholds: usize) -> Result<()> {
        let mut rows = ml_dtypes_rows::<U>();
        rows.retain(|row| row.len() > 2);
        assert_eq!(rows.len(), thresholds);
        macro_rules! from {
            ($($type:ty: $column:literal),*) => {$(
                let cases = rows.iter().flat_map(|row| {
                    let code: u8 = row[0].parse().unwrap();
                    let bits = u64::from_str_radix(row[$column], 16).unwrap();
                    let [below, at] = [bits - 1, bits].map(|bits| <$type>::from_bits(bits as _));
                    [(below, code - 1), (at, code), (-at, code | 1 << (U::BITS - 1))]
                });
                check::<D, $type, U>(device, &cases.collect::<Vec<_>>())?;
            )*};
        }
        from!(f16: 2, bf16: 3, f32: 4, f64: 5);
        Ok(())
    }
    to::<D, e4m3>(device, 0x7E)?;
    to::<D, e5m2>(device, 0x7B)?;
    to::<D, e2m1>(device, 0x7)
}

fn the_stated_conversions_hold<D: Device>(device: &D) -> Result<()> {
    let (tiny, nan, infinity) = (1.0_f32 / 1024.0, f32::NAN, f32::INFINITY);
    let least_scale = f32::MIN_POSITIVE / 2.0;
    check::<D, _, e4m3>(device, &[(tiny, 0), (3.0 * tiny, 2), (1e9, 0x7E), (-nan, 0x7F)])?;
    check::<D, _, e5m2>(device, &[(infinity, 0x7B), (-infinity, 0xFB), (-nan, 0x7F)])?;
    let ties =
        [(0.25, 0), (0.75, 2), (1.25, 2), (1.75, 4), (2.5, 4), (3.5, 6), (5.0, 6), (-nan, 7)];
    check::<D, _, e2m1>(device, &ties)?;
    check::<D, _, e8m0>(device, &[(0.0, 0), (least_scale, 0), (least_scale.next_up(), 1)])?;
    check::<D, _, e8m0>(device, &[(-1.5, 128), (-infinity, 0xFE), (-nan, 0xFF)])?;
    check::<D, _, i4>(device, &[(-1.9, 0xF), (-9.0, 0x8), (infinity, 7), (nan, 0)])
}

on_every_device!(
    each_architecture:
    floats_round_once_on_both_sides_of_every_tie,
    every_16_bit_float_converts,
    integers_round_once_or_keep_their_low_bits,
    every_code_has_its_value_in_every_type,
    bytes_convert_to_each_other,
    codes_change_where_those_of_ml_dtypes_do,
    the_stated_conversions_hold,
);

#[test]
fn the_definitions_are_those_of_ml_dtypes() -> Result<()> {
    fn of<T: Small>() -> Result<()> {
        let (rows, values) = (ml_dtypes_rows::<T>(), T::format().values);
        assert_eq!(rows.len(), values.len());
        for (row, value) in rows.iter().zip(values) {
            assert!(same(row[1].parse().unwrap(), value), "{} {row:?}", T::NAME);
        }
        Ok(())
    }
    for_each_small!(of());
    Ok(())
}

#[test]
fn they_behave_as_numbers_on_the_host() {
    macro_rules! floats {
        ($($type:ident: $least:expr, $largest:expr),*) => {$(
            for (code, value) in (0..=u8::MAX).zip($type::format().values) {
                let x = $type::from_bits(code);
                assert!(same(x.into(), value) && same(f32::from(x).into(), value), "{value}");
                assert_eq!((x.is_nan(), x.is_finite()), (value.is_nan(), value.is_finite()));
                assert_eq!(x.partial_cmp(&$type::ONE), value.partial_cmp(&1.0));
                assert_eq!($type::from_f64(value) == x, value.is_finite());
            }
            assert_eq!(($type::MIN.to_f32(), $type::MAX.to_f32()), ($least, $largest));
        )*};
    }
    floats! {
        e4m3: -448.0, 448.0,
        e5m2: -57344.0, 57344.0,
        e2m1: -6.0, 6.0,
        e8m0: f32::MIN_POSITIVE / 2.0, f32::from_bits(0x7F00_0000)
    }
    assert!(-e4m3::ZERO == e4m3::ZERO && (-e2m1::ONE).to_bits() == 0xA && -e5m2::MAX == e5m2::MIN);
    assert_eq!((e2m1::from_bits(0xF3).to_bits(), u4::from_bits(0xF3).to_bits()), (3, 3));
    assert!(i4::from_bits(0xF) < i4::default() && i4::MIN < i4::MAX);
    assert_eq!(format!("{:.2} {:?} {}", e4m3::ONE, e8m0::NAN, i4::MIN), "1.00 NaN -8");
}
