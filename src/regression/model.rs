//! The model: its data, its settings and its fit.

use super::data::{
    Features, RowMajor, Sign, Table, Values, explain_non_finite, require_each, require_offsets, require_targets,
    widened_values,
};
use super::fit::Fit;
use super::loss::{Logistic, Loss, Poisson, Squared};
use super::solve::{Alone, Communicator, Problem, Settings, Solver, power_of_two};
use super::workspace::Workspace;
use crate::error::{Error, Result, require, require_non_negative};
use crate::kernel::data::{Dense, moments::Moments, pass::Samples};
use crate::parameters::Scalar;
use alloc::{borrow::Cow, string::String, string::ToString, sync::Arc, vec::Vec};
use core::fmt;

/// Least squares: the mean of (b + x·w - y)². See [`LinearModel`] for its methods.
///
/// ```
/// use downhill::prelude::*;
///
/// // Timestamps need no scaling.
/// let fit = LinearRegression::from_rows(&[1.6e9_f64, 1.6e9 + 60.0, 1.6e9 + 120.0], 1, &[7.0, 8.0, 9.0])?.fit()?;
/// assert!((60.0 * fit.coefficients[0] - 1.0).abs() < 1e-15);
/// # Ok::<(), downhill::Error>(())
/// ```
pub type LinearRegression<'a, T = f64> = LinearModel<'a, T, Squared>;

/// Logistic regression for labels 0 and 1: P(y = 1) = 1 / (1 + e^-(b + x·w)). A target may also be the proportion of
/// successes in some trials, with their number as its weight. See [`LinearModel`] for its methods.
///
/// ```
/// use downhill::prelude::*;
///
/// let x = RowMajor::new(&[0.0_f64, 0.0, 0.0, 0.0, 1.0, 1.0], 1);
/// let fit = LogisticRegression::new(&x, &[0.0, 0.0, 0.0, 1.0, 0.0, 1.0])?.fit()?;
/// let probabilities = fit.predict(&x)?;
/// assert!((probabilities[0] - 0.25).abs() < 1e-12 && (probabilities[5] - 0.5).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
pub type LogisticRegression<'a, T = f64> = LinearModel<'a, T, Logistic>;

/// Poisson regression for counts with the mean e^(b + x·w). See [`LinearModel`] for its methods.
///
/// ```
/// use downhill::prelude::*;
///
/// let fit = PoissonRegression::from_rows(&[0.0_f64, 1.0, 2.0], 1, &[3.0, 6.0, 12.0])?.fit()?;
/// assert!((fit.coefficients[0].exp() - 2.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
pub type PoissonRegression<'a, T = f64> = LinearModel<'a, T, Poisson>;

/// A [`Loss`] ℓ on borrowed data, with sample weights vᵢ, offsets oᵢ, and penalties that spare the intercept b:
///
/// f(b, w) = Σᵢ vᵢ ℓ(b + xᵢ·w + oᵢ, yᵢ) / Σᵢ vᵢ + Σⱼ kⱼ (l2/2 · wⱼ² + l1 · |wⱼ|), for penalty factors kⱼ
///
/// [`fit`](Self::fit) finds its minimum. It is also an objective for any optimizer, whose point is a `DVector` with
/// the intercept first. Its builders never fail: a fit or a run checks the settings as it starts.
///
/// ```
/// use downhill::{nalgebra::DVector, prelude::*};
///
/// let model = LinearRegression::from_rows(&[-1.0_f64, 0.0, 1.0], 1, &[1.0, 3.0, 5.0])?;
/// let solution = GradientDescent::sgd(0.1).stop(MaxEpochs(100)).minimize(&model, DVector::zeros(2))?;
/// assert!((solution.x[0] - 3.0).abs() < 1e-9 && (solution.x[1] - 2.0).abs() < 1e-9);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct LinearModel<'a, T: Scalar, L> {
    pub(super) table: Table<'a, T>,
    pub(super) targets: Cow<'a, [T]>,
    pub(super) loss: L,
    pub(super) settings: Settings,
    /// `Err` holds why the weights were refused.
    pub(super) weights: Result<Option<Weights>, String>,
    /// `Err` holds why the offsets were refused.
    offsets: Result<Option<Vec<f64>>, String>,
    /// Of the columns, without weights. They come with the pass that checks the data.
    moments: Moments,
    pub(super) workspace: Workspace<T>,
}

/// The caller's weights over a power of two, which rounds nothing and keeps their products in range.
#[derive(Clone, Debug)]
pub(super) struct Weights {
    pub(super) values: Vec<f64>,
    pub(super) mean: f64,
    pub(super) unit: f64,
}

impl Weights {
    fn new(mut values: Vec<f64>, rows: usize) -> Result<Self> {
        require_each("weight", &values, Sign::NonNegative, (rows, "row"))?;
        let unit = power_of_two(values.iter().fold(0.0, |largest, &weight| weight.max(largest)));
        values.iter_mut().for_each(|weight| *weight /= unit);
        Ok(Self { mean: values.iter().sum::<f64>() / rows as f64, values, unit })
    }
}

impl<'a, T: Scalar, L: Loss + Default> LinearModel<'a, T, L> {
    /// Borrows the data `x`, with a row for each sample, and the targets `y`.
    ///
    /// # Errors
    /// `InvalidInput` for data that are empty, mismatched or not finite, or a target that the loss cannot take.
    pub fn new(x: &'a (impl Features<T> + ?Sized), y: &'a (impl Values<T> + ?Sized)) -> Result<Self> {
        Self::with_loss(x, y, L::default())
    }

    /// [`new`](Self::new), for data that are stored row after row, `columns` entries in each.
    pub fn from_rows(flat: &'a [T], columns: usize, y: &'a (impl Values<T> + ?Sized)) -> Result<Self> {
        Self::from_table(RowMajor::new(flat, columns).into_table()?, y.to_values(), L::default())
    }
}

impl<'a, T: Scalar, L: Loss> LinearModel<'a, T, L> {
    /// [`new`](Self::new), for any [`Loss`].
    pub fn with_loss(x: &'a (impl Features<T> + ?Sized), y: &'a (impl Values<T> + ?Sized), loss: L) -> Result<Self> {
        Self::from_table(x.table()?, y.to_values(), loss)
    }

    fn from_table(table: Table<'a, T>, targets: Cow<'a, [T]>, loss: L) -> Result<Self> {
        let x = table.rows();
        require_targets(&targets, x.rows(), |target| loss.check_target(target))?;
        require!(x.columns() > 0, "the data have no columns");
        let (moments, workspace) = (Moments::of(x, None), Workspace::new(x));
        if !moments.is_finite() {
            return Err(explain_non_finite(x));
        }
        let settings = Settings { has_intercept: true, l1: 0.0, l2: 0.0, factors: None };
        Ok(Self { table, targets, loss, settings, weights: Ok(None), offsets: Ok(None), moments, workspace })
    }

    /// Fixes the intercept at 0. The point is then the coefficients alone.
    pub fn without_intercept(mut self) -> Self {
        self.settings.has_intercept = false;
        self
    }

    /// Adds `l2`/2 · ‖w‖², in the units of the data as given.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let fit = LinearRegression::from_rows(&[-1.0_f64, 1.0], 1, &[-3.0, 3.0])?.ridge(1.0).fit()?;
    /// assert!((fit.coefficients[0] - 2.0).abs() < 1e-15); // the minimum of (w - 3)² + w²/2
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn ridge(mut self, l2: f64) -> Self {
        self.settings.l2 = l2;
        self
    }

    /// Adds `l1` · ‖w‖₁, in the units of the data as given. A fit then has coefficients of exactly zero.
    ///
    /// The term has no gradient at zero, so the model is no longer an objective by itself:
    /// use [`fit`](Self::fit) or [`fit_with`](Self::fit_with).
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let model = LinearRegression::from_rows(&[-1.0_f64, 1.0], 1, &[-3.0, 3.0])?;
    /// assert!((model.clone().lasso(1.0).fit()?.coefficients[0] - 2.5).abs() < 1e-12); // of (w - 3)² + |w|
    /// assert_eq!(model.lasso(7.0).fit()?.coefficients[0], 0.0);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn lasso(mut self, l1: f64) -> Self {
        self.settings.l1 = l1;
        self
    }

    /// Both [`lasso`](Self::lasso) and [`ridge`](Self::ridge).
    pub fn elastic_net(self, l1: f64, l2: f64) -> Self {
        self.lasso(l1).ridge(l2)
    }

    /// Multiplies both penalties of each column by its factor. A factor of 0 leaves a column unpenalized; factors of
    /// each column's standard deviation give the lasso of standardized columns.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let model = LinearRegression::from_rows(&[1.0_f64, 1.0, 1.0, -1.0, -1.0, 1.0, -1.0, -1.0], 2, &[6.0, 0.0, 0.0, -6.0])?;
    /// let fit = model.lasso(1.0).penalty_factors(&[0.0, 2.0]).fit()?; // of (v - 3)² + (w - 3)² + 2|w|
    /// assert!((fit.coefficients[0] - 3.0).abs() < 1e-12 && (fit.coefficients[1] - 2.0).abs() < 1e-12);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn penalty_factors(mut self, factors: &(impl Values<T> + ?Sized)) -> Self {
        self.settings.factors = Some(Arc::from(widened_values(factors)));
        self
    }

    /// Adds a known offset to each sample's score. For counts over unequal exposures, it is the exposure's logarithm.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// // 6 events in 2 years, and 60 in 10.
    /// let (x, years) = (RowMajor::new(&[0.0_f64, 1.0], 1), [2.0_f64, 10.0]);
    /// let fit = PoissonRegression::new(&x, &[6.0, 60.0])?.offsets(&years.map(f64::ln)).fit()?;
    /// assert!((fit.predict(&x)?[1] - 6.0).abs() < 1e-12); // a year
    /// assert!((fit.predict_with_offsets(&x, &years.map(f64::ln))?[1] - 60.0).abs() < 1e-11);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn offsets(mut self, offsets: &(impl Values<T> + ?Sized)) -> Self {
        let offsets = widened_values(offsets);
        self.offsets = require_offsets(&offsets, self.targets.len()).map(|()| Some(offsets)).map_err(cause);
        self
    }

    /// Gives each sample a weight of at least 0: a weight of 2 counts a row twice. To the fit only their ratios matter.
    /// The deviance, and the standard errors of logistic and Poisson fits, take them as numbers of observations.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let model = LinearRegression::from_rows(&[0.0_f64, 1.0, 2.0], 1, &[0.0, 1.0, 99.0])?;
    /// assert!((model.weights(&[1.0, 1.0, 0.0]).fit()?.coefficients[0] - 1.0).abs() < 1e-15);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn weights(mut self, weights: &(impl Values<T> + ?Sized)) -> Self {
        self.weights = Weights::new(widened_values(weights), self.targets.len()).map(Some).map_err(cause);
        self
    }

    /// The number of entries in a point: the columns, and one for an intercept.
    #[inline(always)]
    pub fn parameters(&self) -> usize {
        self.moments.mean.len() + usize::from(self.settings.has_intercept)
    }

    /// Finds the minimum by Newton's method, and checks the conditions of optimality before it returns it.
    ///
    /// Columns may have any units and offsets, and may be constant or collinear; see [`Fit::dependent_columns`].
    ///
    /// # Errors
    /// `InvalidInput` for a bad setting, a single class or counts that are all 0; `Unbounded` where there is no penalty
    /// and the classes separate, or a group's counts are all 0; `NotConverged`, with the best point, if the minimum
    /// was not reached.
    pub fn fit(&self) -> Result<Fit<T, L>>
    where
        L: Clone,
    {
        Fit::new(Solver::fit(self.problem()?)?, self.loss.clone())
    }

    /// Checks what one shard of the rows can check.
    pub(super) fn validate_shard(&self) -> Result<()> {
        require_non_negative("the ridge penalty", self.settings.l2)?;
        require_non_negative("the lasso penalty", self.settings.l1)?;
        self.weights.as_ref().map_err(Error::invalid_input)?;
        self.offsets.as_ref().map_err(Error::invalid_input)?;
        if let Some(factors) = &self.settings.factors {
            require_each("penalty factor", factors, Sign::NonNegative, (self.moments.mean.len(), "column"))?;
        }
        self.loss.validate()
    }

    pub(super) fn validate(&self) -> Result<()> {
        self.validate_shard()?;
        require!(self.mean_in_units() > 0.0, "all the weights are 0; give some row a positive weight");
        Ok(())
    }

    /// The mean weight, in units of [`weight_unit`](Self::weight_unit). NaN if the weights or the offsets were refused.
    #[inline(always)]
    pub(super) fn mean_in_units(&self) -> f64 {
        if self.offsets.is_err() {
            return f64::NAN;
        }
        self.weights.as_ref().map_or(f64::NAN, |weights| weights.as_ref().map_or(1.0, |weights| weights.mean))
    }

    #[inline(always)]
    pub(super) fn row_weights(&self) -> Option<&[f64]> {
        Some(&self.weights.as_ref().ok()?.as_ref()?.values)
    }

    /// The weight of row `i`, in units of [`weight_unit`](Self::weight_unit).
    #[inline(always)]
    pub(super) fn weight(&self, i: usize) -> f64 {
        self.row_weights().map_or(1.0, |weights| weights[i])
    }

    pub(super) fn weight_unit(&self) -> f64 {
        self.weights.iter().flatten().next().map_or(1.0, |weights| weights.unit)
    }

    #[inline(always)]
    pub(super) fn row_offsets(&self) -> Option<&[f64]> {
        self.offsets.as_ref().ok()?.as_deref()
    }

    pub(super) fn all_samples(&self) -> Samples<'_> {
        let (weights, offsets) = (self.row_weights(), self.row_offsets());
        Samples { x: self.table.rows(), y: &self.targets, offsets, y_scale: 1.0, weights, loss: &self.loss }
    }

    /// The model as a fit sees it, which no longer depends on any type.
    pub(super) fn problem(&self) -> Result<Problem<'_>> {
        self.validate()?;
        self.problem_in(&Alone, self.row_weights())
    }

    pub(super) fn problem_in<'p>(
        &'p self,
        communicator: &'p dyn Communicator,
        weights: Option<&'p [f64]>,
    ) -> Result<Problem<'p>> {
        let samples = Samples { weights, ..self.all_samples() };
        let columns = if weights.is_some() { Moments::of(samples.x, weights) } else { self.moments.clone() };
        let targets = Moments::of(&Dense::flat(self.targets.len(), 1, false, &self.targets[..]), weights);
        Problem::new(samples, &self.loss, self.settings.clone(), T::PRECISION, [columns, targets], communicator)
    }
}

/// What a builder keeps of a refusal, since an error cannot be cloned.
fn cause(error: Error) -> String {
    match error {
        Error::InvalidInput(cause) => cause.to_string(),
        other => other.to_string(),
    }
}

/// Leaves out the data.
impl<T: Scalar, L: fmt::Debug> fmt::Debug for LinearModel<'_, T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = (self.targets.len(), self.moments.mean.len());
        let mut model = f.debug_struct("LinearModel");
        model.field("loss", &self.loss).field("shape", &shape).field("settings", &self.settings).finish_non_exhaustive()
    }
}
