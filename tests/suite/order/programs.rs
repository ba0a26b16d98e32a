//! Whole programs, as a user writes them.

use tilex::{
    Const, Device, Div, Ik, Mod, Order, Result, Table, Value, consts::U2, indices, random,
};

fn tables_rows_scans_and_sorts<D: Device>(dev: &D) -> Result<()> {
    // A table is read at coordinates that the formula computes. It takes no part in broadcasting.
    let words = dev.tensor(&[0.0_f32, 1.0, 10.0, 11.0, 20.0, 21.0], (3, Const::<2>))?;
    let ids = dev.tensor(&[2_u32, 2, 1], (3, 1))?;
    let mut rows = dev.zero_tensor::<f32, _>((3, Const::<2>))?;
    dev.map((words.table(), &ids, &mut rows), |(words, id, y)| {
        y.set(words.at((id, Value::position(1))))
    })?;
    assert_eq!(dev.read(&rows)?, [20.0, 21.0, 20.0, 21.0, 10.0, 11.0]);

    // A coordinate outside the table is an error, unless the table has a border.
    let x = dev.tensor(&[3.0_f32, -1.0, 4.0, -1.0, 5.0], (5,))?;
    let mut y = dev.zero_tensor::<f32, _>((5,))?;
    dev.map((x.table(), &mut y), |(x, y)| {
        let i = Value::position(0);
        y.set(x.wrapped().at(i - 1) + x.or(0.0).at(i + 1));
    })?;
    assert_eq!(dev.read(&y)?, [4.0, 7.0, -2.0, 9.0, -1.0]);

    // A table can be written, and an index expression applies to data as it does to a tile's `k`.
    let slots = dev.tensor(&[3_i32, -1, 0], (3, 1))?;
    let mut pages = dev.zero_tensor::<f32, _>((2, Const::<2>, Const::<2>))?;
    dev.map((&rows, &slots, pages.table_mut()), |(x, slot, pages)| {
        let place = (slot.eval::<Div<Ik, U2>>(), slot.eval::<Mod<Ik, U2>>(), Value::position(1));
        pages.when(slot.ge(0)).put(place, x);
    })?;
    assert_eq!(dev.read(&pages)?, [10.0, 11.0, 0.0, 0.0, 0.0, 0.0, 20.0, 21.0]);
    let mut counts = dev.zero_tensor::<u32, _>((3,))?;
    dev.map((&ids, counts.table_mut()), |(id, counts)| counts.add(id, 1))?;
    assert_eq!(dev.read(&counts)?, [0, 1, 2]);

    // Offsets cut a view's first axis into rows of any length. This is a sparse matrix times a vector.
    let offsets = dev.tensor(&[0_u32, 2, 2, 5], (4,))?;
    let columns = dev.tensor(&[0_u32, 4, 2, 0, 0], (5,))?;
    let mut sums = dev.zero_tensor::<f32, _>((3,))?;
    let matrix = (x.view().ragged(&offsets)?, columns.view().ragged(&offsets)?);
    dev.map_axes((matrix.0, matrix.1, x.table(), &mut sums), [1], |(a, j, x, y)| {
        y.set((a * x.at(j)).sum())
    })?;
    assert_eq!(dev.read(&sums)?, [4.0, 0.0, 28.0]);

    // `indices` is an input with no memory. A random number is a function of a seed and a counter.
    let mut bits = dev.zero_tensor::<u32, _>((4,))?;
    dev.map((indices((4,)), &mut bits), |(i, y)| y.set(random::bits(0, i)))?;
    assert_eq!(dev.read(&bits)?, [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);

    // A scan runs along the reduced axes. With a table, it filters in one pass.
    dev.map_axes((&x, &mut y), [0], |(x, y)| y.set(x.cumsum()))?;
    let kept = dev.map_reduce((&x, y.table_mut()), |(x, y)| {
        let keep = x.gt(0.0);
        y.when(keep).put(keep.count_before(), x);
        keep.count()
    })?;
    assert_eq!((kept, dev.read(&y)?), (3, vec![3.0, 4.0, 5.0, 5.0, 10.0]));

    // Selection is a reduction. A sort into a shorter destination is a top-k.
    assert_eq!(dev.map_reduce(&x, |x| (x.kth_largest(2), x.median()))?, (4.0, 3.0));
    let (mut top, mut places) =
        (dev.zero_tensor::<f32, _>((2,))?, dev.zero_tensor::<u32, _>((2,))?);
    dev.sort_by_key((&x, indices((5,))), 0, Order::Descending, (&mut top, &mut places))?;
    assert_eq!((dev.read(&top)?, dev.read(&places)?), (vec![5.0, 4.0], vec![4, 2]));
    dev.sort(&x, 0, Order::Ascending, &mut y)?;
    dev.argsort(&x, 0, Order::Ascending, &mut places)?;
    assert_eq!((dev.read(&y)?, dev.read(&places)?), (vec![-1.0, -1.0, 3.0, 4.0, 5.0], vec![1, 3]));
    Ok(())
}

/// The axes are request, token, query head and channel. A page holds two tokens.
fn cached(pool: Table<f32>, pages: Table<i32>) -> Value<f32> {
    let [request, token, channel] = [0, 1, 3].map(Value::position);
    let page = pages.at((request, token.eval::<Div<Ik, U2>>()));
    pool.at((page, token.eval::<Mod<Ik, U2>>(), channel))
}

fn attention_over_a_paged_cache_and_sampling<D: Device>(dev: &D) -> Result<()> {
    let unused = f32::NAN;
    let keys = dev.tensor(
        &[0.0, 0.0, unused, unused, 1.0, 1.0, unused, unused, 0.0, 0.0, 200.0, 0.0],
        (3, 2, 2),
    )?;
    let values = dev.tensor(
        &[6.0, 60.0, unused, unused, 7.0, 70.0, unused, unused, 1.0, 10.0, 2.0, 20.0],
        (3, 2, 2),
    )?;
    let (pages, offsets) = (dev.tensor(&[2, 0, 1, -1], (2, 2))?, dev.tensor(&[0_u32, 3, 4], (3,))?);
    let queries = dev.tensor(&[0.0_f32, 0.0, 1.0, 0.0].repeat(2), (2, 1, 2, 2))?;
    let mut scores = dev.zero_tensor::<f32, _>((100, 2, 1))?;
    let mut mixed = dev.zero_tensor::<f32, _>((2, 1, 2, 2))?;

    let operands = (&queries, keys.table(), pages.table(), scores.view_mut().ragged(&offsets)?);
    dev.map_axes(operands, [3], |(q, keys, pages, score)| {
        score.set((q * cached(keys, pages)).sum())
    })?;
    let operands = (scores.view().ragged(&offsets)?, values.table(), pages.table(), &mut mixed);
    dev.map_axes(operands, [1], |(score, values, pages, y)| {
        y.set((score.softmax() * cached(values, pages)).sum())
    })?;
    let expected = [3.0, 30.0, 2.0, 20.0, 7.0, 70.0, 7.0, 70.0];
    assert!(dev.read(&mixed)?.iter().zip(expected).all(|(got, want)| (got - want).abs() < 1e-4));

    let logits = dev.tensor(&[0.02_f32, 0.3, 0.08, 0.6].map(f32::ln), (1, 4))?;
    let (seeds, mut tokens) = (dev.tensor(&[0_u64], (1, 1))?, dev.zero_tensor::<u32, _>((1,))?);
    dev.map_axes((&logits, &seeds, &mut tokens), [1], |(x, seed, token)| {
        let p = x.ge(x.kth_largest(3)).select(x, f32::NEG_INFINITY).softmax();
        let running = p.ge(p.nucleus(0.9)).select(p, 0.0).cumsum();
        token.set(running.le(random::uniform(seed, 0) * running.max()).count());
    })?;
    assert_eq!(dev.read(&tokens)?, [3]);
    Ok(())
}

on_every_device!(each_architecture: tables_rows_scans_and_sorts, attention_over_a_paged_cache_and_sampling);
