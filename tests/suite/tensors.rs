//! Tensors, reading and writing, split views, and views of bytes.

use std::collections::BTreeSet;
use std::thread;

use tilex::layouts::Swizzle;
use tilex::{
    AnyLayout, ColMajor, Complex, Const, Cpu, Device, Layout, OwnedBuffer, Result, RowMajor,
    Strided, Tensor, Tile, View, ViewMut, e2m1, expr, i4, op, u4,
};

use crate::calls::assert_refused;

fn a_tensor_is_its_buffer_through_its_layout<D: Device>(dev: &D) -> Result<()> {
    let mut padded = dev.zero_tensor::<i16, _>(Strided::new((2, 2), (1, 3)))?;
    assert_eq!((padded.shape(), padded.buffer().len()), (vec![2, 2], 5));
    dev.write(&mut padded, &[1, 2, 3, 4])?;
    assert_eq!(dev.read(&padded)?, [1, 2, 3, 4]);
    assert_eq!(dev.read(padded.view().flip(1)?.broadcast((2, 2, 2))?)?, [2, 1, 4, 3, 2, 1, 4, 3]);
    assert_eq!(dev.download(&padded.into_buffer())?, [1, 3, 0, 2, 4]);

    assert_eq!(dev.read(&dev.tensor(&[7_u8], ())?)?, [7]);
    let mut empty = dev.zero_tensor::<u8, _>([3, 0])?;
    dev.write(&mut empty, &[])?;
    assert_eq!(dev.read(&empty)?.len(), 0);
    Ok(())
}

fn wrong_lengths_and_overlaps_are_refused<D: Device>(dev: &D) -> Result<()> {
    assert_refused(dev.tensor(&[0_u8; 5], (2, 3)), &["5 values", "6 elements"]);
    assert_refused(dev.tensor(&[0_u8; 7], (2, 3)), &["7 values", "6 elements"]);
    assert_refused(dev.tensor(&[0_u8; 5], ColMajor::new((2, 3))), &["out of bounds", "5 elements"]);
    assert_refused(
        Tensor::from_buffer(dev.zeros::<u8>(3)?, Strided::new((2, 3), (0, 1))),
        &["overlap"],
    );
    let mut x = dev.tensor(&[1_u8, 2], (2,))?;
    assert_refused(dev.write(&mut x, &[9, 9, 9]), &["3 values", "2 elements"]);
    assert_eq!(dev.read(&x)?, [1, 2]);
    Ok(())
}

fn the_parts_of_a_tile_are_written_apart<D: Device>(dev: &D) -> Result<()> {
    let mut x = dev.zero_tensor::<u8, _>(Tile::<(Const<4>, Const<4>), Swizzle<2, 0, 2>>::new())?;
    let (left, right) = x.view_mut().split_at(1, 1)?;
    assert_eq!((left.shape(), right.shape()), (vec![4, 1], vec![4, 3]));
    thread::scope(|scope| {
        let other = scope.spawn(|| dev.map(left, |left| left.set(1)));
        dev.map(right, |right| right.set(2)).and(other.join().unwrap())
    })?;
    assert_eq!(dev.read(&x)?, [1, 2, 2, 2].repeat(4));

    assert_eq!(x.view_mut().split_at(0, 4)?.1.shape(), [0, 4]);
    assert_refused(x.view_mut().split_at(0, 5), &["5 elements", "extent 4"]);
    assert_refused(x.view_mut().split_at(2, 0), &["no axis 2"]);
    Ok(())
}

fn bytes_are_read_and_written_as_any_type<D: Device>(dev: &D) -> Result<()> {
    let mut bytes = dev.upload(&[0xEE_u8; 9])?;
    dev.write(ViewMut::from_bytes::<u16>(&mut bytes, 1, RowMajor::new((1,)))?, &[0x0201])?;
    let codes = [-0.0, 6.0, 0.5, -1.5].map(e2m1::from_f32);
    dev.write(ViewMut::from_bytes::<e2m1>(&mut bytes, 10, ColMajor::new((2, 2)))?, &codes)?;
    assert_eq!(dev.download(&bytes)?, [0xEE, 0xEE, 1, 2, 0xEE, 0x18, 0xB7, 0xEE, 0xEE]);
    let halves = dev.read(View::from_bytes::<i4>(&bytes, 9, RowMajor::new((3,)))?)?;
    assert!(halves.into_iter().map(i8::from).eq([-2, -8, 1]));

    assert_refused(
        View::from_bytes::<u32>(&bytes, 0, RowMajor::new((3,))),
        &["0 to 2", "2 elements"],
    );
    assert_refused(
        View::from_bytes::<u4>(&bytes, 1, RowMajor::new((18,))),
        &["1 to 18", "18 elements"],
    );
    Ok(())
}

fn a_shape_may_be_known_only_at_run_time<D: Device>(dev: &D) -> Result<()> {
    let shape = vec![2, 3];
    let x = dev.tensor(&[1_u8, 2, 3, 4, 5, 6], &shape[..])?;
    assert_eq!(dev.read(x.view().permute([1, 0])?)?, [1, 4, 2, 5, 3, 6]);
    assert_eq!(dev.zero_tensor::<f32, _>(x.shape())?.shape(), shape);
    assert_eq!(dev.read(View::with_offset(x.buffer(), 1, &vec![2, 2])?)?, [2, 3, 4, 5]);
    assert_refused(dev.tensor(&[0_u8; 7], &shape), &["7 values", "6 elements"]);
    assert_refused(dev.zero_tensor::<u8, _>(vec![1; 17]), &["17"]);
    assert_refused(dev.zero_tensor::<u8, _>(vec![1 << 40; 2]), &["overflow"]);
    Ok(())
}

fn likenesses_and_copies_are_dense_and_clones_are_not<D: Device>(dev: &D) -> Result<()> {
    let mut x = dev.tensor(&[1_i16, 2, 3, 4, 5], Strided::new((2, Const::<2>), (1, 3)))?;
    let (zeros, copy, clone) = (dev.zeros_like(&x)?, dev.copy(&x)?, x.try_clone(dev)?);
    dev.write(&mut x, &[0; 4])?;
    assert_eq!(zeros.layout(), &RowMajor::new((2, Const::<2>)).to_any()?);
    assert_eq!(dev.download(zeros.buffer())?, [0; 4]);
    assert_eq!(dev.download(copy.buffer())?, [1, 4, 2, 5]);
    assert_eq!((clone.layout(), dev.download(clone.buffer())?), (x.layout(), vec![1, 2, 3, 4, 5]));
    Ok(())
}

fn chains_take_tensors_and_views_take_shapes<D: Device>(dev: &D) -> Result<()> {
    let x = dev.tensor(&[1, 2, 3, 4], (2, 2))?;
    let (mut y, mut sums) = (dev.zeros_like(&x)?, dev.zeros::<i32>(2)?);
    dev.transform(op::Square, &x, &mut y)?;
    dev.transform_in_place(op::Neg, &mut y)?;
    dev.reduce_axes(op::Sum, &y, [1], ViewMut::new(&mut sums, (2,))?)?;
    assert_eq!((dev.reduce(op::Min, &y)?, dev.read(View::new(&sums, [2])?)?), (-16, vec![-5, -25]));
    Ok(())
}

on_every_device!(
    a_shape_may_be_known_only_at_run_time,
    likenesses_and_copies_are_dense_and_clones_are_not,
    chains_take_tensors_and_views_take_shapes,
    a_tensor_is_its_buffer_through_its_layout,
    wrong_lengths_and_overlaps_are_refused,
    the_parts_of_a_tile_are_written_apart,
    bytes_are_read_and_written_as_any_type,
);

#[test]
fn misaligned_host_bytes_are_refused() -> Result<()> {
    #[repr(align(16))]
    struct Aligned([u8; 48]);
    let (Aligned(bytes), one) = (&mut Aligned([0; 48]), RowMajor::new((1,)));
    let address = format!("{:#x}", bytes.as_ptr().addr() + 2);
    assert_refused(View::from_bytes::<f32>(&bytes[2..], 0, one), &[&address, "multiple of 4"]);
    assert_refused(
        ViewMut::from_bytes::<Complex<f64>>(&mut bytes[8..], 0, one),
        &["multiple of 16"],
    );
    assert_eq!(Cpu::new().read(View::from_bytes::<u16>(&bytes[2..], 0, one)?)?, [0]);
    let none = Cpu::new().read(View::from_bytes::<f64>(&Vec::new(), 0, RowMajor::new((0,)))?)?;
    assert_eq!(none.len(), 0);
    Ok(())
}

/// Checks that a destination of rank 2 is accepted just if its places pair up, and that a refusal names one that does not.
fn assert_judged_as_its_places_say(layout: AnyLayout, offset: usize) {
    let bytes = &mut [0_u8; 128];
    if ViewMut::with_offset(bytes, offset, layout).is_err() {
        return;
    }
    let [rows, columns] = layout.shape().collect::<Vec<_>>()[..] else { panic!("rank 2") };
    let place =
        |at: usize| offset as isize + layout.offset_at(&[at / columns, at % columns]).unwrap();
    let places: BTreeSet<isize> = (0..rows * columns).map(place).collect();
    let mut lone = places.iter().filter(|&place| !places.contains(&(place ^ 1)));
    match ViewMut::from_bytes::<u4>(bytes, offset, layout).map_err(|error| error.to_string()) {
        Ok(_) => assert_eq!(lone.next(), None, "{layout:?} from {offset}"),
        Err(message) => {
            let names = |place: &isize| {
                message.contains(&format!(
                    "element {place}, but not the other half of byte {};",
                    place / 2
                ))
            };
            assert!(lone.any(names), "{layout:?} from {offset}: {message}");
        }
    }
}

#[test]
fn a_strided_destination_is_accepted_just_if_it_owns_whole_bytes() -> Result<()> {
    for (rows, columns) in (0..25).map(|at| (at / 5, at % 5)) {
        for (down, across) in (0..15 * 9).map(|at| (at / 9 - 7, at % 9 - 4)) {
            let layout = AnyLayout::new(&[rows, columns], &[down, across], 40)?;
            (0..2).for_each(|offset| assert_judged_as_its_places_say(layout, offset));
        }
    }
    Ok(())
}

#[test]
fn part_of_a_tile_is_accepted_just_if_it_owns_whole_bytes() -> Result<()> {
    type Square<E> = Tile<(Const<4>, Const<4>), E>;
    let tiles = [
        Square::<Swizzle<1, 1, 2>>::new().to_any()?,
        Square::<Swizzle<2, 0, 2>>::new().to_any()?,
        Square::<expr!(k % 4 * 4 + k / 4)>::new().to_any()?,
        Square::<expr!(k / 4 * 5 + k % 4)>::new().to_any()?,
        Square::<expr!(k + 1)>::new().to_any()?,
    ];
    let slices = [(0, 4, 1), (0, 2, 1), (1, 2, 1), (2, 2, 1), (0, 3, 1), (0, 2, 2), (3, 1, 1)];
    for (tile, (start, len, step)) in
        tiles.into_iter().flat_map(|tile| slices.map(|slice| (tile, slice)))
    {
        for (axis, offset) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let part = tile.slice(axis, start, len, step)?;
            assert_judged_as_its_places_say(part, offset);
            assert_judged_as_its_places_say(part.flip(1)?, offset);
        }
    }
    Ok(())
}

#[test]
fn no_rearrangement_leaves_half_a_byte() -> Result<()> {
    let bytes = &mut [0_u8; 4];
    let mut codes = ViewMut::from_bytes::<u4>(bytes, 0, RowMajor::new((2, 4)))?.permute([1, 0])?;
    assert_refused(codes.reborrow().slice(0, 1, 2, 1), &["half a byte", "element 1", "byte 0"]);
    assert_refused(codes.reborrow().slice(0, 0, 2, 2), &["half a byte"]);
    assert_refused(codes.reborrow().windows(0, 3, 3), &["half a byte", "element 2", "byte 1"]);
    assert_refused(codes.reborrow().split_at(0, 1), &["half a byte"]);
    let (front, back) = codes.split_at(0, 2)?;
    assert_refused(back.split_at(0, 1), &["half a byte", "element 2"]);
    Cpu::new().map(front, |front| front.set(5))?;
    assert_eq!(bytes, &[0x55, 0, 0x55, 0]);
    Ok(())
}

#[test]
fn a_large_tile_is_proved_by_its_digits_or_refused() -> Result<()> {
    // GPTQ's words, of 2048 columns.
    type Words =
        Tile<(Const<1024>, Const<2048>), expr!(k / 16384 * 16384 + k / 2048 % 8 + k % 2048 * 8)>;
    let bytes = &mut vec![0_u8; 1 << 20];
    let codes = ViewMut::from_bytes::<u4>(bytes, 0, Words::new())?;
    assert_refused(
        codes.slice(0, 0, 1023, 1),
        &["may own half a byte", "2095104 elements", "1048576"],
    );
    Ok(())
}
