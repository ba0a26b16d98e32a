//! Transposes a dense matrix that is already in cache.

use std::marker::PhantomData;

use crate::cpu::isa::{Compiled, Isa, Kernel};

/// The arguments of a transposition.
///
/// To run one is safe if `from` holds `rows` by `columns` elements, row after row, `to` has room
/// for as many, and they do not overlap. Neither need be aligned.
pub struct Matrix {
    pub from: *const u8,
    pub to: *mut u8,
    pub rows: usize,
    pub columns: usize,
}

/// The kernel for elements of `size` bytes.
pub fn kernel(isa: Isa, size: usize) -> Compiled<Matrix> {
    match size {
        1 => isa.compile_narrow::<Transpose<u8, 16>>(),
        2 => isa.compile_narrow::<Transpose<u16, 8>>(),
        4 => isa.compile_narrow::<Transpose<u32, 4>>(),
        8 => isa.compile_once::<Transpose<u64, 2>>(),
        16 => isa.compile_once::<Transpose<u128, 1>>(),
        _ => unreachable!("no element has {size} bytes"),
    }
}

/// `N` elements of `T` fill a 16-byte vector.
struct Transpose<T, const N: usize>(PhantomData<T>);

impl<T: Copy + Default, const N: usize> Kernel for Transpose<T, N> {
    type Arguments = Matrix;

    #[inline(always)]
    unsafe fn run(&Matrix { from, to, rows, columns }: &Matrix) {
        let (from, to) = (from.cast::<T>(), to.cast::<T>());
        // SAFETY: the caller's promise. With a constant side, the plain loops become shuffles.
        unsafe {
            match (rows, columns) {
                (_, 2) => by_rows(from, to, rows, 2),
                (_, 3) => by_rows(from, to, rows, 3),
                (_, 4) => by_rows(from, to, rows, 4),
                (2, _) => by_columns(from, to, 2, columns),
                (3, _) => by_columns(from, to, 3, columns),
                (4, _) => by_columns(from, to, 4, columns),
                _ if rows >= N && columns >= N => by_squares::<T, N>(from, to, rows, columns),
                _ => by_columns(from, to, rows, columns),
            }
        }
    }
}

/// # Safety
/// As [`Matrix`] states.
#[inline(always)]
unsafe fn by_rows<T>(from: *const T, to: *mut T, rows: usize, columns: usize) {
    for row in 0..rows {
        for column in 0..columns {
            // SAFETY: both indices are within the matrix.
            unsafe {
                to.add(column * rows + row)
                    .write_unaligned(from.add(row * columns + column).read_unaligned())
            };
        }
    }
}

/// # Safety
/// As [`Matrix`] states.
#[inline(always)]
unsafe fn by_columns<T>(from: *const T, to: *mut T, rows: usize, columns: usize) {
    for column in 0..columns {
        for row in 0..rows {
            // SAFETY: both indices are within the matrix.
            unsafe {
                to.add(column * rows + row)
                    .write_unaligned(from.add(row * columns + column).read_unaligned())
            };
        }
    }
}

/// Works in squares of `N` by `N`. The last square of a side overlaps the one before.
///
/// # Safety
/// As [`Matrix`] states, and both sides are `N` or longer.
#[inline(always)]
unsafe fn by_squares<T: Copy + Default, const N: usize>(
    from: *const T,
    to: *mut T,
    rows: usize,
    columns: usize,
) {
    // A band of four squares finishes each cache line that it starts to write.
    for band in (0..rows).step_by(4 * N) {
        for column in (0..columns).step_by(N) {
            let column = column.min(columns - N);
            for row in (band..rows.min(band + 4 * N)).step_by(N) {
                let row = row.min(rows - N);
                // SAFETY: the square at `row` and `column` is within the matrix.
                unsafe {
                    let (from, to) =
                        (from.add(row * columns + column), to.add(column * rows + row));
                    let mut square = [[T::default(); N]; N];
                    for (line, vector) in square.iter_mut().enumerate() {
                        *vector = from.add(line * columns).cast::<[T; N]>().read_unaligned();
                    }
                    for (line, &vector) in transposed(square).iter().enumerate() {
                        to.add(line * rows).cast::<[T; N]>().write_unaligned(vector);
                    }
                }
            }
        }
    }
}

/// Each round interleaves the first half of the lines with the second, and log2(N) rounds transpose.
#[inline(always)]
fn transposed<T: Copy, const N: usize>(lines: [[T; N]; N]) -> [[T; N]; N] {
    // Written out, since the lines stay in registers only if no loop is left.
    round::<T, N, 16>(round::<T, N, 8>(round::<T, N, 4>(round::<T, N, 2>(lines))))
}

/// The round that squares of side `LEAST` and more need.
#[inline(always)]
fn round<T: Copy, const N: usize, const LEAST: usize>(lines: [[T; N]; N]) -> [[T; N]; N] {
    let mut after = lines;
    if N >= LEAST {
        for index in 0..N / 2 {
            [after[2 * index], after[2 * index + 1]] =
                interleave(lines[index], lines[index + N / 2]);
        }
    }
    after
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn interleave<T: Copy, const N: usize>(even: [T; N], odd: [T; N]) -> [[T; N]; 2] {
    use std::arch::x86_64::*;
    use std::mem::transmute_copy;

    const { assert!(size_of::<[T; N]>() == size_of::<__m128i>()) };
    // SAFETY: the sizes are equal, any bits are valid integers, and every x86-64 has SSE2.
    unsafe {
        let (even, odd): (__m128i, __m128i) = (transmute_copy(&even), transmute_copy(&odd));
        transmute_copy(&match size_of::<T>() {
            1 => [_mm_unpacklo_epi8(even, odd), _mm_unpackhi_epi8(even, odd)],
            2 => [_mm_unpacklo_epi16(even, odd), _mm_unpackhi_epi16(even, odd)],
            4 => [_mm_unpacklo_epi32(even, odd), _mm_unpackhi_epi32(even, odd)],
            _ => [_mm_unpacklo_epi64(even, odd), _mm_unpackhi_epi64(even, odd)],
        })
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn interleave<T: Copy, const N: usize>(even: [T; N], odd: [T; N]) -> [[T; N]; 2] {
    let mut halves = [even; 2];
    for lane in 0..N {
        [halves[2 * lane / N][2 * lane % N], halves[(2 * lane + 1) / N][(2 * lane + 1) % N]] =
            [even[lane], odd[lane]];
    }
    halves
}
