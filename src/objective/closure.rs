//! Objectives from closures that give their own gradient.

use super::{Differentiable, Objective};
use crate::parameters::{Parameters, zeros_like};
use core::{fmt, marker::PhantomData};

/// An objective from a closure that writes the gradient and returns the value.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = from_fn(|x: &f64, gradient: &mut f64| {
///     *gradient = 2.0 * (x - 3.0);
///     (x - 3.0).powi(2)
/// });
/// assert!((minimize(&f, 0.0)?.x - 3.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn from_fn<P: Parameters, C: Fn(&P, &mut P) -> P::Scalar>(closure: C) -> FromFn<P, C> {
    FromFn { closure, point: PhantomData }
}

/// The objective that [`from_fn`] returns.
#[derive(Clone, Copy)]
pub struct FromFn<P, C> {
    closure: C,
    point: PhantomData<fn(&P)>,
}

impl<P, C> fmt::Debug for FromFn<P, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromFn").finish_non_exhaustive()
    }
}

impl<P: Parameters, C: Fn(&P, &mut P) -> P::Scalar> Objective for FromFn<P, C> {
    type Point = P;

    fn value(&self, x: &P) -> P::Scalar {
        (self.closure)(x, &mut zeros_like(x))
    }
}

impl<P: Parameters, C: Fn(&P, &mut P) -> P::Scalar> Differentiable for FromFn<P, C> {
    fn gradient(&self, x: &P, gradient: &mut P) {
        (self.closure)(x, gradient);
    }

    #[inline(always)]
    fn value_and_gradient(&self, x: &P, gradient: &mut P) -> P::Scalar {
        (self.closure)(x, gradient)
    }
}
