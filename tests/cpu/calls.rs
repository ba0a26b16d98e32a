//! What the types promise, and what a refused call says.

use std::any::TypeId;

use static_assertions::{assert_impl_all, assert_not_impl_any};
use tilex::op::{self, Reduction, ReductionOp};
use tilex::{
    Complex, Const, ConvertTo, Cpu, Device, Element, Error, Real, RowMajor, View, ViewMut, f16,
};

use crate::common::row_major;

assert_impl_all!(Cpu: Send, Sync, Copy);
assert_not_impl_any!(Complex<f32>: Real, ConvertTo<f32>);

fn reduced<O: Reduction<T>, T: Element>(operator: O, values: &[T]) -> O::Output {
    Cpu::new()
        .reduce(operator, View::new(&values, RowMajor::new((values.len(),))).unwrap())
        .unwrap()
}

#[test]
fn a_chain_returns_its_working_type() {
    fn check<R: Element>(got: impl Element, expected: R) {
        assert_eq!(std::any::Any::type_id(&got), TypeId::of::<R>(), "{got:?}");
        assert_eq!(format!("{got:?}"), format!("{expected:?}"));
    }
    let half = f16::from_f32(-3.0);
    check(reduced(op::Identity.then(op::Max), &[half]), half);
    check(reduced(op::Abs.then(op::Max), &[half]), 3_f32);
    check(reduced(op::Abs.then(op::Max), &[i8::MIN]), 128_i64);
    check(reduced(op::Square.then(op::Min), &[200_u8]), 40_000_u64);
    check(reduced(op::Neg.then(op::Sum), &[200_u8]), -200_i64);
    check(reduced(op::Neg.then(op::Abs.then(op::Mean)), &[200_u8]), 200_f64);
    check(reduced(op::Square.then(op::Sqrt).then(op::Sum), &[-7_i16]), 7_f32);
    check(reduced(op::Sqrt.then(op::Neg).then(op::Sum), &[49_u32]), -7_f64);
    check(reduced(op::NormSqr.then(op::Sqrt).then(op::Max), &[Complex::new(3_f32, 4.0)]), 5_f32);
    check(reduced(op::Abs.then(op::ArgMin), &[Complex::new(3_f64, 4.0), Complex::ONE]), 1_u64);
}

#[test]
fn each_step_gets_its_own_parameters() {
    let first = op::Affine { scale: 2_f32, shift: 1.0 }.then(op::Identity).then(op::Neg);
    let rest =
        op::Clamp { min: -8, max: 0 }.then(op::Affine { scale: 0.5, shift: 100.0 }.then(op::Sum));
    assert_eq!(reduced(first.then(rest), &[1_f32, 50.0]), 98.5 + 96.0);
}

#[test]
fn generic_code_needs_one_bound() -> tilex::Result<()> {
    const ONE: RowMajor<(usize,)> = RowMajor::new((1,));

    fn any<T: Element>(cpu: Cpu, input: &[T]) -> tilex::Result<(T::Accumulator, [T; 1], [f32; 1])> {
        let (source, mut same, mut power) = (View::new(input, ONE)?, [T::default()], [0.0]);
        cpu.transform(op::Identity, source, ViewMut::new(&mut same, ONE)?)?;
        cpu.reduce_axes(op::Sum, source, [0], ViewMut::new(&mut same, RowMajor::new(()))?)?;
        cpu.transform_in_place(op::Neg, ViewMut::new(&mut same, ONE)?)?;
        cpu.transform(op::NormSqr, source, ViewMut::new(&mut power, ONE)?)?;
        Ok((cpu.reduce(op::Sum, source)?, same, power))
    }
    fn real<T: Real>(cpu: Cpu, input: &[T]) -> tilex::Result<(T, [f64; 1], i8)> {
        let (source, mut root) = (View::new(input, ONE)?, [0.0]);
        cpu.transform(op::Sqrt, source, ViewMut::new(&mut root, ONE)?)?;
        Ok((cpu.reduce(op::Max, source)?, root, input[0].convert()))
    }
    fn converted<T: ConvertTo<U>, U: Element>(cpu: Cpu, input: &[T]) -> tilex::Result<[U; 1]> {
        let (source, mut output) = (View::new(input, ONE)?, [U::default()]);
        cpu.transform(op::Conjugate, source, ViewMut::new(&mut output, ONE)?)?;
        cpu.reduce_axes(
            op::Square.then(op::Mean),
            source,
            [0],
            ViewMut::new(&mut output, RowMajor::new(()))?,
        )?;
        Ok(output)
    }
    assert_eq!(any(Cpu::new(), &[4_i8])?, (4, [-4], [16.0]));
    assert_eq!(real(Cpu::new(), &[4_u16])?, (4, [2.0], 4));
    assert_eq!(converted::<_, f32>(Cpu::new(), &[4_u16])?, [16.0]);
    Ok(())
}

/// The message of a refused reduction, which must leave its destination alone.
fn refusal<T: ConvertTo<U>, U: Element>(
    reducer: ReductionOp,
    from: &[usize],
    axes: &[usize],
    to: &[usize],
) -> String {
    let (input, poisoned) = (vec![T::default(); 1000], vec![7_u8.convert(); 1000]);
    let mut output: Vec<U> = poisoned.clone();
    let (source, destination) =
        (View::new(&input, row_major(from)), ViewMut::new(&mut output, row_major(to)));
    let error =
        Cpu::new().reduce_axes(reducer, source.unwrap(), axes, destination.unwrap()).unwrap_err();
    assert!(matches!(error, Error::Call(_)) && output == poisoned);
    error.to_string()
}

#[test]
fn refusals_carry_the_numbers() {
    use ReductionOp::{ArgMax, ArgMin, Max, Min, Sum};
    type C = Complex<f32>;

    let plain = refusal::<f32, f32>;
    for (message, expected) in [
        (plain(Sum, &[2, 3], &[0], &[3, 1]), "has rank 2, and needs rank 1"),
        (
            plain(Sum, &[2, 3], &[0], &[2]),
            "axis 0 has extent 2, and needs 3, the extent of the source's axis 1",
        ),
        (plain(Sum, &[2, 3], &[40], &[2]), "no axis 40 to reduce: the source has rank 2"),
        (plain(Sum, &[2, 3], &[1, 1], &[2]), "axis 1 is repeated"),
        (plain(Sum, &[2, 3], &[0; 17], &[3]), "17 axes are listed, and a layout has at most 16"),
        (plain(Min, &[3, 0], &[1], &[3]), "axis 1 has extent 0"),
        (plain(ArgMax, &[3], &[0], &[]), "positions, which f32 cannot hold"),
        (
            refusal::<f32, i8>(ArgMin, &[3, 43], &[1, 0], &[]),
            "positions reach 128, and it holds at most 127",
        ),
        (
            refusal::<f32, u8>(ArgMax, &[257], &[0], &[]),
            "positions reach 256, and it holds at most 255",
        ),
        (refusal::<C, C>(Max, &[3], &[0], &[]), "no max of Complex<f32>"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_last_position_that_fits_is_accepted() -> tilex::Result<()> {
    let (input, mut position) = ((0..=255).collect::<Vec<u8>>(), [0_u8]);
    let source = View::new(&input, RowMajor::new((Const::<256>,)))?;
    Cpu::new().reduce_axes(
        op::ArgMax,
        source,
        (Const::<0>,),
        ViewMut::new(&mut position, RowMajor::new(()))?,
    )?;
    assert_eq!(position, [255]);
    Ok(())
}

#[test]
fn clamp_needs_ordered_bounds() -> tilex::Result<()> {
    let mut data = [5.0_f32];
    let mut clamp = |min: f64, max: f64| {
        let view = ViewMut::new(&mut data, RowMajor::new(()))?;
        Cpu::new().transform_in_place(op::Neg.then(op::Clamp { min, max }), view).map(|()| data[0])
    };
    for (min, max) in [(2.0, 1.0), (f64::NAN, 1.0), (0.0, f64::NAN)] {
        let message = clamp(min, max).unwrap_err().to_string();
        assert!(message.contains(&format!("min {min:?} and max {max:?}")), "{message}");
    }
    assert_eq!(clamp(f64::NEG_INFINITY, f64::INFINITY)?, -5.0);
    assert_eq!(clamp(1.0, 1.0)?, 1.0);
    Ok(())
}

#[test]
fn too_much_memory_is_an_error() {
    for len in [usize::MAX, usize::MAX / 16] {
        let error = Cpu::new().zeros::<f32>(len).map(|_| ()).unwrap_err();
        assert!(
            matches!(error, Error::OutOfMemory { len: asked, element_size: 4, .. } if asked == len)
        );
    }
    assert_eq!(Cpu::new().zeros::<f32>(2), Ok(vec![0.0; 2]));
    assert_eq!(Cpu::new().zeros::<f32>(0), Ok(vec![]));
}
