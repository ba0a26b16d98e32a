//! The runs in which a GPU reads a table: of positions that are used only together, and of aligned packets.

use tilex::{AnyLayout, Device, Result, Value, explain};

const IMAGES: usize = 7;
const HEIGHT: usize = 45;
const CHANNELS: usize = 3;
const PICKED: [u32; 5] = [6, 0, 3, 3, 1];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Plain,
    /// The table has a channel more than the call.
    Cropped,
    /// One position is also a part of the value.
    Marked,
    /// The two make one number for the value, as they do for the offset.
    Numbered,
    /// A host number joins them into the coordinate of a flat table.
    Flat(u64),
    /// The output's channels go backwards in memory.
    Mirrored,
}

const WAYS: [Way; 7] = [
    Way::Plain,
    Way::Cropped,
    Way::Marked,
    Way::Numbered,
    Way::Flat(3),
    Way::Flat(2),
    Way::Mirrored,
];

fn stored(offset: usize) -> u8 {
    (offset * 37 % 101) as u8
}

fn layout(shape: [usize; 3], is_static: bool) -> Result<AnyLayout> {
    AnyLayout::of(shape).map(|layout| if is_static { layout.specialized() } else { layout })
}

fn gathered<D: Device>(device: &D, way: Way, is_static: bool) -> Result<Vec<u8>> {
    let shape = match way {
        Way::Cropped => [IMAGES, HEIGHT, CHANNELS + 1],
        Way::Flat(_) => [1, IMAGES, HEIGHT * CHANNELS],
        _ => [IMAGES, HEIGHT, CHANNELS],
    };
    let bytes = Vec::from_iter((0..shape.iter().product()).map(stored));
    let table = device.tensor(&bytes, layout(shape, is_static)?)?;
    let ids = device.tensor(&PICKED, AnyLayout::of([PICKED.len(), 1, 1])?.specialized())?;
    let whole = layout([PICKED.len(), HEIGHT, CHANNELS], is_static)?;
    let mut y = device.zero_tensor(if way == Way::Mirrored { whole.flip(2)? } else { whole })?;
    device.map((table.table(), &ids, &mut y), |(table, id, y)| {
        let [row, channel] = [1, 2].map(Value::position);
        let byte = match way {
            Way::Flat(pitch) => table.at((0, id, row * pitch + channel)),
            _ => table.at((id, row, channel)),
        };
        y.set(match way {
            Way::Marked => byte + channel.to::<u8>(),
            Way::Numbered => byte + (row * CHANNELS as u64 + channel).to::<u8>(),
            _ => byte,
        });
    })?;
    device.read(&y)
}

fn each_gathered_element_is_its_own<D: Device>(device: &D) -> Result<()> {
    for (way, is_static) in WAYS.into_iter().flat_map(|way| [(way, true), (way, false)]) {
        let expected = (0..PICKED.len() * HEIGHT * CHANNELS).map(|at| {
            let (image, within) =
                (PICKED[at / (HEIGHT * CHANNELS)] as usize, at % (HEIGHT * CHANNELS));
            let (row, channel, start) =
                (within / CHANNELS, within % CHANNELS, image * HEIGHT * CHANNELS);
            match way {
                Way::Plain | Way::Mirrored => stored(start + within),
                Way::Cropped => stored((image * HEIGHT + row) * (CHANNELS + 1) + channel),
                Way::Marked => stored(start + within) + channel as u8,
                Way::Numbered => stored(start + within) + within as u8,
                Way::Flat(pitch) => stored(start + row * pitch as usize + channel),
            }
        });
        assert_eq!(
            gathered(device, way, is_static)?,
            Vec::from_iter(expected),
            "{way:?}, {is_static}"
        );
    }
    Ok(())
}

/// Images are put in reverse order, and then each gives the place of its first greatest byte.
fn a_merged_run_is_written_and_reduced<D: Device>(device: &D) -> Result<()> {
    for is_static in [true, false] {
        let (shape, size) = (layout([IMAGES, HEIGHT, CHANNELS], is_static)?, HEIGHT * CHANNELS);
        let bytes = Vec::from_iter((0..IMAGES * size).map(stored));
        let (x, mut table) = (device.tensor(&bytes, shape)?, device.zero_tensor::<u8, _>(shape)?);
        let positions = || [0, 1, 2].map(Value::position);
        device.map((&x, table.table_mut()), |(x, table)| {
            let [image, row, channel] = positions();
            table.put((IMAGES as u64 - 1 - image, row, channel), x);
        })?;
        let reversed = Vec::from_iter(bytes.chunks(size).rev());
        assert_eq!(device.read(&table)?, reversed.concat());

        let mut places = device.zero_tensor::<u64, _>(layout([IMAGES, 1, 1], is_static)?)?;
        device.map_axes((&x, table.table(), &mut places), [1, 2], |(_, table, place)| {
            place.set(table.at(positions()).argmax());
        })?;
        let first_greatest =
            |image: &&[u8]| image.iter().position(|byte| Some(byte) == image.iter().max());
        let expected = reversed.iter().map(|image| first_greatest(image).unwrap() as u64);
        assert_eq!(device.read(&places)?, Vec::from_iter(expected));
    }
    Ok(())
}

/// The sum of each picked row, of a table of bytes.
fn row_sums<D: Device>(device: &D, length: usize) -> Result<Vec<u64>> {
    let table = device.tensor(
        &Vec::from_iter((0..IMAGES * length).map(stored)),
        layout([IMAGES, 1, length], true)?,
    )?;
    let ids = device.tensor(&PICKED, layout([PICKED.len(), 1, 1], true)?)?;
    let ones = device.tensor(&vec![1_u8; length], layout([1, 1, length], true)?)?;
    let mut sums = device.zero_tensor(layout([PICKED.len(), 1, 1], true)?)?;
    device.map_axes((table.table(), &ids, &ones, &mut sums), [2], |(table, id, one, sum)| {
        sum.set((table.at((id, 0, Value::position(2))) * one).sum());
    })?;
    device.read(&sums)
}

fn long_rows_of_bytes_have_the_widest_packets_that_stay_aligned<D: Device>(
    device: &D,
) -> Result<()> {
    for (length, lanes) in [(1024, 16), (1080, 8), (1084, 4), (1081, 16)] {
        assert_eq!(explain(|device| row_sums(device, length))?[0].lanes(), lanes, "{length}");
        let sum = |id: u32| {
            (0..length).map(|at| u64::from(stored(id as usize * length + at))).sum::<u64>()
        };
        assert_eq!(row_sums(device, length)?, PICKED.map(sum), "{length}");
    }
    Ok(())
}

on_every_device!(
    long_rows_of_bytes_have_the_widest_packets_that_stay_aligned,
    each_gathered_element_is_its_own,
    a_merged_run_is_written_and_reduced
);

/// A host number never chooses the kernel, even where it would allow the merge.
#[test]
fn rows_are_one_run_only_where_the_layouts_show_it() -> Result<()> {
    for (way, is_static) in WAYS.into_iter().flat_map(|way| [(way, true), (way, false)]) {
        let plan = explain(|device| gathered(device, way, is_static))?.remove(0).to_string();
        assert_eq!(!plan.contains("position(1) +="), way == Way::Plain, "{way:?}: {plan}");
    }
    Ok(())
}
