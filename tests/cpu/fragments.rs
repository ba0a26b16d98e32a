//! Fragments convert as kernels do, and gather by an expression.

use tilex::consts::{U0, U4, U6};
use tilex::generic_array::{GenericArray, arr};
use tilex::{Complex, Ik, bf16, expr, f16, fragment, op};

#[test]
fn identity_rounds_once() {
    let mut halves = arr![f16::ZERO; 2];
    fragment::transform(
        op::Identity,
        &arr![1.0 + 2_f64.powi(-11) + 2_f64.powi(-40), -1e9],
        &mut halves,
    );
    assert_eq!([halves[0].to_bits(), halves[1].to_bits()], [0x3C01, 0xFC00]);

    let mut brains = arr![bf16::ZERO; 3];
    let past_ties = arr![(1 << 24) + (1 << 16) + 1, -(1 << 62) - (1 << 54) - 1, i64::MIN];
    fragment::transform(op::Identity, &past_ties, &mut brains);
    assert_eq!(brains.into_array().map(bf16::to_bits), [0x4B81, 0xDE81, 0xDF00]);

    let mut integers = arr![1_i32; 3];
    fragment::transform(op::Identity, &arr![f32::NAN, f32::INFINITY, -2.9], &mut integers);
    assert_eq!(integers, arr![0, i32::MAX, -2]);
}

#[test]
fn equal_real_types_keep_their_bits() {
    let bits = [0x7C01, 0xFE55, 0x8000];
    let mut lanes = GenericArray::from_array(bits.map(f16::from_bits));
    fragment::transform_in_place(op::Identity, &mut lanes);
    fragment::transform_in_place(op::Conjugate, &mut lanes);
    assert_eq!(lanes.into_array().map(f16::to_bits), bits);
}

#[test]
fn conjugate_flips_the_sign_bit_after_converting() {
    let bits = |z: Complex<f32>| [z.re, z.im].map(f32::to_bits);
    let mut lanes = arr![Complex::new(9.0_f32, 9.0)];
    fragment::transform(op::Conjugate, &arr![3_u8], &mut lanes);
    assert_eq!(bits(lanes[0]), bits(Complex::new(3.0, -0.0)));
    fragment::transform_in_place(op::Conjugate, &mut lanes);
    assert_eq!(bits(lanes[0]), bits(Complex::new(3.0, 0.0)));
}

#[test]
fn gather_takes_the_element_that_the_expression_names() {
    let source = arr![10, 11, 12, 13, 14, 15];
    assert_eq!(
        fragment::gather::<expr!(k % 2 * 3 + k / 2), U6, _, _>(&source),
        arr![10, 13, 11, 14, 12, 15]
    );
    assert_eq!(fragment::gather::<expr!(5 - k / 2), U4, _, _>(&source), arr![15, 15, 14, 14]);
    assert!(fragment::gather::<Ik, U0, _, _>(&source).is_empty());
}
