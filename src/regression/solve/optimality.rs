//! The test that every fit passes, whatever solved for its steps: the next step is negligible, and zero is a subgradient.
//!
//! Neither is enough alone. Along nearly dependent columns a small gradient hides a long step, and where a few rows
//! have lost their curvature a short step hides their gradient.

use super::curvature::{Curvature, Request, Step};
use super::objective::Evaluation;
use super::problem::Problem;
use crate::error::Termination;
use crate::kernel::data::moments::absolute_sums;
use crate::kernel::vector;
use crate::regression::loss::Family;
use alloc::vec::Vec;

/// The error that a fit aims for: in the scores, and in the largest effect of a column. Both are shares.
const TOLERANCE: [f64; 2] = [1e-13, 1e-9];
/// The same, where rounding keeps the steps from getting any shorter.
const NOISY_TOLERANCE: [f64; 2] = [1e-8, 1e-6];
/// The error in the scores that is let stand where a ridge bounds it, and each digit costs passes.
const BOUNDED_TOLERANCE: f64 = 1e-10;
/// On small data more steps cost next to nothing, so the errors in the scores must be this much smaller.
const THOROUGH: f64 = 1e-3;
/// Each subgradient is at most this share of the terms that it sums.
const STATIONARY: f64 = 1e-8;
/// A bound on the rounding of a sum, as a share of its terms.
const SUM_ROUNDING: f64 = 64.0 * f64::EPSILON;
/// By how much that bound is relaxed once the steps make no progress.
const RELAXED: f64 = 300.0;
/// The error that a curvature which has since fallen may hide.
const STALE_TOLERANCE: f64 = 1e-7;
/// A step that changes the largest effect of a column by less than this share needs no line search.
const SAFE_CHANGE: f64 = 1e-2;
/// After this many steps in a row without progress, rounding is taken to explain: a short step; and a small
/// gradient, or a drift along dependent columns.
const IDLE: [usize; 2] = [2, 8];
/// Effects that are this many times the scores leave those too few digits to judge a fit by.
const MOST_CANCELLED: f64 = 1e12;
/// Log odds and log means matter on about this scale.
const LOG_SCALE: f64 = 10.0;

/// Magnitudes at one point, in the units of the score.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    /// A typical residual.
    pub(super) residual: f64,
    /// What a tolerance is a share of.
    pub(super) scale: f64,
    /// Of the columns' effects together. Nearly dependent columns have effects that cancel, far beyond `scale`.
    pub(super) effects: f64,
    /// The rounding of a score.
    pub(super) rounding: f64,
}

impl Sizes {
    /// `point` holds the standardized entries of `at`.
    pub(super) fn new(problem: &Problem, curvature: &Curvature, at: &Evaluation, point: &[f64]) -> Self {
        let (count, y_scale, targets) = (problem.count(), problem.samples.y_scale, &problem.targets);
        let (effects, residual) = (vector::norm(&point[..count]), at.pull / curvature.scaling.curvature);
        let shifts = curvature.scaling.centre.iter().zip(&problem.origin).zip(&at.entries);
        let shifted = shifts.map(|((centre, origin), w)| ((centre - origin) * w).powi(2)).sum::<f64>().sqrt();
        let of_targets = y_scale * (problem.spread(targets, 0) + problem.offset_size);
        let largest = match problem.loss.family() {
            Family::Squared | Family::Huber => of_targets,
            Family::Logistic | Family::Poisson => LOG_SCALE,
            Family::Custom => of_targets.max(LOG_SCALE),
        };
        let terms = effects + residual + shifted + point[count].abs() + y_scale * problem.offset_size;
        Self { residual, scale: effects.min(largest) + residual, effects, rounding: 4.0 * f64::EPSILON * terms }
    }

    /// The rounding of the objective's value, over the mean curvature.
    pub(super) fn value_rounding(&self) -> f64 {
        self.rounding * self.residual
    }

    /// Asks for the step at `point`, with each tolerance multiplied by `care`.
    pub(super) fn request<'a>(&self, point: &'a [f64], gradient: &'a [f64], care: f64) -> Request<'a> {
        Request {
            point,
            gradient,
            // Where the residuals vanish, it is enough to resolve their own rounding.
            gradient_rounding: SUM_ROUNDING * (self.residual + 1e-3 * self.scale),
            score_rounding: self.rounding,
            residual: self.residual,
            last_length: NOISY_TOLERANCE[0] * self.scale + 100.0 * self.rounding,
            accuracy: care * BOUNDED_TOLERANCE * self.scale,
            care,
        }
    }
}

/// A step, and what is needed to judge it.
pub(super) struct Candidate<'a> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) at: &'a Evaluation,
    pub(super) sizes: Sizes,
    pub(super) step: &'a Step,
    /// The step in the problem's entries.
    pub(super) change: &'a [f64],
    /// The share of its length that the error after it is expected to be.
    pub(super) contraction: f64,
    /// How many steps in a row have made no progress.
    pub(super) idle: usize,
}

impl Candidate<'_> {
    /// How much the step changes the largest effect of a column, as a share of that effect.
    /// It goes by the data's own spreads, so it sees a coefficient move where the curvature no longer does.
    fn relative_change(&self) -> f64 {
        let problem = self.problem;
        let largest_effect = |entries: &[f64]| {
            let effects = entries[..problem.count()].iter().enumerate().filter(|(_, w)| **w != 0.0);
            effects.fold(0.0, |most, (j, w)| (w * problem.spread(&problem.columns, j)).abs().max(most))
        };
        largest_effect(self.change) / (largest_effect(&self.at.entries) + self.sizes.residual).max(f64::MIN_POSITIVE)
    }

    /// The length of a step that rounding alone can cause.
    fn noise(&self) -> f64 {
        self.sizes.rounding + 4.0 * f64::EPSILON * self.sizes.residual / self.step.least_curvature.sqrt()
    }

    fn care(&self) -> f64 {
        if self.problem.is_small() { THOROUGH } else { 1.0 }
    }

    /// A generous bound on the rounding of the objective's value, over the mean curvature.
    pub(super) fn value_rounding(&self) -> f64 {
        100.0 * self.sizes.rounding * (self.sizes.residual + self.sizes.scale.min(1.0))
    }

    /// Whether the step is safe to take whole, and gains too little for the values of a line search to confirm.
    pub(super) fn is_below_values(&self) -> bool {
        self.step.length.powi(2) <= self.value_rounding() && self.keeps_effects()
    }

    /// Whether the effects after the step are about as large as before, so that it cancels no digits.
    pub(super) fn keeps_effects(&self) -> bool {
        self.relative_change() <= SAFE_CHANGE
    }

    /// How the fit ends, if the step is negligible.
    pub(super) fn ending(&self) -> Option<Ending> {
        let (sizes, blur, is_stalled) = (self.sizes, self.step.blur, self.idle >= IDLE[1]);
        self.termination().map(|termination| Ending { termination, sizes, blur, is_stalled })
    }

    fn termination(&self) -> Option<Termination> {
        let (Sizes { scale, rounding, .. }, length, problem) = (self.sizes, self.step.length, self.problem);
        if !self.step.is_complete {
            return None;
        }
        // On a quadratic the curvature cannot vanish, so the length tells all.
        let is_quadratic = problem.is_least_squares() && problem.settings.l1 == 0.0;
        if is_quadratic && self.contraction * length <= rounding {
            return Some(Termination::PrecisionFloor);
        }
        if !is_quadratic && self.sizes.effects > MOST_CANCELLED * scale {
            return None;
        }
        let moves = |most: f64| !is_quadratic && self.relative_change() > most;
        if !is_quadratic
            && self.contraction * length <= self.care() * TOLERANCE[0] * scale
            && !moves(TOLERANCE[1] / self.contraction)
        {
            return Some(Termination::PointChange);
        }
        let is_noise = length <= self.noise()
            || (self.idle >= IDLE[0] && length <= NOISY_TOLERANCE[0] * scale + 100.0 * self.noise());
        // A lasso has many optima along dependent columns, so there the coefficients need not hold still.
        let may_wander = self.idle >= IDLE[1] && problem.settings.l1 > 0.0 && length <= 100.0 * self.noise();
        (is_noise && (may_wander || !moves(NOISY_TOLERANCE[1]))).then_some(Termination::PrecisionFloor)
    }

    /// Whether the step is still negligible, now that some row's curvature has fallen by the factor `flattening`.
    pub(super) fn survives(&self, flattening: f64) -> bool {
        flattening <= 4.0 || flattening * self.step.length <= self.care().powi(2) * STALE_TOLERANCE * self.sizes.scale
    }
}

/// What a negligible step leaves to be checked.
#[derive(Clone, Copy)]
pub(super) struct Ending {
    pub(super) termination: Termination,
    pub(super) sizes: Sizes,
    /// See [`Step::blur`].
    pub(super) blur: f64,
    /// Whether the steps have stopped making progress.
    pub(super) is_stalled: bool,
}

impl Ending {
    /// Whether zero is a subgradient at `at`, entry by entry, for rows that have these IRLS `weights`.
    pub(super) fn is_stationary(
        &self,
        problem: &Problem,
        curvature: &Curvature,
        at: &Evaluation,
        weights: &[f64],
    ) -> bool {
        let (scaling, relaxed) = (&curvature.scaling, if self.is_stalled { RELAXED } else { 1.0 });
        // A stand-in for the curvature can shorten any step, so there the gradient has to vanish by itself.
        let share = if problem.loss.family().may_be_straight() { relaxed * SUM_ROUNDING } else { STATIONARY };
        let (share, rounding) = (share + 10.0 * self.blur, 4.0 * relaxed * self.sizes.rounding);
        let allowed: Vec<f64> = if problem.is_least_squares() {
            // All rows weigh alike, so the spreads bound the terms without a pass.
            let allowed = scaling.curvature * (share * self.sizes.scale + rounding);
            let spreads = (0..problem.count()).map(|j| problem.spread(&problem.columns, j));
            spreads.chain([1.0]).map(|spread| allowed * spread).collect()
        } else {
            slope_errors(problem, at, weights, share, rounding)
        };
        // A column whose rows have all gone flat has no terms left. Its ridge bounds the error by itself.
        let norm = (2.0 * problem.settings.ridge_term(&at.entries[..problem.count()])).sqrt();
        let of_ridge = |j: usize| if self.is_stalled { STATIONARY * problem.ridge(j).sqrt() * norm } else { 0.0 };
        // So does the rounding of the scores, where the ridge takes a coefficient to zero.
        let of_rounding = |j: usize| problem.ridge(j) * self.sizes.rounding * scaling.scale[j];
        (0..allowed.len())
            .filter(|&j| scaling.scale[j] > 0.0)
            .all(|j| at.subgradient(problem, j).abs() <= allowed[j] + of_ridge(j) + of_rounding(j))
    }

    /// The slopes at `at`, less each subgradient that rounding explains. Along a weakly curved direction that noise
    /// makes steps which keep the other entries from settling.
    pub(super) fn denoised_slopes(&self, problem: &Problem, at: &Evaluation, weights: &[f64]) -> Vec<f64> {
        let errors = slope_errors(problem, at, weights, SUM_ROUNDING, self.sizes.rounding);
        let noise = |j: usize| Some(at.subgradient(problem, j)).filter(|slope| slope.abs() <= errors[j]);
        (0..errors.len()).map(|j| at.slope(problem, j) - noise(j).unwrap_or(0.0)).collect()
    }
}

/// How far each entry's slope may be off, if its terms are by this `share` and the scores by this `rounding`.
fn slope_errors(problem: &Problem, at: &Evaluation, weights: &[f64], share: f64, rounding: f64) -> Vec<f64> {
    let samples = problem.samples;
    let mut terms =
        samples.map(at.scores.clone(), &|scores, y, weights| _ = samples.loss.differentiate(scores, y, weights));
    for ((term, weight), score) in terms.iter_mut().zip(weights).zip(&at.scores) {
        let rounding = if *weight > 0.0 { rounding + SUM_ROUNDING * score.abs() } else { 0.0 };
        *term = (share * term.abs() + rounding * weight) / problem.columns.weight;
    }
    let mut sums = absolute_sums(samples.x, &terms, &problem.origin);
    problem.communicator.sum(&mut sums);
    sums
}
