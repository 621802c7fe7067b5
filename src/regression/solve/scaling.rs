//! Standardized coordinates, in which each Newton step is solved for.

use super::problem::{Problem, hypot};
use crate::kernel::data::{Units, moments::Moments};
use alloc::{vec, vec::Vec};

/// Centres and scales the columns so that the Hessian has a diagonal of ones, and the intercept no part in the rest.
///
/// A vector has an entry for each column and a last one for the intercept. An entry with a scale of 0 is *dead*:
/// that of a constant column, or of an intercept that the model lacks.
#[derive(Clone, Debug)]
pub(crate) struct Standardization {
    pub(crate) centre: Vec<f64>,
    pub(crate) scale: Vec<f64>,
    /// The mean curvature of the loss, by which values are divided.
    pub(super) curvature: f64,
}

impl Standardization {
    /// For rows that are weighted as in `moments`.
    pub(crate) fn new(problem: &Problem, moments: &Moments, curvature: f64) -> Self {
        let (columns, has_intercept) = (problem.count(), problem.settings.has_intercept);
        let scale = |j| {
            // Curvatures that vanish can hide a column's spread, but only the data can make it constant.
            let spreads = [moments, &problem.columns].map(|moments| problem.spread(moments, j));
            let spread = if spreads[0].is_normal() { spreads[0] } else { spreads[1] };
            if spreads[1].is_normal() { hypot(spread, (problem.ridge(j) / curvature).sqrt()).recip() } else { 0.0 }
        };
        Self {
            centre: if has_intercept { moments.mean.clone() } else { vec![0.0; columns] },
            scale: (0..columns).map(scale).chain([f64::from(has_intercept)]).collect(),
            curvature,
        }
    }

    /// To mean 0 and variance 1, whatever the model.
    pub(crate) fn centred(moments: &Moments) -> Self {
        let scale = moments.deviation.iter().map(|spread| if spread.is_normal() { spread.recip() } else { 0.0 });
        Self { centre: moments.mean.clone(), scale: scale.chain([1.0]).collect(), curvature: 1.0 }
    }

    pub(crate) fn units(&self) -> Units<'_> {
        Units { centre: &self.centre, scale: &self.scale }
    }

    /// The square root of what is added to entry `j` of the Hessian's diagonal: the ridge, or 1 for a dead entry.
    pub(super) fn diagonal_root(&self, problem: &Problem, j: usize) -> f64 {
        if self.scale[j] == 0.0 { 1.0 } else { (problem.ridge(j) / self.curvature).sqrt() * self.scale[j] }
    }

    /// How far `entries` move the score at the centre from that at the problem's origin.
    fn shift(&self, problem: &Problem, entries: &[f64]) -> f64 {
        self.centre.iter().zip(&problem.origin).zip(entries).map(|((centre, origin), w)| (centre - origin) * w).sum()
    }

    /// The problem's entries, from standardized ones.
    pub(super) fn entries(&self, problem: &Problem, point: &[f64]) -> Vec<f64> {
        let mut entries: Vec<f64> = point.iter().zip(&self.scale).map(|(entry, scale)| entry * scale).collect();
        entries[problem.count()] -= self.shift(problem, &entries);
        entries
    }

    /// The inverse of [`entries`](Self::entries).
    pub(super) fn point(&self, problem: &Problem, entries: &[f64]) -> Vec<f64> {
        let scaled = |(entry, &scale): (&f64, &f64)| if scale > 0.0 { entry / scale } else { 0.0 };
        let mut point: Vec<f64> = entries.iter().zip(&self.scale).map(scaled).collect();
        point[problem.count()] += self.shift(problem, entries);
        point
    }

    /// Turns the derivatives by the problem's entries into the standardized gradient.
    pub(super) fn gradient(&self, problem: &Problem, mut slopes: Vec<f64>) -> Vec<f64> {
        let (total, share) = (slopes[problem.count()], self.curvature.recip());
        for ((slope, centre), origin) in slopes.iter_mut().zip(&self.centre).zip(&problem.origin) {
            *slope -= (centre - origin) * total;
        }
        for (slope, &scale) in slopes.iter_mut().zip(&self.scale) {
            *slope = if scale > 0.0 { *slope * scale * share } else { 0.0 };
        }
        slopes
    }
}
