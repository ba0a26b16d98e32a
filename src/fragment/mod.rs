//! The fragment module.
