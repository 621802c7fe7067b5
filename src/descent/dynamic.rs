//! Optimizers without their type parameters.

use super::{GradientDescent, Solution};
use crate::batch::Batch;
use crate::direction::Direction;
use crate::error::Result;
use crate::objective::Differentiable;
use crate::observe::Observer;
use crate::step::Step;
use crate::stop::Stop;

/// Any [`GradientDescent`] whose strategies suit the objective `F`. It is a short bound for generic code, and as
/// `Box<dyn Optimizer<F>>` it holds a method chosen at run time, mini-batch methods included.
/// [`AnyOptimizer`] serves every objective of one point type.
#[diagnostic::on_unimplemented(
    message = "this optimizer does not suit the objective `{F}`",
    note = "mini-batches need a `FiniteSum`, and the exact step a `Quadratic`"
)]
pub trait Optimizer<F: Differentiable + ?Sized> {
    /// See [`GradientDescent::minimize`].
    fn minimize(&self, objective: &F, start: F::Point) -> Result<Solution<F::Point>>;

    /// See [`GradientDescent::maximize`].
    fn maximize(&self, objective: &F, start: F::Point) -> Result<Solution<F::Point>>;

    /// See [`GradientDescent::minimize_observed`].
    fn minimize_observed(
        &self,
        objective: &F,
        start: F::Point,
        observer: &mut dyn Observer<F::Point>,
    ) -> Result<Solution<F::Point>>;
}

/// A full-batch optimizer for any objective with points of type `P`, to keep in a struct or to choose at run time.
///
/// ```
/// use downhill::prelude::*;
///
/// struct Solver {
///     method: Box<AnyOptimizer<f64>>,
/// }
///
/// let method: Box<AnyOptimizer<f64>> = match "lbfgs" {
///     "lbfgs" => Box::new(GradientDescent::lbfgs()),
///     _ => Box::new(GradientDescent::adam(0.1).stop(MaxIterations(500))),
/// };
/// let solver = Solver { method };
/// let f = from_fn(|x: &f64, g: &mut f64| { *g = 2.0 * (x - 3.0); (x - 3.0).powi(2) });
/// assert!((solver.method.minimize(&f, 0.0)?.x - 3.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
pub type AnyOptimizer<P> = dyn for<'f> Optimizer<dyn Differentiable<Point = P> + 'f> + Send + Sync;

impl<F, D, S, B, R> Optimizer<F> for GradientDescent<D, S, B, R>
where
    F: Differentiable + ?Sized,
    D: Direction<F::Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    fn minimize(&self, objective: &F, start: F::Point) -> Result<Solution<F::Point>> {
        Self::minimize(self, objective, start)
    }

    fn maximize(&self, objective: &F, start: F::Point) -> Result<Solution<F::Point>> {
        Self::maximize(self, objective, start)
    }

    fn minimize_observed(
        &self,
        objective: &F,
        start: F::Point,
        observer: &mut dyn Observer<F::Point>,
    ) -> Result<Solution<F::Point>> {
        Self::minimize_observed(self, objective, start, observer)
    }
}
