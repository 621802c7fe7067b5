//! Sums of squared residuals, their method, and curve fits.

#[path = "../core/draws.rs"]
mod draws;
#[cfg(feature = "autodiff")]
mod endings;
#[cfg(feature = "autodiff")]
mod fits;
mod method;
mod objectives;
#[cfg(feature = "autodiff")]
mod uncertainty;

use downhill::prelude::*;

/// One type for all objectives, so that the loop is compiled once.
type Squares<'a> = &'a dyn Differentiable<Point = Vec<f64>>;

fn solve(f: Squares<'_>, start: &[f64]) -> downhill::Result<Solution<Vec<f64>>> {
    GradientDescent::least_squares().minimize(f, start.to_vec())
}

/// `count` numbers from `first` on, a `step` apart.
fn grid(first: f64, step: f64, count: u32) -> Vec<f64> {
    (0..count).map(|i| first + step * f64::from(i)).collect()
}

/// Times, and a decay with ripples that stand in for noise.
fn decay() -> (Vec<f64>, Vec<f64>) {
    grid(0.0, 1.0, 20).into_iter().map(|t| (t, 3.0 * (-t / 5.0).exp() + 0.05 * (7.0 * t).sin())).unzip()
}

/// SciPy 1.17's `curve_fit` of a·exp(-t/τ) to [`decay`], with an exact Jacobian and tolerances of 1e-15.
const DECAY: [f64; 2] = [3.0297873209, 4.960972753073];
const DECAY_ERRORS: [f64; 2] = [0.026345959951, 0.067761270243];

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= tolerance * expected.abs();
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_close), "{found:?} is not {expected:?}");
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: downhill::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
