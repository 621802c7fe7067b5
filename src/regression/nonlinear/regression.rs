//! The model with its data and its settings.

use super::fit::NonlinearFit;
#[cfg(feature = "autodiff")]
use super::model::AutodiffModel;
use super::model::{DifferencedModel, Model};
use super::outliers::StandIn;
use super::rows::Rows;
use super::statistics::Statistics;
#[cfg(feature = "autodiff")]
use crate::derivative::Dual;
use crate::descent::{EntryValues, GradientDescent, Solution};
use crate::direction::{GaussNewton, QuasiNewton};
use crate::error::{Best, Error, Result, Termination, fault};
use crate::objective::{Context, Differentiable, SumOfSquares};
use crate::parameters::require_usable_start;
use crate::penalty::ActiveSet;
use crate::regression::data::{Sign, Values, require_each, require_targets, widened_values};
use crate::regression::loss::{Family, Loss, Squared};
use crate::step::{FullStep, Wolfe};
use alloc::{borrow::Cow, sync::Arc, vec::Vec};
use core::{array::from_fn, fmt};

/// Each search after the first follows outliers, or sheds them, by a factor of a hundred or more.
const MOST_SEARCHES: usize = 200;
/// A curve with a pole among the rows follows only those beside it, and so has an R² below this.
const POOR_FIT: f64 = 0.5;
/// With an R² below this, the curve is in effect a constant, as it is where a parameter has saturated.
const NO_FIT: f64 = 1e-6;

/// Fits a curve y = f(p, x) of `N` parameters to borrowed data, with weights vᵢ and standard deviations σᵢ:
///
/// minimize Σᵢ vᵢ ((f(p, xᵢ) - yᵢ) / σᵢ)²
///
/// An input xᵢ may be of any type, such as a tuple of several predictors. The builders never fail: a fit checks the
/// settings as it starts. The method is [`GradientDescent::least_squares`].
///
/// ```
/// # #[cfg(feature = "autodiff")] {
/// use downhill::prelude::*;
///
/// let (times, counts) = ([0.0, 1.0, 2.0, 3.0, 4.0], [80.4, 39.1, 20.5, 10.2, 4.8]);
/// let fit = NonlinearRegression::new(|&[a, k], &t| a * (-k * t).exp(), &times, &counts)?.fit([1.0, 1.0])?;
/// let ([_, k], [_, error]) = (fit.parameters, fit.standard_errors()?);
/// assert!((k - 2.0_f64.ln()).abs() < error && error < 0.02);
/// # }
/// # Ok::<(), downhill::Error>(())
/// ```
#[doc(alias("curve_fit", "nls", "lsqcurvefit", "nlinfit"))]
#[must_use]
pub struct NonlinearRegression<'a, const N: usize, X, M, L = Squared> {
    /// Each fit shares it, so that no closure has to be `Clone`.
    model: Arc<M>,
    inputs: &'a [X],
    targets: Cow<'a, [f64]>,
    loss: L,
    settings: Settings,
}

type Method = GradientDescent<GaussNewton, FullStep>;
type Found = (Solution<Vec<f64>>, Statistics);

#[derive(Clone, Debug)]
struct Settings {
    weights: Option<Vec<f64>>,
    deviations: Option<Vec<f64>>,
    method: Method,
}

#[cfg(feature = "autodiff")]
impl<'a, const N: usize, X, C: Fn(&[Dual<N>; N], &X) -> Dual<N>> NonlinearRegression<'a, N, X, AutodiffModel<C>> {
    /// Borrows an input and a target for each row. The `model` gets the parameters as [`Dual`]s, so its slopes are exact.
    ///
    /// # Errors
    /// `InvalidInput` for data that are empty or mismatched, or a target that is not finite.
    pub fn new(model: C, inputs: &'a [X], targets: &'a (impl Values<f64> + ?Sized)) -> Result<Self> {
        Self::of(AutodiffModel(model), inputs, targets.to_values())
    }
}

impl<'a, const N: usize, X, C: Fn(&[f64; N], &X) -> f64> NonlinearRegression<'a, N, X, DifferencedModel<C>> {
    /// `new`, for a `model` in plain `f64`, such as one that calls a solver. Its slopes come from central differences.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// let model = NonlinearRegression::finite_diff(|&[a, b], t: &f64| a * t.powf(b), &[1.0, 4.0, 9.0], &[5.0, 10.0, 15.0])?;
    /// assert!((model.fit([1.0, 1.0])?.parameters[1] - 0.5).abs() < 1e-12);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn finite_diff(model: C, inputs: &'a [X], targets: &'a (impl Values<f64> + ?Sized)) -> Result<Self> {
        Self::of(DifferencedModel(model), inputs, targets.to_values())
    }
}

impl<'a, const N: usize, X, M> NonlinearRegression<'a, N, X, M> {
    fn of(model: M, inputs: &'a [X], targets: Cow<'a, [f64]>) -> Result<Self> {
        require_targets(&targets, inputs.len(), |_| Ok(()))?;
        let settings = Settings { weights: None, deviations: None, method: GradientDescent::least_squares() };
        Ok(Self { model: Arc::new(model), inputs, targets, loss: Squared, settings })
    }
}

impl<'a, const N: usize, X, M: Model<X, N>, L: Loss> NonlinearRegression<'a, N, X, M, L> {
    /// Gives each row a weight of at least 0. The model is not called on a row of weight 0.
    ///
    /// Only the ratios matter, since the errors are scaled to the scatter of the residuals. For data of known relative
    /// precision, the weights are 1/σᵢ².
    pub fn weights(mut self, weights: &(impl Values<f64> + ?Sized)) -> Self {
        self.settings.weights = Some(widened_values(weights));
        self
    }

    /// Gives each target its known standard deviation. The errors then follow from those, and not from the scatter,
    /// and any [`weights`](Self::weights) count as numbers of observations.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// // Two measurements of one constant: 10 ± 3 and 20 ± 4.
    /// let model = NonlinearRegression::finite_diff(|&[c], _| c, &[(), ()], &[10.0, 20.0])?;
    /// let fit = model.standard_deviations(&[3.0, 4.0]).fit([0.0])?;
    /// assert!((fit.parameters[0] - 13.6).abs() < 1e-7 && (fit.standard_errors()?[0] - 2.4).abs() < 1e-7);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    #[doc(alias("sigma", "absolute_sigma"))]
    pub fn standard_deviations(mut self, deviations: &(impl Values<f64> + ?Sized)) -> Self {
        self.settings.deviations = Some(widened_values(deviations));
        self
    }

    /// Keeps `lower` ≤ p ≤ `upper`, as [`GradientDescent::bounds`] does. Equal bounds fix a parameter.
    ///
    /// A parameter that ends on a bound has no error, and the others' errors are those with it held there.
    pub fn bounds(mut self, lower: impl EntryValues, upper: impl EntryValues) -> Self {
        self.settings.method = self.settings.method.bounds(lower, upper);
        self
    }

    /// Minimizes Σᵢ vᵢ ℓ(fᵢ/σᵢ, yᵢ/σᵢ), for a robust loss ℓ such as [`Huber`](crate::regression::Huber). Its threshold is
    /// in the units of the target, or in [standard deviations](Self::standard_deviations) if those are given.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// let (times, readings) = ([0.0, 1.0, 2.0, 3.0, 4.0], [16.0, 8.0, 400.0, 2.0, 1.0]);
    /// let model = NonlinearRegression::finite_diff(|&[a, r], &t| a * r.powf(t), &times, &readings)?;
    /// assert!((model.loss(Huber(0.01)).fit([10.0, 0.6])?.parameters[1] - 0.5).abs() < 1e-3);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    #[doc(alias = "robust")]
    pub fn loss<New: Loss>(self, loss: New) -> NonlinearRegression<'a, N, X, M, New> {
        let Self { model, inputs, targets, settings, .. } = self;
        NonlinearRegression { model, inputs, targets, loss, settings }
    }

    /// Finds a local minimum from `start`, and verifies it.
    ///
    /// If the search fails, does no better than a constant, or changes a parameter's sign and fits poorly, a second
    /// one sets out that keeps the signs of `start`. The lower minimum is returned.
    ///
    /// # Errors
    /// `InvalidInput` for a bad setting, and `NonFinite` where the model is not finite at `start`; both name the row.
    /// `NotConverged`, with the best point, if the fit improves only as parameters run off to infinity.
    pub fn fit(&self, start: [f64; N]) -> Result<NonlinearFit<N, M, L>>
    where
        L: Clone,
    {
        let (rows, mut inside) = (self.rows::<Vec<f64>>()?, start);
        require_usable_start(&start)?;
        let active = self.settings.method.penalty.start(&mut inside)?;
        let context = &mut Context { bounds: active.as_ref().map(ActiveSet::bounds), ..Context::default() };
        let first = self.converge(&rows, inside, context).map_err(|error| match error {
            Error::NonFinite(_) if error.best().is_none() => rows.explain_non_finite(&inside, context).unwrap_or(error),
            _ => error,
        });
        let (solution, statistics) = match doubtful_value(&first, &inside) {
            Some(value) => match self.converge_within_signs(&rows, inside, context) {
                Ok((second, statistics)) if second.value < value => match &first {
                    Ok((first, _)) => (counted_after(first, second), statistics),
                    Err(_) => (second, statistics),
                },
                _ => first?,
            },
            None => first?,
        };
        Ok(NonlinearFit::new((Arc::clone(&self.model), self.loss.clone()), &solution, statistics))
    }

    /// Searches without changing the sign of any parameter, and then freely from where that ends.
    ///
    /// A long step through zero can pass over a pole of the model, as of v·x/(k + x), into a minimum between two rows.
    fn converge_within_signs(
        &self,
        rows: &Rows<'_, Vec<f64>, N, X, M, L>,
        start: [f64; N],
        context: &mut Context<'_, f64>,
    ) -> Result<Found> {
        let (lower, upper) = context.bounds().unwrap_or((&[f64::NEG_INFINITY; N], &[f64::INFINITY; N]));
        let lower: [f64; N] = from_fn(|j| if start[j] > 0.0 { lower[j].max(0.0) } else { lower[j] });
        let upper: [f64; N] = from_fn(|j| if start[j] < 0.0 { upper[j].min(0.0) } else { upper[j] });
        let (method, stand_in) =
            (GradientDescent::least_squares().bounds(lower, upper), rows.stand_in(&start, &self.targets, context)?);
        let confined = self.search(&method, rows, stand_in.as_ref(), start)?;
        let (solution, statistics) = self.converge(rows, from_fn(|j| confined.x[j]), context)?;
        Ok((counted_after(&confined, solution), statistics))
    }

    /// Searches from `start`, and again for as long as outliers need other stand-ins.
    fn converge(
        &self,
        rows: &Rows<'_, Vec<f64>, N, X, M, L>,
        start: [f64; N],
        context: &mut Context<'_, f64>,
    ) -> Result<Found> {
        let (method, mut stand_in) = (&self.settings.method, rows.stand_in(&start, &self.targets, context)?);
        let mut solution = self.search(method, rows, stand_in.as_ref(), start)?;
        for _ in 0..MOST_SEARCHES {
            let (parameters, present) =
                (from_fn(|j| solution.x[j]), stand_in.as_ref().map(|present| &present.targets[..]));
            stand_in = rows.stand_in(&parameters, present.unwrap_or(&self.targets), context)?;
            if stand_in.is_none() {
                return Ok((solution, Statistics::of(rows, &parameters, context)?));
            }
            solution = counted_after(&solution, self.search(method, rows, stand_in.as_ref(), parameters)?);
        }
        let error = fault!(NotConverged, "the fit keeps moving towards its outliers; drop them, or start nearer");
        Err(error.with_best(Best { x: solution.x, value: solution.value }))
    }

    /// Minimizes the `rows`, or what stands in for them. Values are those of the true problem.
    fn search(
        &self,
        method: &Method,
        rows: &Rows<'_, Vec<f64>, N, X, M, L>,
        stand_in: Option<&StandIn>,
        start: [f64; N],
    ) -> Result<Solution<Vec<f64>>> {
        let (targets, offset) =
            stand_in.map_or((&self.targets[..], 0.0), |stand_in| (&stand_in.targets, stand_in.offset));
        let restore = |value: f64| value * rows.unit * rows.unit + offset;
        let may_have_kinks = self.loss.family() == Family::Custom;
        solve(method, &SumOfSquares(rows.with_targets(targets)), start.into(), may_have_kinks, &restore)
    }

    /// What [`fit`](Self::fit) minimizes, without the bounds, for an optimizer, an observer or a
    /// [`MultiStart`](crate::multi_start::MultiStart) of your choice. A fit from its solution adds the statistics.
    ///
    /// Where the weighted targets are beyond 10^±60, a sum of squares is divided by about the largest one's square.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// let model = NonlinearRegression::finite_diff(|&[a], &t| a * t, &[1.0, 2.0], &[3.0, 6.0])?;
    /// let rough = GradientDescent::least_squares().stop(MaxIterations(1)).minimize(&model.objective()?, [1.0])?;
    /// assert!((model.fit(rough.x)?.parameters[0] - 3.0).abs() < 1e-12);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn objective(&self) -> Result<impl Differentiable<Point = [f64; N]>> {
        Ok(SumOfSquares(self.rows()?))
    }

    fn rows<P>(&self) -> Result<Rows<'_, P, N, X, M, L>> {
        let (Settings { weights, deviations, .. }, count) = (&self.settings, self.inputs.len());
        for (name, values, sign) in
            [("weight", weights, Sign::NonNegative), ("standard deviation", deviations, Sign::Positive)]
        {
            values.iter().try_for_each(|values| require_each(name, values, sign, (count, "row")))?;
        }
        require_targets(&self.targets, count, |target| self.loss.check_target(target))?;
        Rows::new((&self.model, &self.loss), (self.inputs, &self.targets), [weights.as_deref(), deviations.as_deref()])
    }
}

/// The value to beat, if a fit from `start` failed, explains nothing, or is poor and has changed a parameter's sign.
fn doubtful_value(outcome: &Result<Found>, start: &[f64]) -> Option<f64> {
    match outcome {
        Ok((solution, statistics)) => {
            let has_crossed = solution.x.iter().zip(start).any(|(x, start)| x * start < 0.0);
            (statistics.r_squared < if has_crossed { POOR_FIT } else { NO_FIT }).then_some(solution.value)
        }
        Err(error @ Error::NotConverged(_)) => error.best().map(|best| best.value),
        Err(_) => None,
    }
}

/// `later`, with the work of the search before it.
fn counted_after(earlier: &Solution<Vec<f64>>, mut later: Solution<Vec<f64>>) -> Solution<Vec<f64>> {
    later.iterations += earlier.iterations;
    later.evaluations += earlier.evaluations;
    later
}

/// Runs the `method`, and has `restore` convert its values. It is not generic, so the loop is compiled once for all models.
fn solve(
    method: &Method,
    objective: &dyn Differentiable<Point = Vec<f64>>,
    start: Vec<f64>,
    may_have_kinks: bool,
    restore: &dyn Fn(f64) -> f64,
) -> Result<Solution<Vec<f64>>> {
    let with_best = |error: Error, x, value| error.with_best(Best { x, value: restore(value) });
    let outcome = method.minimize(objective, start).or_else(|error| match (&error, error.best()) {
        // Squares that stand in for a kink hold its row in place. A line search lets go of it.
        (Error::NotConverged(_), Some(best)) if may_have_kinks => {
            let searching = method.clone().direction(QuasiNewton).step(Wolfe::default());
            searching.minimize(objective, best.x.clone()).map_err(|_| error)
        }
        _ => Err(error),
    });
    match outcome {
        Ok(Solution { x, value, termination: Termination::Asymptote, .. }) => {
            let error = fault!(
                NotConverged,
                "the fit has reached an asymptote: it improves only as parameters run off to infinity; \
                 start elsewhere, set `bounds`, or simplify the model"
            );
            Err(with_best(error, x, value))
        }
        Ok(solution) => Ok(Solution { value: restore(solution.value), ..solution }),
        Err(error) => Err(match error.best().cloned() {
            Some(Best { x, value }) => with_best(error, x, value),
            None => error,
        }),
    }
}

impl<const N: usize, X, M, L: Clone> Clone for NonlinearRegression<'_, N, X, M, L> {
    fn clone(&self) -> Self {
        let Self { model, inputs, targets, loss, settings } = self;
        Self { model: model.clone(), inputs, targets: targets.clone(), loss: loss.clone(), settings: settings.clone() }
    }
}

/// Leaves out the model and the data.
impl<const N: usize, X, M, L: fmt::Debug> fmt::Debug for NonlinearRegression<'_, N, X, M, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut model = f.debug_struct("NonlinearRegression");
        model.field("loss", &self.loss).field("shape", &(self.inputs.len(), N)).finish_non_exhaustive()
    }
}
