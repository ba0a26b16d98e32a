//! Seeded data and layouts, large enough to span many of the CPU's blocks.

use rayon::ThreadPoolBuilder;
use tilex::{AnyLayout, Cpu, Element, View, ViewMut};

pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 ^ self.0 >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() >> 32) as usize % limit
    }

    /// A shape of at most `limit` elements, whose extents straddle the kernels' thresholds.
    pub fn shape(&mut self, limit: usize) -> Vec<usize> {
        const EXTENTS: [usize; 18] =
            [1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 17, 33, 64, 100, 257, 1031, 4099, 20_011];
        loop {
            let shape: Vec<_> =
                (0..=self.below(4)).map(|_| EXTENTS[self.below(EXTENTS.len())]).collect();
            if (limit / 64..=limit).contains(&shape.iter().product()) {
                return shape;
            }
        }
    }

    /// A layout with its axes in any order. One in two is also padded, stepped or reversed.
    pub fn layout(&mut self, shape: &[usize]) -> Placed {
        let mut order: Vec<_> = (0..shape.len()).collect();
        for last in 1..order.len() {
            order.swap(last, self.below(last + 1));
        }
        let is_rough = self.below(2) == 0;
        let (mut strides, mut first, mut span) = (vec![0; shape.len()], self.below(3), 1);
        for axis in order {
            let stride = span + usize::from(is_rough && self.below(3) == 0);
            strides[axis] = stride as isize;
            if is_rough && self.below(4) == 0 {
                strides[axis] *= -1;
                first += (shape[axis] - 1) * stride;
            }
            span = stride * shape[axis];
        }
        let mut offsets = vec![first];
        for (&extent, &stride) in shape.iter().zip(&strides) {
            let along = |start: usize| {
                (0..extent).map(move |index| start.wrapping_add_signed(index as isize * stride))
            };
            offsets = offsets.into_iter().flat_map(along).collect();
        }
        let layout = AnyLayout::new(shape, &strides, first).unwrap();
        Placed { layout, offsets, buffer_len: span + 3 }
    }
}

/// A layout, with the offset of each element in row-major order.
pub struct Placed {
    pub layout: AnyLayout,
    pub offsets: Vec<usize>,
    pub buffer_len: usize,
}

pub fn row_major(shape: &[usize]) -> AnyLayout {
    let stride = |axis| shape[axis..].iter().product::<usize>() as isize;
    AnyLayout::new(shape, &(1..=shape.len()).map(stride).collect::<Vec<_>>(), 0).unwrap()
}

pub fn view<'a, T: Element>(data: &'a [T], shape: &[usize]) -> View<'a, Cpu, T, AnyLayout> {
    View::new(data, row_major(shape)).unwrap()
}

pub fn view_mut<'a, T: Element>(
    data: &'a mut [T],
    shape: &[usize],
) -> ViewMut<'a, Cpu, T, AnyLayout> {
    ViewMut::new(data, row_major(shape)).unwrap()
}

pub fn on_threads<R: Send>(count: usize, work: impl FnOnce() -> R + Send) -> R {
    ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(work)
}
