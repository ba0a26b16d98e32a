//! Operands whose element type is a run-time value.

use tilex::ElementType::{self, *};
use tilex::{Complex, Device, Result, TableMut, Value, View, ViewMut, bf16, f16, i4};

use crate::calls::assert_refused;

const REALS: [ElementType; 18] =
    [Bool, I4, U4, I8, U8, I16, U16, I32, U32, I64, U64, E2m1, E4m3, E5m2, F16, Bf16, F32, F64];

fn one_closure_reads_and_writes_each_type<D: Device>(dev: &D) -> Result<()> {
    let x = dev.tensor(&[0.0_f32, 1.0, 4.0, 6.0], (4,))?;
    for element in REALS {
        let mut bytes = dev.zeros::<u8>(6 * element.bits() / 8)?;
        let y = ViewMut::from_bytes_as::<f32>(&mut bytes, element, 2, (4,))?;
        dev.map((&x, y), |(x, y)| y.set(x + y.get()))?;
        let y = View::from_bytes_as::<i32>(&bytes, element, 2, (4,))?;
        let found = dev.map_reduce((y, y.table()), |(y, table)| (y.sum(), table.at(2)))?;
        assert_eq!(found, if element == Bool { (3, 1) } else { (11, 4) }, "{element}");
        assert_refused(View::from_bytes_as::<f32>(&bytes, element, 3, (4,)), &["6 elements"]);
    }
    Ok(())
}

fn a_table_of_each_type_is_written<D: Device>(dev: &D) -> Result<()> {
    type Write = fn(TableMut<f32>, Value<f32>);
    let x = dev.tensor(&[1.0_f32, 2.0], (2,))?;
    let writes: [(Write, f32); 5] = [
        (|y, x| y.when(x.gt(1.0)).put(1, x), 2.0),
        (|y, x| y.add_unordered(1, x - 1.0), 3.0),
        (|y, x| y.add(1, x), 6.0),
        (|y, x| y.minimum(1, x - 1.0), 0.0),
        (|y, x| y.maximum(1, x * 2.0), 4.0),
    ];
    for element in [Bool, U4, I16, Bf16, F64] {
        let mut bytes = dev.zeros::<u8>(2 * element.bits() / 8)?;
        for (write, expected) in writes {
            let y = ViewMut::from_bytes_as::<f32>(&mut bytes, element, 0, (2,))?;
            dev.map((&x, y.table_mut()), |(x, y)| write(y, x))?;
            let y = View::from_bytes_as::<f32>(&bytes, element, 0, (2,))?.table();
            let expected = if element == Bool { expected.min(1.0) } else { expected };
            assert_eq!(dev.map_reduce(y, |y| (y.at(0), y.at(1)))?, (0.0, expected), "{element}");
        }
    }
    Ok(())
}

fn a_write_rounds_once_and_a_read_as_the_named_type<D: Device>(dev: &D) -> Result<()> {
    let x = dev.tensor(&[1.0 + 0.5_f64.powi(11) + 0.5_f64.powi(40)], ())?;
    let mut y = dev.zero_tensor::<f16, _>(())?;
    dev.map((&x, y.view_mut().converted::<f32>()), |(x, y)| y.set(x))?;
    assert_eq!(dev.read(&y)?, [f16::from_bits(0x3C01)]);
    assert_eq!(dev.map_reduce(y.view().converted::<bf16>(), |y| y)?, 1.0);
    assert_eq!(
        dev.map_reduce(y.view().converted::<Complex<f64>>(), |y| y)?.re,
        1.0 + 0.5_f64.powi(10)
    );

    let bytes = dev.upload(&[0xF7_u8])?;
    let codes = View::from_bytes::<i4>(&bytes, 0, (2,))?;
    assert_eq!(dev.map_reduce(codes.converted::<f64>(), |x| x.sum())?, 6.0);
    // The least e8m0 has no bit set, and is not the 0 of a read that is skipped.
    let powers = View::from_bytes_as::<f64>(&bytes, E8m0, 0, (1,))?.table();
    assert_eq!(dev.map_reduce(powers, |x| (x.at(0), x.when(false).at(0)))?, (2_f64.powi(120), 0.0));
    Ok(())
}

fn ragged_rows_are_converted<D: Device>(dev: &D) -> Result<()> {
    let (x, offsets) = (dev.tensor(&[1_u8, 3, 8], (3,))?, dev.tensor(&[0_u32, 2, 3], (3,))?);
    let mut y = dev.zero_tensor::<i16, _>((3,))?;
    let from = x.view().converted::<f32>().ragged(&offsets)?;
    let to = y.view_mut().converted::<f32>().ragged(&offsets)?;
    dev.map_axes((from, to), [1], |(x, y)| y.set(x - x.mean()))?;
    assert_eq!(dev.read(&y)?, [-1, 1, 0]);
    Ok(())
}

fn the_type_in_memory_decides_what_is_refused<D: Device>(dev: &D) -> Result<()> {
    let mut bytes = dev.zeros::<u8>(304)?;
    assert_refused(
        View::from_bytes_as::<f32>(&bytes, C32, 0, (1,)),
        &["Complex<f32> does not convert to f32"],
    );
    assert_refused(
        ViewMut::from_bytes_as::<Complex<f32>>(&mut bytes, F64, 0, (1,)),
        &["Complex<f32> does not convert to f64"],
    );
    assert_refused(ViewMut::from_bytes_as::<f32>(&mut bytes, U4, 0, (3,)), &["half a byte"]);
    let y = ViewMut::from_bytes_as::<u64>(&mut bytes, U8, 0, (300,))?;
    assert_refused(dev.map(y, |y| y.set(Value::position(0))), &["too narrow", "299", "255"]);
    assert_eq!(dev.download(&bytes)?, [0; 304]);
    Ok(())
}

on_every_device!(
    one_closure_reads_and_writes_each_type,
    a_table_of_each_type_is_written,
    a_write_rounds_once_and_a_read_as_the_named_type,
    ragged_rows_are_converted,
    the_type_in_memory_decides_what_is_refused,
);
