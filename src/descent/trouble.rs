//! The errors of a run that has started, in words.

use super::line::Site;
use crate::error::{Error, fault};
use crate::kernel::vector;
use crate::parameters::{Parameters, Scalar, first_non_finite};
use alloc::{format, string::String};

#[cold]
pub(super) fn infinite_value(maximizing: bool) -> Error {
    let (limit, optimum) = if maximizing { ("+∞", "maximum") } else { ("-∞", "minimum") };
    fault!(Unbounded, "the value reached {limit}, so there is no {optimum}; check its sign, or add bounds or a penalty")
}

#[cold]
pub(super) fn runaway_point() -> Error {
    fault!(Unbounded, "x overflowed while the value kept improving; check its sign, or add bounds or a penalty")
}

#[cold]
pub(super) fn diverged(start: f64, last: f64, step: f64) -> Error {
    fault!(
        Diverged,
        "the value went from {start:.3e} to {last:.3e} with a step of {step:.3e}; \
         use a smaller step or a line search, or scale the variables"
    )
}

/// Names what is not finite at `site`, whose value is `value` in the caller's sign.
#[cold]
pub(super) fn describe<P: Parameters>(site: &Site<P>, value: f64) -> String {
    if let Some((i, entry)) = first_non_finite(site.x.entries()) {
        format!("entry {i} of x is {entry}")
    } else if !value.is_finite() {
        format!("the value is {value}")
    } else if let Some((i, entry)) = first_non_finite(site.gradient.entries()) {
        format!("entry {i} of the gradient is {entry} (the gradient must write every entry; zero it before `+=`)")
    } else {
        "the norm of the gradient overflows".into()
    }
}

/// A point that is not finite, where no search can step around it.
pub(super) struct Accident<P> {
    pub(super) site: Site<P>,
    pub(super) before: P,
    pub(super) maximizing: bool,
    /// NaN if this is the start.
    pub(super) start_value: f64,
    pub(super) step: usize,
    pub(super) step_size: f64,
    pub(super) was_falling: bool,
    pub(super) was_growing: bool,
}

impl<P: Parameters> Accident<P> {
    /// For a step along `direction`, which may itself be the cause.
    #[cold]
    pub(super) fn explain_step(self, direction: P) -> Error {
        match first_non_finite(direction.entries()).filter(|_| !self.was_growing) {
            Some((i, entry)) => fault!(
                NonFinite,
                "entry {i} of the direction is {entry}; clip the gradient, rescale the objective, or use `f64`"
            ),
            None => self.explain(),
        }
    }

    #[cold]
    pub(super) fn explain(self) -> Error {
        let Self { site, step, .. } = &self;
        let sign = if self.maximizing { -1.0 } else { 1.0 };
        let (what, has_overflowed) = (describe(site, sign * site.value), first_non_finite(site.x.entries()).is_some());
        let [after, before] = [&site.x, &self.before].map(|x| vector::largest(x.entries()));
        let has_leapt = site.value == f64::INFINITY && after * P::Scalar::PRECISION > before.max(1.0);
        if site.value == f64::NEG_INFINITY && !has_overflowed {
            infinite_value(self.maximizing)
        } else if self.start_value.is_nan() {
            fault!(NonFinite, "at the start, {what}; check the objective, or start inside its domain")
        } else if has_overflowed && self.was_falling {
            runaway_point()
        } else if has_overflowed || has_leapt || self.was_growing {
            diverged(sign * self.start_value, sign * f64::INFINITY, self.step_size)
        } else {
            fault!(
                NonFinite,
                "at step {step}, {what}; use a smaller step or a line search, or set `bounds` to the objective's domain"
            )
        }
    }
}
