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
mod covariance;
mod curvature;
mod differenced_runs;
mod finite_diff;
mod layout;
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

/// Numbers in (0, 1), by SplitMix64.
fn uniform(mut state: u64) -> impl FnMut() -> f64 {
    move || {
        state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (state ^ (state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        (((z ^ (z >> 31)) >> 12) as f64 + 0.5) / 2f64.powi(52)
    }
}

/// Standard normal numbers, by Box and Muller's transform.
fn normal(seed: u64) -> impl FnMut() -> f64 {
    let mut random = uniform(seed);
    move || (-2.0 * random().ln()).sqrt() * (std::f64::consts::TAU * random()).cos()
}

fn rosenbrock(x: f64, y: f64) -> f64 {
    100.0 * (y - x * x).powi(2) + (1.0 - x).powi(2)
}
