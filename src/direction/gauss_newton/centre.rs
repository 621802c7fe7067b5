//! The point from which the steps set out, with the linear model of the residuals there.

use crate::archive::Archive;
use crate::kernel::qr::Factor;
use crate::objective::Linearization;
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};
use num_traits::Float;

/// ‖r(x + d)‖² ≈ `value` + 2`gradient`ᵀd + ‖`factor`·d‖².
#[derive(Clone, Debug)]
pub(super) struct Centre {
    pub(super) x: Vec<f64>,
    pub(super) value: f64,
    /// Jᵀr, which is half the value's gradient.
    pub(super) gradient: Vec<f64>,
    pub(super) factor: Factor,
    /// The norms of the Jacobian's columns, and their relative error.
    pub(super) norms: Vec<f64>,
    pub(super) accuracy: f64,
    /// The steps from x to its bounds.
    pub(super) room: Vec<[f64; 2]>,
    pub(super) epsilon: f64,
    /// How far rounding moves the residuals, as judged by the rounding of x itself.
    pub(super) rounding: f64,
}

impl Centre {
    pub(super) fn new(variables: usize, epsilon: f64) -> Self {
        Self {
            x: vec![0.0; variables],
            value: 0.0,
            gradient: vec![0.0; variables],
            factor: Factor::zeros(variables),
            norms: vec![0.0; variables],
            accuracy: epsilon,
            room: vec![[f64::NEG_INFINITY, f64::INFINITY]; variables],
            epsilon,
            rounding: 0.0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.x.len()
    }

    pub(super) fn move_to<T: Scalar>(&mut self, rows: &mut Linearization, bounds: Option<(&[T], &[T])>) {
        self.factor.assign(rows.factor());
        self.x.copy_from_slice(rows.point());
        self.gradient.copy_from_slice(rows.gradient());
        (self.value, self.accuracy) = (rows.value(), rows.accuracy());
        if let Some((lower, upper)) = bounds {
            (0..self.len()).for_each(|j| self.room[j] = [lower[j], upper[j]].map(|bound| bound.widen() - self.x[j]));
        }
        self.measure();
    }

    fn measure(&mut self) {
        (0..self.len()).for_each(|j| self.norms[j] = self.factor.column_norm(j));
        self.rounding = self.epsilon * self.norms.iter().zip(&self.x).map(|(norm, x)| norm * x.abs()).sum::<f64>();
    }

    /// The least fall in value that a step could show.
    pub(super) fn floor(&self) -> f64 {
        self.epsilon * self.value.abs() + self.rounding * self.rounding
    }

    /// How far rounding may move the value.
    pub(super) fn noise(&self) -> f64 {
        self.floor() + self.rounding * Float::sqrt(self.value.abs())
    }

    /// `step` for variable `j`, cut off at its bounds.
    pub(super) fn clip(&self, j: usize, step: f64) -> f64 {
        step.max(self.room[j][0]).min(self.room[j][1])
    }

    /// Between steps this is the previous point, which is only learned from.
    pub(super) fn record(&mut self, archive: &mut Archive) {
        archive.floats("gauss_newton.x", &mut self.x);
        archive.float("gauss_newton.value", &mut self.value);
        archive.floats("gauss_newton.gradient", &mut self.gradient);
        archive.floats("gauss_newton.factor", self.factor.entries_mut());
        self.measure();
    }
}
