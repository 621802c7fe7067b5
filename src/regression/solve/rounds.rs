//! Any loss or penalty: rounds of descent, with the curvature measured anew between them.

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

/// The error that a fit aims for: in the scores, and in the largest effect of a column. Both are shares.
const TOLERANCE: [f64; 2] = [1e-13, 1e-9];
/// The same, where rounding keeps the steps from getting any shorter.
const NOISY_TOLERANCE: [f64; 2] = [1e-8, 1e-4];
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
        let (mut iterations, mut evaluations, mut idle) = (0, 0, 0);
        let (mut lowest, mut shortest) = (f64::INFINITY, f64::INFINITY);
        for round in 0.. {
            let local = Local::new(self, &frame);
            let outcome = self.descend_round(&local, &frame, &curvature, &line, round)?;
            let before = core::mem::replace(&mut line, frame.line(&outcome.point));
            (iterations, evaluations) = (iterations + outcome.iterations, evaluations + outcome.evaluations);

            let (sizes, value) = (local.sizes(&outcome.point), outcome.value * frame.curvature);
            let is_shorter = outcome.length < shortest / 2.0;
            idle = if is_shorter || value < lowest - 4.0 * f64::EPSILON * value.abs() { 0 } else { idle + 1 };
            (lowest, shortest) = (lowest.min(value), shortest.min(outcome.length));
            let is_noise = idle >= 2
                && outcome.length <= NOISY_TOLERANCE[0] * sizes.scale() + sizes.rounding()
                && local.relative_change(&outcome.point, &outcome.step) <= NOISY_TOLERANCE[1]
                && (self.has_factor || outcome.length <= 1e3 * TOLERANCE[0] * sizes.scale());
            let flattening = bends.update(self, &line);
            let is_fresh = flattening <= 4.0
                || flattening * outcome.length <= self.care().powi(2) * STALE_TOLERANCE * sizes.scale();
            let is_finished = (outcome.is_done || is_noise) && is_fresh;
            if (round > 0 && !is_finished) || (is_finished && !self.has_factor) {
                self.require_no_separation(&before, &line)
                    .map_err(|e| local.blame(e, &outcome.point, outcome.value))?;
            }
            if is_finished {
                let termination = if outcome.is_done { Termination::PointChange } else { Termination::PrecisionFloor };
                return Ok(Solved { line: line.uncentred(), value, dependent, iterations, evaluations, termination });
            }

            if idle >= MOST_IDLE || round >= MOST_ROUNDS || iterations >= most_steps {
                let advice = match self.loss.family() {
                    Family::Custom => "check that the loss's derivative is right and continuous",
                    _ => "the columns may be nearly dependent or hold extreme outliers; a ridge may help",
                };
                let error = fault!(NotConverged, "the fit has not settled after {iterations} steps: {advice}");
                return Err(local.blame(error, &outcome.point, outcome.value));
            }
            if !self.is_least_squares() {
                let moments = self.team.merge_moments(Moments::of(self.samples.x, Some(&bends.now)));
                if moments.weight.is_normal() && moments.is_finite() {
                    let next = self.frame_for(&moments, bends.mean);
                    frame = Frame { span: frame.span.map(|span| span.rescaled(&frame.scale, &next.scale)), ..next };
                    curvature =
                        self.measure(&mut frame, Weighting { weights: Some(&bends.now), moments: &moments }, false);
                    bends.keep();
                }
            }
        }
        unreachable!("the rounds are limited")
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
        round: usize,
    ) -> Result<Outcome> {
        let start = frame.point(line);
        let l1 = (self.settings.l1 > 0.0).then(|| frame.lasso_weights(self.settings.l1 / frame.curvature));
        // A round lasts about as long as measuring the curvature takes.
        let steps = 5 + frame.centre.len() / 50;
        let unfactored_steps = (UNFACTORED_STEPS[0] << round.min(8)).min(UNFACTORED_STEPS[1]);
        let (guide, most_steps): (&mut dyn Guide, _) = match (curvature, &l1) {
            (Curvature::Factor(factor), _) => (&mut Corrected::new(Some(factor), MEMORY), steps),
            (Curvature::Hessian(hessian), Some(l1)) if self.is_least_squares() => (&mut Orthant { hessian, l1 }, 20),
            (Curvature::Hessian(hessian), Some(l1)) => (&mut Orthant { hessian, l1 }, steps.min(3 + steps / 4)),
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
        local.descend(Course { guide, is_last: &is_last, l1: l1.clone(), searches: true, most_steps }, start)
    }
}

/// Each row's weight times the curvature of its loss. Least squares needs none.
struct Bends {
    now: Vec<f64>,
    /// What the present factor goes by; if empty, `first_mean` times the samples' weights.
    kept: Vec<f64>,
    mean: f64,
    first_mean: f64,
}

impl Bends {
    fn new(problem: &Problem, line: &Line) -> Self {
        let mut bends = Self { now: Vec::new(), kept: Vec::new(), mean: 2.0, first_mean: 0.0 };
        bends.update(problem, line);
        Self { first_mean: bends.mean, ..bends }
    }

    /// Measures them at `line`. Returns the greatest factor by which one has fallen below what the factor goes by.
    fn update(&mut self, problem: &Problem, line: &Line) -> f64 {
        if problem.is_least_squares() {
            return 1.0;
        }
        let samples = problem.samples;
        self.now.resize(samples.x.rows(), 0.0);
        samples.map_scores(line.affine(), &mut self.now, &|scores, y, weights| samples.loss.curve(scores, y, weights));
        let (kept, factor) = match (&self.kept[..], samples.weights) {
            ([], weights) => (weights, self.first_mean),
            (kept, _) => (Some(kept), 1.0),
        };
        let (mut total, mut flattening) = ([0.0], 0.0_f64);
        for (i, now) in self.now.iter().enumerate() {
            let kept = factor * kept.map_or(1.0, |kept| kept[i]);
            total[0] += now;
            if kept > flattening * now {
                flattening = (kept / now).min(f64::MAX);
            }
        }
        problem.team.sum(&mut total);
        if total[0].is_normal() {
            self.mean = total[0] / problem.columns.weight;
        }
        problem.team.largest([flattening])[0]
    }

    fn keep(&mut self) {
        core::mem::swap(&mut self.now, &mut self.kept);
    }
}
