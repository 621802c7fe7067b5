//! Custom losses: derivatives, adapters, multi-start and the property checks.

mod adapters;
#[cfg(feature = "autodiff")]
mod autodiff;
#[cfg(feature = "testing")]
mod catalogue;
#[cfg(feature = "testing")]
mod check_convex;
#[cfg(feature = "testing")]
mod check_gradient;
#[cfg(feature = "testing")]
mod check_lipschitz;
#[cfg(feature = "testing")]
mod check_runs;
mod curvature;
mod finite_diff;
mod multi_start;
#[cfg(feature = "testing")]
mod strategies;

use downhill::Differentiable;

/// One type for a table of losses, so that the loop is compiled once.
type Loss<'a, P> = &'a dyn Differentiable<Point = P>;

fn gradient_at<F: Differentiable + ?Sized>(f: &F, x: &F::Point) -> F::Point {
    let mut gradient = x.clone();
    f.gradient(x, &mut gradient);
    gradient
}

fn rosenbrock(x: f64, y: f64) -> f64 {
    100.0 * (y - x * x).powi(2) + (1.0 - x).powi(2)
}
