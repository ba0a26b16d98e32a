//! Judges the results of a kernel, yours or ours, against a reference function.
//!
//! A [`Case`] states what a kernel computes and how closely. Run the kernel however you like, and
//! hand its inputs and results to [`Case::check`].
//!
//! ```
//! use tilex::conformance::Case;
//!
//! // The reference is more precise than the result.
//! let case = Case::new("reciprocal<f32>", |x: f32| 1.0 / f64::from(x)).with_ulp_limit(1.0);
//! assert_eq!(case.kernel_name(), "reciprocal_f32");
//!
//! let inputs = [1.0, 3.0, 7.0];
//! let report = case.check(&inputs, &inputs.map(|x| 1.0 / x))?;
//! assert!(report.worst_ulps.abs() <= 0.5);
//!
//! let failure = case.check(&inputs, &[1.0_f32, 0.3333, 1.0 / 7.0]).unwrap_err();
//! assert!(failure.to_string().contains("index 1: input 3.0"));
//! # Ok::<(), tilex::conformance::Failure>(())
//! ```
//!
//! # The rules
//! Scalars, complex numbers and fragments are compared lane by lane.
//!
//! 1. A result equal to the reference, rounded to the nearest value of the result's type, passes.
//!    So does a NaN against a NaN. The floats of one byte round as their conversions do: they saturate,
//!    and `e8m0` rounds a magnitude up.
//! 2. Any other result fails if it or the reference is a NaN or an infinity.
//! 3. The rest must meet the [`Tolerance`] and, where it applies, the limit on [`ulp_error`].

mod case;
mod lane;
mod outcome;
mod ulp;

pub use self::case::{Case, Tolerance};
pub use self::lane::{Lanes, Scalar};
pub use self::outcome::{Failure, Mismatch, Report};
pub use self::ulp::ulp_error;
