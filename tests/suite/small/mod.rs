//! The types of 8 and 4 bits, and the formats that are made of them.

mod formats;

mod conversions;
mod older_calls;
mod packing;
mod real_weights;
mod recipes;
