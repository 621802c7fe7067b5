//! The errors of a run that has started, in words.

use crate::error::{Error, fault};
use crate::parameters::first_non_finite;
use alloc::{format, string::String, vec::Vec};

#[cold]
pub(super) fn infinite_value(maximizing: bool) -> Error {
    let (limit, optimum) = if maximizing { ("+∞", "maximum") } else { ("-∞", "minimum") };
    fault!(Unbounded, "the value reached {limit}, so there is no {optimum}; check its sign, or add bounds or a penalty")
}

#[cold]
pub(super) fn runaway_point() -> Error {
    fault!(
        Unbounded,
        "the value kept improving until the arithmetic gave out; check its sign, or add bounds or a penalty"
    )
}

#[cold]
pub(super) fn diverged(start: f64, last: f64, step: f64) -> Error {
    fault!(
        Diverged,
        "the value went from {start:.3e} to {last:.3e} with a step of {step:.3e}; \
         use a smaller step or a line search, or scale the variables"
    )
}

/// For a run that may not be overruled, at a point that it cannot leave.
#[cold]
pub(super) fn stationary_point(maximizing: bool) -> Error {
    let (wanted, opposite) = if maximizing { ("maximum", "minimum") } else { ("minimum", "maximum") };
    fault!(
        NotConverged,
        "the steps have stopped at a saddle, a {opposite} or a plateau, which is no {wanted}; \
         start elsewhere, or use a line search on the full batch, which leaves such points"
    )
}

/// A point that is not finite, where no search can step around it.
pub(super) struct NonFinitePoint {
    pub(super) x: Vec<f64>,
    pub(super) value: f64,
    pub(super) gradient: Vec<f64>,
    /// The direction that led there, if one did.
    pub(super) direction: Vec<f64>,
    /// Whether that step lost all digits of the point before.
    pub(super) has_leapt: bool,
    /// Converts to the caller's sign.
    pub(super) sign: f64,
    /// NaN if this is the start.
    pub(super) start_value: f64,
    pub(super) step: usize,
    pub(super) step_size: f64,
    pub(super) was_falling: bool,
    pub(super) was_growing: bool,
}

impl NonFinitePoint {
    fn describe(&self) -> String {
        if let Some((i, entry)) = first_non_finite(&self.x) {
            format!("entry {i} of x is {entry}")
        } else if !self.value.is_finite() {
            format!("the value is {}", self.sign * self.value)
        } else if let Some((i, entry)) = first_non_finite(&self.gradient) {
            format!("entry {i} of the gradient is {entry} (the gradient must write every entry; zero it before `+=`)")
        } else {
            "the norm of the gradient overflows".into()
        }
    }

    #[cold]
    pub(super) fn explain(&self) -> Error {
        let Self { value, sign, step, .. } = *self;
        let (what, has_overflowed) = (self.describe(), first_non_finite(&self.x).is_some());
        if let Some((i, entry)) = first_non_finite(&self.direction).filter(|_| !self.was_growing) {
            fault!(
                NonFinite,
                "entry {i} of the direction is {entry}; clip the gradient, rescale the objective, or use `f64`"
            )
        } else if value == f64::NEG_INFINITY && !has_overflowed {
            infinite_value(sign < 0.0)
        } else if self.start_value.is_nan() {
            fault!(NonFinite, "at the start, {what}; check the objective, or start inside its domain")
        } else if has_overflowed && self.was_falling {
            runaway_point()
        } else if has_overflowed || (value == f64::INFINITY && self.has_leapt) || self.was_growing {
            diverged(sign * self.start_value, sign * f64::INFINITY, self.step_size)
        } else {
            fault!(
                NonFinite,
                "at step {step}, {what}; use a smaller step or a line search, or set `bounds` to the objective's domain"
            )
        }
    }
}
