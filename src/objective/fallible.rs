//! Objectives from closures that can fail.

use super::{Context, Differentiable, Objective, closure_type};
use crate::error::{Error, Interrupt};
use crate::parameters::{Parameters, zeros_like};
use alloc::boxed::Box;
use num_traits::Float;

type Source = Box<dyn core::error::Error + Send + Sync>;

/// [`from_fn`](super::from_fn) for a loss that can fail.
///
/// Its first error ends the run as [`Error::Objective`], with the best point so far. To have the run step around a
/// point instead, return `Ok(NAN)`. Outside a run, `value` and `gradient` give NaN for an error.
///
/// ```
/// use downhill::{Error, prelude::*};
///
/// let f = try_from_fn(|x: &f64, gradient: &mut f64| {
///     if *x > 2.0 {
///         return Err("the simulation broke down");
///     }
///     *gradient = 2.0 * (x - 3.0);
///     Ok((x - 3.0).powi(2))
/// });
/// let error = minimize(&f, 1.0).unwrap_err();
/// assert_eq!(error.to_string(), "the objective failed: the simulation broke down");
/// assert!(error.best().is_some_and(|best| best.value <= 4.0));
/// ```
pub fn try_from_fn<P, C, E>(closure: C) -> TryFromFn<P, C>
where
    P: Parameters,
    C: Fn(&P, &mut P) -> Result<P::Scalar, E>,
    E: Into<Box<dyn core::error::Error + Send + Sync>>,
{
    TryFromFn::new(closure)
}

closure_type! {
    /// The objective that [`try_from_fn`] returns.
    TryFromFn
}

closure_type! {
    /// A closure that gives a value or an error, as [`try_finite_diff`](crate::derivative::try_finite_diff) holds it.
    TryValueFn
}

/// Counts one call of a loss, makes it, and wraps its error.
fn attempt<T, E: Into<Source>>(
    context: &mut Context<'_, T>,
    call: impl FnOnce() -> Result<T, E>,
) -> Result<T, Interrupt> {
    context.spend(1)?;
    Ok(call().map_err(Error::objective)?)
}

/// For callers that cannot take an error: a failed evaluation is NaN throughout.
pub(crate) fn or_nan<P: Parameters>(outcome: Result<P::Scalar, Interrupt>, gradient: &mut P) -> P::Scalar {
    outcome.unwrap_or_else(|_| {
        gradient.entries_mut().fill(Float::nan());
        Float::nan()
    })
}

/// The methods of [`Differentiable`] that cannot fail, for an objective whose work is in `try_value_and_gradient`.
macro_rules! differentiate_by_trying {
    () => {
        #[inline]
        fn gradient(&self, x: &Self::Point, gradient: &mut Self::Point) {
            self.value_and_gradient(x, gradient);
        }

        #[inline]
        fn value_and_gradient(&self, x: &Self::Point, gradient: &mut Self::Point) -> $crate::objective::Value<Self> {
            $crate::objective::or_nan(self.try_value_and_gradient(x, gradient, &mut Context::default()), gradient)
        }
    };
}
pub(crate) use differentiate_by_trying;

impl<P: Parameters, C: Fn(&P) -> Result<P::Scalar, E>, E: Into<Source>> Objective for TryValueFn<P, C> {
    type Point = P;

    fn value(&self, x: &P) -> P::Scalar {
        (self.closure)(x).unwrap_or(Float::nan())
    }

    fn try_value(&self, x: &P, context: &mut Context<'_, P::Scalar>) -> Result<P::Scalar, Interrupt> {
        attempt(context, || (self.closure)(x))
    }
}

impl<P: Parameters, C: Fn(&P, &mut P) -> Result<P::Scalar, E>, E: Into<Source>> Objective for TryFromFn<P, C> {
    type Point = P;

    fn value(&self, x: &P) -> P::Scalar {
        self.value_and_gradient(x, &mut zeros_like(x))
    }

    fn try_value(&self, x: &P, context: &mut Context<'_, P::Scalar>) -> Result<P::Scalar, Interrupt> {
        self.try_value_and_gradient(x, &mut zeros_like(x), context)
    }
}

impl<P: Parameters, C: Fn(&P, &mut P) -> Result<P::Scalar, E>, E: Into<Source>> Differentiable for TryFromFn<P, C> {
    differentiate_by_trying!();

    fn try_value_and_gradient(
        &self,
        x: &P,
        gradient: &mut P,
        context: &mut Context<'_, P::Scalar>,
    ) -> Result<P::Scalar, Interrupt> {
        attempt(context, || (self.closure)(x, gradient))
    }
}
