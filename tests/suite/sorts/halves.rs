//! Keys and values of 4 bits.

use tilex::Order::{Ascending, Descending};
use tilex::{Device, Order, Result, RowMajor, View, ViewMut, e2m1, i4, u4};

use crate::harness::random::Random;

/// Twice the value of a code.
type Meaning = fn(u8) -> i8;

const FLOAT: Meaning =
    |code| [0, 1, 2, 3, 4, 6, 8, 12][usize::from(code & 7)] * if code < 8 { 1 } else { -1 };
const SIGNED: Meaning = |code| 2 * ((code as i8 ^ 8) - 8);
const UNSIGNED: Meaning = |code| 2 * code as i8;

fn any_codes(count: usize) -> Vec<u8> {
    let mut random = Random(count as u64);
    (0..count).map(|_| random.below(16) as u8).collect()
}

fn packed(codes: &[u8]) -> Vec<u8> {
    codes.chunks(2).map(|pair| pair[0] | pair[1] << 4).collect()
}

/// The indices of a line's keys, as they are sorted.
fn ranked(
    line: impl Iterator<Item = usize>,
    order: Order,
    key: impl Fn(usize) -> i8,
) -> Vec<usize> {
    let mut line = Vec::from_iter(line);
    line.sort_by_key(|&index| if order == Ascending { key(index) } else { -key(index) });
    line
}

/// The row-major index that each key comes from, where the columns of a matrix are sorted.
fn origins(
    [len, columns, kept]: [usize; 3],
    order: Order,
    key: impl Fn(usize) -> i8,
) -> Vec<usize> {
    let line = |column| ranked((column..len * columns).step_by(columns), order, &key);
    let lines = Vec::from_iter((0..columns).map(line));
    (0..kept * columns).map(|index| lines[index % columns][index / columns]).collect()
}

/// For the network, a selection, a search and a radix sort. Where there are several columns, they share bytes.
const SIZES: [[usize; 3]; 6] =
    [[300, 3, 300], [6, 50, 4], [9000, 1, 10], [9000, 1, 1100], [9000, 1, 9000], [8300, 3, 8300]];

fn keys_of_four_bits_are_sorted<D: Device>(device: &D) -> Result<()> {
    macro_rules! check {
        ($key:ty, $meaning:expr, $orders:expr) => {
            for (size @ [len, columns, kept], order) in SIZES.into_iter().zip($orders.repeat(3)) {
                let codes = any_codes(len * columns);
                let origins = origins(size, order, |index| $meaning(codes[index]));
                let (bytes, short) = (device.upload(&packed(&codes))?, (kept, columns));
                let x = View::from_bytes::<$key>(&bytes, 0, RowMajor::new((len, columns)))?;

                let mut sorted = device.upload(&vec![0x5a_u8; kept * columns / 2])?;
                let y = ViewMut::from_bytes::<$key>(&mut sorted, 0, RowMajor::new(short))?;
                device.sort(x, 0, order, y)?;
                let expected = Vec::from_iter(origins.iter().map(|&index| codes[index]));
                assert!(device.download(&sorted)? == packed(&expected), "{size:?}");

                let mut places = device.zero_tensor::<u16, _>(short)?;
                device.argsort(x, 0, order, &mut places)?;
                let expected = origins.iter().map(|&index| (index / columns) as u16);
                assert!(device.read(&places)?.into_iter().eq(expected), "{size:?}");
            }
        };
    }
    check!(e2m1, FLOAT, [Ascending, Descending]);
    check!(i4, SIGNED, [Descending, Ascending]);
    Ok(())
}

/// The keys take several passes, between which the values wait as bytes.
fn values_of_four_bits_go_with_their_keys<D: Device>(device: &D) -> Result<()> {
    for size @ [len, columns, kept] in SIZES {
        let (codes, shape, short) = (any_codes(len * columns), (len, columns), (kept, columns));
        let key = |index: usize| (index * index % 101) as i8;
        let keys = Vec::from_iter((0..codes.len()).map(|index| f32::from(key(index))));
        let (keys, bytes) = (device.tensor(&keys, shape)?, device.upload(&packed(&codes))?);
        let values = View::from_bytes::<i4>(&bytes, 0, RowMajor::new(shape))?;
        let (mut y, mut moved) =
            (device.zero_tensor::<f32, _>(short)?, device.zeros::<u8>(kept * columns / 2)?);
        let z = ViewMut::from_bytes::<i4>(&mut moved, 0, RowMajor::new(short))?;
        device.sort_by_key((&keys, values), 0, Descending, (&mut y, z))?;
        let origins = origins(size, Descending, key);
        let expected = Vec::from_iter(origins.into_iter().map(|index| codes[index]));
        assert!(device.download(&moved)? == packed(&expected), "{size:?}");
    }
    Ok(())
}

fn ragged_rows_may_share_a_byte<D: Device>(device: &D) -> Result<()> {
    const LEN: usize = 45_000;
    let (ends, codes) = ([1_u32, 4, 4, 301, LEN as u32 - 3], any_codes(LEN + 1));
    let (bytes, offsets) =
        (device.upload(&packed(&[&codes[..], &[0]].concat()))?, device.tensor(&ends, (5,))?);
    let x = View::from_bytes::<u4>(&bytes, 1, RowMajor::new((LEN,)))?.ragged(&offsets)?;
    let (mut all, mut first) = (vec![9; LEN], vec![9; 4 * 5]);
    let (mut sorted, mut top) = (device.upload(&packed(&all))?, device.upload(&packed(&first))?);
    let y = ViewMut::from_bytes::<u4>(&mut sorted, 0, RowMajor::new((LEN,)))?;
    device.sort(x, 1, Descending, y.ragged(&offsets)?)?;
    let mut places = device.zero_tensor::<u16, _>((4, 5))?;
    device.argsort(x, 1, Descending, &mut places)?;
    device.sort(
        x,
        1,
        Descending,
        ViewMut::from_bytes::<u4>(&mut top, 0, RowMajor::new((4, 5)))?,
    )?;

    let (keys, places) = (&codes[1..], device.read(&places)?);
    for (row, ends) in ends.windows(2).enumerate() {
        let (start, end) = (ends[0] as usize, ends[1] as usize);
        let line = ranked(start..end, Descending, |index| UNSIGNED(keys[index]));
        for (rank, index) in line.into_iter().enumerate() {
            all[start + rank] = keys[index];
            if rank < 5 {
                first[5 * row + rank] = keys[index];
                assert_eq!(usize::from(places[5 * row + rank]), index - start);
            }
        }
    }
    assert!(device.download(&sorted)? == packed(&all));
    assert_eq!(device.download(&top)?, packed(&first));
    Ok(())
}

on_every_device!(
    keys_of_four_bits_are_sorted,
    values_of_four_bits_go_with_their_keys,
    ragged_rows_may_share_a_byte,
);
