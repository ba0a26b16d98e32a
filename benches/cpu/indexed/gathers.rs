//! Reading rows and elements by data.

use std::iter::zip;

use tilex::{ConvertTo, Device, Element, Output, Value, bf16, f16};

use super::{ids, shuffled};
use crate::compare::{Job, Timing, blank, bytes, compare, values, view, view_mut, wide};

pub const JOBS: &[Job] = &[
    ("embedding", || embedding::<bf16>(2048, [8192, 4096], |y, x| y.set(x))),
    ("rows_of_16", || embedding::<f32>(1 << 18, [1 << 20, 16], |y, x| y.set(x))),
    ("elements", elements),
    ("lookup_256", lookup),
    ("take_along", take_along),
    ("embed_and_norm", embed_and_norm),
    ("combine_experts", combine_experts),
    ("rope_at", rope_at),
];

fn row<T>(table: &[T], id: i32, width: usize) -> &[T] {
    &table[id as usize * width..][..width]
}

fn embedding<T: Element + ConvertTo<f64>>(
    count: usize,
    shape @ [words, width]: [usize; 2],
    set: fn(Output<T>, Value<T::Widened>),
) -> Timing {
    let (ids, table) = (ids(count, words, 1), values::<T>(words * width, 0));
    compare(
        count * width * size_of::<T>(),
        blank::<T>(count * width),
        0.0,
        |cpu, y| {
            let operands =
                (view(&table, shape).table(), view(&ids, [count, 1]), view_mut(y, [count, width]));
            cpu.map(operands, |(table, id, y)| set(y, table.at((id, Value::position(1)))))
        },
        |y| {
            zip(y.chunks_mut(width), &ids)
                .for_each(|(y, &id)| y.copy_from_slice(row(&table, id, width)))
        },
    )
}

fn elements() -> Timing {
    let (count, len) = (1 << 21, 1 << 24);
    let (ids, x) = (ids(count, len, 1), values::<f32>(len, 0));
    compare(
        8 * count,
        blank::<f32>(count),
        0.0,
        |cpu, y| {
            let operands = (view(&x, [len]).table(), view(&ids, [count]), view_mut(y, [count]));
            cpu.map(operands, |(x, id, y)| y.set(x.at(id)))
        },
        |y| zip(y, &ids).for_each(|(y, &id)| *y = x[id as usize]),
    )
}

fn lookup() -> Timing {
    let len = 1 << 23;
    let (codes, table) = (bytes(len), values::<f16>(256, 0));
    compare(
        len,
        blank::<f16>(len),
        0.0,
        |cpu, y| {
            let operands = (view(&table, [256]).table(), view(&codes, [len]), view_mut(y, [len]));
            cpu.map(operands, |(table, code, y)| y.set(table.at(code)))
        },
        |y| zip(y, &codes).for_each(|(y, &code)| *y = table[usize::from(code)]),
    )
}

fn take_along() -> Timing {
    let shape @ [rows, width] = [4096, 1024];
    let x = values::<f32>(rows * width, 0);
    let places: Vec<i64> = ids(x.len(), width, 1).into_iter().map(i64::from).collect();
    compare(
        12 * x.len(),
        blank::<f32>(x.len()),
        0.0,
        |cpu, y| {
            let operands = (view(&x, shape).table(), view(&places, shape), view_mut(y, shape));
            cpu.map(operands, |(x, place, y)| y.set(x.at((Value::position(0), place))))
        },
        |y| {
            for (y, (x, places)) in
                zip(y.chunks_mut(width), zip(x.chunks(width), places.chunks(width)))
            {
                zip(y, places).for_each(|(y, &place)| *y = x[place as usize]);
            }
        },
    )
}

fn embed_and_norm() -> Timing {
    let (shape @ [batch, len, width], count) = ([8, 1024, 768], 30_000);
    let ids = ids(batch * len, count, 1);
    let [words, places, weights] = [count, len, 1].map(|rows| values::<f16>(rows * width, rows));
    compare(
        2 * ids.len() * width,
        blank::<f16>(ids.len() * width),
        2e-3,
        |cpu, y| {
            let operands = (
                view(&words, [count, width]).table(),
                view(&ids, [batch, len, 1]),
                view(&places, [len, width]),
                view(&weights, [width]),
                view_mut(y, shape),
            );
            cpu.map_axes(operands, [2], |(words, id, place, weight, y)| {
                let x = words.at((id, Value::position(2))) + place;
                y.set((x - x.mean()) * (x.variance(0) + 1e-5).rsqrt() * weight)
            })
        },
        |y| {
            let mut x = vec![0.0; width];
            for (y, (&id, place)) in
                zip(y.chunks_mut(width), zip(&ids, places.chunks(width).cycle()))
            {
                for (x, (word, place)) in zip(&mut x, zip(row(&words, id, width), place)) {
                    *x = wide(word) + wide(place);
                }
                let mean = x.iter().sum::<f32>() / width as f32;
                let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / width as f32;
                let scale = (variance + 1e-5).sqrt().recip();
                for (y, (x, weight)) in zip(y, zip(&x, &weights)) {
                    *y = ((x - mean) * scale * wide(weight)).convert();
                }
            }
        },
    )
}

fn combine_experts() -> Timing {
    let (tokens, width) = (1024, 4096);
    let (x, slots, weights) =
        (values::<bf16>(2 * tokens * width, 0), shuffled(2 * tokens), values::<f32>(2 * tokens, 1));
    compare(
        2 * x.len(),
        blank::<bf16>(tokens * width),
        1e-2,
        |cpu, y| {
            let operands = (
                view(&x, [2 * tokens, width]).table(),
                view(&slots, [tokens, 2, 1]),
                view(&weights, [tokens, 2, 1]),
                view_mut(y, [tokens, 1, width]),
            );
            cpu.map_axes(operands, [1], |(x, slot, weight, y)| {
                y.set((x.at((slot, Value::position(2))) * weight).sum())
            })
        },
        |y| {
            for (y, (slots, weights)) in
                zip(y.chunks_mut(width), zip(slots.chunks(2), weights.chunks(2)))
            {
                for (y, (a, b)) in zip(y, zip(row(&x, slots[0], width), row(&x, slots[1], width))) {
                    *y = (wide(a) * weights[0] + wide(b) * weights[1]).convert();
                }
            }
        },
    )
}

fn rope_at() -> Timing {
    let (shape @ [tokens, heads, _, half], angles) = ([2048, 32, 2, 64], 8192);
    let (x, places) = (values::<bf16>(shape.iter().product(), 0), ids(tokens, angles, 1));
    let [cos, sin] = [1, 2].map(|seed| values::<f32>(angles * half, seed));
    compare(
        2 * x.len(),
        blank::<bf16>(x.len()),
        1e-2,
        |cpu, y| {
            let (a, b) = view_mut(y, shape).split_at(2, 1)?;
            let [cos, sin] = [&cos, &sin].map(|table| view(table, [angles, half]).table());
            let strides = [heads * 2 * half, 2 * half, half, 1].map(|stride| stride as isize);
            let halves = |first| {
                tilex::View::new(
                    &x,
                    tilex::AnyLayout::new(&[tokens, heads, 1, half], &strides, first)?,
                )
            };
            let operands =
                (halves(0)?, halves(half)?, view(&places, [tokens, 1, 1, 1]), cos, sin, a, b);
            cpu.map(operands, |(a, b, place, cos, sin, first, second)| {
                let [cos, sin] = [cos, sin].map(|table| table.at((place, Value::position(3))));
                first.set(a * cos - b * sin);
                second.set(b * cos + a * sin);
            })
        },
        |y| {
            for (head, (y, x)) in zip(y.chunks_mut(2 * half), x.chunks(2 * half)).enumerate() {
                let [cos, sin] = [&cos, &sin].map(|table| row(table, places[head / heads], half));
                let ((first, second), (a, b)) = (y.split_at_mut(half), x.split_at(half));
                for ((first, second), ((a, b), (cos, sin))) in
                    zip(zip(first, second), zip(zip(a, b), zip(cos, sin)))
                {
                    *first = (wide(a) * cos - wide(b) * sin).convert();
                    *second = (wide(b) * cos + wide(a) * sin).convert();
                }
            }
        },
    )
}
