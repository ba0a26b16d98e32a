//! Order from data: scans, filters and selections.

mod plain;
mod terms;

mod element_types;
mod filters;
mod lengths;
mod plans;
mod programs;
mod properties;
mod refusals;
mod running_sums;
mod scan_rules;
mod selection_rules;
