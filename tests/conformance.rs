//! The `conformance` module accepts right answers and rejects wrong ones.
#![cfg(feature = "std")]

use tilex::conformance::{Case, Failure, Lanes, Mismatch, Tolerance, ulp_error};
use tilex::generic_array::arr;
use tilex::{Complex, bf16, e4m3, e5m2, e8m0, f16};

fn identity<T: 'static>() -> Case<'static, T, T> {
    Case::new("identity", |x| x)
}

fn passes(case: &Case<f64, f64>, result: impl Lanes, reference: f64) -> bool {
    case.check(&[reference], &[result]).is_ok()
}

fn mismatch(failure: Failure) -> Mismatch {
    match failure {
        Failure::Mismatch(mismatch) => *mismatch,
        other => panic!("not a mismatch: {other}"),
    }
}

#[test]
fn errors_in_f32() {
    assert_eq!(ulp_error(1.0 + f32::EPSILON, 1.0), 2.0);
    assert_eq!(ulp_error(1.0 - f32::EPSILON / 2.0, 1.0), -1.0);
    assert_eq!(ulp_error(-1.0 - f32::EPSILON, -1.0), -2.0);
    assert!((ulp_error(0.1_f32, 0.1) - 0.2).abs() < 1e-6);
    assert_eq!(ulp_error(f32::from_bits(1), 0.0), 1.0);
    assert_eq!(ulp_error(f32::MIN_POSITIVE.next_down(), f32::MIN_POSITIVE), -1.0);
    assert_eq!(ulp_error(f32::INFINITY, f32::MAX), 1.0);
    assert_eq!(ulp_error(f32::INFINITY, 1e300), 0.0);
    assert_eq!(ulp_error(f32::NAN, f64::NAN), 0.0);
    assert!(ulp_error(f32::NAN, 1.0).is_nan() && ulp_error(1_f32, f64::NAN).is_nan());
    assert_eq!(ulp_error(f32::MAX, f64::INFINITY), f64::NEG_INFINITY);
}

#[test]
fn each_type_is_judged_in_its_own_spacing() {
    assert_eq!(ulp_error(1.5_f64.next_up(), 1.5), 1.0);
    assert_eq!(ulp_error(1.0_f64.next_up(), 1.0), 2.0);
    assert_eq!(ulp_error(f64::from_bits(3), 0.0), 3.0);
    assert_eq!(ulp_error(f64::NEG_INFINITY, f64::MIN), -1.0);
    assert!(ulp_error(f64::MAX, f64::MIN).is_finite());
    assert_eq!(ulp_error(f16::from_bits(0x3E01), 1.5), 1.0);
    assert_eq!(ulp_error(f16::INFINITY, 65504), 1.0);
    assert_eq!(ulp_error(bf16::from_bits(0x3FC1), 1.5), 1.0);
    assert_eq!(ulp_error(u64::MAX - 1, u64::MAX), -1.0);
    assert_eq!(ulp_error(2_f64.powi(53), (1_u64 << 53) + 1), -0.5);
    assert!(!passes(&identity(), 1.5_f64.next_up(), 1.5));
}

#[test]
fn every_8_bit_float_has_its_value() {
    for bits in 0..=u8::MAX {
        let (a, b, c) = (e4m3::from_bits(bits), e5m2::from_bits(bits), e8m0::from_bits(bits));
        let errors = [ulp_error(a.to_f64(), a), ulp_error(b.to_f64(), b), ulp_error(c.to_f64(), c)];
        assert_eq!(errors, [0.0; 3], "{bits:#x}");
        assert!(identity().check(&[b], &[b]).is_ok(), "{bits:#x}");
    }
}

#[test]
fn an_8_bit_float_passes_only_as_its_conversion_rounds() {
    fn passing<T: Lanes>(from_bits: fn(u8) -> T, reference: f64) -> Vec<u8> {
        (0..=u8::MAX).filter(|&bits| passes(&identity(), from_bits(bits), reference)).collect()
    }
    for (reference, code) in [(17.0, 0x58), (17.001, 0x59), (3.0 / 1024.0, 2), (-470.0, 0xFE)] {
        assert_eq!(passing(e4m3::from_bits, reference), [code], "{reference}");
    }
    assert_eq!(passing(e4m3::from_bits, f64::INFINITY), [0x7E]);
    assert_eq!(passing(e5m2::from_bits, 1e9), [0x7B]);
    assert_eq!(passing(e5m2::from_bits, f64::INFINITY), [0x7B, 0x7C]);
    for (reference, code) in [(0.0, 0), (1.0, 127), (1.001, 128), (-3.0, 129), (1e300, 0xFE)] {
        assert_eq!(passing(e8m0::from_bits, reference), [code], "{reference}");
    }
    assert!(identity().check(&[(1_u64 << 60) + 1], &[e8m0::from_bits(127 + 61)]).is_ok());

    assert_eq!(ulp_error(e4m3::from_f32(18.0), 17.0), 0.5);
    assert_eq!(ulp_error(e4m3::from_bits(1), 0.0), 1.0);
    assert_eq!(ulp_error(e4m3::MAX, 1e9), 0.0);
    assert_eq!(ulp_error(e5m2::INFINITY, 57344.0), 1.0);
    assert_eq!(ulp_error(e8m0::from_f32(4.0), 3.0), 0.5);
}

#[test]
fn every_16_bit_float_has_its_value() {
    for bits in 0..=u16::MAX {
        let (half, brain) = (f16::from_bits(bits), bf16::from_bits(bits));
        assert_eq!(ulp_error(half, half.to_f64()), 0.0, "{bits:#x}");
        assert_eq!(ulp_error(brain, brain.to_f64()), 0.0, "{bits:#x}");
    }
}

#[test]
fn by_default_only_the_correctly_rounded_result_passes() {
    let ties = [1.0 + 2_f64.powi(-24), 1.0 + 3.0 * 2_f64.powi(-24), 2_f64.powi(-150)];
    let overflow = 2_f64.powi(128) - 2_f64.powi(103);
    for reference in [0.1, -1e-42, 1e-60, 3e38, overflow, overflow.next_down()].iter().chain(&ties)
    {
        let rounded = *reference as f32;
        assert!(passes(&identity(), rounded, *reference), "{reference}");
        assert!(!passes(&identity(), rounded.next_down(), *reference), "{reference}");
        assert!(rounded.is_infinite() || !passes(&identity(), rounded.next_up(), *reference));
    }
    let past_a_tie = 1.0 + 2_f64.powi(-11) + 2_f64.powi(-40);
    assert!(passes(&identity(), f16::from_bits(0x3C01), past_a_tie));
    assert!(!passes(&identity(), f16::from_bits(0x3C00), past_a_tie));
}

#[test]
fn wide_integers_are_exact() {
    let past_a_tie = (1_i64 << 60) + (1 << 36) + 1;
    assert!(identity().check(&[past_a_tie], &[past_a_tie as f32]).is_ok());
    assert!(identity().check(&[past_a_tie], &[past_a_tie as f64 as f32]).is_err());
    assert!(identity().check(&[u64::MAX], &[u64::MAX]).is_ok());
    let wrong = mismatch(identity().check(&[u64::MAX], &[u64::MAX - 1]).unwrap_err());
    assert_eq!((&*wrong.expected, wrong.ulps), ("18446744073709551615", -1.0));
}

#[test]
fn no_limit_excuses_a_nan_or_an_infinity() {
    let lax = identity().without_ulp_limit().with_tolerance(Tolerance::Absolute(f64::INFINITY));
    for case in [identity(), identity().without_ulp_limit(), lax] {
        assert!(passes(&case, f32::NAN, f64::NAN) && passes(&case, f32::INFINITY, f64::INFINITY));
        assert!(!passes(&case, f32::NAN, 1.0) && !passes(&case, 1_f32, f64::NAN));
        assert!(!passes(&case, f32::MAX, f64::INFINITY) && !passes(&case, f32::INFINITY, 1.0));
        assert!(!passes(&case, f32::NEG_INFINITY, f64::INFINITY));
    }
}

#[test]
fn a_subnormal_is_not_a_large_number() {
    for case in [identity(), identity().without_ulp_limit(), identity().with_ulp_limit(1e9)] {
        assert!(!passes(&case, f32::from_bits(1), 1e30));
    }
}

#[test]
fn both_the_tolerance_and_the_limit_must_hold() {
    let off_by = |ulps| f32::from_bits((-1.5_f32).to_bits() + ulps);
    let two = identity().with_ulp_limit(2.0);
    assert!(passes(&two, off_by(2), -1.5) && !passes(&two, off_by(3), -1.5));
    assert!(!passes(&two.with_tolerance(Tolerance::Relative(1e-7)), off_by(2), -1.5));
    let relative = identity().without_ulp_limit();
    assert!(passes(&relative, -1000.9_f32, -1000.0) && !passes(&relative, -1001.1_f32, -1000.0));
    assert!(!passes(&relative, 1e-30_f32, 0.0));
    assert!(!passes(&identity().with_ulp_limit(f64::NAN), off_by(1), -1.5));
}

#[test]
fn the_sign_of_zero_counts_on_request() {
    let signed = identity().with_signed_zeros();
    assert!(passes(&identity(), -0_f32, 0.0) && !passes(&signed, -0_f32, 0.0));
    assert!(passes(&signed, -0_f32, -1e-60) && !passes(&signed, 0_f32, -1e-60));
    assert!(passes(&signed, 0_i32, -0.0));
}

#[test]
fn boolean_results_compare_by_truth() {
    let case = Case::new("less", |(a, b): (i32, i32)| a < b).with_boolean_result();
    assert_eq!((case.is_boolean(), case.ulp_limit()), (true, None));
    assert_eq!(case.check(&[(1, 2), (2, 1)], &[-1, 0]).unwrap().worst_ulps, 0.0);
    assert_eq!(mismatch(case.check(&[(1, 2), (2, 1)], &[true, true]).unwrap_err()).index, 1);
    assert!(case.check(&[(1, 2)], &[f32::NAN]).is_err());
}

#[test]
fn every_lane_is_compared() {
    let z = Complex::new(1e6, 1.0);
    let case = identity().without_ulp_limit();
    assert!(case.check(&[z], &[Complex::new(1e6_f32, 1.0)]).is_ok());
    assert_eq!(mismatch(case.check(&[z], &[Complex::new(1e6_f32, 2.0)]).unwrap_err()).lane, 1);
    let fragment = arr![z, z, z];
    assert!(identity().check(&[fragment], &[fragment]).is_ok());
    let failure = identity().check(&[fragment], &[arr![z, z, z.conj()]]).unwrap_err();
    assert_eq!(mismatch(failure).lane, 5);
}

#[test]
fn a_failure_shows_where_and_by_how_much() {
    let case = Case::new("halve", |x: f32| f64::from(x) / 2.0);
    let failure = case.check(&[2.0, 3.0, 4.0], &[1.0, 1.5_f32.next_up(), 0.0]).unwrap_err();
    assert_eq!(
        failure.to_string(),
        "halve: 2 of 3 results are wrong; the first is at index 1: input 3.0, lane 0, expected 1.5, \
         actual 1.5000001192092896, error +1.0 ULP (the limit is 0 ULP)"
    );
}

#[test]
fn a_report_has_the_worst_error() {
    let results = [1.5_f32.next_up(), 1.5_f32.next_down().next_down(), 1.5];
    let report = identity().with_ulp_limit(2.0).check(&[1.5; 3], &results).unwrap();
    assert_eq!((report.results, report.worst_ulps, report.worst_index), (3, -2.0, 1));
}

#[test]
fn missing_results_fail() {
    let failure = identity().check(&[1, 2], &[1]).unwrap_err();
    assert!(matches!(failure, Failure::Count { inputs: 2, results: 1, .. }));
    assert!(identity::<i32>().check::<i32>(&[], &[]).is_err());
}

#[test]
fn a_case_states_its_defaults_and_a_valid_kernel_name() {
    let case = identity::<f32>();
    assert_eq!((case.name(), case.preamble(), case.is_boolean()), ("identity", "", false));
    assert_eq!((case.ulp_limit(), case.tolerance()), (Some(0.0), Tolerance::Relative(0.001)));
    for (name, kernel) in [
        ("abs<Complex<f32>>", "abs_Complex_f32"),
        ("__fdividef(x, y)", "fdividef_x_y"),
        ("2 to the x", "case_2_to_the_x"),
        ("float", "case_float"),
        ("static cast", "case_static_cast"),
        ("√", "case_"),
    ] {
        assert_eq!(Case::new(name, |x: f32| x).kernel_name(), kernel);
    }
}
