//! A `no_std` library whose functions `.ci/disassembly` requires to be straight-line code.
#![no_std]

use tilex::consts::{U0, U2, U4, U8, U16, U32, U96, U128, U256, U512};
use tilex::generic_array::GenericArray;
use tilex::layouts::Swizzle;
use tilex::{Const, Constant, Ik, LoopBody, RowMajor, Tile, expr, fragment, static_for};

type Lanes<N> = GenericArray<f32, N>;

#[unsafe(no_mangle)]
pub fn operand(source: &Lanes<U96>) -> Lanes<U8> {
    fragment::gather_at::<RowMajor<(U2, Const<3>, U16)>, (U0, U2, expr!(k + 8)), U8, _, _>(source)
}

#[unsafe(no_mangle)]
pub fn longest_gather(source: &Lanes<U512>, lanes: &mut Lanes<U256>) {
    *lanes = fragment::gather::<expr!(k * k % 512), U256, _, _>(source);
}

#[unsafe(no_mangle)]
pub fn swizzled_scatter(lanes: &Lanes<U128>, tile: &mut Lanes<U256>) {
    type Shared = Tile<(U16, U16), Swizzle<4, 0, 4>>;
    fragment::scatter_at::<Shared, (expr!(k % 16), expr!(k / 16)), _, _, _>(lanes, tile);
}

struct Product<'a, const DEPTH: usize>(&'a Lanes<U32>, &'a Lanes<U32>, &'a mut Lanes<U16>);

impl<const DEPTH: usize> LoopBody for Product<'_, DEPTH> {
    #[inline(always)]
    fn step<K: Constant>(&mut self) {
        let a = fragment::gather_at::<RowMajor<(U4, Const<DEPTH>)>, (Ik, K), U4, _, _>(self.0);
        let b = fragment::gather_at::<RowMajor<(Const<DEPTH>, U4)>, (K, Ik), U4, _, _>(self.1);
        static_for!(I in 0..16 {
            self.2[I::VALUE] += a[I::VALUE / 4] * b[I::VALUE % 4];
        });
    }
}

#[unsafe(no_mangle)]
pub fn product(a: &Lanes<U32>, b: &Lanes<U32>, c: &mut Lanes<U16>) {
    static_for::<Const<8>>(&mut Product::<8>(a, b, c));
}

/// The one function that must keep its check, to show that a check would be seen.
#[unsafe(no_mangle)]
pub fn control(source: &Lanes<U96>, index: usize) -> f32 {
    source[index]
}
