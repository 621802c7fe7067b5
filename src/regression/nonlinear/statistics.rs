//! What one more pass over the rows says of a fit: how good it is, and how well it is determined.

use super::model::Model;
use super::rows::Rows;
use crate::error::{Result, require};
use crate::objective::{Context, Covariance, Detail, Information, Linearization, require_freedom};
use crate::regression::distribution::Distribution;
use crate::regression::fit::explained;
use crate::regression::loss::{Family, Loss};
use alloc::vec::Vec;

#[derive(Clone, Debug)]
pub(super) struct Statistics {
    pub(super) family: Family,
    pub(super) information: Information,
    /// The rows that have any weight.
    pub(super) rows: usize,
    pub(super) r_squared: f64,
    pub(super) are_deviations_known: bool,
    /// The unit of the scaled residuals, and the sums over them.
    unit: f64,
    sums: Sums,
    bounds: Option<[Vec<f64>; 2]>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    squares: f64,
    /// Under Huber's loss: Σ vψ² for its slope ψ, Σ vψ′ and Σ v.
    squared_slopes: f64,
    inliers: f64,
    weight: f64,
}

impl Statistics {
    pub(super) fn of<P, const N: usize, X, M: Model<X, N>, L: Loss>(
        rows: &Rows<'_, P, N, X, M, L>,
        parameters: &[f64; N],
        context: &mut Context<'_, f64>,
    ) -> Result<Self> {
        let (mut squares, mut sums, family) = (Linearization::default(), Sums::default(), rows.loss.family());
        squares.begin(parameters, rows.count, Detail::Factor);
        let error = rows.visit((parameters, Detail::Accuracy), context, |i, value, gradient| {
            let scale = rows.scale(i);
            squares.push(scale * (rows.loss.response(value) - rows.targets[i]), &gradient.map(|slope| scale * slope));
            if family == Family::Huber {
                let ((score, target), weight) = (rows.standardized(i, value), rows.weight(i));
                let slope = rows.loss.derivative(score, target);
                sums.squared_slopes += weight * slope * slope;
                sums.inliers += if slope == score - target { weight } else { 0.0 };
                sums.weight += weight;
            }
        })?;
        squares.note_error(error);
        squares.finish(rows.count)?;
        sums.squares = squares.value();
        let is_free =
            |j: usize| context.bounds().is_none_or(|(low, high)| low[j] < parameters[j] && parameters[j] < high[j]);
        Ok(Self {
            family,
            information: Information::new(&mut squares, (0..N).map(is_free).collect()),
            rows: rows.count,
            r_squared: explained(sums.squares.sqrt(), rows.spread()),
            are_deviations_known: rows.deviations.is_some(),
            unit: rows.unit,
            sums,
            bounds: context.bounds().map(|(lower, upper)| [lower.into(), upper.into()]),
        })
    }

    /// The bounds of the fit, outside which its model is never called.
    pub(super) fn bounds(&self) -> Option<(&[f64], &[f64])> {
        self.bounds.as_ref().map(|[lower, upper]| (&lower[..], &upper[..]))
    }

    fn free_parameters(&self) -> usize {
        self.information.is_free().iter().filter(|&&is_free| is_free).count()
    }

    pub(super) fn degrees_of_freedom(&self) -> usize {
        self.rows.saturating_sub(self.free_parameters())
    }

    /// The root of the scaled residuals' mean square, if any row is left over for it.
    fn scatter(&self) -> Option<f64> {
        (self.degrees_of_freedom() > 0).then(|| (self.sums.squares / self.degrees_of_freedom() as f64).sqrt())
    }

    pub(super) fn residual_deviation(&self) -> Option<f64> {
        self.scatter().map(|scatter| scatter * self.unit)
    }

    fn is_variance_known(&self) -> bool {
        self.are_deviations_known && self.family == Family::Squared
    }

    pub(super) fn distribution(&self) -> Distribution {
        if self.is_variance_known() {
            Distribution::Normal
        } else {
            Distribution::Student(self.degrees_of_freedom() as f64)
        }
    }

    pub(super) fn covariance(&self) -> Result<Covariance<'_>> {
        require!(
            matches!(self.family, Family::Squared | Family::Huber),
            "only least-squares and Huber fits have standard errors; for a likelihood, use `covariance`"
        );
        if self.is_variance_known() {
            return self.information.covariance(self.unit.recip());
        }
        let (parameters, Sums { squared_slopes, inliers, weight, .. }) = (self.free_parameters(), self.sums);
        require_freedom(self.rows, parameters)?;
        let Some(scatter) = self.scatter().filter(|_| self.family == Family::Squared) else {
            // Huber, Robust Statistics, section 7.6: the variance of ψ over the square of the mean of ψ′, corrected.
            let (share, rows) = (inliers / weight, self.rows as f64);
            require!(
                share * rows > parameters as f64,
                "too few residuals are within Huber's threshold for standard errors; raise it to about their scatter"
            );
            let correction = 1.0 + parameters as f64 / rows * (1.0 - share) / share;
            let deviation = (squared_slopes / self.degrees_of_freedom() as f64).sqrt() / share;
            return self.information.covariance(correction * deviation);
        };
        self.information.covariance(scatter)
    }
}
