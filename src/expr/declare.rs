//! Macros that make a type part of an expression.

/// Makes a type a `Term` with no operands, given its generic parameters in brackets and its tree.
macro_rules! leaf {
    ([$($generics:tt)*] $type:ty $(where [$($bounds:tt)*])? = $node:expr) => {
        $crate::expr::declare::leaf! {
            [$($generics)*] $type $(where [$($bounds)*])? = $node,
            within Shape: Self, at K: $crate::expr::outcome::Opaque, is a number: typenum::B0
        }
    };
    (
        [$($generics:tt)*] $type:ty $(where [$($bounds:tt)*])? = $node:expr,
        within $shape:ident: $within:ty, at $k:ident: $outcome:ty, is a number: $is_number:ty
    ) => {
        impl<$($generics)*> $crate::expr::tree::Term for $type $(where $($bounds)*)? {
            const ROLE: $crate::expr::tree::Role = $crate::expr::tree::Role::Leaf($node);
            type Left = $crate::expr::tree::End;
            type Right = $crate::expr::tree::End;
            type Divisor = $crate::expr::tree::End;
            type ByZero = ();
            type IsNumber = $is_number;
            type MayVanish<Left: $crate::expr::tree::Tree, Right: $crate::expr::tree::Tree> = typenum::B1;
            type Within<
                Left: $crate::expr::tree::Tree,
                Right: $crate::expr::tree::Tree,
                $shape: $crate::expr::coordinate::Scope,
            > = $within;
            type At<
                Left: $crate::expr::tree::Tree,
                Right: $crate::expr::tree::Tree,
                $k: $crate::expr::outcome::Outcome,
            > = $outcome;
        }
    };
}
pub(crate) use leaf;

/// Makes a type a `Subexpr`. With bounds, an error would blame this type and not what fails them.
macro_rules! subexpr {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> $crate::expr::tree::Sealed for $type {}
        impl<$($generics)*> $crate::Subexpr for $type {}
    };
}
pub(crate) use subexpr;

/// Gives a struct of one `PhantomData` `Subexpr` and the traits of a plain value, whatever its parameters are.
macro_rules! marker_traits {
    ($name:ident<$($parameter:ident),*>) => {
        $crate::expr::declare::subexpr!([$($parameter),*] $name<$($parameter),*>);

        impl<$($parameter),*> Clone for $name<$($parameter),*> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($parameter),*> Copy for $name<$($parameter),*> {}

        impl<$($parameter),*> Default for $name<$($parameter),*> {
            fn default() -> Self {
                Self(core::marker::PhantomData)
            }
        }

        impl<$($parameter),*> PartialEq for $name<$($parameter),*> {
            fn eq(&self, _: &Self) -> bool {
                true
            }
        }

        impl<$($parameter),*> Eq for $name<$($parameter),*> {}

        impl<$($parameter),*> core::hash::Hash for $name<$($parameter),*> {
            fn hash<H: core::hash::Hasher>(&self, _: &mut H) {}
        }

        impl<$($parameter),*> core::fmt::Debug for $name<$($parameter),*>
        where
            Self: $crate::expr::tree::Tree,
        {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::Display::fmt(<Self as $crate::expr::tree::Tree>::NODE, f)
            }
        }
    };
}
pub(crate) use marker_traits;

/// Makes a struct of one `PhantomData` an `Expr`, given its bounds in brackets and its tree.
macro_rules! opaque_expr {
    ($name:ident<$($parameter:ident),*> where [$($bounds:tt)*] = $node:expr) => {
        $crate::expr::declare::marker_traits!($name<$($parameter),*>);
        $crate::expr::declare::leaf!([$($parameter),*] $name<$($parameter),*> where [$($bounds)*] = $node);
    };
}
pub(crate) use opaque_expr;
