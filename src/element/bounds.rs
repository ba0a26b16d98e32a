//! Bounds that word their own errors, and that the compiler does not suggest.

/// Nothing has it, and as it has no parameter, the compiler knows that no other crate's type could.
pub trait Never {}

/// Declares a trait of the listed types, which no other crate can name. Its error has the type as `{T}`.
///
/// The compiler suggests a missing bound only if some type could have it. So every other type fails on the second
/// trait, which nothing has. Generic code gets the first from a public trait that implies it.
macro_rules! private_bound {
    ($(#[$doc:meta])* $name:ident for [$($type:ty),*], or else $refusal:ident($($words:tt)*)) => {
        $(#[$doc])*
        pub trait $name {}

        $(
            #[diagnostic::do_not_recommend]
            impl $name for $type {}
        )*

        impl<T> $name for T where (): $refusal<T> {}

        #[diagnostic::on_unimplemented($($words)*)]
        pub trait $refusal<T> {}
    };
}
pub(crate) use private_bound;
