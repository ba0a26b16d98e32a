//! Gathers and every kind of write, on tables of every type, against plain loops on their bits.

use tilex::{Complex, Device, Result, Storable, bf16, e2m1, e4m3, e5m2, e8m0, f16, i4, u4};

use super::access::{Access, Border, Combine, Write, scatter, write_by};
use super::bad_data;
use super::case::{Case, FIRST_FREE, Mistakes, Verdict, for_each_seed};
use super::domain::Domain;
use super::memory::{Memory, Uploaded};
use super::term::Handles;
use crate::harness::random::Random;

/// A call on the shared operands, an input and a target, whose bytes are seen as one type.
type Call<D> = fn(&D, &Access, &[Uploaded<D>], &[Uploaded<D>], &mut Uploaded<D>) -> Result<()>;

/// One way to read or to write one type.
struct Row<D: Device> {
    name: &'static str,
    bits: usize,
    /// Makes an element of random bits.
    element: fn(u128) -> u128,
    combine: Combine,
    call: Call<D>,
}

fn gather<D: Device, T: Storable>(
    device: &D,
    access: &Access,
    shared: &[Uploaded<D>],
    own: &[Uploaded<D>],
    output: &mut Uploaded<D>,
) -> Result<()> {
    let (a, b, c) = (shared[0].view::<i32>(), shared[1].view::<u64>(), shared[2].view::<u16>());
    let (s, t) = (shared[3].view::<i32>().table(), shared[4].view::<i32>().table());
    let (table, fill) = (own[0].view::<T>().table(), own[1].view::<T>());
    let operands = (a, b, c, s, t, fill, table, output.view_mut::<T>());
    device.map(operands, |(a, b, c, s, t, fill, table, y)| {
        y.set(access.read(&Handles::new((a, b, c, s, t)), table, fill))
    })
}

fn write<D: Device, T: Storable>(
    (device, access, shared): (&D, &Access, &[Uploaded<D>]),
    values: &Uploaded<D>,
    table: &mut Uploaded<D>,
    method: Write<T>,
) -> Result<()> {
    let (a, b, c) = (shared[0].view::<i32>(), shared[1].view::<u64>(), shared[2].view::<u16>());
    let (s, t) = (shared[3].view::<i32>().table(), shared[4].view::<i32>().table());
    let operands = (a, b, c, s, t, values.view::<T>(), table.view_mut::<T>().table_mut());
    device.map(operands, |(a, b, c, s, t, value, table)| {
        access.write(&Handles::new((a, b, c, s, t)), table, method, value)
    })
}

/// Without the top bit of each exponent, a float is finite, so a conversion and its inverse keep its bits.
fn finite<const PART: usize>(bits: u128) -> u128 {
    bits & !(1 << (PART - 2) | 1 << (2 * PART - 2))
}

/// Each of these gives numbers that are in the order of the elements.
fn unsigned<const BITS: usize>(bits: u128) -> u128 {
    bits
}

fn signed<const BITS: usize>(bits: u128) -> u128 {
    bits ^ 1 << (BITS - 1)
}

fn float<const BITS: usize>(bits: u128) -> u128 {
    if bits >> (BITS - 1) == 1 { !bits & ((1 << BITS) - 1) } else { signed::<BITS>(bits) }
}

/// Whole numbers, whose sums are exact in any order.
fn whole_f32(bits: u128) -> u128 {
    f32::from(bits as i8 % 16).to_bits().into()
}

fn whole_f64(bits: u128) -> u128 {
    f64::from(bits as i16).to_bits().into()
}

fn add_f32(a: u128, b: u128) -> u128 {
    (f32::from_bits(a as u32) + f32::from_bits(b as u32)).to_bits().into()
}

fn add_f64(a: u128, b: u128) -> u128 {
    (f64::from_bits(a as u64) + f64::from_bits(b as u64)).to_bits().into()
}

/// The gathers, and the writes.
fn rows<D: Device>() -> [Vec<Row<D>>; 2] {
    let (mut gathers, mut writes) = (Vec::new(), Vec::new());
    macro_rules! row {
        ($type:ty, $bits:literal, $element:expr, $method:ident, $combine:expr) => {
            writes.push(Row {
                name: stringify!($method of $type),
                bits: $bits,
                element: $element,
                combine: $combine,
                call: |device, access, shared, own, table| {
                    write::<D, $type>((device, access, shared), &own[0], table, write_by!($method))
                },
            })
        };
    }
    macro_rules! types {
        ($($type:ty, $bits:literal, $element:expr $(, $order:ident $(, $add:ident)?)?;)*) => {$(
            let (name, call) = (stringify!($type), gather::<D, $type>);
            gathers.push(Row { name, bits: $bits, element: $element, combine: None, call });
            row!($type, $bits, $element, put, None);
            $(
                row!($type, $bits, $element, minimum, Some(|a, b| std::cmp::min_by_key(a, b, |&x| $order::<$bits>(x))));
                row!($type, $bits, $element, maximum, Some(|a, b| std::cmp::max_by_key(a, b, |&x| $order::<$bits>(x))));
                $(row!($type, $bits, $element, $add, Some(|a, b| a + b));)?
            )?
        )*};
    }
    let any = |bits| bits;
    types! {
        i4, 4, any, signed, add;
        u4, 4, any, unsigned, add;
        i8, 8, any, signed, add;
        u8, 8, any, unsigned, add;
        i16, 16, any, signed, add;
        u16, 16, any, unsigned, add;
        i32, 32, any, signed, add;
        u32, 32, any, unsigned, add;
        i64, 64, any, signed, add;
        u64, 64, any, unsigned, add;
        e2m1, 4, any, float;
        e4m3, 8, finite::<8>, float;
        e5m2, 8, finite::<8>, float;
        e8m0, 8, finite::<8>, unsigned;
        f16, 16, finite::<16>, float;
        bf16, 16, finite::<16>, float;
        f32, 32, finite::<32>, float;
        f64, 64, finite::<64>, float;
        Complex<f32>, 64, finite::<32>;
        Complex<f64>, 128, finite::<64>;
    }
    row!(f32, 32, whole_f32, add_unordered, Some(add_f32));
    row!(f64, 64, whole_f64, add_unordered, Some(add_f64));
    [gathers, writes]
}

impl<D: Device> Row<D> {
    fn case(&self, budget: usize, mut random: Random) -> Case {
        let domain = Domain::dense(budget, self.multiple(), false, &mut random);
        let mistakes = if random.one_in(5) { Mistakes::InCoordinates } else { Mistakes::None };
        Case::new(domain, mistakes, random)
    }

    /// A destination owns whole bytes.
    fn multiple(&self) -> usize {
        8_usize.div_ceil(self.bits)
    }

    fn filled(&self, case: &mut Case, shape: &[usize], is_written: bool) -> Memory {
        let (mut memory, random) = (case.memory(shape, self.bits, is_written), &mut case.random);
        memory
            .fill(|_| (self.element)(u128::from(random.bits()) << 64 | u128::from(random.bits())));
        memory
    }

    /// Makes the call, checks the bad data that it reports, and returns what it left in its target.
    fn run(
        &self,
        device: &D,
        (case, access): (&mut Case, &Access),
        own: &[&Memory],
        target: &Memory,
    ) -> std::result::Result<Memory, Box<dyn std::error::Error>> {
        let (shared, mut written) = (case.upload(device)?, target.upload(device)?);
        let own: Vec<_> = own.iter().map(|memory| memory.upload(device)).collect::<Result<_>>()?;
        case.judge(bad_data(device, (self.call)(device, access, &shared, &own, &mut written))?)?;
        Ok(target.download(device, &written)?)
    }

    fn check_gather(&self, device: &D, budget: usize, random: Random) -> Verdict {
        let case = &mut self.case(budget, random);
        let border = case.border();
        let access = case.access(border, 1);
        let (table, fill) =
            (self.filled(case, &access.shape, false), self.filled(case, &[], false));
        let mut output = case.memory(&case.domain.shape.clone(), self.bits, true);
        let positions = case.resolve(&access, FIRST_FREE, false);
        let verdict =
            self.run(device, (case, &access), &[&table, &fill], &output).and_then(|found| {
                let skipped = if border == Border::Or { fill.get(0) } else { 0 };
                output.fill(|at| positions[at].map_or(skipped, |position| table.get(position)));
                Ok(output.compare(&found)?)
            });
        let (table, access) = (table.place.describe(), access.describe());
        case.explain(&format!("gather of {} {{{table}}}{access}", self.name), verdict)
    }

    fn check_write(&self, device: &D, budget: usize, random: Random) -> Verdict {
        let case = &mut self.case(budget, random);
        let access = case.access(Border::None, self.multiple());
        let values = self.filled(case, &case.domain.shape.clone(), false);
        let mut table = self.filled(case, &access.shape, true);
        let positions = case.resolve(&access, FIRST_FREE, false).into_iter().enumerate();
        let writes: Vec<_> =
            positions.filter_map(|(at, position)| Some((position?, values.get(at)))).collect();
        let verdict = self.run(device, (case, &access), &[&values], &table).and_then(|found| {
            scatter(&mut table, &writes, self.combine, &found);
            Ok(table.compare(&found)?)
        });
        let (values, access) = (values.place.describe(), access.describe());
        case.explain(&format!("{} {{{values}}} at {access}", self.name), verdict)
    }
}

fn gathers_of_every_type<D: Device>(device: &D) -> Result<()> {
    let [gathers, _] = rows::<D>();
    for_each_seed("typed gathers", 1, |seed, mut random| {
        let row = &gathers[seed as usize % gathers.len()];
        row.check_gather(device, random.pick(&[30, 600, 4000]), random)
    });
    Ok(())
}

fn writes_of_every_type<D: Device>(device: &D) -> Result<()> {
    for row in &rows::<D>()[1] {
        for_each_seed(row.name, 48, |_, mut random| {
            row.check_write(device, random.pick(&[30, 600, 3000]), random)
        });
    }
    Ok(())
}

fn many_writes_that_collide<D: Device>(device: &D) -> Result<()> {
    let [_, writes] = rows::<D>();
    let is_common = |row: &&Row<D>| ["add of u32", "add_unordered of f32"].contains(&row.name);
    let common: Vec<_> = writes.iter().filter(is_common).collect();
    for_each_seed("collisions", 16, |seed, mut random| {
        let any = &writes[random.below(writes.len())];
        let row = common.get(seed as usize % 3).copied().unwrap_or(any);
        row.check_write(device, 250_000, random)
    });
    Ok(())
}

on_every_device!(gathers_of_every_type, writes_of_every_type, many_writes_that_collide);
