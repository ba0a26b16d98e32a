use tilex::consts::{U3, U5, U8};              // typenum's constants; typenum and generic_array are re-exported too
use tilex::generic_array::GenericArray;
use tilex::{Add, Eval, EvalAt, Expr, Ik, Mod, Mult, eval, expr};

type Idx = Add<Ik, U5>;
static_assertions::assert_type_eq_all!(Eval<Idx, U3>, U8);     // evaluated to a type
const _: () = assert!(eval::<Idx>(3) == 8);                    // evaluated to a usize, at compile time or run time
type Padded = expr!(k / 32 * 33 + k % 32);                     // infix; any literal, a usize constant, or {Type}

fn lanes<E: EvalAt<K>, K>() -> GenericArray<f32, Eval<E, K>> { GenericArray::default() }   // one bound is enough
fn shifted<E: Expr>(k: usize) -> usize { eval::<Mod<Mult<Add<E, U5>, U3>, U8>>(k) }        // and here too

fn main() {
    assert_eq!(lanes::<Idx, U3>().len(), 8);
    assert_eq!(shifted::<Padded>(32), 2);
}
