//! The part of the Hessian that Gauss–Newton leaves out, S = Σ rᵢ∇²rᵢ, estimated from the steps.
//!
//! Without it, convergence is only linear where the residuals stay large.

use crate::archive::Archive;
use crate::kernel::qr::Factor;
use crate::kernel::vector;
use alloc::{vec, vec::Vec};

/// An update is skipped if the step and the error that it corrects are at right angles to within this cosine.
const LEAST_COSINE: f64 = 1e-6;
/// Forming JᵀJ + S squares the condition number, so a pivot below this share of its diagonal entry is not believed.
const LEAST_PIVOT: f64 = 1e-11;

#[derive(Clone, Debug)]
pub(super) struct SecondOrder {
    matrix: Vec<f64>,
    is_zero: bool,
    /// The factor of JᵀJ + S, and whether the next step is to use it.
    factor: Factor,
    is_used: bool,
}

impl SecondOrder {
    pub(super) fn new(variables: usize) -> Self {
        let matrix = vec![0.0; variables * variables];
        Self { matrix, is_zero: true, factor: Factor::zeros(variables), is_used: false }
    }

    pub(super) fn clear(&mut self) {
        self.matrix.fill(0.0);
        (self.is_zero, self.is_used) = (true, false);
    }

    /// The factor of the model to step by, given the Jacobian's.
    pub(super) fn factor<'a>(&'a self, jacobian: &'a Factor) -> &'a Factor {
        if self.is_used { &self.factor } else { jacobian }
    }

    pub(super) fn is_used(&self) -> bool {
        self.is_used
    }

    pub(super) fn set_aside(&mut self) {
        self.is_used = false;
    }

    /// Learns from a `step`, along which the gradient changed by `excess` more than JᵀJ explains.
    /// S is used next if it foresaw that change better than zero did.
    pub(super) fn update(&mut self, step: &[f64], excess: &mut [f64], scale: &[f64], jacobian: &Factor) {
        let plain = vector::dot(excess, step);
        for (excess, row) in excess.iter_mut().zip(self.matrix.chunks_exact(step.len())) {
            *excess -= vector::dot(row, step);
        }
        let missing = vector::dot(excess, step);
        let is_better = self.is_zero || missing.abs() < plain.abs();
        let terms = (0..step.len()).filter(|&j| scale[j] > 0.0).map(|j| [excess[j] / scale[j], step[j] * scale[j]]);
        let [error, length] = terms.fold([0.0; 2], |[a, b], [error, length]| [a + error * error, b + length * length]);
        // The symmetric update of rank one, since S need not be positive.
        if (missing / error) * (missing / length) > LEAST_COSINE * LEAST_COSINE {
            for (row, entry) in self.matrix.chunks_exact_mut(step.len()).zip(&*excess) {
                vector::axpby(row, 1.0, entry / missing, excess);
            }
            self.is_zero = false;
        }
        self.is_used = is_better && !self.is_zero && self.factor.factor_sum(jacobian, &self.matrix, LEAST_PIVOT);
    }

    /// The next update makes the factor anew.
    pub(super) fn record(&mut self, archive: &mut Archive) {
        archive.floats("gauss_newton.second_order", &mut self.matrix);
        archive.flag("gauss_newton.is_first_order", &mut self.is_zero);
    }
}
