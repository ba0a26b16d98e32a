//! A table of operators and types, and a model of their rules that shares no code with the library.
//!
//! The library's test suite uses this too.

pub mod data;
pub mod formulas;
pub mod judge;
pub mod kernel;
pub mod model;
pub mod random;
pub mod table;
pub mod value;
