//! Objectives of few types, since each type compiles the loop again.

use downhill::prelude::*;

/// x²/2. A fixed step of ½ halves x.
pub fn parabola() -> impl Differentiable<Point = f64> {
    from_fn(|x: &f64, gradient: &mut f64| {
        *gradient = *x;
        x * x / 2.0
    })
}

pub fn halving(steps: usize) -> GradientDescent<Steepest, Fixed, FullBatch, MaxIterations> {
    GradientDescent::new().step(Fixed(0.5)).stop(MaxIterations(steps))
}

/// Σ (xᵢ - 2)² + 25(xᵢ₊₁ - xᵢ²)², in any number of variables. With two, its minimum is 0 at (2, 4).
pub fn valley() -> impl Differentiable<Point = Vec<f64>> {
    from_fn(|x: &Vec<f64>, gradient: &mut Vec<f64>| {
        gradient.fill(0.0);
        let mut value = 0.0;
        for i in 0..x.len() - 1 {
            let bend = x[i + 1] - x[i] * x[i];
            gradient[i] += 2.0 * (x[i] - 2.0) - 100.0 * x[i] * bend;
            gradient[i + 1] += 50.0 * bend;
            value += (x[i] - 2.0).powi(2) + 25.0 * bend * bend;
        }
        value
    })
}

/// The mean squared error of an intercept and a slope, on `rows` noisy samples.
pub fn line(rows: usize) -> impl FiniteSum<Point = Vec<f64>> {
    from_samples(rows, |w: &Vec<f64>, row, gradient: &mut Vec<f64>| {
        let x = row as f64 / 10.0;
        let residual = w[0] + w[1] * x - (1.0 + 2.0 * x + (7.0 * x).sin());
        gradient.copy_from_slice(&[2.0 * residual, 2.0 * residual * x]);
        residual * residual
    })
}

#[track_caller]
pub fn assert_refused<T>(result: downhill::Result<T>, words: &str) {
    let error = result.err().expect("an error");
    assert!(error.to_string().contains(words), "`{words}` is not in `{error}`");
}
