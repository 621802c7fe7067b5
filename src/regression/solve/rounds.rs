//! Any loss or penalty: rounds of descent, with the curvature measured anew between them.

use super::bends::Bends;
use super::descend::{Course, Outcome, Proposal};
use super::factor::{SMALL, Weighting};
use super::frame::Line;
use super::guide::{Corrected, Guide, Unfactored};
use super::local::Local;
use super::orthant::{Hessian, Orthant};
use super::{Frame, MOST_IMBALANCE, Problem, Solved};
use crate::error::{Result, Termination, fault};
use crate::kernel::data::pass::{Affine, Samples, Scratch};
use crate::kernel::data::{Pick, moments::Moments, triangle::Triangle};
use crate::kernel::vector;
use crate::regression::loss::Family;
use alloc::{boxed::Box, vec, vec::Vec};
use core::mem::replace;

/// The error that a fit aims for: in the scores, and in the largest effect of a column. Both are shares.
const TOLERANCE: [f64; 2] = [1e-13, 1e-9];
/// The same, where rounding keeps the steps from getting any shorter.
const NOISY_TOLERANCE: [f64; 2] = [1e-8, 1e-4];
/// A step that changes the largest effect of a column by less than this share needs no line search.
const SAFE_CHANGE: f64 = 1e-2;
/// The error that a curvature which has since fallen may hide.
const STALE_TOLERANCE: f64 = 1e-7;
/// On small data more steps cost next to nothing, so the errors in the scores must be this much smaller.
const THOROUGH: f64 = 1e-3;
/// Rounds in all, and rounds in a row that neither lower the value nor shorten the step.
const MOST_ROUNDS: usize = 500;
const MOST_IDLE: usize = 8;
/// Steps in a round without a factor. Each round has more than the one before, up to the second figure.
const UNFACTORED_STEPS: [usize; 2] = [50, 2000];
const MEMORY: usize = 10;

/// What steers a round.
enum Curvature {
    Factor(Triangle),
    /// For a lasso, whose free entries change.
    Hessian(Box<Hessian>),
    /// Only the frame's own scales.
    Diagonal,
}

#[derive(Default)]
struct Progress {
    rounds: usize,
    iterations: usize,
    evaluations: usize,
    /// The records of the value and of the step's length, and the rounds since either was set.
    lowest: f64,
    shortest: f64,
    idle: usize,
    /// Whether the last line search failed on a step that only the gradient can judge.
    is_below_values: bool,
}

impl Progress {
    fn record(&mut self, outcome: &Outcome, value: f64) {
        let is_record = outcome.length < self.shortest / 2.0 || value < self.lowest - 4.0 * f64::EPSILON * value.abs();
        self.idle = if is_record { 0 } else { self.idle + 1 };
        (self.lowest, self.shortest) = (self.lowest.min(value), self.shortest.min(outcome.length));
        self.rounds += 1;
        self.iterations += outcome.iterations;
        self.evaluations += outcome.evaluations;
    }
}

impl Problem<'_> {
    /// The line with this score everywhere.
    pub(super) fn flat_line(&self, frame: &Frame, intercept: f64) -> Line {
        Line { centre: frame.centre.clone(), entries: [vec![0.0; frame.centre.len()], vec![intercept]].concat() }
    }

    /// The score to start from: the link of the mean target, unless a user's loss prefers zero.
    pub(crate) fn first_intercept(&self) -> f64 {
        let linked = self.loss.link(self.targets.mean[0] * self.samples.y_scale);
        let value = |intercept: f64| {
            let (Samples { x, .. }, zeros) = (self.samples, vec![0.0; self.columns.mean.len()]);
            let (line, mut scratch) = (Affine { centre: &zeros, coefficients: &zeros, intercept }, Scratch::new(x));
            let mut value = [self.samples.sum(&Pick::Range(0..x.rows()), line, false, &mut scratch)[zeros.len() + 2]];
            self.team.sum(&mut value);
            value[0]
        };
        let is_usable = self.settings.has_intercept && linked.is_finite();
        if is_usable && (self.loss.family() != Family::Custom || value(linked) <= value(0.0)) { linked } else { 0.0 }
    }

    pub(super) fn solve_in_rounds(&self, most_steps: usize) -> Result<Solved> {
        let mut line = self.flat_line(&self.standard_frame(), self.first_intercept());
        let mut bends = Bends::new(self, &line);
        let mut frame = self.frame_for(&self.columns, bends.mean);
        // The rank is a matter of the data, so the first curvature goes by the samples' own weights.
        let mut curvature = self.measure(&mut frame, self.sample_weighting(), true);
        let is_examined = self.has_factor && !self.settings.is_penalized();
        let dependent = is_examined.then(|| frame.dependent_columns());
        let mut progress = Progress { lowest: f64::INFINITY, shortest: f64::INFINITY, ..Progress::default() };
        loop {
            let local = Local::new(self, &frame);
            let outcome = self.descend_round(&local, &frame, &curvature, &line, &progress)?;
            let (before, value) = (replace(&mut line, frame.line(&outcome.point)), outcome.value * frame.curvature);
            let blame = |error| local.blame(error, &outcome.point, outcome.value);
            progress.record(&outcome, value);
            progress.is_below_values = self.is_below_values(&local, &outcome);

            let verdict = self.judge(&local, &outcome, progress.idle, bends.update(self, &line));
            // Steps along a separation never get short, unless no factor shows how flat the loss is there.
            let may_be_moving = if verdict.is_some() { !self.has_factor } else { progress.rounds > 1 };
            if (may_be_moving && self.has_moved_along_separation(&before, &line))
                || (verdict.is_some() && self.has_leapt_along_separation(&line, &bends))
            {
                return Err(blame(self.separated()));
            }
            let Progress { iterations, evaluations, .. } = progress;
            if let Some(termination) = verdict {
                return Ok(Solved { line: line.uncentred(), value, dependent, iterations, evaluations, termination });
            }
            if progress.idle >= MOST_IDLE || progress.rounds >= MOST_ROUNDS || iterations >= most_steps {
                let advice = match self.loss.family() {
                    Family::Custom => "check that the loss's derivative is right and continuous",
                    _ => "the columns may be nearly dependent or hold extreme outliers; a ridge may help",
                };
                return Err(blame(fault!(NotConverged, "the fit has not settled after {iterations} steps: {advice}")));
            }
            curvature = self.remeasure(&mut frame, &mut bends).unwrap_or(curvature);
        }
    }

    /// Why the fit is finished, if it is. The curvature of some row has fallen by `flattening` during the round.
    fn judge(&self, local: &Local, outcome: &Outcome, idle: usize, flattening: f64) -> Option<Termination> {
        let (sizes, length) = (local.sizes(&outcome.point), outcome.length);
        // Without a factor, a short step says less about the distance to the minimum.
        let noise = if self.has_factor { NOISY_TOLERANCE[0] } else { NOISY_TOLERANCE[0] / 100.0 };
        let is_noise = idle >= 2
            && length <= noise * sizes.scale() + sizes.rounding()
            && local.relative_change(&outcome.point, &outcome.step) <= NOISY_TOLERANCE[1];
        let is_fresh =
            flattening <= 4.0 || flattening * length <= self.care().powi(2) * STALE_TOLERANCE * sizes.scale();
        let termination = if outcome.is_done { Termination::PointChange } else { Termination::PrecisionFloor };
        ((outcome.is_done || is_noise) && is_fresh).then_some(termination)
    }

    /// Whether a round could not start on a step that gains less than the rounding of the value, and is safe to take
    /// whole. A slight penalty leaves such steps, where it alone holds back rows whose loss is almost flat.
    fn is_below_values(&self, local: &Local, outcome: &Outcome) -> bool {
        self.has_factor
            && self.settings.is_penalized()
            && outcome.iterations == 0
            && outcome.length <= NOISY_TOLERANCE[0] * local.sizes(&outcome.point).scale()
            && local.relative_change(&outcome.point, &outcome.step) <= SAFE_CHANGE
    }

    /// Moves `frame` to the rows that bend now, and measures there. `None` if that cannot improve on the last.
    fn remeasure(&self, frame: &mut Frame, bends: &mut Bends) -> Option<Curvature> {
        let weights = (!self.is_least_squares()).then_some(&bends.now[..])?;
        let moments = self.team.merge_moments(Moments::of(self.samples.x, Some(weights)));
        if !(moments.weight.is_normal() && moments.is_finite()) {
            return None;
        }
        let next = self.frame_for(&moments, bends.mean);
        *frame = Frame { span: frame.span.as_ref().map(|span| span.rescaled(&frame.scale, &next.scale)), ..next };
        let curvature = self.measure(frame, Weighting { weights: Some(weights), moments: &moments }, false);
        bends.keep();
        Some(curvature)
    }

    fn care(&self) -> f64 {
        if self.stored <= SMALL && self.has_factor { THOROUGH } else { 1.0 }
    }

    fn frame_for(&self, moments: &Moments, curvature: f64) -> Frame {
        let mut frame = Frame::new(self, moments, curvature);
        if !self.has_factor && self.ridge_imbalance().is_some_and(|imbalance| imbalance <= MOST_IMBALANCE) {
            // With one scale for all columns, the steps stay in the span of the rows, where a ridge's optimum is.
            // Scales of their own would lead into directions that only the ridge curves, however slightly.
            let live = frame.scale[..moments.mean.len()].iter_mut().filter(|scale| **scale > 0.0);
            let live: Vec<&mut f64> = live.collect();
            let common = live.iter().fold(f64::INFINITY, |least, scale| scale.min(least));
            live.into_iter().for_each(|scale| *scale = common);
        }
        frame
    }

    fn measure(&self, frame: &mut Frame, weighting: Weighting, is_first: bool) -> Curvature {
        if !self.has_factor {
            Curvature::Diagonal
        } else if self.settings.l1 == 0.0 {
            let factor = if is_first { self.examine(frame, weighting) } else { self.refactor(frame, weighting) };
            Curvature::Factor(factor.triangle)
        } else if self.is_wide() {
            let root = self.root(frame, weighting);
            let added: Vec<f64> = (0..root.len()).map(|j| self.diagonal_root(frame, j).powi(2)).collect();
            Curvature::Hessian(Box::new(move |i, j| {
                vector::dot(&root[i], &root[j]) + if i == j { added[i] } else { 0.0 }
            }))
        } else {
            let hessian = self.hessian::<f64>(frame, weighting);
            Curvature::Hessian(Box::new(move |i, j| hessian.symmetric(i, j)))
        }
    }

    fn descend_round(
        &self,
        local: &Local,
        frame: &Frame,
        curvature: &Curvature,
        line: &Line,
        progress: &Progress,
    ) -> Result<Outcome> {
        let (start, round) = (frame.point(line), progress.rounds);
        let l1 = (self.settings.l1 > 0.0).then(|| frame.lasso_weights(self.settings.l1 / frame.curvature));
        // A round lasts about as long as measuring the curvature takes. Where measuring again and again does not
        // help, as with a loss that is partly straight, longer rounds learn more from their steps.
        let steps = 5 + frame.centre.len() / 50 + 4 * round.saturating_sub(4);
        let unfactored_steps = (UNFACTORED_STEPS[0] << round.min(8)).min(UNFACTORED_STEPS[1]);
        let (guide, most_steps): (&mut dyn Guide, _) = match (curvature, &l1) {
            (Curvature::Factor(factor), _) => (&mut Corrected::new(Some(factor), MEMORY), steps),
            (Curvature::Hessian(hessian), Some(l1)) => {
                // A slide goes by curvatures close to their rounding, so after an idle round, damped steps take over.
                let (residual, slides) = (&local.residual, progress.idle == 0);
                (
                    &mut Orthant { hessian, l1, residual, slides },
                    if self.is_least_squares() { 20 } else { 3 + steps / 4 },
                )
            }
            (_, Some(_)) => (&mut Unfactored::new(&start)?, unfactored_steps),
            (_, None) => (&mut Corrected::new(None, MEMORY), unfactored_steps),
        };
        let is_last = |next: &Proposal| {
            // The step is taken, so what is left is shorter again by the rate of convergence.
            let rate = if self.has_factor && next.rate > 0.0 { next.rate.clamp(0.01, 1.0) } else { 1.0 };
            let (sizes, change) = (local.sizes(next.point), || local.relative_change(next.point, next.step));
            (rate * next.length <= self.care() * TOLERANCE[0] * sizes.scale() && rate * change() <= TOLERANCE[1])
                || (next.length <= sizes.rounding() && change() <= NOISY_TOLERANCE[1])
        };
        local.descend(
            Course { guide, is_last: &is_last, l1: l1.clone(), searches: !progress.is_below_values, most_steps },
            start,
        )
    }
}
