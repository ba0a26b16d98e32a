//! Every operator on every type that it takes, and every conversion.

use tilex::{Device, Element, bf16, f16, op};

use super::kernel::Kernel;
use super::model::{Reducer, Step};
use super::value::{C32, C64};

/// An operator and its model, from one spelling: `chain!(Abs, Square => Sum)`.
macro_rules! chain {
    (=> $reducer:ident) => {
        (op::$reducer, &[], Some(Reducer::$reducer))
    };
    ($first:ident $({$($a:tt)*})? $(, $next:ident $({$($b:tt)*})?)* $(=> $reducer:ident)?) => {(
        op::$first $({$($a)*})? $(.then(op::$next $({$($b)*})?))* $(.then(op::$reducer))?,
        &[Step::$first $({$($a)*})? $(, Step::$next $({$($b)*})?)*],
        None $(.or(Some(Reducer::$reducer)))?,
    )};
}

/// Expands `$body` once for each type, under the name `$name`.
macro_rules! for_types {
    ($name:ident in reals $body:block) => {
        for_types!($name in [i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64] $body)
    };
    ($name:ident in [$($type:ident)*] $body:block) => {{
        $({
            type $name = $type;
            $body
        })*
    }};
}

/// What every type has. `$part` is the type of its magnitude, and `$wide` a type unlike its own.
macro_rules! common {
    ($all:ident, $type:ty, $part:ty, $wide:ty) => {
        $all.extend([
            Kernel::transform::<$type, C32>(chain!(Identity)),
            Kernel::transform::<$type, C64>(chain!(Identity)),
            Kernel::transform::<$type, $type>(chain!(Conjugate)),
            Kernel::transform::<$type, C64>(chain!(Conjugate)),
            Kernel::transform::<$type, $wide>(chain!(Neg)),
            Kernel::transform::<$type, $part>(chain!(Abs)),
            Kernel::transform::<$type, $wide>(chain!(Square)),
            Kernel::transform::<$type, $part>(chain!(NormSqr)),
            Kernel::transform::<$type, $wide>(chain!(Affine { scale: -0.3, shift: 7.1 })),
            Kernel::transform::<$type, C32>(chain!(Conjugate, Square, Neg, Conjugate)),
            Kernel::in_place::<$type>(chain!(Neg)),
            Kernel::in_place::<$type>(chain!(Affine { scale: 0.7, shift: 3.0 })),
            Kernel::reduce_axes::<$type, $type>(chain!(=> Sum)),
        ]);
        type Accumulator = <$type as Element>::Accumulator;
        $all.extend(Kernel::reductions::<$type, Accumulator>(chain!(=> Sum)));
        $all.extend(Kernel::reductions::<$type, Accumulator>(chain!(=> Product)));
        $all.extend(Kernel::reductions::<$type, _>(chain!(=> Mean)));
        $all.extend(Kernel::reductions::<$type, _>(chain!(Square => Sum)));
        $all.extend(Kernel::reductions::<$type, _>(chain!(Abs => Max)));
    };
}

pub fn kernels<D: Device>() -> Vec<Kernel<D>> {
    let mut all = Vec::new();
    for_types!(T in reals {
        for_types!(U in reals { all.push(Kernel::transform::<T, U>(chain!(Identity))); });
        common!(all, T, T, f64);
        all.extend([
            Kernel::transform::<T, f32>(chain!(Sqrt)),
            Kernel::transform::<T, T>(chain!(Round)),
            Kernel::transform::<T, T>(chain!(Clamp { min: -2.3, max: 100.7 })),
            Kernel::transform::<T, i8>(chain!(
                Affine { scale: 0.37, shift: 0.0 },
                Round,
                Clamp { min: -127.0, max: 127.0 }
            )),
            Kernel::reduce_axes::<T, i32>(chain!(Neg => ArgMax)),
        ]);
        all.extend(Kernel::reductions::<T, T>(chain!(=> Max)));
        all.extend(Kernel::reductions::<T, T>(chain!(=> Min)));
        all.extend(Kernel::reductions::<T, u64>(chain!(=> ArgMax)));
        all.extend(Kernel::reductions::<T, u64>(chain!(=> ArgMin)));
    });
    {
        common!(all, C32, f32, C64);
    }
    {
        common!(all, C64, f64, C64);
    }
    for_types!(T in [C32 C64] {
        all.push(Kernel::in_place::<T>(chain!(Conjugate)));
        all.extend(Kernel::reductions::<T, _>(chain!(NormSqr => Sum)));
        all.extend(Kernel::reductions::<T, u64>(chain!(NormSqr => ArgMax)));
    });
    for_types!(T in [u8 i32 bf16 f32] {
        all.extend([
            Kernel::transform::<T, f16>(chain!(Affine { scale: 1.0 / 255.0, shift: -0.5 })),
            Kernel::transform::<T, i32>(chain!(Abs)),
            Kernel::transform::<T, f64>(chain!(Sqrt)),
            Kernel::reduce_axes::<T, f16>(chain!(=> Min)),
            Kernel::reduce_axes::<T, f32>(chain!(Affine { scale: 2.0, shift: 1.0 } => Mean)),
        ]);
    });
    all
}
