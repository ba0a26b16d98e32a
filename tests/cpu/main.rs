//! What is particular to the CPU back end, to the checks of a call, and to fragments.

#[cfg(feature = "std")]
mod blocks;
#[cfg(feature = "std")]
mod calls;
#[cfg(feature = "std")]
mod chains;
#[cfg(feature = "std")]
mod common;
#[cfg(feature = "std")]
mod definitions;
#[cfg(feature = "std")]
mod filters;
mod fragments;
#[cfg(feature = "std")]
mod gathers;
#[cfg(feature = "std")]
mod heap;
#[cfg(feature = "std")]
mod integers;
#[cfg(feature = "std")]
mod order;
#[cfg(feature = "std")]
mod plans;
#[cfg(feature = "std")]
mod products;
#[cfg(feature = "std")]
mod ragged;
#[cfg(feature = "std")]
mod repeatable;
#[cfg(feature = "std")]
mod reuse;
#[cfg(feature = "std")]
mod scatters;
#[cfg(feature = "std")]
mod sorts;
#[cfg(feature = "std")]
mod threads;
