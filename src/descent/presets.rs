//! Named methods, as settings of the one optimizer.

use super::{GradientDescent, Solution};
use crate::batch::MiniBatch;
use crate::direction::{
    Adagrad, Adam, Bfgs, ConjugateGradient, GaussNewton, Lbfgs, Momentum, Nesterov, QuasiNewton, RmsProp, ScheduleFree,
    Steepest,
};
use crate::error::Result;
use crate::objective::Differentiable;
use crate::step::{Backtracking, BarzilaiBorwein, Fixed, FullStep, Wolfe};

/// Finds a local minimum of `objective` from `start`, by the best general method and with nothing to tune.
///
/// It runs [`GradientDescent::quasi_newton`] until `x` is a minimum, as exactly as the arithmetic allows.
///
/// ```
/// use downhill::prelude::*;
///
/// let rosenbrock = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
///     *g = [2.0 * (x - 1.0) - 400.0 * x * (y - x * x), 200.0 * (y - x * x)];
///     (x - 1.0).powi(2) + 100.0 * (y - x * x).powi(2)
/// });
/// let solution = minimize(&rosenbrock, [-1.2, 1.0])?;
/// assert!(solution.converged() && (solution.x[1] - 1.0).abs() < 1e-10);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn minimize<F: Differentiable + ?Sized>(objective: &F, start: F::Point) -> Result<Solution<F::Point>> {
    GradientDescent::quasi_newton().minimize(erased(&objective), start)
}

/// Finds a local maximum, as [`minimize`] finds a minimum.
///
/// ```
/// use downhill::prelude::*;
///
/// // The log-likelihood of 7 heads in 10 tosses.
/// let coin = from_fn(|p: &f64, g: &mut f64| {
///     *g = 7.0 / p - 3.0 / (1.0 - p);
///     7.0 * p.ln() + 3.0 * (1.0 - p).ln()
/// });
/// assert!((maximize(&coin, 0.5)?.x - 0.7).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn maximize<F: Differentiable + ?Sized>(objective: &F, start: F::Point) -> Result<Solution<F::Point>> {
    GradientDescent::quasi_newton().maximize(erased(&objective), start)
}

/// All objectives with one type of point share one compiled loop, for an indirect call in each evaluation.
fn erased<F: Differentiable>(objective: &F) -> &(dyn Differentiable<Point = F::Point> + '_) {
    objective
}

impl GradientDescent {
    /// The method of [`minimize`], to add bounds or a stopping rule to: [`QuasiNewton`] with a [`Wolfe`] search.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let f = from_fn(|x: &f64, g: &mut f64| { *g = -1.0; -x });
    /// assert_eq!(GradientDescent::quasi_newton().bounds(0.0, 0.9).minimize(&f, 0.3)?.x, 0.9);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn quasi_newton() -> GradientDescent<QuasiNewton, Wolfe> {
        Self::new().direction(QuasiNewton).step(Wolfe::default())
    }

    /// The method for a sum of squared residuals, as [`from_residuals`](crate::objective::from_residuals) builds one:
    /// damped [`GaussNewton`], with a [`FullStep`]. It refuses any other objective.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let f = from_residuals(2, |&[x, y]: &[f64; 2], r: &mut [f64]| r.copy_from_slice(&[x * y - 1.0, x - 2.0]));
    /// assert_eq!(GradientDescent::least_squares().bounds(0.0, 1.0).minimize(&f, [0.5, 0.5])?.x[0], 1.0);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    #[doc(alias("levenberg_marquardt", "leastsq", "lsqnonlin"))]
    pub fn least_squares() -> GradientDescent<GaussNewton, FullStep> {
        Self::new().direction(GaussNewton).step(FullStep)
    }

    /// [`Bfgs`] with a [`Wolfe`] search.
    pub fn bfgs() -> GradientDescent<Bfgs, Wolfe> {
        Self::quasi_newton().direction(Bfgs::default())
    }

    /// [`Lbfgs`] with memory 10 and a [`Wolfe`] search.
    pub fn lbfgs() -> GradientDescent<Lbfgs, Wolfe> {
        Self::quasi_newton().direction(Lbfgs::default())
    }

    /// [`ConjugateGradient`] with a close [`Wolfe`] search, c₂ = 0.1.
    pub fn conjugate_gradient() -> GradientDescent<ConjugateGradient, Wolfe> {
        Self::new().direction(ConjugateGradient).step(Wolfe::new(1e-4, 0.1))
    }

    /// Steepest descent with the [`BarzilaiBorwein`] step.
    pub fn barzilai_borwein() -> GradientDescent<Steepest, BarzilaiBorwein> {
        Self::new().step(BarzilaiBorwein)
    }

    /// The best general method on mini-batches, with no rate to choose in any units: [`ScheduleFree`] with the default
    /// step rule, on shuffled batches of 32. Each step evaluates its batch twice.
    ///
    /// The steps do not depend on the stopping rule, so a run can be stopped early, or resumed with a larger budget.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// // Prices of about 3,000 a square metre.
    /// let homes: Vec<(f64, f64)> = (30..530).map(f64::from).map(|area| (area, 3000.0 * area + 9000.0 * area.sin())).collect();
    /// let f = from_samples(homes.len(), |rate: &f64, i, gradient| {
    ///     let (area, price) = homes[i];
    ///     *gradient = 2.0 * (rate * area - price) * area;
    ///     (rate * area - price).powi(2)
    /// });
    /// let solution = GradientDescent::stochastic().stop(MaxEpochs(20)).minimize(&f, 0.0)?;
    /// assert!((solution.x - 3000.0).abs() < 5.0);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn stochastic() -> GradientDescent<ScheduleFree, Backtracking, MiniBatch> {
        Self::new().direction(ScheduleFree).batch(MiniBatch::new(32))
    }

    /// Stochastic gradient descent: a fixed step on single samples, shuffled.
    pub fn sgd(rate: f64) -> GradientDescent<Steepest, Fixed, MiniBatch> {
        Self::new().step(Fixed(rate)).batch(MiniBatch::new(1))
    }

    /// [`Momentum`] `beta` with a fixed step.
    pub fn momentum(rate: f64, beta: f64) -> GradientDescent<Momentum, Fixed> {
        Self::new().direction(Momentum::new(beta)).step(Fixed(rate))
    }

    /// [`Nesterov`] momentum `beta` with a fixed step.
    pub fn nesterov(rate: f64, beta: f64) -> GradientDescent<Nesterov, Fixed> {
        Self::new().direction(Nesterov::new(beta)).step(Fixed(rate))
    }

    /// [`Adagrad`] with a fixed step.
    pub fn adagrad(rate: f64) -> GradientDescent<Adagrad, Fixed> {
        Self::new().direction(Adagrad::default()).step(Fixed(rate))
    }

    /// [`RmsProp`] with a fixed step.
    pub fn rmsprop(rate: f64) -> GradientDescent<RmsProp, Fixed> {
        Self::new().direction(RmsProp::default()).step(Fixed(rate))
    }

    /// [`Adam`] with a fixed step.
    pub fn adam(rate: f64) -> GradientDescent<Adam, Fixed> {
        Self::adamw(rate, 0.0)
    }

    /// [`Adam`] with a fixed step and decoupled [weight decay](Adam::weight_decay).
    pub fn adamw(rate: f64, weight_decay: f64) -> GradientDescent<Adam, Fixed> {
        Self::new().direction(Adam::default().weight_decay(weight_decay)).step(Fixed(rate))
    }
}
