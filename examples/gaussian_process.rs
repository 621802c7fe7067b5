//! Tunes a Gaussian process by its marginal likelihood, differentiating through a Cholesky factorization.
//!
//! `cargo run --example gaussian_process --features autodiff`

use downhill::nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use downhill::prelude::*;

/// A squared-exponential kernel with white noise.
struct Kernel<T> {
    length: T,
    signal: T,
    noise: T,
}

impl<T: Real> Kernel<T> {
    /// The point holds logarithms, which keeps the three positive.
    fn from_logs(logs: &[T]) -> Self {
        Self { length: logs[0].exp(), signal: logs[1].exp(), noise: logs[2].exp() }
    }

    fn covariance(&self, distance: f64) -> T {
        self.signal.powi(2) * (self.length.powi(-2) * (-0.5 * distance * distance)).exp()
    }

    fn factor(&self, times: &[f64]) -> Option<Cholesky<T, Dyn>> {
        let n = times.len();
        let noise = DMatrix::from_diagonal_element(n, n, self.noise.powi(2));
        (DMatrix::from_fn(n, n, |i, j| self.covariance(times[i] - times[j])) + noise).cholesky()
    }
}

/// ½ yᵀK⁻¹y + ½ ln det K + (n/2) ln 2π. It is infinite where K is not positive definite, and the run then steps back.
fn negative_log_likelihood<T: Real>(logs: &[T], times: &[f64], readings: &DVector<f64>) -> T {
    Kernel::from_logs(logs).factor(times).map_or(T::from(f64::INFINITY), |factor| {
        let y = readings.map(T::from);
        (y.dot(&factor.solve(&y)) + factor.ln_determinant() + T::two_pi().ln() * times.len() as f64) / 2.0
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A sine, with errors whose standard deviation is about 0.1.
    let times: Vec<f64> = (0..40).map(|k| 0.25 * f64::from(k)).collect();
    let readings = DVector::from_fn(times.len(), |k, _| times[k].sin() + 0.14 * (k as f64).powi(2).sin());

    let fit = minimize(&autodiff(|logs| negative_log_likelihood(logs, &times, &readings)), [0.0; 3])?;
    let kernel = Kernel::from_logs(&fit.x);
    println!("length {:.3}, signal {:.3}, noise {:.3}", kernel.length, kernel.signal, kernel.noise);
    println!("log marginal likelihood {:.6}, after {} evaluations", -fit.value, fit.evaluations);

    let weights = kernel.factor(&times).ok_or("the covariance is singular")?.solve(&readings);
    for at in [1.1_f64, 4.6, 8.3] {
        let mean: f64 = times.iter().zip(&weights).map(|(time, weight)| weight * kernel.covariance(at - time)).sum();
        println!("at {at}: predicted {mean:6.3}, true {:6.3}", at.sin());
    }
    Ok(())
}
