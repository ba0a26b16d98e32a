//! The layout algebra: each operation against its law, against brute force and against pycute.

mod calculator;
mod complement;
mod compose;
mod extremes;
mod inverse;
mod model;
mod text;
mod tiling;
