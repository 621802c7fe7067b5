//! A point with its figures.

use crate::direction::Secant;
use crate::parameters::{Parameters, exchange};

/// A point, and the value and gradient of what is minimized there. The value includes the penalty; the gradient does not.
#[derive(Clone)]
pub(super) struct Iterate<P> {
    pub(super) x: P,
    pub(super) gradient: P,
    pub(super) value: f64,
    /// The norm of the gradient. Of the current iterate, under a penalty, that of the smallest subgradient.
    pub(super) norm: f64,
}

impl<P: Parameters> Iterate<P> {
    pub(super) fn unevaluated(x: P) -> Self {
        Self { gradient: x.clone(), x, value: f64::NAN, norm: f64::NAN }
    }

    #[inline]
    pub(super) fn is_finite(&self) -> bool {
        // One comparison serves both: the product is NaN unless the value is finite.
        self.value * 0.0 + self.norm < f64::INFINITY
    }

    /// Takes the place of `next`, which keeps the point that this had.
    #[inline]
    pub(super) fn move_to(&mut self, next: &mut Self) {
        exchange(&mut self.x, &mut next.x);
        exchange(&mut self.gradient, &mut next.gradient);
        (self.value, self.norm) = (next.value, next.norm);
    }

    #[inline]
    pub(super) fn secant<'a>(&'a self, to: &'a Self) -> Secant<'a, P> {
        Secant::new(&self.x, &to.x, &self.gradient, &to.gradient)
    }
}
