//! Constructors, rearrangements and views, against their definitions.
#![no_main]

use std::collections::HashSet;

use tilex::__private::tile_layout;
use tilex::{AnyLayout, ColMajor, Device, Layout, Result, RowMajor, Strided, View, ViewMut};
use tilex_fuzz::{Input, allow_refusal, index_at, offsets, position_of};

type Offset<'a> = Box<dyn Fn(&[usize]) -> i128 + 'a>;
type IndexMap<'a> = Box<dyn Fn(&mut Vec<usize>) + 'a>;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| allow_refusal(run(&mut Input::huge(bytes))));

fn run(input: &mut Input) -> Result<()> {
    let mut layout = construct(input)?;
    for _ in 0..input.below(6) {
        layout = rearrange(input, layout)?;
    }
    assert!(layout.cuda_function("f")?.to_string().contains("return"));
    assert!(layout.specialized_except([input.number()]).shape().eq(layout.shape()));
    view(input, layout)
}

/// The first, the last, and two others.
fn samples(input: &mut Input, layout: &AnyLayout) -> Vec<Vec<usize>> {
    let (shape, len) = (layout.shape().collect::<Vec<_>>(), layout.len());
    if len == 0 {
        return Vec::new();
    }
    [0, len - 1, len / 3, input.number() % len].map(|at| index_at(&shape, at)).into()
}

fn construct(input: &mut Input) -> Result<AnyLayout> {
    let shape = input.shape();
    let [a, b, c] = [(); 3].map(|()| input.number());
    let dot = |index: &[usize], strides: &[i128]| -> i128 {
        index.iter().zip(strides).map(|(&index, stride)| index as i128 * stride).sum()
    };
    let (layout, offset): (_, Offset) = match input.below(6) {
        0 => return input.layout(&shape, true),
        1 => (
            RowMajor::new((a, b, c)).to_any()?,
            Box::new(|index| position_of(&[a, b, c], index) as i128),
        ),
        2 => (
            ColMajor::new((a, b, c)).to_any()?,
            Box::new(|index| position_of(&[c, b, a], &[index[2], index[1], index[0]]) as i128),
        ),
        3 => {
            let strides = [input.number(), input.number(), input.number()];
            let layout = Strided::new((a, b, c), strides).to_any()?;
            (layout, Box::new(move |index| dot(index, &strides.map(|stride| stride as i128))))
        }
        4 if Input::tile_shape(&shape).is_some() => {
            let (expr, shape) = (input.expression(5), &shape);
            let value = move |index: &[usize]| expr.eval(position_of(shape, index) as u64).unwrap();
            (tile_layout(shape, expr)?, Box::new(move |index| value(index).into()))
        }
        _ => {
            let count = shape.len() + usize::from(input.below(16) == 15);
            let strides: Vec<isize> = (0..count).map(|_| input.stride()).collect();
            let layout = AnyLayout::new(&shape, &strides, a)?;
            let strides: Vec<i128> = strides.into_iter().map(|stride| stride as i128).collect();
            (layout, Box::new(move |index| a as i128 + dot(index, &strides)))
        }
    };
    for index in samples(input, &layout) {
        assert_eq!(layout.offset_at(&index).unwrap() as i128, offset(&index), "{layout:?}");
    }
    Ok(layout)
}

/// Each arm gives the new layout, and how to turn its index into the old one's.
fn rearrange(input: &mut Input, old: AnyLayout) -> Result<AnyLayout> {
    let shape: &[usize] = &old.shape().collect::<Vec<_>>();
    let axis = if input.below(16) == 15 { input.number() } else { input.below(shape.len().max(1)) };
    let [a, b, c] = [(); 3].map(|()| input.number());
    let (new, back): (_, IndexMap) = match input.below(7) {
        0 => {
            let order = if input.flag() { input.shape() } else { input.permutation(shape.len()) };
            let new = old.permute(&order[..])?;
            let back = move |index: &mut Vec<usize>| {
                order.iter().zip(index.clone()).for_each(|(&axis, value)| index[axis] = value);
            };
            (new, Box::new(back))
        }
        1 => (old.slice(axis, a, b, c)?, Box::new(|index| index[axis] = a + index[axis] * c)),
        2 => (old.flip(axis)?, Box::new(|index| index[axis] = shape[axis] - 1 - index[axis])),
        3 => {
            let mut target = input.shape();
            target.extend(shape.iter().map(|&e| if input.flag() { input.number() } else { e }));
            let back = |index: &mut Vec<usize>| {
                index.drain(..index.len() - shape.len());
                index.iter_mut().zip(shape).filter(|(_, e)| **e == 1).for_each(|(i, _)| *i = 0);
            };
            (old.broadcast(&target[..])?, Box::new(back))
        }
        4 => {
            let rest = shape.get(axis).and_then(|extent| extent.checked_div(a)).unwrap_or(b);
            let parts = if input.flag() { input.shape() } else { vec![a, rest] };
            let new = old.split(axis, &parts[..])?;
            let back = move |index: &mut Vec<usize>| {
                let range = axis..axis + parts.len();
                let joined = position_of(&parts, &index[range.clone()]);
                index.splice(range, [joined]);
            };
            (new, Box::new(back))
        }
        5 => {
            let back = |index: &mut Vec<usize>| {
                let parts = index_at(&shape[axis..=a], index[axis]);
                index.splice(axis..=axis, parts);
            };
            (old.merge(axis, a)?, Box::new(back))
        }
        _ => {
            let back = |index: &mut Vec<usize>| {
                let within = index.pop().unwrap();
                index[axis] = index[axis] * b + within;
            };
            (old.windows(axis, a, b)?, Box::new(back))
        }
    };
    for mut index in samples(input, &new) {
        let found = new.offset_at(&index).unwrap();
        back(&mut index);
        assert_eq!(Some(found), old.offset_at(&index), "{old:?} became {new:?}");
    }
    Ok(new)
}

fn view(input: &mut Input, layout: AnyLayout) -> Result<()> {
    let start = input.number();
    let fitting = layout.span().saturating_add(start);
    let len = [fitting, fitting.saturating_sub(1), input.number()][input.below(3)];
    let checks = |device: &tilex::DryRun| {
        let mut buffer = device.zeros::<u8>(len)?;
        View::with_offset(&buffer, start, layout)?;
        let places = match layout.len() {
            0..=512 => offsets(&layout),
            _ => samples(input, &layout).iter().map(|i| layout.offset_at(i).unwrap()).collect(),
        };
        let inside = |&place| start.checked_add_signed(place).is_some_and(|place| place < len);
        assert!(places.iter().all(inside), "{layout:?} from {start} in {len}");
        ViewMut::with_offset(&mut buffer, start, layout)?;
        let distinct = places.iter().collect::<HashSet<_>>().len();
        assert!(layout.len() > 512 || distinct == places.len(), "{layout:?} overlaps");
        Ok(())
    };
    tilex::explain(checks).map(drop)
}
