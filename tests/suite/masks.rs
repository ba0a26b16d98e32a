//! `bool` as an element.

use tilex::{Complex, ConvertTo, Device, ElementType, Result, Value, View, ViewMut, e8m0, f16, op};

fn a_mask_is_stored_and_used_again<D: Device>(dev: &D) -> Result<()> {
    let values: Vec<f32> = (0..1003).map(|at| (at * 37 % 11 - 5) as f32).collect();
    let (x, mut mask) = (dev.tensor(&values, (1003,))?, dev.zero_tensor::<bool, _>((1003,))?);
    dev.map((&x, &mut mask), |(x, mask)| mask.set(x.gt(0.0)))?;
    assert!(dev.read(&mask)?.into_iter().eq(values.iter().map(|&x| x > 0.0)));

    let kept = || values.iter().filter(|&&x| x > 0.0);
    let count = kept().count() as u64;
    let found = dev.map_reduce((&x, &mask), |(x, mask)| {
        (
            mask.select(x, 0.0).sum(),
            mask.count(),
            mask.sum(),
            mask.product(),
            mask.mean(),
            mask.any(),
        )
    })?;
    assert_eq!(found, (kept().sum(), count, count, 0, count as f64 / 1003.0, true));
    assert_eq!(dev.reduce(op::Sum, &mask)?, count);
    assert_eq!(dev.map_reduce(&mask, |mask| mask.cumsum().max())?, count);
    assert_eq!(dev.reduce(op::Neg.then(op::Mean), &mask)?, -(count as f64) / 1003.0);
    Ok(())
}

fn any_byte_but_0_is_true<D: Device>(dev: &D) -> Result<()> {
    let mut bytes = dev.upload(&[0_u8, 1, 2, 0x80, 0xFF])?;
    let mut copy = dev.zero_tensor::<bool, _>((5,))?;
    let mask = View::from_bytes_as::<bool>(&bytes, ElementType::Bool, 0, (5,))?;
    let found = dev.map_reduce((mask, mask.table(), &mut copy), |(mask, table, copy)| {
        copy.set(mask);
        (mask.sum(), table.at(2).to::<u8>(), table.or(true).at(9))
    })?;
    assert_eq!(found, (4, 1, true));
    assert!(dev.download(copy.buffer())?.into_iter().map(u8::from).eq([0, 1, 1, 1, 1]));

    let mask = ViewMut::from_bytes_as::<bool>(&mut bytes, ElementType::Bool, 0, (4,))?;
    dev.map(mask, |mask| mask.set(mask.get() ^ Value::position(0).lt(3)))?;
    assert_eq!(dev.download(&bytes)?, [1, 0, 0, 1, 0xFF]);
    Ok(())
}

fn a_number_converts_by_whether_it_is_0<D: Device>(dev: &D) -> Result<()> {
    let (halves, expected) =
        ([0.0, -0.0, 0.25, f32::NAN].map(f16::from_f32), [false, false, true, true]);
    assert_eq!(halves.map(ConvertTo::<bool>::convert), expected);
    let mut mask = dev.zero_tensor::<bool, _>((4,))?;
    dev.transform(op::Identity, &dev.tensor(&halves, (4,))?, &mut mask)?;
    assert_eq!(dev.read(&mask)?, expected);
    dev.map((&dev.tensor(&[256, 0, -1, 1_i64 << 40], (4,))?, &mut mask), |(x, y)| y.set(x))?;
    assert_eq!(dev.read(&mask)?, [true, false, true, true]);

    let mut numbers = dev.zero_tensor::<Complex<f32>, _>((4,))?;
    dev.transform(op::Identity, &mask, &mut numbers)?;
    assert_eq!(dev.read(&numbers)?, [1.0, 0.0, 1.0, 1.0].map(Complex::from));
    dev.transform(op::Identity, &dev.zero_tensor::<e8m0, _>((4,))?, &mut mask)?;
    assert_eq!(dev.read(&mask)?, [true; 4]);

    // No position is too large for a bool, in a table either.
    let (mut long, mut marks) =
        (dev.zero_tensor::<bool, _>((300,))?, dev.zero_tensor::<bool, _>((300,))?);
    dev.map((&mut long, marks.table_mut()), |(long, marks)| {
        long.set(Value::position(0));
        marks.put(299 - Value::position(0), Value::position(0));
    })?;
    assert!(dev.read(&long)?.into_iter().eq((0..300).map(|at| at != 0)));
    assert!(dev.read(&marks)?.into_iter().eq((0..300).map(|at| at != 299)));
    dev.map((&mask, marks.table_mut()), |(mask, marks)| marks.add(299, mask))?;
    assert_eq!(dev.read(&marks)?, [true; 300]);
    Ok(())
}

fn arithmetic_is_that_of_0_and_1<D: Device>(dev: &D) -> Result<()> {
    type Rule = fn(Value<bool>, Value<bool>) -> Value<bool>;
    let (p, q) = (dev.tensor(&[false, true], (2, 1))?, dev.tensor(&[false, true], (2,))?);
    let mut y = dev.zero_tensor::<u8, _>((2, 2))?;
    let rules: [(Rule, [u8; 4]); 6] = [
        (|p, q| p + q, [0, 1, 1, 1]),
        (|p, q| p - q, [0, 1, 1, 0]),
        (|p, q| p * q, [0, 0, 0, 1]),
        (|p, q| p / q, [0, 0, 0, 1]),
        (|p, q| (-p).eq(q), [1, 0, 0, 1]),
        (|p, q| p.abs().lt(q.abs()), [0, 1, 0, 0]),
    ];
    for (rule, expected) in rules {
        dev.map((&p, &q, &mut y), |(p, q, y)| y.set(rule(p, q)))?;
        assert_eq!(dev.read(&y)?, expected);
    }
    Ok(())
}

on_every_device!(
    a_mask_is_stored_and_used_again,
    any_byte_but_0_is_true,
    a_number_converts_by_whether_it_is_0,
    arithmetic_is_that_of_0_and_1,
);
