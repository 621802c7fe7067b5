//! The powers of the machine's ε that set steps and tolerances, for [`precision`](super::noise::precision).
//!
//! For the derivative of order d, a difference with a truncation error of hᵖ has a rounding error of ε/hᵈ. The two are
//! equal at h = ε^(1/(p + d)), in units of the variable. These are first guesses: the values seen then correct them.

/// The step for a slope from one value: p = 1.
pub(crate) const ONE_SIDED_STEP: f64 = 1.0 / 2.0;
/// From a value on each side: p = 2.
pub(crate) const CENTRAL_STEP: f64 = 1.0 / 3.0;
/// For a slope that a third value tests: p = 3.
pub(crate) const TESTED_STEP: f64 = 1.0 / 4.0;
/// For a second derivative, between that of two values and that of four.
pub(crate) const CURVATURE_STEP: f64 = 1.0 / 5.0;
/// A one-sided step, as a share of a central one.
pub(crate) const ONE_SIDED_SHARE: f64 = ONE_SIDED_STEP - CENTRAL_STEP;

/// A relative error that leaves half of the digits.
pub(crate) const HALF_DIGITS: f64 = 1.0 / 2.0;
/// One that leaves three quarters, as a slope at the [`TESTED_STEP`] has.
pub(crate) const MOST_DIGITS: f64 = 1.0 - TESTED_STEP;
