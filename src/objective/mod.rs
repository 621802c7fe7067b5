//! What is optimized: the traits, and ways to implement them from closures.

mod closure;
mod context;
pub(crate) mod differences;
mod fallible;
pub(crate) mod jacobian;
mod linearization;
mod pointer;
#[cfg(feature = "autodiff")]
mod residual_autodiff;
mod residual_covariance;
mod residual_fn;
mod residuals;
mod samples;

pub(crate) use closure::closure_type;
pub use closure::{FromFn, ValueFn, from_fn, from_fn_mut};
pub use context::{Context, Hints};
pub(crate) use differences::Differences;
pub use fallible::{TryFromFn, TryValueFn, try_from_fn};
pub(crate) use fallible::{differentiate_by_trying, or_nan};
pub(crate) use linearization::Detail;
pub use linearization::Linearization;
#[cfg(feature = "autodiff")]
pub use residual_autodiff::{AutodiffResiduals, AutodiffRows, autodiff_residual_rows, autodiff_residuals};
#[cfg(feature = "std")]
pub(crate) use residual_covariance::{Covariance, Information, require_freedom};
#[cfg(feature = "std")]
pub(crate) use residual_fn::linearize_by_trying;
pub use residual_fn::{JacobianFn, ResidualFn, RowFn, from_residual_rows, from_residuals};
pub use residuals::{Residuals, SumOfSquares};
pub use samples::{FromSamples, from_samples, from_sparse_samples};

use crate::error::{Interrupt, Result};
use crate::parameters::Parameters;

/// The scalar of the objective `F`: `f32` or `f64`.
pub type Value<F> = <<F as Objective>::Point as Parameters>::Scalar;

/// A function from a point to a number. Implement [`value`](Self::value); the rest is provided.
///
/// Outside its domain an objective may return NaN or +∞: a line search then takes a shorter step.
///
/// ```
/// use downhill::prelude::*;
///
/// struct Bowl;
/// impl Objective for Bowl {
///     type Point = [f64; 2];
///     fn value(&self, &[x, y]: &[f64; 2]) -> f64 { (x - 3.0).powi(2) + 10.0 * y * y }
/// }
/// impl Differentiable for Bowl {
///     fn gradient(&self, &[x, y]: &[f64; 2], gradient: &mut [f64; 2]) {
///         *gradient = [2.0 * (x - 3.0), 20.0 * y];
///     }
/// }
/// assert!((minimize(&Bowl, [0.0, 1.0])?.x[0] - 3.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an objective",
    note = "implement `Objective`, or wrap a closure in `from_fn` or `finite_diff`"
)]
pub trait Objective {
    /// The type of the argument, and of the gradient.
    type Point: Parameters;

    /// The value at `x`.
    fn value(&self, x: &Self::Point) -> Value<Self>;

    /// Refuses a start that [`value`](Self::value) cannot take, such as one of the wrong length.
    fn check_start(&self, _x: &Self::Point) -> Result<()> {
        Ok(())
    }

    /// What a run calls for the value alone. An override must [`spend`](Context::spend) each call of the loss.
    #[inline(always)]
    fn try_value(&self, x: &Self::Point, context: &mut Context<'_, Value<Self>>) -> Result<Value<Self>, Interrupt> {
        context.spend(1)?;
        Ok(self.value(x))
    }

    /// Facts that let a run spend less, or judge better.
    #[inline(always)]
    fn hints(&self) -> Hints {
        Hints::default()
    }

    /// Called once as a run ends, with the reason; returns the reason to report.
    /// An objective that several processes share uses it to end them all alike.
    #[inline(always)]
    fn conclude(&self, reason: Interrupt) -> Interrupt {
        reason
    }
}

/// An objective with a gradient. Implement [`gradient`](Self::gradient); see [`Objective`] for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no gradient",
    note = "implement `Differentiable`, or wrap a closure in `from_fn` (with a gradient) or `finite_diff` (without)"
)]
pub trait Differentiable: Objective {
    /// Writes ∇f(`x`) into every entry of `gradient`, which does not arrive zeroed.
    fn gradient(&self, x: &Self::Point, gradient: &mut Self::Point);

    /// Both at once. Override it where they share work.
    #[inline(always)]
    fn value_and_gradient(&self, x: &Self::Point, gradient: &mut Self::Point) -> Value<Self> {
        self.gradient(x, gradient);
        self.value(x)
    }

    /// What a run calls for both. An override must [`spend`](Context::spend) each call of the loss.
    #[inline(always)]
    fn try_value_and_gradient(
        &self,
        x: &Self::Point,
        gradient: &mut Self::Point,
        context: &mut Context<'_, Value<Self>>,
    ) -> Result<Value<Self>, Interrupt> {
        context.spend(1)?;
        Ok(self.value_and_gradient(x, gradient))
    }

    /// Whether [`try_value_and_gradient`](Self::try_value_and_gradient) is that of a [`SumOfSquares`], which leaves the
    /// factor of its Jacobian in the context. A wrapper that changes neither the point nor the value may pass this on.
    #[inline(always)]
    fn is_sum_of_squares(&self) -> bool {
        false
    }
}

/// An objective that is a mean over samples, f(x) = (1/n) Σᵢ fᵢ(x), so that mini-batches can estimate it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sum over samples, so it cannot be split into mini-batches",
    note = "implement `FiniteSum`, build the loss with `from_samples`, or leave out `.batch(..)`"
)]
pub trait FiniteSum: Differentiable {
    /// The number of samples, n.
    fn samples(&self) -> usize;

    /// Returns the mean value of the samples in `batch`, which is never empty, and writes their mean gradient.
    fn batch_value_and_gradient(&self, x: &Self::Point, batch: &[usize], gradient: &mut Self::Point) -> Value<Self>;

    /// What a run calls for a batch. An override must [`spend`](Context::spend) one evaluation.
    #[inline(always)]
    fn try_batch_value_and_gradient(
        &self,
        x: &Self::Point,
        batch: &[usize],
        gradient: &mut Self::Point,
        context: &mut Context<'_, Value<Self>>,
    ) -> Result<Value<Self>, Interrupt> {
        context.spend(1)?;
        Ok(self.batch_value_and_gradient(x, batch, gradient))
    }

    /// For a weighted mean, the mean of the samples' weights. Shards of one sum count by it.
    fn mean_weight(&self) -> f64 {
        1.0
    }

    /// Announces samples that will be needed soon, so that their memory can be fetched early.
    /// Each call names the next few of the order, and no sample is announced twice in an epoch.
    #[inline(always)]
    fn prefetch(&self, _samples: &[usize]) {}
}

/// An objective whose second derivative along a line is constant, so that the best step has a formula.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot give the exact step",
    note = "implement `Quadratic`, or use a line search such as `Wolfe::default()`"
)]
pub trait Quadratic: Differentiable {
    /// dᵀHd, for the Hessian H and the `direction` d.
    fn curvature(&self, direction: &Self::Point) -> f64;
}
