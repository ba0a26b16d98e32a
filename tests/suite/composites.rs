//! The operations that scale their operands, at the ends of the range and where two scales meet.

use tilex::{Complex, ConvertTo, Device, Element, Result};

type C64 = Complex<f64>;

fn two_to(exponent: i32) -> f64 {
    2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2)
}

/// Divides numbers whose quotients are exact, each scaled by two to each pair of `exponents`.
fn check_quotients<T: Element>(device: &impl Device, exponents: &[(i32, i32)]) -> Result<()>
where
    C64: ConvertTo<T>,
{
    let cases = [
        [(7.0, 7.0), (7.0, 7.0), (1.0, 0.0)],
        [(7.0, 1.0), (4.0, 2.0), (1.5, -0.5)],
        [(-1.0, 7.0), (2.0, -4.0), (-1.5, 0.5)],
    ];
    for (&(above, below), case) in exponents.iter().flat_map(|pair| cases.map(|case| (pair, case)))
    {
        let [a, b, expected] =
            [(0, above), (1, below), (2, above - below)].map(|(index, exponent)| {
                ConvertTo::<T>::convert(C64::new(case[index].0, case[index].1) * two_to(exponent))
            });
        let (mut x, y) = (device.tensor(&[a], ())?, device.tensor(&[b], ())?);
        device.map((&mut x, &y), |(x, y)| x.set(x.get() / y))?;
        assert_eq!(device.read(&x)?, [expected], "{a:?} / {b:?}");
    }
    Ok(())
}

fn a_complex_quotient_neither_overflows_nor_vanishes_early<D: Device>(device: &D) -> Result<()> {
    check_quotients::<Complex<f32>>(
        device,
        &[(0, 0), (125, 125), (125, 0), (0, 125), (-149, -149), (-149, -90), (-30, -149)],
    )?;
    check_quotients::<C64>(
        device,
        &[(0, 0), (1021, 1021), (1021, 0), (0, 1021), (-1074, -1074), (-1074, -900), (-60, -1074)],
    )
}

fn a_norm_of_f64_joins_terms_of_different_scales<D: Device>(device: &D) -> Result<()> {
    let norm =
        |values: &[f64]| device.map_reduce(&device.tensor(values, (values.len(),))?, |x| x.norm());
    // The 5 and the 12 lie on either side of 2^486, and then of 2^-511.
    for unit in [483, -514, -1074].map(two_to) {
        assert_eq!(norm(&[5.0 * unit, -12.0 * unit])?, 13.0 * unit);
    }
    assert_eq!(norm(&[1e300, 1.0, 1e-300])?, 1e300);
    for other in [1e300, 1.0, 1e-300] {
        assert!(norm(&[other, f64::NAN])?.is_nan());
        assert_eq!(norm(&[other, f64::NEG_INFINITY])?, f64::INFINITY);
    }
    assert_eq!(norm(&[])?, 0.0);
    Ok(())
}

on_every_device!(
    a_complex_quotient_neither_overflows_nor_vanishes_early,
    a_norm_of_f64_joins_terms_of_different_scales
);
