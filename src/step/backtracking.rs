//! Rules that start from a guess and shorten it until the value falls.

use super::annealing::Annealing;
use super::wolfe::{MOST_TRIALS, extrapolate, zoom};
use super::{Kind, Path, Step, Trial};
use crate::archive::Archive;
use crate::error::{Interrupt, Result, require, require_positive};
use crate::objective::Quadratic;

/// Armijo's constant: the share of the predicted fall that a step must deliver.
const DECREASE: f64 = 1e-4;
/// A step is too short while this share of the starting slope is left.
const STEEP: f64 = 0.9;

/// Armijo backtracking: shortens α until φ(α) ≤ φ(0) + cαφ′(0), with c = 1e-4. The default step rule.
///
/// By default it starts from the best size on the previous line, shortens by interpolation,
/// and lengthens a step that has barely flattened the slope, so it needs no scale from you.
///
/// Under mini-batches it does not fit each batch. It tries one common size on each, adjusts that until it takes half of
/// their slope away, and steps by a share of it. The share halves after an epoch in which noise hid the progress, and
/// otherwise recovers. A step thus costs two evaluations, and needs neither a rate nor a budget.
///
/// Armijo, *Minimization of functions having Lipschitz continuous first partial derivatives*, 1966.
///
/// ```
/// # use downhill::prelude::*;
/// let faint = from_fn(|x: &f64, g: &mut f64| { *g = 2e-12 * (x - 5.0); 1e-12 * (x - 5.0).powi(2) });
/// let solution = GradientDescent::new().step(Backtracking::default()).minimize(&faint, 0.0)?;
/// assert!((solution.x - 5.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Backtracking {
    initial: Option<f64>,
    factor: Option<f64>,
}

impl Backtracking {
    /// Starts every search from this size. Under mini-batches it is the longest step.
    #[must_use]
    pub fn initial(self, size: f64) -> Self {
        Self { initial: Some(size), ..self }
    }

    /// Shortens by this factor, above 0 and below 1, in place of interpolating. Mini-batches always interpolate.
    #[must_use]
    pub fn factor(self, factor: f64) -> Self {
        Self { factor: Some(factor), ..self }
    }

    /// `slack` is how far the value may rise.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn search<F: ?Sized>(&self, path: &mut impl Path<F>, first: f64, slack: f64) -> Result<Option<f64>, Interrupt> {
        let Some(mut trial) = path.trial(first)? else { return Ok(None) };
        let is_steep = |trial: &Trial| !trial.bent && trial.slope < STEEP * trial.start_slope;
        let (mut leap, mut behind) = (4.0, trial.origin());
        for shortenings in 0..MOST_TRIALS {
            if trial.decreases(DECREASE)
                || (!trial.tie && trial.change < slack + DECREASE * trial.size * trial.start_slope)
            {
                for _ in 0..if shortenings == 0 && is_steep(&trial) { MOST_TRIALS } else { 0 } {
                    let longer = path.trial(extrapolate(&behind, &trial, &mut leap))?;
                    let is_lower =
                        |longer: &Trial| longer.decreases(DECREASE) && (trial.tie || longer.change < trial.change);
                    let Some(longer) = longer.filter(is_lower) else { break };
                    (behind, trial) = (trial, longer);
                    if !is_steep(&trial) {
                        break;
                    }
                }
                // A tie with the slope unchanged is no evidence of any progress.
                return Ok((!(trial.tie && is_steep(&trial))).then_some(trial.size));
            }
            let size = self.factor.map_or_else(|| shortened(&trial, &mut leap), |factor| factor * trial.size);
            let Some(shorter) = path.trial(size)? else { break };
            trial = shorter;
        }
        Ok(None)
    }
}

/// A little short of the interpolated minimum. Exact steps lock steepest descent into a zigzag,
/// which on random convex problems took four times the evaluations.
fn shortened(trial: &Trial, leap: &mut f64) -> f64 {
    let size = zoom(&trial.origin(), trial, leap);
    if size == trial.first_bend { size } else { 0.8 * size }
}

impl<F: ?Sized> Step<F> for Backtracking {
    type State = Annealing;

    #[inline(always)]
    fn size(&self, annealing: &mut Annealing, path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
        if let Some(epoch) = path.epoch() {
            return annealing.size(path, epoch, self.initial.unwrap_or(f64::INFINITY)).map(Some);
        }
        let first = self.initial.unwrap_or_else(|| path.suggestion());
        self.search(path, first, 0.0)
    }

    fn validate(&self) -> Result<()> {
        let factor = self.factor.unwrap_or(0.5);
        require!(factor > 0.0 && factor < 1.0, "the backtracking factor must be above 0 and below 1, but is {factor}");
        require_positive("the initial step", self.initial.unwrap_or(1.0))
    }

    fn record(&self, annealing: &mut Annealing, archive: &mut Archive) {
        archive.tag("backtracking");
        annealing.record(archive);
    }
}

/// A rule that is chosen at run time, as in `rate.map(Fixed)`. `None` is the default, [`Backtracking`].
#[diagnostic::do_not_recommend]
impl<F: ?Sized, S: Step<F>> Step<F> for Option<S> {
    type State = (S::State, Annealing);

    #[inline]
    fn size(&self, (own, default): &mut Self::State, path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
        match self {
            Some(step) => step.size(own, path),
            None => Backtracking::default().size(default, path),
        }
    }

    fn validate(&self) -> Result<()> {
        self.as_ref().map_or(Ok(()), S::validate)
    }

    #[inline]
    fn kind(&self) -> Kind {
        self.as_ref().map_or(Kind::Search, S::kind)
    }

    fn record(&self, (own, default): &mut Self::State, archive: &mut Archive) {
        match self {
            Some(step) => step.record(own, archive),
            None => Step::<F>::record(&Backtracking::default(), default, archive),
        }
    }
}

/// The exact step on a [`Quadratic`] objective, such as the mean squared error: α = -g·d / dᵀHd.
/// It backtracks only where a bound or an L1 kink bends the line.
///
/// ```
/// # use downhill::prelude::*;
/// struct Parabola;
/// impl Objective for Parabola {
///     type Point = f64;
///     fn value(&self, x: &f64) -> f64 { 4.0 * (x - 1.0).powi(2) }
/// }
/// impl Differentiable for Parabola {
///     fn gradient(&self, x: &f64, g: &mut f64) { *g = 8.0 * (x - 1.0) }
/// }
/// impl Quadratic for Parabola {
///     fn curvature(&self, d: &f64) -> f64 { 8.0 * d * d }
/// }
/// assert_eq!(GradientDescent::new().step(Exact).minimize(&Parabola, 5.0)?.iterations, 1);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exact;

impl<F: Quadratic + ?Sized> Step<F> for Exact {
    type State = ();

    fn size(&self, _: &mut (), path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
        let exact = path.exact()?;
        let first = if exact > 0.0 && exact.is_finite() { exact } else { path.suggestion() };
        Backtracking::default().search(path, first, 0.0)
    }

    fn kind(&self) -> Kind {
        Kind::FullBatchSearch
    }

    fn record(&self, _: &mut (), archive: &mut Archive) {
        archive.tag("exact");
    }
}

/// The Barzilai–Borwein step α = s·s / s·y, from the last step s and its gradient change y.
/// With other directions than the steepest it is, likewise, the best size on the last line.
///
/// The value may rise, but backtracking keeps it below the highest of the last ten.
///
/// Raydan, *The Barzilai and Borwein gradient method for the large scale unconstrained minimization problem*, 1997.
///
/// ```
/// # use downhill::prelude::*;
/// let f = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
///     *g = [2.0 * (x - 3.0), 2000.0 * (y + 1.0)];
///     (x - 3.0).powi(2) + 1000.0 * (y + 1.0).powi(2)
/// });
/// let solution = GradientDescent::new().step(BarzilaiBorwein).minimize(&f, [0.0, 0.0])?;
/// assert!(solution.converged() && (solution.x[0] - 3.0).abs() < 1e-10);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BarzilaiBorwein;

impl<F: ?Sized> Step<F> for BarzilaiBorwein {
    /// The latest values, as a ring.
    type State = [f64; 10];

    #[inline(always)]
    fn size(&self, recent: &mut [f64; 10], path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
        let (value, iteration, first) = (path.value(), path.iteration(), path.suggestion());
        if *recent == [0.0; 10] {
            // A warm start begins part of the way round the ring.
            recent.fill(value);
        }
        recent[iteration % recent.len()] = value;
        let highest = recent.iter().take(iteration + 1).fold(value, |highest, &value| highest.max(value));
        Backtracking::default().search(path, first, highest - value)
    }

    fn kind(&self) -> Kind {
        Kind::NonMonotone
    }

    fn record(&self, recent: &mut [f64; 10], archive: &mut Archive) {
        archive.floats("barzilai_borwein.recent", recent);
    }
}
