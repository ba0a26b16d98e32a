//! The layout algebra, against its laws, brute force and pycute; and the pictures of layouts.

mod calculator;
mod complement;
mod compose;
mod extremes;
mod inverse;
mod lift;
mod model;
mod picture;
mod text;
mod tiling;
