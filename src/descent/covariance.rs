//! The covariance of a fit that had bounds.

use super::settings::GradientDescent;
use crate::derivative::covariance_within;
use crate::error::{Result, require};
use crate::objective::Differentiable;
use crate::parameters::Parameters;
use nalgebra::DMatrix;
use num_traits::Float;

impl<D, S, B, R> GradientDescent<D, S, B, R> {
    /// [`covariance`](crate::derivative::covariance()), under this optimizer's [bounds](Self::bounds).
    ///
    /// A parameter that lies on a bound is held there: its row and column are zero, and the other errors are those
    /// with it fixed. No call leaves the bounds. An [L1 penalty](Self::l1) is refused, since it biases the estimates.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// let f = finite_diff(|&[a, b]: &[f64; 2]| ((a + b - 1.0).powi(2) + (b + 2.0).powi(2)) / 2.0);
    /// let optimizer = GradientDescent::quasi_newton().bounds(0.0, f64::INFINITY);
    /// let fit = optimizer.minimize(&f, [1.0, 1.0])?;
    /// let covariance = optimizer.covariance(&f, &fit.x)?;
    /// assert!((covariance[(0, 0)] - 1.0).abs() < 1e-6 && covariance[(1, 1)] == 0.0);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn covariance<F: Differentiable + ?Sized>(&self, objective: &F, x: &F::Point) -> Result<DMatrix<f64>> {
        require!(self.penalty.l1.is_none(), "estimates under an L1 penalty have no covariance; fit again without it");
        x.check_layout()?;
        let mut inside = x.clone();
        let region = self.penalty.start(&mut inside)?;
        // NaN gets an error of its own later.
        let outside = x.entries().iter().zip(inside.entries()).position(|(x, inside)| x != inside && !x.is_nan());
        require!(outside.is_none(), "entry {} of x is outside its bounds", outside.unwrap_or(0));
        covariance_within(objective, x, region.as_ref().map(|region| region.bounds()))
    }
}
