//! Fragments convert as kernels do, and gather and scatter by expressions.

use tilex::consts::{U0, U1, U2, U3, U4, U6, U8, U12, U16, U24, U96, U257};
use tilex::generic_array::sequence::GenericSequence;
use tilex::generic_array::{ArrayLength, GenericArray, arr};
use tilex::layouts::{Flipped, Permuted, Swizzle};
use tilex::{
    ColMajor, Complex, Const, Constant, Ik, LoopBody, RowMajor, Tile, bf16, expr, f16, fragment,
    op, static_for,
};

/// Each element is its own offset.
fn offsets<N: ArrayLength>() -> GenericArray<usize, N> {
    GenericArray::generate(|offset| offset)
}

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

#[test]
fn lanes_past_those_that_are_unrolled_move_too() {
    let reversed = fragment::gather::<expr!(256 - k), U257, _, _>(&offsets::<U257>());
    assert!(reversed.iter().copied().eq((0..257).rev()));
    let mut restored = GenericArray::<usize, U257>::default();
    fragment::scatter::<expr!(256 - k), _, _, _>(&reversed, &mut restored);
    assert_eq!(restored, offsets());
}

#[test]
fn gather_at_follows_any_static_layout() {
    macro_rules! lanes {
        ($layout:ty, $at:ty) => {
            fragment::gather_at::<$layout, $at, U4, _, _>(&offsets::<U96>()).into_array()
        };
    }
    type Operands = RowMajor<(U2, U3, U16)>;
    assert_eq!(lanes!(Operands, (U0, U2, expr!(k + 8))), [40, 41, 42, 43]);
    assert_eq!(lanes!(Operands, (expr!(k / 2), expr!(k % 2), U1)), [1, 17, 49, 65]);
    assert_eq!(lanes!(ColMajor<(U2, U3, U16)>, (U1, U2, Ik)), [5, 11, 17, 23]);
    assert_eq!(lanes!(Permuted<Operands, (U2, U0, U1)>, (Ik, U1, U0)), [48, 49, 50, 51]);
    assert_eq!(lanes!(Flipped<Operands, U2>, (U0, U0, Ik)), [15, 14, 13, 12]);
    assert_eq!(lanes!(Tile<(U4, U4), expr!(k[0] * 5 + k[1])>, (Ik, U3)), [3, 8, 13, 18]);
    assert_eq!(lanes!(Tile<(U8, U8), Swizzle<3, 0, 3>>, (Ik, U1)), [1, 8, 19, 26]);
    assert_eq!(lanes!(RowMajor<()>, ()), [0; 4]);
}

#[test]
fn scatter_writes_its_places_and_no_others() {
    let mut all = arr![0; 6];
    fragment::scatter::<expr!(5 - 2 * k), _, _, _>(&arr![1, 2, 3], &mut all);
    assert_eq!(all, arr![0, 3, 0, 2, 0, 1]);
    fragment::scatter_at::<ColMajor<(U2, U3)>, (U0, Ik), _, _, _>(&arr![7, 8], &mut all);
    assert_eq!(all, arr![7, 3, 8, 2, 0, 1]);
    // The layout may overlap itself, so long as the lanes do not.
    fragment::scatter_at::<Tile<(U12,), expr!(k / 2)>, (expr!(k * 10),), _, _, _>(
        &arr![4, 5],
        &mut all,
    );
    assert_eq!(all, arr![4, 3, 8, 2, 0, 5]);
}

/// `c = a * b`, for an `a` of 2 × `DEPTH` and a `b` of `DEPTH` × 3, each at the start of its fragment.
struct Product<const DEPTH: usize> {
    a: GenericArray<usize, U16>,
    b: GenericArray<usize, U24>,
    c: GenericArray<usize, U6>,
}

impl<const DEPTH: usize> LoopBody for Product<DEPTH> {
    fn step<K: Constant>(&mut self) {
        let a = fragment::gather_at::<RowMajor<(U2, Const<DEPTH>)>, (Ik, K), U2, _, _>(&self.a);
        let b = fragment::gather_at::<RowMajor<(Const<DEPTH>, U3)>, (K, Ik), U3, _, _>(&self.b);
        static_for!(Row in 0..2 {
            type C = RowMajor<(U2, U3)>;
            let mut row = fragment::gather_at::<C, (Row, Ik), U3, _, _>(&self.c);
            row.iter_mut().zip(&b).for_each(|(sum, b)| *sum += a[Row::VALUE] * b);
            fragment::scatter_at::<C, (Row, Ik), _, _, _>(&row, &mut self.c);
        });
    }
}

#[test]
fn a_product_of_generic_depth_agrees_with_a_plain_loop() {
    fn check<const DEPTH: usize>() {
        let mut product = Product::<DEPTH> { a: offsets(), b: offsets(), c: arr![0; 6] };
        // A step at `DEPTH` or beyond would not build.
        static_for::<Const<DEPTH>>(&mut product);
        let plain = |at: usize| (0..DEPTH).map(|k| (at / 3 * DEPTH + k) * (k * 3 + at % 3)).sum();
        assert_eq!(product.c, GenericArray::generate(plain));
    }
    check::<0>();
    check::<3>();
    check::<8>();
}
