//! The errors of a run that has started, in words.

use super::line::Site;
use crate::error::{Error, fault};
use crate::parameters::{Parameters, first_non_finite};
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
