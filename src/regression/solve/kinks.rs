//! The fit of a loss with kinks, such as the pinball loss, by the method of multipliers.
//!
//! Each round fits the loss's Moreau envelope, which is smooth, with each row's score shifted by its multiplier.
//! Once the multipliers stop changing they are subgradients of the loss itself, which proves the fit optimal.

use super::continuation;
use super::problem::{Problem, Solved};
use super::smooth::WarmStart;
use super::start::median;
use crate::error::{Result, Termination, fault};
use crate::kernel::data::pass::Samples;
use crate::kernel::vector;
use crate::regression::loss::{Family, Loss, STAND_IN};
use alloc::{vec, vec::Vec};

/// Halvings that narrow any interval to the rounding of its ends.
const HALVINGS: usize = 64;
/// A rise of the derivative that keeps this share of itself on such an interval is a jump.
const JUMP: f64 = 1e-4;
/// The envelope's width shrinks by this factor in each round.
const NARROWING: f64 = 0.2;
const MOST_ROUNDS: usize = 100;
/// The fit is done when no row is further from a subgradient than this share of the scores. The targets' spread is no
/// measure, since the residuals may be any amount smaller.
const TOLERANCE: f64 = 64.0 * f64::EPSILON;
/// The envelope stays curved over this many times that distance, so that the multipliers keep some digits.
const NARROWEST: f64 = 100.0;

/// min over p of ℓ(p) + (s - p)²/(2·width).
struct Envelope<'a> {
    loss: &'a dyn Loss,
    width: f64,
}

impl Envelope<'_> {
    /// That p, and the derivative (s - p)/width.
    fn proximal(&self, score: f64, target: f64) -> (f64, f64) {
        let slope = self.loss.derivative(score, target);
        let (mut near, mut far) = (score, score - self.width * slope);
        if self.loss.derivative(far, target) == slope {
            return (far, slope);
        }
        for _ in 0..HALVINGS {
            let middle = near.midpoint(far);
            let is_short = (self.width * self.loss.derivative(middle, target) - (score - middle)) * slope > 0.0;
            *(if is_short { &mut near } else { &mut far }) = middle;
        }
        (far, (score - far) / self.width)
    }
}

impl Loss for Envelope<'_> {
    fn value(&self, score: f64, target: f64) -> f64 {
        self.value_and_derivative(score, target).0
    }

    fn derivative(&self, score: f64, target: f64) -> f64 {
        self.proximal(score, target).1
    }

    fn value_and_derivative(&self, score: f64, target: f64) -> (f64, f64) {
        let (point, slope) = self.proximal(score, target);
        (self.loss.value(point, target) + self.width / 2.0 * slope * slope, slope)
    }

    fn curvature(&self, score: f64, target: f64) -> f64 {
        let (point, slope) = self.proximal(score, target);
        let step = (1e-9 * self.width * slope.abs()).max(4.0 * f64::EPSILON * point.abs()).max(f64::MIN_POSITIVE);
        let rise = self.loss.derivative(point + step, target) - self.loss.derivative(point - step, target);
        let stand_in = STAND_IN / ((point - target) / slope).abs().max(self.width);
        if rise > 0.0 {
            (self.width + 2.0 * step / rise).recip()
        } else if slope == 0.0 {
            0.0
        } else {
            stand_in
        }
    }

    fn response(&self, score: f64) -> f64 {
        self.loss.response(score)
    }

    fn link(&self, response: f64) -> f64 {
        self.loss.link(response)
    }

    fn falls_towards(&self, target: f64) -> f64 {
        self.loss.falls_towards(target)
    }
}

/// The geometric mean of the distances from `target` to the targets that differ from it; NaN if none does.
fn typical_gap(problem: &Problem, target: f64) -> f64 {
    let gaps = problem.samples.map(vec![0.0; problem.samples.x.rows()], &|gaps, targets, weights| {
        let rows = gaps.iter_mut().zip(targets).zip(weights);
        rows.for_each(|((gap, other), &weight)| *gap = if weight > 0.0 { (other - target).abs() } else { 0.0 });
    });
    let mut sums =
        gaps.iter().filter(|&&gap| gap > 0.0).fold([0.0; 2], |[logs, count], gap| [logs + gap.ln(), count + 1.0]);
    problem.communicator.sum(&mut sums);
    (sums[0] / sums[1]).exp()
}

/// Where the derivative of a user's loss jumps upwards.
pub(super) struct Kink {
    /// The spread of the targets.
    scale: f64,
    jump: f64,
}

impl Kink {
    /// Looks for one around a typical target.
    pub(super) fn find(problem: &Problem) -> Option<Self> {
        if problem.loss.family() != Family::Custom {
            return None;
        }
        let target = median(problem, |target| target);
        // Where most targets are tied, their standard deviation could be that of one outlier.
        let spreads = [median(problem, |other| (other - target).abs()), typical_gap(problem, target), 1.0];
        let scale = spreads.into_iter().find(|&spread| spread > 0.0)?;
        let slope = |score: f64| problem.loss.derivative(score, target);
        // Sizes that are no powers of two keep the halvings off the target itself.
        [3.3 * scale, 3.3 * (scale + target.abs() + 1.0)].into_iter().find_map(|reach| {
            let (mut low, mut high) = (target - reach, target + 0.9 * reach);
            // The derivative of a loss that levels off, as Tukey's does, is the same at both ends.
            let mut rise = 0.0_f64;
            for _ in 0..HALVINGS {
                rise = rise.max((slope(high) - slope(low)).abs());
                let middle = low.midpoint(high);
                let is_left = slope(middle) - slope(low) > slope(high) - slope(middle);
                *(if is_left { &mut high } else { &mut low }) = middle;
            }
            let jump = slope(high) - slope(low);
            (jump > JUMP * rise && jump.is_finite()).then_some(Self { scale, jump })
        })
    }

    pub(super) fn solve(&self, problem: &Problem) -> Result<Solved> {
        let samples = problem.samples;
        let (mut multipliers, mut width) = (vec![0.0; samples.x.rows()], self.scale / self.jump);
        let (mut warm, mut iterations, mut evaluations) = (WarmStart::default(), 0, 0);
        for round in 1.. {
            let (envelope, mut offsets) = (&Envelope { loss: problem.loss, width }, multipliers.clone());
            vector::scale(&mut offsets, width);
            samples.offsets.inspect(|own| vector::axpby(&mut offsets, 1.0, 1.0, own));
            let shifted = Samples { loss: envelope, offsets: Some(&offsets), ..samples };
            let offset_size = problem.offset_size + width * self.jump;
            let solved = continuation::solve(
                &Problem { samples: shifted, loss: envelope, offset_size, ..problem.clone() },
                &mut warm,
            )?;
            (iterations, evaluations) = (iterations + solved.iterations, evaluations + solved.evaluations);

            let line = problem.affine(&warm.entries);
            let scores = shifted.scores(line);
            // Nearly dependent columns have effects that cancel, and a score keeps their rounding.
            let effect = |j: usize| (warm.entries[j] * problem.spread(&problem.columns, j)).abs();
            let largest_score = vector::largest(&scores) + (0..problem.count()).map(effect).sum::<f64>();
            let slopes = shifted.map(scores, &|scores, targets, weights| {
                let rows = scores.iter_mut().zip(targets).zip(weights);
                rows.for_each(|((score, &y), &weight)| {
                    *score = if weight > 0.0 { envelope.derivative(*score, y) } else { 0.0 }
                });
            });
            let changes: Vec<f64> = slopes.iter().zip(&multipliers).map(|(new, old)| width * (new - old)).collect();
            let [distance, largest_score] = problem.communicator.largest([vector::largest(&changes), largest_score]);
            let tolerance = TOLERANCE * (largest_score + f64::EPSILON * self.scale);
            let is_done = distance <= tolerance;
            if is_done || round == MOST_ROUNDS {
                let objective = super::objective::Scaled::new(problem, Default::default());
                let value = objective.at(&objective.point(&warm.entries)).value(problem);
                if is_done {
                    return Ok(Solved {
                        value,
                        iterations,
                        evaluations,
                        termination: Termination::PointChange,
                        ..solved
                    });
                }
                let error =
                    fault!(NotConverged, "the fit has not settled on the kinks of the loss; check that it is convex");
                return Err(problem.with_best(error, &warm.entries, value));
            }
            (multipliers, width) = (slopes, (width * NARROWING).max(NARROWEST * tolerance / self.jump));
            warm.forget_loss();
        }
        unreachable!("the last round returns")
    }
}
