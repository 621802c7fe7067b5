//! A fit with the caller's own optimizer.

use super::loss::{Loss, Squared};
use super::objective::Request;
use super::solve::{Problem, Solved, Standardization, first_intercept};
use super::{fit::Fit, model::LinearModel};
use crate::descent::{GradientDescent, Optimizer};
use crate::error::Result;
use crate::kernel::data::double::Double;
use crate::objective::{Differentiable, FiniteSum, Hints, Objective, Quadratic};
use crate::observe::Observer;
use crate::parameters::Scalar;
use crate::penalty::{Penalty, PerEntry};
use alloc::{vec, vec::Vec};
use nalgebra::DVector;

/// The objective that [`LinearModel::fit_with`] hands to an optimizer: the model on centred columns of variance 1.
///
/// Its point is the intercept at the mean row, and then each coefficient times its column's standard deviation.
/// Its value is the model's. A ridge adds to each variance. Nothing is centred if there is no intercept, or if the
/// optimizer bounds or penalizes it.
#[derive(Debug)]
pub struct Standardized<'m, T: Scalar, L> {
    model: &'m LinearModel<'m, T, L>,
    scaling: Standardization,
}

impl<T: Scalar, L: Loss + Clone> LinearModel<'_, T, L> {
    /// Fits with your own optimizer on [standardized](Standardized) columns, and returns the result in your units.
    /// The data are not copied to standardize them. The optimizer's `bounds` and `l1` are in your units too, with the
    /// intercept's first, and the model's lasso term adds to that `l1`.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// let model = LinearRegression::from_rows(&[1990.0_f64, 2000.0, 2010.0, 2020.0], 1, &[5.0, 6.0, 7.0, 8.0])?;
    /// let fit = model.fit_with(&GradientDescent::sgd(0.1).stop(MaxEpochs(100)))?;
    /// assert!((fit.coefficients[0] - 0.1).abs() < 1e-9);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn fit_with<'m, D, S, B, R>(&'m self, optimizer: &GradientDescent<D, S, B, R>) -> Result<Fit<T, L>>
    where
        GradientDescent<D, S, B, R>: Optimizer<Standardized<'m, T, L>> + Clone,
    {
        self.fit_observed(optimizer, &mut ())
    }

    /// [`fit_with`](Self::fit_with), under the eyes of an [`Observer`], which sees standardized points.
    pub fn fit_observed<'m, D, S, B, R>(
        &'m self,
        optimizer: &GradientDescent<D, S, B, R>,
        observer: &mut dyn Observer<DVector<T>>,
    ) -> Result<Fit<T, L>>
    where
        GradientDescent<D, S, B, R>: Optimizer<Standardized<'m, T, L>> + Clone,
    {
        let (problem, first) = (self.problem()?, usize::from(self.settings.has_intercept));
        let limits = Limits::new(optimizer.penalty(), self.parameters())?;
        let is_intercept_free = first == 0 || limits.is_free(0);
        let objective = Standardized { model: self, scaling: standardization(&problem, is_intercept_free) };
        let Standardization { centre, scale, .. } = &objective.scaling;
        // A point's entry times its unit is the caller's.
        let units: Vec<f64> = [&[1.0][..first], &scale[..centre.len()]].concat();
        let lasso = |k: usize| k.checked_sub(first).map_or(0.0, |j| self.settings.l1 * self.settings.factor(j));
        let l1: Vec<f64> = (0..units.len()).map(|k| ((limits.l1[k] + lasso(k)) * units[k]).min(1e300)).collect();
        let [lower, upper] = [&limits.lower, &limits.upper]
            .map(|ends| ends.iter().zip(&units).map(|(end, unit)| end / unit).collect::<Vec<f64>>());
        let mut optimizer = optimizer.clone();
        if optimizer.penalty().l1.is_some() || self.settings.l1 > 0.0 {
            optimizer = optimizer.l1(l1);
        }
        if optimizer.penalty().bounds.is_some() {
            optimizer = optimizer.bounds(lower.clone(), upper.clone());
        }
        let mut start = DVector::from_element(self.parameters(), T::zero());
        start.as_mut_slice()[..first].fill(T::narrow(first_intercept(&problem)));

        // The coefficients and then the intercept. An entry at its bound is exactly the caller's.
        let in_callers_units = |point: &[f64]| {
            let is_at = |k: usize, ends: &[f64]| point[k] == T::narrow(ends[k]).widen();
            let entry = |k: usize| match (is_at(k, &lower), is_at(k, &upper)) {
                (true, _) => limits.lower[k],
                (_, true) => limits.upper[k],
                _ => (point[k] * units[k]).clamp(limits.lower[k], limits.upper[k]),
            };
            let mut entries: Vec<f64> = (first..point.len()).map(entry).collect();
            let at_centre = Double::from((0..first).map(entry).sum::<f64>());
            let intercept =
                entries.iter().zip(centre).fold(at_centre, |sum, (&w, c)| sum.plus(Double::from(w).times(-c)));
            entries.push(intercept.rounded());
            entries
        };
        let solution = Optimizer::minimize_observed(&optimizer, &objective, start, observer).map_err(|error| {
            let best = error.best().map(|best| (in_callers_units(&best.x), best.value));
            best.into_iter().fold(error, |error, (entries, value)| error.with_best(self.settings.best(entries, value)))
        })?;
        let solved = Solved {
            entries: in_callers_units(&crate::parameters::widened(&solution.x)),
            value: solution.value.widen(),
            dependent: None,
            iterations: solution.iterations,
            evaluations: solution.evaluations,
            termination: solution.termination,
        };
        Fit::new(solved, self.loss.clone())
    }
}

/// Centring mixes the coefficients into the intercept, so limits on that would no longer be of one entry.
fn standardization(problem: &Problem, is_centred: bool) -> Standardization {
    let mut problem = problem.clone();
    problem.settings.has_intercept &= is_centred;
    let mut scaling = Standardization::new(&problem, &problem.columns, 2.0);
    // A constant column has no slope in any unit, but its bounds need one.
    scaling.scale.iter_mut().filter(|scale| **scale == 0.0).for_each(|scale| *scale = 1.0);
    scaling
}

/// An optimizer's bounds and L1 weights, for each entry of the caller's point.
struct Limits {
    lower: Vec<f64>,
    upper: Vec<f64>,
    l1: Vec<f64>,
}

impl Limits {
    fn new(penalty: &Penalty, length: usize) -> Result<Self> {
        let bound = |side: usize| penalty.bounds.as_ref().map(|bounds| &bounds[side]);
        // The optimizer's own check, so that a refusal names the caller's numbers.
        penalty.start(&mut vec![0.0; length])?;
        Ok(Self {
            lower: PerEntry::spread(bound(0), f64::NEG_INFINITY, "lower bounds", length)?,
            upper: PerEntry::spread(bound(1), f64::INFINITY, "upper bounds", length)?,
            l1: PerEntry::spread(penalty.l1.as_ref(), 0.0, "L1 weights", length)?,
        })
    }

    fn is_free(&self, k: usize) -> bool {
        self.lower[k].is_infinite() && self.upper[k].is_infinite() && self.l1[k] == 0.0
    }
}

impl<T: Scalar, L: Loss> Standardized<'_, T, L> {
    fn evaluate(&self, point: &DVector<T>, batch: Option<&[usize]>, gradient: Option<&mut DVector<T>>) -> T {
        let (units, gradient) = (Some(self.scaling.units()), gradient.map(DVector::as_mut_slice));
        let request = Request { point: point.as_slice(), units, batch, gradient };
        T::narrow(self.model.evaluate(self.model.all_samples(), request))
    }
}

impl<T: Scalar, L: Loss> Objective for Standardized<'_, T, L> {
    type Point = DVector<T>;

    fn value(&self, point: &DVector<T>) -> T {
        self.evaluate(point, None, None)
    }

    fn hints(&self) -> Hints {
        self.model.hints()
    }
}

impl<T: Scalar, L: Loss> Differentiable for Standardized<'_, T, L> {
    fn gradient(&self, point: &DVector<T>, gradient: &mut DVector<T>) {
        self.evaluate(point, None, Some(gradient));
    }

    fn value_and_gradient(&self, point: &DVector<T>, gradient: &mut DVector<T>) -> T {
        self.evaluate(point, None, Some(gradient))
    }
}

impl<T: Scalar, L: Loss> FiniteSum for Standardized<'_, T, L> {
    fn samples(&self) -> usize {
        self.model.samples()
    }

    fn batch_value_and_gradient(&self, point: &DVector<T>, batch: &[usize], gradient: &mut DVector<T>) -> T {
        let value =
            self.model.evaluate_row(point.as_slice(), Some(self.scaling.units()), batch, gradient.as_mut_slice());
        value.unwrap_or_else(|| self.evaluate(point, Some(batch), Some(gradient)))
    }

    fn prefetch(&self, samples: &[usize]) {
        self.model.prefetch(samples);
    }
}

impl<T: Scalar> Quadratic for Standardized<'_, T, Squared> {
    fn curvature(&self, direction: &DVector<T>) -> f64 {
        self.model.curvature_in(Some(self.scaling.units()), direction)
    }
}
