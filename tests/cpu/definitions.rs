//! Each fold gives from its definition what it does from its own kernels.

use tilex::{AnyLayout, Complex, ConvertTo, Cpu, Device, Element, Result, View, ViewMut};
use tilex::{bf16, e4m3, e5m2, op};

use crate::common::{Random, row_major};

/// Results, and their elements on two axes: few and many of each, in one block and in several.
const SHAPES: [[usize; 3]; 6] =
    [[1, 1, 2], [3, 1, 7], [1100, 1, 5], [5, 3, 67], [2, 1, 4500], [20, 150, 2]];

type Operands<'a, T, U> = (View<'a, Cpu, T, &'a AnyLayout>, ViewMut<'a, Cpu, U, AnyLayout>);

/// Draws rows of `ordinary` values in several layouts, with some of the `rare` ones here and there.
fn check<T: Element, U: Element>(
    name: &str,
    [ordinary, rare]: [&[T]; 2],
    agree: impl Fn(U, U) -> bool,
    call: impl Fn(Cpu, Operands<'_, T, U>) -> Result<()>,
) -> Result<()> {
    let random = &mut Random(name.len() as u64);
    for shape @ [results, ..] in SHAPES.repeat(3) {
        let placed = random.layout(&shape);
        let mut values: Vec<_> =
            (0..placed.buffer_len).map(|_| ordinary[random.below(ordinary.len())]).collect();
        for _ in (0..results).filter(|_| !rare.is_empty()) {
            values[random.below(placed.buffer_len)] = rare[random.below(rare.len())];
        }
        let run = |cpu| {
            let mut y = vec![U::default(); results];
            let x = View::new(&values, &placed.layout)?;
            call(cpu, (x, ViewMut::new(&mut y, row_major(&[results]))?)).map(|()| y)
        };
        for (fast, defined) in
            run(Cpu::new())?.into_iter().zip(run(Cpu::new().without_fast_folds())?)
        {
            assert!(
                agree(fast, defined),
                "{name}: {defined:?} is not {fast:?} in {:?}",
                placed.layout
            );
        }
    }
    Ok(())
}

macro_rules! check {
    ($fold:ident $arguments:tt, $values:expr, $agree:expr; $($from:ty => $to:ty),*) => {$(
        let [ordinary, rare] = $values.map(|values| values.iter().map(|&x| x.convert()).collect::<Vec<$from>>());
        check::<$from, $to>(stringify!($fold of $from), [&ordinary, &rare], $agree, |cpu, operands| {
            cpu.map_axes(operands, [1, 2], |(x, y)| y.set(x.$fold $arguments))
        })?;
    )*};
}

/// `Debug` tells zeros apart, but not NaNs.
fn same<U: Element>(a: U, b: U) -> bool {
    format!("{a:?}") == format!("{b:?}")
}

fn close<U: ConvertTo<f64>>(a: U, b: U) -> bool {
    let (x, y): (f64, f64) = (a.convert(), b.convert());
    same(a, b) || (x / y - 1.0).abs() < 1e-5
}

const INTEGERS: [&[i64]; 2] = [&[-3, -1, 1, 5, 77], &[0, 128, i64::MIN, i64::MAX]];
const FLOATS: [&[f64]; 2] =
    [&[-3.0, -0.5, -0.0, 0.0], &[7.0, -7.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]];

#[test]
fn sums_and_products() -> Result<()> {
    check!(sum(), INTEGERS, same; i8 => i64, u16 => u64, i32 => i64, u64 => u64);
    check!(sum(), FLOATS, same; e4m3 => f32, bf16 => f32, f32 => f32, f64 => f64);
    check!(sum(), FLOATS, same; Complex<f32> => Complex<f32>, Complex<f64> => Complex<f64>);
    check!(product(), INTEGERS, same; i8 => i64, u64 => u64);
    check!(product(), [&[1.0, -1.0][..], FLOATS[1]], same; bf16 => f32, f64 => f64);
    check!(mean(), INTEGERS, same; i64 => f64, u64 => f64);
    Ok(())
}

#[test]
fn extremes_and_their_positions() -> Result<()> {
    check!(max(), INTEGERS, same; i8 => i8, u16 => u16, i64 => i64);
    check!(min(), INTEGERS, same; u8 => u8, i32 => i32, u64 => u64);
    check!(max(), FLOATS, same; e5m2 => f32, f32 => f32);
    check!(min(), FLOATS, same; bf16 => f32, f64 => f64);
    check!(argmax(), INTEGERS, same; u8 => u64, i64 => u64);
    check!(argmax(), FLOATS, same; bf16 => u64, f64 => u64);
    check!(argmin(), INTEGERS, same; i16 => u64, u32 => u64);
    check!(argmin(), FLOATS, same; f32 => u64);
    // No value beats the identity.
    check!(argmax(), [&[f64::NEG_INFINITY][..], &[]], same; f32 => u64);
    Ok(())
}

#[test]
fn an_extreme_of_e5m2_keeps_its_code() -> Result<()> {
    let cpu = Cpu::new().without_fast_folds();
    for code in [0x7F, e5m2::NEG_INFINITY.to_bits()] {
        let x = cpu.tensor(&[e5m2::from_f32(-0.5), e5m2::from_bits(code)], (2,))?;
        assert_eq!(cpu.reduce(op::Min, x.view())?.to_bits(), code);
    }
    Ok(())
}

#[test]
fn statistics() -> Result<()> {
    check!(variance(1), FLOATS, close; f32 => f32, f64 => f64);
    check!(variance(0), [&[1e19, -1e19, 0.0][..], &[3e38, -3e38]], close; f32 => f32);
    check!(variance(0), [&[1e154, -1e154, 0.0][..], &[1e308, -1e308]], close; f64 => f64);
    check!(log_sum_exp(), [&[1.0, 2.5, f64::NEG_INFINITY][..], FLOATS[1]], close; f32 => f32, f64 => f64);
    Ok(())
}
