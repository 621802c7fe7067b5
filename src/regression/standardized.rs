//! A fit with the caller's own optimizer.

use super::loss::{Loss, Squared};
use super::objective::Request;
use super::solve::{Frame, Solved};
use super::{Fit, LinearModel};
use crate::descent::{GradientDescent, Optimizer};
use crate::error::Result;
use crate::objective::{Differentiable, FiniteSum, Hints, Objective, Quadratic};
use crate::observe::Observer;
use crate::parameters::Scalar;
use alloc::vec::Vec;
use nalgebra::DVector;

/// The objective that [`LinearModel::fit_with`] hands to an optimizer: the model on centred columns of variance 1.
///
/// Its point is the intercept at the mean row, and then each coefficient times its column's standard deviation.
/// Its value is the model's. Without an intercept nothing is centred, and a ridge adds to each variance.
#[derive(Debug)]
pub struct Standardized<'m, T: Scalar, L> {
    model: &'m LinearModel<'m, T, L>,
    frame: Frame,
}

impl<T: Scalar, L: Loss + Clone> LinearModel<'_, T, L> {
    /// Fits with your own optimizer on [standardized](Standardized) columns, and returns the result in your units.
    /// The data are not copied to standardize them. A lasso term becomes the optimizer's `l1`.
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
        let objective = Standardized { model: self, frame: problem.standard_frame() };
        let (frame, mut optimizer) = (&objective.frame, optimizer.clone());
        if self.settings.l1 > 0.0 {
            let mut weights = frame.lasso_weights(self.settings.l1);
            weights.rotate_right(1);
            optimizer = optimizer.l1(weights.split_off(1 - first));
        }
        let mut start = DVector::from_element(self.parameters(), T::zero());
        start.as_mut_slice()[..first].fill(T::narrow(problem.first_intercept()));

        // A frame has the intercept last, even where there is none.
        let in_callers_units = |point: &[f64]| {
            let point: Vec<f64> = point[first..].iter().copied().chain([point[..first].iter().sum()]).collect();
            frame.line(&point).uncentred()
        };
        let solution = Optimizer::minimize_observed(&optimizer, &objective, start, observer).map_err(|error| {
            let best = error.best().map(|best| (in_callers_units(&best.x), best.value));
            best.into_iter().fold(error, |error, (line, value)| error.with_best(self.settings.best(line, value)))
        })?;
        let solved = Solved {
            line: in_callers_units(&crate::parameters::widened(&solution.x)),
            value: solution.value.widen(),
            dependent: None,
            iterations: solution.iterations,
            evaluations: solution.evaluations,
            termination: solution.termination,
        };
        Fit::new(solved, self.loss.clone())
    }
}

impl<T: Scalar, L: Loss> Standardized<'_, T, L> {
    fn evaluate(&self, point: &DVector<T>, batch: Option<&[usize]>, gradient: Option<&mut DVector<T>>) -> T {
        let (units, gradient) = (Some(self.frame.units()), gradient.map(DVector::as_mut_slice));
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
        let value = self.model.evaluate_row(point.as_slice(), Some(self.frame.units()), batch, gradient.as_mut_slice());
        value.unwrap_or_else(|| self.evaluate(point, Some(batch), Some(gradient)))
    }

    fn prefetch(&self, samples: &[usize]) {
        self.model.prefetch(samples);
    }
}

impl<T: Scalar> Quadratic for Standardized<'_, T, Squared> {
    fn curvature(&self, direction: &DVector<T>) -> f64 {
        self.model.curvature_in(Some(self.frame.units()), direction)
    }
}
