//! A fitted model, and its predictions.

use super::data::{Features, Values, explain_non_finite, require_offsets, require_targets, widened_values};
use super::loss::{Logistic, Loss, Squared};
use super::solve::Solved;
use crate::error::{Result, Termination, fault, require};
use crate::kernel::data::{Dense, Rows, is_mostly_zero, moments::Moments, pass::Affine};
use crate::kernel::vector;
use crate::parameters::{Scalar, first_non_finite};
use alloc::{vec, vec::Vec};
use core::fmt;
use nalgebra::DVector;

/// A fitted [`LinearModel`](super::LinearModel), in the units of the data. It borrows nothing.
///
/// In `f32`, the coefficients and the intercept are rounded, which matters where a column lies far from zero.
/// The methods use the unrounded value of each, unless you have changed it.
///
/// With the feature `serde` it serializes, and refuses to load as the fit of another kind of loss.
///
/// ```
/// use downhill::prelude::*;
///
/// let fit = LinearRegression::from_rows(&[0.0_f64, 1.0, 2.0], 1, &[1.0, 3.0, 5.0])?.fit()?;
/// let (x, y) = (RowMajor::new(&[3.0, 4.0], 1), [8.0, 8.0]); // predicted: 7 and 9
/// assert!((fit.mse(&x, &y)? - 1.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fit<T: Scalar = f64, L = Squared> {
    /// w: one coefficient for each column.
    pub coefficients: DVector<T>,
    /// b; 0 for a model without one.
    pub intercept: T,
    /// The model's value at the fit, penalties included. For plain least squares it is the mean squared error.
    pub value: T,
    /// The columns that add nothing to the others and the intercept, to within the rounding of the data.
    ///
    /// If there are any, many coefficients fit equally well. The fit has those with the least Σ (σⱼwⱼ)² for the
    /// columns' standard deviations σ: a constant column gets 0, and copies of a column share its effect equally.
    ///
    /// `None` if the rank was not examined: under a penalty, with very many columns, or by `fit_with`.
    pub dependent_columns: Option<Vec<usize>>,
    /// Steps taken.
    pub iterations: usize,
    /// Evaluations of the value and gradient.
    pub evaluations: usize,
    /// Why the descent ended.
    pub termination: Termination,
    /// The loss that was fitted.
    pub loss: L,
    /// The coefficients and then the intercept, if `T` cannot hold them: b and x·w may cancel in all of its digits.
    pub(super) unrounded: Vec<f64>,
}

impl<T: Scalar, L: Loss> Fit<T, L> {
    pub(super) fn new(solved: Solved, loss: L) -> Result<Self> {
        let Solved { entries: line, value, dependent, iterations, evaluations, termination } = solved;
        let mut entries: Vec<T> = line.iter().map(|&entry| T::narrow(entry)).collect();
        if first_non_finite(&entries).is_some() {
            return Err(fault!(NonFinite, "a fitted coefficient overflows; rescale the targets or the columns"));
        }
        let is_exact = entries.iter().zip(&line).all(|(entry, &wide)| entry.widen() == wide);
        let (intercept, value) = (entries.pop().unwrap_or_default(), T::narrow(value));
        let coefficients = DVector::from_vec(entries);
        Ok(Self {
            coefficients,
            intercept,
            value,
            dependent_columns: dependent,
            iterations,
            evaluations,
            termination,
            loss,
            unrounded: if is_exact { Vec::new() } else { line },
        })
    }

    /// The coefficients and the intercept, each unrounded for as long as its public field holds its rounding.
    pub(super) fn wide_line(&self) -> (Vec<f64>, f64) {
        let widen = |entry: T, unrounded: Option<&f64>| {
            unrounded.copied().filter(|&wide| T::narrow(wide) == entry).unwrap_or(entry.widen())
        };
        let coefficients = self.coefficients.iter().enumerate().map(|(j, &w)| widen(w, self.unrounded.get(j)));
        (coefficients.collect(), widen(self.intercept, self.unrounded.last()))
    }

    /// Whether a tolerance or the precision floor ended the descent. It always is for `fit`.
    pub fn converged(&self) -> bool {
        self.termination.converged()
    }

    /// The number of independent columns, not counting the intercept; see [`dependent_columns`](Self::dependent_columns).
    pub fn rank(&self) -> Option<usize> {
        Some(self.coefficients.len().saturating_sub(self.dependent_columns.as_ref()?.len()))
    }

    /// The prediction for each row of `x`: a value, the probability of label 1, or a mean count.
    /// Like the other methods it takes each offset as 0, so after a fit with exposures it gives a rate.
    ///
    /// # Errors
    /// `InvalidInput` if `x` has another number of columns, or is not finite. The other methods check likewise.
    pub fn predict(&self, x: &(impl Features<T> + ?Sized)) -> Result<DVector<T>> {
        self.map_scores(x, |score| self.loss.response(score))
    }

    /// [`predict`](Self::predict), with an offset added to each row's score; see
    /// [`LinearModel::offsets`](super::LinearModel::offsets).
    pub fn predict_with_offsets(
        &self,
        x: &(impl Features<T> + ?Sized),
        offsets: &(impl Values<T> + ?Sized),
    ) -> Result<DVector<T>> {
        let (scores, offsets) = (self.wide_scores(x.table()?.rows())?, widened_values(offsets));
        require_offsets(&offsets, scores.len())?;
        Ok(DVector::from_fn(scores.len(), |i, _| T::narrow(self.loss.response(scores[i] + offsets[i]))))
    }

    /// The score b + x·w of each row of `x`: for logistic regression, the log odds.
    pub fn scores(&self, x: &(impl Features<T> + ?Sized)) -> Result<DVector<T>> {
        self.map_scores(x, |score| score)
    }

    /// The mean loss on the samples `x` and `y`, without penalties.
    pub fn mean_loss(&self, x: &(impl Features<T> + ?Sized), y: &(impl Values<T> + ?Sized)) -> Result<T> {
        let losses = self.compare(x, &y.to_values(), |score, target| self.loss.value(score, target))?;
        Ok(T::narrow(losses.iter().sum::<f64>() / losses.len() as f64))
    }

    /// The mean squared error of the predictions for `x`.
    pub fn mse(&self, x: &(impl Features<T> + ?Sized), y: &(impl Values<T> + ?Sized)) -> Result<T> {
        Ok(T::narrow(self.root_mean_square(x, &y.to_values())?.powi(2)))
    }

    /// R² = 1 - MSE / Var(y). For constant targets it is 1 if they are predicted exactly, and otherwise 0.
    pub fn r_squared(&self, x: &(impl Features<T> + ?Sized), y: &(impl Values<T> + ?Sized)) -> Result<T> {
        let y = y.to_values();
        let error = self.root_mean_square(x, &y)?;
        Ok(T::narrow(explained(error, Moments::of(&Dense::flat(y.len(), 1, false, y), None).deviation[0])))
    }

    fn root_mean_square(&self, x: &(impl Features<T> + ?Sized), y: &[T]) -> Result<f64> {
        let errors = self.compare(x, y, |score, target| self.loss.response(score) - target)?;
        Ok(vector::norm(&errors) / (errors.len() as f64).sqrt())
    }

    /// What `judge` makes of each row's score and target.
    fn compare(&self, x: &(impl Features<T> + ?Sized), y: &[T], judge: impl Fn(f64, f64) -> f64) -> Result<Vec<f64>> {
        let scores = self.wide_scores(x.table()?.rows())?;
        require_targets(y, scores.len(), |target| self.loss.check_target(target))?;
        Ok(scores.into_iter().zip(y).map(|(score, target)| judge(score, target.widen())).collect())
    }

    fn map_scores(&self, x: &(impl Features<T> + ?Sized), map: impl Fn(f64) -> f64) -> Result<DVector<T>> {
        let scores = self.wide_scores(x.table()?.rows())?;
        Ok(DVector::from_vec(scores.into_iter().map(|score| T::narrow(map(score))).collect()))
    }

    pub(super) fn require_columns(&self, x: &dyn Rows) -> Result<()> {
        let (found, needed) = (x.columns(), self.coefficients.len());
        require!(found == needed, "the data have {found} columns, but the fit has {needed} coefficients");
        Ok(())
    }

    pub(super) fn wide_scores(&self, x: &dyn Rows) -> Result<Vec<f64>> {
        self.require_columns(x)?;
        let (centre, (coefficients, intercept)) = (&vec![0.0; x.columns()], self.wide_line());
        let mut scores = vec![0.0; x.rows()];
        Affine { centre, coefficients: &coefficients, intercept }.map_scores(x, &mut scores, &|_, _| {});
        let is_finite =
            first_non_finite(&scores).is_none() && !(is_mostly_zero(&coefficients) && x.find_non_finite().is_some());
        if is_finite { Ok(scores) } else { Err(explain_non_finite(x)) }
    }
}

/// R², from the root mean squared error and the targets' standard deviation.
pub(super) fn explained(error: f64, deviation: f64) -> f64 {
    if deviation > 0.0 { 1.0 - (error / deviation).powi(2) } else { f64::from(error == 0.0) }
}

fn likelier_label(score: f64) -> f64 {
    f64::from(score > 0.0)
}

/// The share of a row with this `target` that `score` labels rightly: 1 or 0, unless the target is a proportion.
pub(super) fn hit(score: f64, target: f64) -> f64 {
    1.0 - (likelier_label(score) - target).abs()
}

impl<T: Scalar> Fit<T, Logistic> {
    /// The likelier label of each row of `x`, 0 or 1. [`predict`](Self::predict) gives the probabilities.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let (x, y) = (RowMajor::new(&[-3.0, -1.0, 1.0, 3.0], 1), [0.0, 0.0, 1.0, 1.0]);
    /// let fit = LogisticRegression::new(&x, &y)?.ridge(0.1).fit()?;
    /// assert_eq!(fit.classify(&x)?.as_slice(), y);
    /// assert_eq!(fit.accuracy(&x, &y)?, 1.0);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn classify(&self, x: &(impl Features<T> + ?Sized)) -> Result<DVector<T>> {
        self.map_scores(x, likelier_label)
    }

    /// The share of the rows that [`classify`](Self::classify) labels rightly.
    pub fn accuracy(&self, x: &(impl Features<T> + ?Sized), y: &(impl Values<T> + ?Sized)) -> Result<T> {
        let hits = self.compare(x, &y.to_values(), hit)?;
        Ok(T::narrow(hits.iter().sum::<f64>() / hits.len() as f64))
    }
}

impl<T: Scalar, L> fmt::Display for Fit<T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let not = if self.termination.converged() { "" } else { "not " };
        writeln!(f, "{not}converged: {}", self.termination)?;
        writeln!(f, "  intercept      {:?}\n  coefficients   {:?}", self.intercept, self.coefficients.as_slice())?;
        if let Some(columns) = self.dependent_columns.as_ref().filter(|columns| !columns.is_empty()) {
            writeln!(f, "  lost rank      columns {columns:?} depend on the others")?;
        }
        write!(f, "  value          {:?}\n  iterations     {}", self.value, self.iterations)
    }
}
