//! The Hessian XᵀWX + Λ at one point, by its IRLS weights W, and the Newton step that is asked of it.

use super::problem::{Problem, hypot};
use super::scaling::Standardization;
use crate::kernel::data::Pick;
use crate::kernel::data::moments::Moments;
use crate::kernel::data::pass::{Affine, Samples, Scratch};
use crate::regression::loss::Squared;
use alloc::vec::Vec;

/// How much each row counts in the Hessian, and the columns' moments and standardization under those weights.
pub(super) struct Curvature {
    /// `None` where they are in proportion to the samples' own.
    weights: Option<Vec<f64>>,
    pub(super) moments: Moments,
    pub(super) scaling: Standardization,
}

/// A Newton step to solve for. Everything is standardized, so lengths are root mean squares of scores.
pub(super) struct Request<'a> {
    pub(super) point: &'a [f64],
    /// Without the lasso term.
    pub(super) gradient: &'a [f64],
    /// The rounding of the sum that an entry of the gradient is.
    pub(super) gradient_rounding: f64,
    /// The rounding of a score.
    pub(super) score_rounding: f64,
    /// A typical residual.
    pub(super) residual: f64,
    /// A step that is shorter may be the last, so it has to be complete.
    pub(super) last_length: f64,
    /// The error that a complete step may have, where a penalty puts a bound on it.
    pub(super) accuracy: f64,
    /// What the tolerances of a complete step are multiplied by.
    pub(super) care: f64,
}

/// A standardized Newton step.
pub(super) struct Step {
    pub(super) change: Vec<f64>,
    /// √(dᵀHd): the Newton decrement.
    pub(super) length: f64,
    /// Whether it solves the whole Newton system. Otherwise it only leads downhill, and its length proves nothing.
    pub(super) is_complete: bool,
    /// The least curvature that it has divided by.
    pub(super) least_curvature: f64,
    /// The share of the error that rounding in a factor leaves after it.
    pub(super) residue: f64,
    /// The share by which the data's rounding blurs the columns that were taken as dependent.
    pub(super) blur: f64,
}

impl Curvature {
    /// For a loss that has the curvature `mean` on every row.
    pub(super) fn uniform(problem: &Problem, mean: f64) -> Self {
        let scaling = Standardization::new(problem, &problem.columns, mean);
        Self { weights: None, moments: problem.columns.clone(), scaling }
    }

    /// `None` if the weights have vanished, or overflow.
    pub(super) fn weighted(problem: &Problem, weights: Vec<f64>) -> Option<Self> {
        let moments = problem.communicator.merge_moments(Moments::of(problem.samples.x, Some(&weights)));
        (moments.weight.is_normal() && moments.is_finite()).then(|| {
            let scaling = Standardization::new(problem, &moments, moments.weight / problem.columns.weight);
            Self { weights: Some(weights), moments, scaling }
        })
    }

    pub(super) fn weights<'a>(&'a self, problem: &'a Problem) -> Option<&'a [f64]> {
        self.weights.as_deref().or(problem.samples.weights)
    }

    /// The square root of each of this process's rows' share of the weight.
    pub(super) fn roots(&self, problem: &Problem) -> Vec<f64> {
        let (weights, share) = (self.weights(problem), self.moments.weight.recip());
        (0..problem.samples.x.rows()).map(|i| (share * weights.map_or(1.0, |weights| weights[i])).sqrt()).collect()
    }

    /// The greatest factor by which a row's weight has fallen, if the weights are `now` these.
    pub(super) fn flattening(&self, problem: &Problem, now: &[f64]) -> f64 {
        let (kept, factor) = (self.weights(problem), if self.weights.is_some() { 1.0 } else { self.scaling.curvature });
        let mut flattening = 0.0_f64;
        for (i, now) in now.iter().enumerate() {
            let kept = factor * kept.map_or(1.0, |kept| kept[i]);
            if kept > flattening * now {
                flattening = (kept / now).min(f64::MAX);
            }
        }
        problem.communicator.largest([flattening])[0]
    }

    /// How far the rounding of the data themselves may have moved the standardized column `j`.
    pub(super) fn data_rounding(&self, problem: &Problem, j: usize) -> f64 {
        if j == problem.count() {
            return 0.0;
        }
        // A penalty has one optimum for the data as they are, so their own type is no reason to ignore a direction.
        let precision = if problem.settings.is_penalized() { f64::EPSILON } else { problem.precision };
        precision * self.scaling.scale[j] * hypot(self.moments.mean[j], self.moments.deviation[j])
    }

    /// [`data_rounding`](Self::data_rounding), and that of the arithmetic in a factorization.
    pub(super) fn column_rounding(&self, problem: &Problem, j: usize) -> f64 {
        let arithmetic = f64::EPSILON * (16.0 + problem.rows.sqrt() + (problem.count() as f64).sqrt());
        let norm = if j < problem.count() { self.scaling.scale[j] * problem.spread(&self.moments, j) } else { 1.0 };
        arithmetic * norm + self.data_rounding(problem, j)
    }

    /// Hv and vᵀHv without the ridge, both standardized, for the scores of `line`.
    /// The second is a sum of squares, so it keeps its digits where it is far below the rounding of H.
    pub(super) fn product(&self, problem: &Problem, line: Affine, scratch: &mut Scratch) -> (Vec<f64>, f64) {
        let samples =
            Samples { y_scale: 0.0, offsets: None, weights: self.weights(problem), loss: &Squared, ..problem.samples };
        let sums = samples.sum(&Pick::Range(0..samples.x.rows()), line, true, scratch);
        problem.communicator.sum(sums);
        let share = 0.5 / self.moments.weight;
        let product = sums.iter().zip(&self.scaling.scale).map(|(sum, scale)| sum * share * scale).collect();
        (product, 2.0 * share * sums[problem.count() + 2])
    }
}
