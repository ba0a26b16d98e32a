//! `indices`, and index expressions of values.

use tilex::consts::{U3, U4, U8};
use tilex::{
    Const, Device, DivCeil, Expr, Ik, Result, RoundUp, Substitute, Value, eval, expr, indices,
};

fn indices_broadcast_as_any_input_does<D: Device>(device: &D) -> Result<()> {
    let mut y = device.zero_tensor::<u32, _>((2, 3, 4))?;
    for shape in [[2, 3, 4], [2, 1, 4], [1, 3, 1], [1, 1, 1]] {
        device.map((indices(shape), indices((Const::<4>,)), &mut y), |(i, column, y)| {
            y.set(i * 10 + column)
        })?;
        let own = |k: usize| {
            (k / 12 % shape[0] * shape[1] + k / 4 % 3 % shape[1]) * shape[2] + k % shape[2]
        };
        let expected: Vec<_> = (0..24).map(|k| (own(k) * 10 + k % 4) as u32).collect();
        assert_eq!(device.read(&y)?, expected, "{shape:?}");
    }
    assert_eq!(device.map_reduce(indices((50, 1, 20)), |i| (i.sum(), i.argmax()))?, (499_500, 999));
    assert_eq!(device.map_reduce(indices(()), |i| i + 1)?, 1);
    assert_eq!(device.map_reduce(indices((0, 3)), |i| i.sum())?, 0);
    Ok(())
}

fn agrees_with_eval<D: Device, E: Expr>(device: &D) -> Result<()> {
    let mut y = device.zero_tensor::<u64, _>((3, 200))?;
    device.map((indices((200,)), &mut y), |(k, y)| {
        let short = [k.to::<u32>().eval::<E>().to::<u64>(), k.to::<i32>().eval::<E>().to::<u64>()];
        let row = Value::position(0);
        y.set(row.eq(0).select(k.eval::<E>(), row.eq(1).select(short[0], short[1])));
    })?;
    let expected: Vec<_> = (0..600).map(|k| eval::<E>(k % 200) as u64).collect();
    assert_eq!(device.read(&y)?, expected, "{}", E::infix());
    Ok(())
}

fn an_expression_of_a_value_is_that_of_an_index<D: Device>(device: &D) -> Result<()> {
    agrees_with_eval::<D, expr!(k / 32 * 33 + k % 32 + k / 7 * 1 + k % 5 + 0)>(device)?;
    agrees_with_eval::<D, expr!((k ^ ((k >> 3) & 56) | 1 << 2) + (k << 1) - k + 1000 / (k + 1))>(
        device,
    )?;
    agrees_with_eval::<D, Substitute<RoundUp<Ik, U8>, DivCeil<Ik, U3>>>(device)?;
    agrees_with_eval::<D, tilex::Min<tilex::Max<Ik, U8>, DivCeil<Const<999>, expr!(k + 1)>>>(device)
}

fn an_expression_is_computed_in_the_values_type<D: Device>(device: &D) -> Result<()> {
    let (x, mut y) =
        (device.tensor(&[-128_i8, -5, -4, 5, 127], (5,))?, device.zero_tensor::<i8, _>((5,))?);
    let mut of = |formula: fn(Value<i8>) -> Value<i8>| {
        device.map((&x, &mut y), |(x, y)| y.set(formula(x)))?;
        device.read(&y)
    };
    assert_eq!(of(Value::eval::<expr!(k / 4)>)?, [-32, -1, -1, 1, 31]);
    assert_eq!(of(Value::eval::<expr!(k % 4)>)?, [0, -1, 0, 1, 3]);
    assert_eq!(of(Value::eval::<expr!(k * 2 + 3)>)?, [3, -7, -5, 13, 1]);
    assert_eq!(of(Value::eval::<DivCeil<Ik, U4>>)?, [-32, -1, -1, 2, 32]);
    assert_eq!(of(Value::eval::<DivCeil<Const<9>, Ik>>)?, [0, -1, -2, 2, 1]);
    assert_eq!(of(Value::eval::<expr!(1000 / 100)>)?, [10; 5]);
    Ok(())
}

on_every_device!(
    indices_broadcast_as_any_input_does,
    an_expression_of_a_value_is_that_of_an_index,
    an_expression_is_computed_in_the_values_type,
);
