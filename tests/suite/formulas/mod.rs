//! Formulas: a model of their rules that shares no code with the library, and the tests of both.

mod bounds;
pub mod case;
pub mod kind;
mod oracle;
pub mod program;
pub mod random_case;
mod random_program;
mod record;
mod reduction_rules;
pub mod signatures;
mod step_rules;

mod cross_entropy;
mod front_door;
mod in_place;
mod judge;
mod operations;
mod positions;
mod properties;
mod refusals;
mod rules;
mod scaled_sums;
mod statistics;
mod variance_range;
