//! What a model can say about its data and its fit. Each figure costs a pass or more, so it is computed on request.

use super::loss::{Family, Loss, Squared};
use super::solve::{Frame, Problem};
use super::summary::Summary;
use super::{Fit, LinearModel};
use crate::error::{Result, require};
use crate::kernel::data::gram::gram;
use crate::kernel::data::pass::{Affine, Samples, Scratch};
use crate::kernel::{data::Pick, vector};
use crate::parameters::{Scalar, widened};
use alloc::{vec, vec::Vec};
use nalgebra::{DMatrix, DVector};

/// A square matrix of more columns would take gigabytes.
const MOST_COLUMNS: usize = 16_384;

fn narrowed<T: Scalar>(entries: impl IntoIterator<Item = f64>) -> DVector<T> {
    DVector::from_vec(entries.into_iter().map(T::narrow).collect())
}

/// All of these count each row by its weight.
impl<T: Scalar, L: Loss> LinearModel<'_, T, L> {
    /// Pearson's correlation of each column with the target; 0 where either is constant.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let model = LinearRegression::from_rows(&[1.0_f64, 9.0, 2.0, 8.0, 3.0, 7.0], 2, &[2.0, 4.0, 6.0])?;
    /// assert!((model.target_correlations()?[1] + 1.0).abs() < 1e-15);
    /// assert!((model.feature_correlations()?[(0, 1)] + 1.0).abs() < 1e-15);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn target_correlations(&self) -> Result<DVector<T>> {
        Ok(narrowed(target_correlations(&self.problem()?)))
    }

    /// Pearson's correlation of each column with each other; 0 where either is constant.
    pub fn feature_correlations(&self) -> Result<DMatrix<T>> {
        let problem = self.problem()?;
        let (Samples { x, weights, .. }, frame) = (problem.samples, Frame::centred(&problem.columns));
        require_square(x.columns())?;
        let products = gram::<f64>(x, weights, problem.columns.weight.recip(), frame.units());
        Ok(DMatrix::from_fn(x.columns(), x.columns(), |i, j| T::narrow(products.symmetric(i, j).clamp(-1.0, 1.0))))
    }

    /// Each coefficient times its column's standard deviation: how far one of those moves the score.
    /// For least squares it is divided by the targets' standard deviation, which gives the usual beta coefficients.
    pub fn standardized_coefficients(&self, fit: &Fit<T, L>) -> Result<DVector<T>> {
        let (problem, found) = (self.problem()?, fit.coefficients.len());
        let (deviations, spread) = (&problem.columns.deviation, problem.targets.deviation[0]);
        require!(found == deviations.len(), "the data have {} columns, but the fit has {found}", deviations.len());
        let unit = if self.loss.family() == Family::Squared && spread > 0.0 { spread } else { 1.0 };
        Ok(narrowed(fit.wide_line().0.iter().zip(deviations).map(|(w, deviation)| w * deviation / unit)))
    }

    /// A table of `fit` to print, with the measures of fit that suit the loss and, where they exist, standard errors.
    pub fn summary(&self, fit: &Fit<T, L>) -> Result<Summary> {
        let (problem, standardized) = (self.problem()?, widened(&self.standardized_coefficients(fit)?));
        let (scores, family) = (fit.wide_scores(problem.samples.x)?, self.loss.family());
        // What `term` makes of each row's weight, score and target. A row without weight may overflow.
        let terms = |term: &dyn Fn(f64, f64, f64) -> f64| -> Vec<f64> {
            let weight = |i: usize| self.row_weights().map_or(1.0, |weights| weights[i]);
            let counted = (0..scores.len()).filter(|&i| weight(i) > 0.0);
            counted.map(|i| term(weight(i), scores[i], self.targets[i].widen())).collect()
        };
        let mean = |judge: &dyn Fn(f64, f64) -> f64| {
            terms(&|weight, score, target| weight * judge(score, target)).iter().sum::<f64>() / problem.columns.weight
        };
        let errors = terms(&|weight, score, target| weight.sqrt() * (self.loss.response(score) - target));
        let error = vector::norm(&errors) / problem.columns.weight.sqrt();
        let is_least_squares = family == Family::Squared;
        let (coefficients, intercept) = fit.wide_line();
        Ok(Summary {
            names: None,
            family,
            samples: self.targets.len(),
            intercept: self.settings.has_intercept.then_some(intercept),
            coefficients,
            standard_errors: is_least_squares.then(|| standard_errors(&problem, fit.value.widen()).ok()).flatten(),
            standardized,
            correlations: target_correlations(&problem),
            dependent_columns: fit.dependent_columns.clone().unwrap_or_default(),
            mean_loss: mean(&|score, target| self.loss.value(score, target)),
            accuracy: (family == Family::Logistic).then(|| mean(&super::fit::hit)),
            mse: error * error,
            r_squared: super::fit::explained(error, problem.targets.deviation[0]),
        })
    }
}

impl<T: Scalar> LinearModel<'_, T, Squared> {
    /// The standard error of each parameter of this model's `fit`, the intercept's first: the square roots of the
    /// diagonal of s²(XᵀVX)⁻¹. Here s² is the weighted sum of squared residuals over the degrees of freedom,
    /// which are the rows of positive weight less the parameters.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let model = LinearRegression::from_rows(&[-1.0_f64, -1.0, 1.0, 1.0], 1, &[0.0, 2.0, 4.0, 6.0])?;
    /// assert!((model.standard_errors(&model.fit()?)?[1] - 0.5_f64.sqrt()).abs() < 1e-15);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    ///
    /// # Errors
    /// `InvalidInput` under a penalty, with dependent columns, or with no degree of freedom left.
    pub fn standard_errors(&self, fit: &Fit<T>) -> Result<DVector<T>> {
        let (found, needed) = (fit.coefficients.len(), self.table.rows().columns());
        require!(found == needed, "the data have {needed} columns, but the fit has {found}");
        Ok(narrowed(standard_errors(&self.problem()?, fit.value.widen())?))
    }
}

fn require_square(columns: usize) -> Result<()> {
    require!(columns <= MOST_COLUMNS, "this needs a dense square matrix, and {columns} columns are too many for one");
    Ok(())
}

/// The gradient of the squared loss at the mean target is -2 times the covariances.
fn target_correlations(problem: &Problem) -> Vec<f64> {
    let (columns, targets) = (&problem.columns, &problem.targets);
    let Some(y_scale) =
        Some(super::solve::power_of_two(targets.deviation[0]).recip()).filter(|_| targets.deviation[0] > 0.0)
    else {
        return vec![0.0; columns.mean.len()];
    };
    let (samples, zeros) = (Samples { loss: &Squared, y_scale, ..problem.samples }, vec![0.0; columns.mean.len()]);
    let line = Affine { centre: &columns.mean, coefficients: &zeros, intercept: y_scale * targets.mean[0] };
    let mut scratch = Scratch::new(samples.x);
    let sums = samples.sum(&Pick::Range(0..samples.x.rows()), line, true, &mut scratch);
    let unit = -2.0 * columns.weight * (y_scale * targets.deviation[0]);
    let correlation = |(sum, &spread): (&f64, &f64)| if spread > 0.0 { sum / spread / unit } else { 0.0 };
    sums.iter().zip(&columns.deviation).map(|pair| correlation(pair).clamp(-1.0, 1.0)).collect()
}

fn standard_errors(problem: &Problem, mse: f64) -> Result<Vec<f64>> {
    let (Samples { x, weights, .. }, settings) = (problem.samples, problem.settings);
    let (rows, first) =
        (weights.map_or(x.rows(), |w| w.iter().filter(|&&w| w > 0.0).count()), usize::from(settings.has_intercept));
    require!(!settings.is_penalized(), "a penalized fit has no standard errors; leave out `ridge` and `lasso`");
    require!(
        rows > x.columns() + first,
        "standard errors need more than {} rows, one for each parameter",
        x.columns() + first
    );
    require_square(x.columns())?;
    let mut frame = problem.standard_frame();
    let factor = problem.exact_factor(&mut frame);
    let dependent = frame.dependent_columns();
    require!(
        dependent.is_empty(),
        "columns {dependent:?} depend on the others, so no standard errors exist; drop them"
    );
    // Each parameter is a linear function of the frame's point, whose covariance is the factor's inverse times this².
    let noise = (mse / (rows - x.columns() - first) as f64).sqrt();
    let error = |function: &[f64]| {
        let mut whitened = vec![0.0; factor.triangle.order()];
        frame.pull_back(function, &mut whitened);
        factor.triangle.solve_transposed(&mut whitened);
        noise * vector::norm(&whitened)
    };
    let intercept: Vec<f64> = frame.units().centre.iter().map(|centre| -centre).chain([1.0]).collect();
    let coefficient = |j| error(&(0..=x.columns()).map(|k| f64::from(k == j)).collect::<Vec<f64>>());
    Ok((0..first).map(|_| error(&intercept)).chain((0..x.columns()).map(coefficient)).collect())
}
