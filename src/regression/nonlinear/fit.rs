//! A fitted curve.

use super::model::{Model, Request};
use super::statistics::Statistics;
use super::summary::NonlinearSummary;
use crate::descent::Solution;
use crate::error::{Result, fault};
use crate::objective::{Context, Detail};
use crate::regression::inference::{Inference, require_level};
use crate::regression::loss::{Loss, Squared};
use alloc::{sync::Arc, vec::Vec};
use core::{array::from_fn, fmt};
use nalgebra::{DMatrix, DVector};

/// The verified local minimum of a [`NonlinearRegression`](super::NonlinearRegression). It keeps the model, and not the data.
///
/// Its errors come from the model's linearization at the minimum, so they hold as far as the model is about linear in
/// its parameters over a few standard errors.
///
/// ```
/// use downhill::prelude::*;
///
/// let model = NonlinearRegression::finite_diff(|&[b, w], &x| b + w * x, &[-1.0, -1.0, 1.0, 1.0], &[0.0, 2.0, 4.0, 6.0])?;
/// let fit = model.fit([0.0, 0.0])?;
/// assert!((fit.predict(&[10.0])?[0] - 23.0).abs() < 1e-7);
/// assert!((fit.covariance()?[(1, 1)] - 0.5).abs() < 1e-7);
///
/// // At x = 0 the curve is the intercept, and has its interval.
/// let ([low, _], [edge, _]) = (fit.intervals(0.95)?[0], fit.confidence_band(&[0.0], 0.95)?[0]);
/// assert!((low - edge).abs() < 1e-7 && (low + 0.042435).abs() < 1e-6);
/// # Ok::<(), downhill::Error>(())
/// ```
pub struct NonlinearFit<const N: usize, M, L = Squared> {
    /// The parameters.
    pub parameters: [f64; N],
    /// The sum that was minimized. With known standard deviations it is χ².
    pub value: f64,
    /// Steps taken.
    pub iterations: usize,
    /// Passes of the model over the rows that the search made.
    pub evaluations: usize,
    model: Arc<M>,
    loss: L,
    statistics: Statistics,
}

impl<const N: usize, M, L: Loss> NonlinearFit<N, M, L> {
    pub(super) fn new((model, loss): (Arc<M>, L), solution: &Solution<Vec<f64>>, statistics: Statistics) -> Self {
        let &Solution { ref x, value, iterations, evaluations, .. } = solution;
        Self { parameters: from_fn(|j| x[j]), value, iterations, evaluations, model, loss, statistics }
    }

    /// The curve at each of `inputs`.
    ///
    /// # Errors
    /// `NonFinite`, with the row, where the model is not finite.
    pub fn predict<X>(&self, inputs: &[X]) -> Result<DVector<f64>>
    where
        M: Model<X, N>,
    {
        Ok(self.at_each(inputs, Detail::Value, |value, _| [self.loss.response(value)])?.into_flattened().into())
    }

    /// The standard error of each parameter: the square roots of the diagonal of [`covariance`](Self::covariance),
    /// with its errors.
    pub fn standard_errors(&self) -> Result<[f64; N]> {
        let covariance = self.statistics.covariance()?;
        Ok(from_fn(|j| covariance.standard_error(j)))
    }

    /// The covariance of the parameters, s²(JᵀWJ)⁻¹, for the Jacobian J and the weights W = diag(vᵢ/σᵢ²).
    ///
    /// s² is 1 with known standard deviations, and otherwise the weighted sum of squares over the degrees of freedom.
    /// Under Huber's loss it is his robust estimate. A parameter on a bound has a row and a column of zeros.
    ///
    /// # Errors
    /// `InvalidInput` where the data do not determine some parameters, which it lists; with no degree of freedom
    /// left to estimate s² from; and for any other loss.
    pub fn covariance(&self) -> Result<DMatrix<f64>> {
        Ok(self.statistics.covariance()?.matrix())
    }

    /// The ends of each parameter's confidence interval at this `level`, such as 0.95. They follow Student's t, or the
    /// normal distribution with known standard deviations, and may reach past a bound.
    pub fn intervals(&self, level: f64) -> Result<[[f64; 2]; N]> {
        let intervals = self.inference()?.intervals_at(level)?;
        Ok(from_fn(|j| intervals[j]))
    }

    /// The confidence interval of the curve at each of `inputs`, at this `level`. A new measurement scatters more.
    pub fn confidence_band<X>(&self, inputs: &[X], level: f64) -> Result<Vec<[f64; 2]>>
    where
        M: Model<X, N>,
    {
        require_level(level)?;
        let (covariance, reach) = (self.statistics.covariance()?, self.statistics.distribution().critical_value(level));
        self.at_each(inputs, Detail::Gradient, |value, gradient| {
            let width = reach * covariance.propagate(&gradient);
            [value - width, value + width]
        })
    }

    /// A table to print, with the measures of fit and, where they exist, standard errors, tests and intervals.
    pub fn summary(&self) -> NonlinearSummary {
        NonlinearSummary::new(&self.parameters, self.value, &self.statistics, self.inference())
    }

    fn inference(&self) -> Result<Inference> {
        Ok(Inference::new(self.parameters.into(), self.standard_errors()?.into(), self.statistics.distribution()))
    }

    /// What `figures` makes of the model's value and gradient at each of `inputs`, if all of it is finite.
    fn at_each<X, const K: usize>(
        &self,
        inputs: &[X],
        detail: Detail,
        figures: impl Fn(f64, [f64; N]) -> [f64; K],
    ) -> Result<Vec<[f64; K]>>
    where
        M: Model<X, N>,
    {
        let (request, mut all) = (Request { parameters: &self.parameters, inputs, weights: None, detail }, Vec::new());
        let context = &mut Context { bounds: self.statistics.bounds(), ..Context::default() };
        self.model.evaluate(request, context, |_, value, gradient| all.push((value, figures(value, gradient))))?;
        let in_value = all.iter().position(|(value, _)| !value.is_finite());
        match in_value.or_else(|| all.iter().position(|(_, figures)| figures.iter().any(|figure| !figure.is_finite())))
        {
            Some(row) => Err(fault!(NonFinite, "the model or its slope is not finite at row {row} of the inputs")),
            None => Ok(all.into_iter().map(|(_, figures)| figures).collect()),
        }
    }
}

impl<const N: usize, M, L: Clone> Clone for NonlinearFit<N, M, L> {
    fn clone(&self) -> Self {
        Self { model: self.model.clone(), loss: self.loss.clone(), statistics: self.statistics.clone(), ..*self }
    }
}

/// Leaves out the model.
impl<const N: usize, M, L> fmt::Debug for NonlinearFit<N, M, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fit = f.debug_struct("NonlinearFit");
        fit.field("parameters", &self.parameters).field("value", &self.value).field("iterations", &self.iterations);
        fit.field("evaluations", &self.evaluations).finish_non_exhaustive()
    }
}

/// The [`summary`](NonlinearFit::summary).
impl<const N: usize, M, L: Loss> fmt::Display for NonlinearFit<N, M, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary().fmt(f)
    }
}
