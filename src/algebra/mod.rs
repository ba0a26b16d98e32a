//! The algebra module.
