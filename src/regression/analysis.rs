//! What a model can say about its data and its fit. Each figure costs a pass or more, so it is computed on request.

use super::distribution::Distribution;
use super::fit::{Fit, explained, hit};
use super::inference::Inference;
use super::loss::{Family, Loss, Squared};
use super::model::LinearModel;
use super::solve::{Problem, Solver, Standardization, power_of_two, unit_errors};
use super::summary::Summary;
use crate::error::{Result, require};
use crate::kernel::data::gram::gram;
use crate::kernel::data::pass::{Affine, Samples, Scratch};
use crate::kernel::{data::Pick, vector};
use crate::objective::require_freedom;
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
        let (Samples { x, weights, .. }, scaling) = (problem.samples, Standardization::centred(&problem.columns));
        require_square(x.columns())?;
        let products = gram::<f64>(x, weights, problem.columns.weight.recip(), scaling.units());
        Ok(DMatrix::from_fn(x.columns(), x.columns(), |i, j| T::narrow(products.symmetric(i, j).clamp(-1.0, 1.0))))
    }

    /// Each coefficient times its column's standard deviation: how far one of those moves the score.
    /// For least squares it is divided by the targets' standard deviation, which gives the usual beta coefficients.
    pub fn standardized_coefficients(&self, fit: &Fit<T, L>) -> Result<DVector<T>> {
        fit.require_columns(self.table.rows())?;
        let problem = self.problem()?;
        let (deviations, spread) = (&problem.columns.deviation, problem.targets.deviation[0]);
        let unit = if self.loss.family() == Family::Squared && spread > 0.0 { spread } else { 1.0 };
        Ok(narrowed(fit.wide_line().0.iter().zip(deviations).map(|(w, deviation)| w * deviation / unit)))
    }

    /// A table of `fit` to print, with the measures of fit that suit the loss and, where they exist, standard errors,
    /// test statistics, p-values and confidence intervals.
    pub fn summary(&self, fit: &Fit<T, L>) -> Result<Summary> {
        let (problem, standardized) = (self.problem()?, widened(&self.standardized_coefficients(fit)?));
        let (scores, family) = (self.scores(fit)?, self.loss.family());
        let mean = |judge: &dyn Fn(f64, f64) -> f64| {
            self.terms(&scores, |weight, score, target| weight * judge(score, target)).sum::<f64>()
                / problem.columns.weight
        };
        let errors = self.terms(&scores, |weight, score, target| weight.sqrt() * (self.loss.response(score) - target));
        let error = vector::norm(&errors.collect::<Vec<f64>>()) / problem.columns.weight.sqrt();
        let ((coefficients, intercept), dependent_columns) =
            (fit.wide_line(), fit.dependent_columns.clone().unwrap_or_default());
        let intercept = self.settings.has_intercept.then_some(intercept);
        let freedom = (self.counted_rows() + dependent_columns.len()).saturating_sub(self.parameters());
        let distribution =
            if family == Family::Squared { Distribution::Student(freedom as f64) } else { Distribution::Normal };
        let estimates = intercept.iter().chain(&coefficients).copied().collect();
        let null_scores = || {
            let intercept = Solver::new(problem.clone()).and_then(|solver| solver.null_intercept()).ok()?;
            Some(self.with_offsets(vec![intercept; scores.len()]))
        };
        let deviance = self.deviance(&scores);
        Ok(Summary {
            names: Default::default(),
            family,
            samples: self.targets.len(),
            intercept,
            coefficients,
            standardized,
            correlations: target_correlations(&problem),
            dependent_columns,
            inference: self.errors(&problem, fit).ok().map(|errors| Inference::new(estimates, errors, distribution)),
            deviance,
            null_deviance: deviance.and_then(|_| self.deviance(&null_scores()?)),
            degrees_of_freedom: (!self.settings.is_penalized()).then_some(freedom),
            mean_loss: mean(&|score, target| self.loss.value(score, target)),
            accuracy: (family == Family::Logistic).then(|| mean(&hit)),
            mse: error * error,
            r_squared: explained(error, problem.targets.deviation[0]),
        })
    }

    /// The standard error of each parameter of this model's `fit`, the intercept's first: the square roots of the
    /// diagonal of s²(XᵀWX)⁻¹.
    ///
    /// For least squares W holds the weights, and s² is the weighted sum of squared residuals over the degrees of
    /// freedom, which are the rows of positive weight less the parameters. For logistic and Poisson fits s² is 1, and W
    /// holds each row's weight, as given, times the variance that the fit predicts for it.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let model = LinearRegression::from_rows(&[-1.0_f64, -1.0, 1.0, 1.0], 1, &[0.0, 2.0, 4.0, 6.0])?;
    /// assert!((model.standard_errors(&model.fit()?)?[1] - 0.5_f64.sqrt()).abs() < 1e-15);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    ///
    /// # Errors
    /// `InvalidInput` for other losses, under a penalty, with dependent columns, or with no degree of freedom left.
    pub fn standard_errors(&self, fit: &Fit<T, L>) -> Result<DVector<T>> {
        fit.require_columns(self.table.rows())?;
        Ok(narrowed(self.errors(&self.problem()?, fit)?))
    }

    fn errors(&self, problem: &Problem, fit: &Fit<T, L>) -> Result<Vec<f64>> {
        let (family, samples, rows, parameters) =
            (self.loss.family(), problem.samples, self.counted_rows(), self.parameters());
        require!(!family.may_be_straight(), "only least-squares, logistic and Poisson fits have standard errors");
        require!(
            !self.settings.is_penalized(),
            "a penalized fit has no standard errors; leave out `ridge` and `lasso`"
        );
        require_square(samples.x.columns())?;
        let (weights, deviation) = if family == Family::Squared {
            require_freedom(rows, parameters)?;
            (None, self.residual_norm(problem, fit)? / ((rows - parameters) as f64).sqrt())
        } else {
            let weights =
                samples.map(self.scores(fit)?, &|scores, y, weights| samples.loss.curve(scores, y, weights, 1.0));
            (Some(weights), self.weight_unit().sqrt().recip())
        };
        let mut errors = unit_errors(problem, weights)?;
        vector::scale(&mut errors, deviation);
        errors.rotate_right(1);
        Ok(errors.split_off(usize::from(!self.settings.has_intercept)))
    }

    /// The root of the weighted sum of squared residuals.
    fn residual_norm(&self, problem: &Problem, fit: &Fit<T, L>) -> Result<f64> {
        let (root, (coefficients, intercept)) = (problem.columns.weight.sqrt(), fit.wide_line());
        let residuals: Vec<f64> =
            self.terms(&self.scores(fit)?, |weight, score, y| weight.sqrt() * (score - y)).collect();
        let (found, claimed) = (vector::norm(&residuals), fit.value.widen().sqrt() * root);
        // The fit's value has more digits than residuals from its rounded coefficients. But it may be of other data, or
        // hold an optimizer's L1 term.
        let effect = |j: usize| coefficients[j].abs() * problem.columns.mean[j].hypot(problem.columns.deviation[j]);
        let terms = intercept.abs() + (0..coefficients.len()).map(effect).sum::<f64>();
        let rounding = 4.0 * (T::PRECISION * found + f64::EPSILON * terms * root);
        Ok(if fit.value.is_normal() && (claimed - found).abs() <= rounding { claimed } else { found })
    }

    fn counted_rows(&self) -> usize {
        (0..self.targets.len()).filter(|&i| self.weight(i) > 0.0).count()
    }

    fn with_offsets(&self, mut scores: Vec<f64>) -> Vec<f64> {
        self.row_offsets().inspect(|offsets| vector::axpby(&mut scores, 1.0, 1.0, offsets));
        scores
    }

    fn scores(&self, fit: &Fit<T, L>) -> Result<Vec<f64>> {
        Ok(self.with_offsets(fit.wide_scores(self.table.rows())?))
    }

    /// What `term` makes of each row's weight, score and target. A row without weight may overflow, and is left out.
    fn terms(&self, scores: &[f64], term: impl Fn(f64, f64, f64) -> f64) -> impl Iterator<Item = f64> {
        let counted = (0..scores.len()).filter(|&i| self.weight(i) > 0.0);
        counted.map(move |i| term(self.weight(i), scores[i], self.targets[i].widen()))
    }

    fn deviance(&self, scores: &[f64]) -> Option<f64> {
        // y ln y, which is 0 at 0.
        let entropy = |y: f64| if y > 0.0 { y * y.ln() } else { 0.0 };
        let of_row: &dyn Fn(f64, f64) -> f64 = match self.loss.family() {
            Family::Squared => &|score, y| self.loss.value(score, y),
            Family::Logistic => &|score, y| 2.0 * (self.loss.value(score, y) + entropy(y) + entropy(1.0 - y)),
            // In this form, large counts cancel no digits.
            Family::Poisson => &|score, y| {
                let excess = score - y.ln();
                2.0 * if y > 0.0 { y * (excess.exp_m1() - excess) } else { score.exp() }
            },
            Family::Huber | Family::Custom => return None,
        };
        Some(
            self.weight_unit() * self.terms(scores, |weight, score, y| weight * of_row(score, y)).sum::<f64>().max(0.0),
        )
    }
}

fn require_square(columns: usize) -> Result<()> {
    require!(columns <= MOST_COLUMNS, "this needs a dense square matrix, and {columns} columns are too many for one");
    Ok(())
}

/// The gradient of the squared loss at the mean target is -2 times the covariances.
fn target_correlations(problem: &Problem) -> Vec<f64> {
    let (columns, targets) = (&problem.columns, &problem.targets);
    let Some(y_scale) = Some(power_of_two(targets.deviation[0]).recip()).filter(|_| targets.deviation[0] > 0.0) else {
        return vec![0.0; columns.mean.len()];
    };
    let (samples, zeros) =
        (Samples { loss: &Squared, offsets: None, y_scale, ..problem.samples }, vec![0.0; columns.mean.len()]);
    let line = Affine { centre: &columns.mean, coefficients: &zeros, intercept: y_scale * targets.mean[0] };
    let mut scratch = Scratch::new(samples.x);
    let sums = samples.sum(&Pick::Range(0..samples.x.rows()), line, true, &mut scratch);
    let unit = -2.0 * columns.weight * (y_scale * targets.deviation[0]);
    let correlation = |(sum, &spread): (&f64, &f64)| if spread > 0.0 { sum / spread / unit } else { 0.0 };
    sums.iter().zip(&columns.deviation).map(|pair| correlation(pair).clamp(-1.0, 1.0)).collect()
}
