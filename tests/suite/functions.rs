//! The conformance example's formulas with fewer inputs, and proof that their judge can fail.

use tilex::{Cpu, Device, Result};

use crate::harness::formulas::case::Case;
use crate::harness::formulas::truth::Truth;
use crate::harness::formulas::wide::{Wide, wide};
use crate::harness::formulas::{Effort, cases, series};
use crate::harness::value::{Family, Type, Value};

const EFFORT: Effort = Effort { values: 256, singles: 2048, doubles: 256, matrix: (4, 70) };

fn conform<D: Device>(device: &D, family: Family) -> Result<()> {
    let mut all = cases::<D>();
    all.retain(|case| case.source.family() == family);
    let failures = all.iter().filter_map(|case| case.judge(device, EFFORT).err());
    let lines: Vec<String> = failures.map(|failure| failure.to_string()).take(10).collect();
    assert!(lines.is_empty(), "\n{}", lines.join("\n"));
    Ok(())
}

macro_rules! families {
    ($($name:ident $family:ident),*) => {
        $(fn $name<D: Device>(device: &D) -> Result<()> {
            conform(device, Family::$family)
        })*
        on_every_device!($($name),*, round_numbers_stay_round);
    };
}

/// Results that a reader expects exactly, though the limits in ULP would allow others.
fn round_numbers_stay_round<D: Device>(device: &D) -> Result<()> {
    let x = device.tensor(&[1e10_f32, -7.5, 1.0], (3,))?;
    let y = device.tensor(&[7.0_f32, 2.0, 0.1], (3,))?;
    let (mut rest, mut quotient, mut digits) =
        (device.zeros_like(&x)?, device.zeros_like(&x)?, device.zeros_like(&x)?);
    device.map(
        (&x, &y, &mut rest, &mut quotient, &mut digits),
        |(x, y, rest, quotient, digits)| {
            rest.set(x % y);
            quotient.set(x.div_euclid(y));
            digits.set(x.log10());
        },
    )?;
    assert_eq!(device.read(&rest)?, [4.0, -1.5, 1.0 % 0.1]);
    // 1 / 0.1 rounds up to 10.
    assert_eq!(device.read(&quotient)?[1..], [-4.0, 9.0]);
    assert_eq!(device.read(&digits)?[0], 10.0);
    Ok(())
}

families!(of_signed Signed, of_unsigned Unsigned, of_floats Float, of_complex Complex);

/// Each result is mpmath's, as the sum of two `f64`.
#[test]
fn the_series_are_good_to_70_bits() {
    type Row = (fn(Wide) -> Wide, f64, f64, f64);
    let rows: [Row; 16] = [
        (series::exp, -600.5, 1.6075467697937942e-261, 3.537726127764541e-279),
        (series::exp_m1, 1e-9, 1.0000000005000001e-9, -7.443897403844588e-26),
        (series::ln, 1e-310, -713.8013788281542, -8.592254740270771e-15),
        (series::ln_1p, -0.2, -0.22314355131420976, -4.7865172104896585e-18),
        (series::sin, -1e300, 0.8178819121159085, 4.78135837440326e-17),
        (series::cos, 5.319372648326541e255, -4.687165924254628e-19, 4.3720557429382733e-36),
        (|x| series::atan2(x, wide(-3.0)), -4.0, -2.214297435588181, -1.880894274713276e-16),
        (series::sinh, -0.3, -0.3045202934471426, -9.177343117072388e-18),
        (series::cosh, 20.5, 399951088.7377527, 2.7967244015897865e-08),
        (series::softplus, -0.5, 0.4740769841801067, -5.522109052790765e-18),
        (series::tanh, 0.3, 0.2913126124515909, -6.4602656586469586e-18),
        (series::erf, -0.7, -0.6778011938374184, -5.860416063065593e-18),
        (series::erfc, 3.99, 1.6739211364520814e-8, 2.8367818606758745e-25),
        (series::erfc, 4.0, 1.541725790028002e-8, -1.1417872168371026e-24),
        (series::gelu, -30.0, -1.472014178144456e-196, -9.83344865375505e-213),
        (series::gelu_tanh, -19.0, -3.6102852236777353e-225, -8.375959992946362e-242),
    ];
    for (row, (function, x, high, low)) in rows.into_iter().enumerate() {
        let error = function(wide(x)) - wide(high) - wide(low);
        assert!(error.binade() < wide(high).binade() - 70, "row {row}: {:e}", error.to_f64());
    }
}

#[test]
fn errors_are_counted_in_ulps() {
    let error = |of, truth, result| Truth::Near(wide(truth)).error(of, Value::Real(result));
    assert_eq!(error(Type::F32, 1.5, 1.5 + 3.0 * f64::from(f32::EPSILON)), 3.0);
    assert_eq!(error(Type::F64, 5e-324, 2e-323), 3.0);
    assert_eq!(error(Type::F32, 1e300, f64::INFINITY), 0.0);
    assert_eq!(error(Type::F32, 1e300, f32::MAX.into()), 1.0);
    assert_eq!(error(Type::F32, -1e-300, 0.0), f64::INFINITY);
    assert_eq!(error(Type::F64, 1.0, f64::NAN), f64::INFINITY);
}

#[test]
fn damaged_results_are_found() {
    type Damage = fn(f64) -> f64;
    let faults: [(&str, Type, Damage); 7] = [
        ("exp", Type::F32, |x| if x < f32::MIN_POSITIVE.into() { 0.0 } else { x }),
        ("ln", Type::F64, |x| x * (1.0 + 4.0 * f64::EPSILON)),
        ("sin", Type::Bf16, |x| x + 0.0),
        ("powf", Type::F64, |x| if x.is_nan() { 1.0 } else { x }),
        ("gelu", Type::F32, |x| if x.abs() < 1e-20 { 0_f64.copysign(x) } else { x }),
        ("x / y", Type::F64, |x| if x.is_normal() { x.next_up() } else { x }),
        ("softmax", Type::F32, |x| x * 1.00001),
    ];
    for (name, source, damage) in faults {
        let mut all = cases::<Cpu>().into_iter();
        let mut case = all.find(|case| (case.name, case.source) == (name, source)).expect(name);
        let launch = case.launch;
        case.launch = Box::new(move |device, call| {
            Ok(launch(device, call)?.iter().map(|x| Value::Real(damage(x.parts().0))).collect())
        });
        let failure = case.judge(&Cpu::new(), EFFORT).expect_err(name).to_string();
        assert!(failure.contains("ULP, over"), "{failure}");
    }
}

#[test]
fn instruction_sets_agree_to_the_bit() {
    let rounds =
        |case: &Case<Cpu>| case.limit > 0.0 && matches!(case.source, Type::F32 | Type::F64);
    for mut case in cases::<Cpu>().into_iter().filter(rounds).filter(Case::is_elementwise) {
        let (name, launch) = (case.name, case.launch);
        case.launch = Box::new(move |device, call| {
            let results = launch(device, call)?;
            for other in Cpu::with_each_instruction_set() {
                for (&a, b) in results.iter().zip(launch(&other, call)?) {
                    assert_eq!(Truth::Exact(a).error(Type::F64, b), 0.0, "{name} on {other:?}");
                }
            }
            Ok(results)
        });
        case.judge(&Cpu::new(), EFFORT).unwrap();
    }
}
