//! Every way of cutting a job into blocks gives what a plain loop does, at each instruction set.

use tilex::op::{self, ReductionOp};
use tilex::{Complex, ConvertTo, Cpu, Device, Element, Layout, Real, Tile, View, ViewMut, expr};
use tilex::{Const, RowMajor, bf16, f16};

use crate::common::Random;

/// The values are whole and below 100, so that every type holds them and every sum is exact.
fn small<T: Element>(random: &mut Random, len: usize) -> Vec<T> {
    (0..len).map(|_| (random.below(100) as u8).convert()).collect()
}

fn copies<T: ConvertTo<U>, U: Element>(seed: u64) {
    let random = &mut Random(seed);
    for _ in 0..16 {
        let shape = random.shape(150_000 / size_of::<T>().max(size_of::<U>()).isqrt());
        let (from, to) = (random.layout(&shape), random.layout(&shape));
        let input = small::<T>(random, from.buffer_len);
        let poisoned: Vec<U> = vec![111_u8.convert(); to.buffer_len];
        let mut expected = poisoned.clone();
        for (&from, &to) in from.offsets.iter().zip(&to.offsets) {
            expected[to] = input[from].convert();
        }
        for cpu in Cpu::with_each_instruction_set() {
            let mut output = poisoned.clone();
            let source = View::new(&input, &from.layout).unwrap();
            cpu.transform(op::Identity, source, ViewMut::new(&mut output, &to.layout).unwrap())
                .unwrap();
            assert!(output == expected, "{cpu:?}: {:?} to {:?}", from.layout, to.layout);
        }
    }
}

#[test]
fn copies_of_each_size() {
    copies::<u8, u8>(1);
    copies::<f16, f16>(2);
    copies::<f32, f32>(3);
    copies::<i64, i64>(4);
    copies::<Complex<f64>, Complex<f64>>(5);
}

#[test]
fn copies_that_widen_and_narrow() {
    copies::<u8, f16>(6);
    copies::<f32, bf16>(7);
    copies::<i8, Complex<f64>>(8);
    copies::<f64, u8>(9);
}

#[test]
fn small_transposes_of_every_shape() {
    fn check<T: Element>(cpu: Cpu, rows: usize, columns: usize) {
        let input = small::<T>(&mut Random(10), rows * columns);
        let mut output = vec![T::default(); input.len()];
        let source = View::new(&input, RowMajor::new((rows, columns))).unwrap();
        let destination = ViewMut::new(&mut output, tilex::ColMajor::new((rows, columns))).unwrap();
        cpu.transform(op::Identity, source, destination).unwrap();
        let is_moved = |at: usize| output[at % columns * rows + at / columns] == input[at];
        assert!((0..input.len()).all(is_moved), "{cpu:?}: {rows} by {columns}");
    }
    for cpu in Cpu::with_each_instruction_set() {
        for (rows, columns) in (1..=18).flat_map(|short| [short, 16, 35].map(|long| (short, long)))
        {
            for check in [check::<u8>, check::<u16>, check::<u32>, check::<u64>] {
                check(cpu, rows, columns);
                check(cpu, columns, rows);
            }
        }
    }
}

#[test]
fn in_place_changes_each_element_once() {
    let random = &mut Random(11);
    for _ in 0..16 {
        let shape = random.shape(60_000);
        let placed = random.layout(&shape);
        let mut data = small::<f32>(random, placed.buffer_len);
        let mut expected = data.clone();
        placed.offsets.iter().for_each(|&offset| expected[offset] += 100.0);
        let view = ViewMut::new(&mut data, &placed.layout).unwrap();
        Cpu::new().transform_in_place(op::Affine { scale: 1.0, shift: 100.0 }, view).unwrap();
        assert!(data == expected, "{:?}", placed.layout);
    }
}

fn by_plain_loop(reducer: ReductionOp, values: &[f64]) -> f64 {
    let (sum, all) = (values.iter().sum(), values.iter().copied());
    let position = |wanted| values.iter().position(|&value| value == wanted).unwrap() as f64;
    match reducer {
        ReductionOp::Sum => sum,
        ReductionOp::Mean => sum / values.len() as f64,
        ReductionOp::Max => all.fold(f64::MIN, f64::max),
        ReductionOp::Min => all.fold(f64::MAX, f64::min),
        ReductionOp::ArgMax => position(all.fold(f64::MIN, f64::max)),
        ReductionOp::ArgMin => position(all.fold(f64::MAX, f64::min)),
        _ => unreachable!(),
    }
}

fn reductions<T: Real, U: Element>(reducer: ReductionOp, seed: u64) {
    let random = &mut Random(seed);
    for _ in 0..24 {
        let shape = random.shape(80_000);
        let axes: Vec<_> = (0..shape.len()).filter(|_| random.below(2) == 0).collect();
        let kept: Vec<_> =
            (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect();
        let (from, to) = (random.layout(&shape), random.layout(&kept));
        let input = small::<T>(random, from.buffer_len);

        let mut groups = vec![0];
        for (axis, &extent) in shape.iter().enumerate() {
            let is_kept = !axes.contains(&axis);
            let along = |group: usize| {
                (0..extent).map(move |index| if is_kept { group * extent + index } else { group })
            };
            groups = groups.into_iter().flat_map(along).collect();
        }
        let mut values = vec![Vec::new(); to.offsets.len()];
        for (&group, &offset) in groups.iter().zip(&from.offsets) {
            values[group].push(input[offset].convert());
        }
        let poisoned: Vec<U> = vec![(-1_i8).convert(); to.buffer_len];
        let mut expected = poisoned.clone();
        for (values, &offset) in values.iter().zip(&to.offsets) {
            expected[offset] = by_plain_loop(reducer, values).convert();
        }

        for cpu in Cpu::with_each_instruction_set() {
            let mut output = poisoned.clone();
            let (source, destination) =
                (View::new(&input, &from.layout), ViewMut::new(&mut output, &to.layout));
            cpu.reduce_axes(reducer, source.unwrap(), &axes[..], destination.unwrap()).unwrap();
            assert!(
                output == expected,
                "{cpu:?}: {reducer} of {axes:?}, {:?} to {:?}",
                from.layout,
                to.layout
            );
        }
    }
}

#[test]
fn sums_and_means() {
    reductions::<f32, f32>(ReductionOp::Sum, 12);
    reductions::<f16, Complex<f64>>(ReductionOp::Sum, 13);
    reductions::<u8, i64>(ReductionOp::Sum, 14);
    reductions::<i64, f64>(ReductionOp::Mean, 15);
}

#[test]
fn extremes() {
    reductions::<bf16, bf16>(ReductionOp::Max, 16);
    reductions::<u8, Complex<f64>>(ReductionOp::Min, 17);
}

#[test]
fn positions() {
    reductions::<i8, u32>(ReductionOp::ArgMax, 18);
    reductions::<f32, i64>(ReductionOp::ArgMin, 19);
}

#[test]
fn irregular_tiles_on_either_side() -> tilex::Result<()> {
    fn check(tiles: impl Layout, len: usize, offset: impl Fn(usize) -> usize) -> tilex::Result<()> {
        let (cpu, input) = (Cpu::new(), (0..len as u32).collect::<Vec<_>>());
        let dense = crate::common::row_major(&tiles.to_any()?.shape().collect::<Vec<_>>());
        let (mut read, mut written) = (vec![0_u32; len], vec![0_u32; len]);
        cpu.transform(op::Identity, View::new(&input, tiles)?, ViewMut::new(&mut read, &dense)?)?;
        cpu.transform(
            op::Identity,
            View::new(&input, &dense)?,
            ViewMut::new(&mut written, tiles)?,
        )?;
        assert!(
            (0..len).all(|k| read[k] as usize == offset(k) && written[offset(k)] as usize == k)
        );
        let last = cpu.reduce(op::ArgMax, View::new(&input, tiles)?)?;
        assert_eq!(offset(last as usize), len - 1);
        Ok(())
    }
    type Swizzled = expr!(k ^ (k >> 3 & 7));
    let swizzled = |k: usize| k ^ (k >> 3 & 7);
    check(
        Tile::<(Const<8>, Const<8>), Swizzled>::new().repeat(777, Const::<64>),
        777 * 64,
        swizzled,
    )?;
    check(Tile::<(Const<384>, Const<256>), Swizzled>::new(), 384 * 256, swizzled)?;
    let tiles = Tile::<(Const<4093>,), expr!(k * 1021 % 4093)>::new().repeat(3, 4093);
    check(tiles, 3 * 4093, |k| k / 4093 * 4093 + k % 4093 * 1021 % 4093)?;
    // The product passes 32 bits.
    let tile = Tile::<(Const<4093>,), expr!(k * 4093001021 % 4093)>::new();
    check(tile, 4093, |k| (k as u64 * 4_093_001_021 % 4093) as usize)
}

/// Eight elements are adjacent in the tile, and a slice of it may start or end among them.
#[test]
fn slices_of_a_tile_with_runs() -> tilex::Result<()> {
    type Swizzled = expr!(k ^ (k >> 3 & 56));

    let (cpu, input) = (Cpu::new(), (0..2 * 8192_u32).collect::<Vec<_>>());
    let tiles = Tile::<(Const<128>, Const<64>), Swizzled>::new().repeat(2, 8192);
    for (first, len, step) in
        [(0, 64, 1), (8, 8, 1), (4, 40, 1), (0, 42, 1), (3, 56, 1), (0, 32, 2)]
    {
        let offset = |at: usize| {
            let k = at / len * 64 + first + at % len * step;
            (k ^ (k >> 3 & 56)) as u32
        };
        let expected: Vec<_> = (0..256 * len).map(offset).collect();
        let source = View::new(&input, tiles)?.slice(2, first, len, step)?;
        assert!(cpu.read(source)? == expected, "{len} from {first}, by {step}");
        assert_eq!(cpu.reduce(op::Sum, source)?, expected.iter().map(|&x| u64::from(x)).sum());
    }
    Ok(())
}

#[test]
fn a_row_shares_its_divisor() -> tilex::Result<()> {
    let mut random = Random(11);
    let mut numbers: Vec<u32> =
        (0..32).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]).collect();
    numbers.extend((0..64).map(|shift| random.bits() as u32 >> (shift / 2)).chain([u32::MAX]));
    let len = numbers.len();
    for cpu in Cpu::with_each_instruction_set() {
        let (a, b) = (cpu.tensor(&numbers, (len,))?, cpu.tensor(&numbers, (len, 1))?);
        let [mut quotients, mut rests, mut shifted] =
            [(); 3].map(|()| cpu.zero_tensor::<u32, _>((len, len)).unwrap());
        cpu.map((&a, &b, &mut quotients, &mut rests, &mut shifted), |(a, b, q, r, s)| {
            q.set(a / b);
            r.set(a % b);
            s.set(a >> b);
        })?;
        let table = |rule: fn(u32, u32) -> Option<u32>| -> Vec<u32> {
            let row = |&b| numbers.iter().map(move |&a| rule(a, b).unwrap_or(0));
            numbers.iter().flat_map(row).collect()
        };
        assert!(cpu.read(&quotients)? == table(u32::checked_div), "{cpu:?}");
        assert!(cpu.read(&rests)? == table(u32::checked_rem), "{cpu:?}");
        assert!(cpu.read(&shifted)? == table(u32::checked_shr), "{cpu:?}");
    }
    Ok(())
}
