//! Data without a finite optimum: some change of the entries lowers the loss of some rows for ever, and raises none.
//!
//! The descent only suggests such a change. It is then made exact and checked on every row, so a large but finite
//! optimum raises no alarm.

use super::curvature::{Curvature, Request};
use super::hessian::{Hessian, Method};
use super::problem::Problem;
use crate::error::{Error, Result, fault, require};
use crate::kernel::data::pass::{Affine, Samples, Scratch};
use crate::kernel::vector;
use crate::regression::loss::Family;
use alloc::vec::Vec;

/// A change is worth examining if it harms no row by more than this share of its greatest gain.
const PROMISING: f64 = 0.01;
/// Shares of the greatest gain: what rounding can produce, and what must survive making the change exact.
const ROUNDING: f64 = 1e-12;
const SURVIVING: [f64; 2] = [1e-4, 1e-9];
/// The second share is enough if no pinned row moves by more than this share of what survives.
const STILL: f64 = 1e-8;
const MOST_ATTEMPTS: usize = 8;
/// Each projection leaves at most a hundredth of what it should remove.
const PROJECTIONS: usize = 3;
/// A row with this share of the mean curvature is so far out that a step may have overlooked it.
const FLAT: f64 = 1e-9;

pub(super) fn separated(problem: &Problem) -> Error {
    let cause = match problem.loss.family() {
        Family::Logistic => "the classes separate: the columns predict some or all of the targets perfectly",
        Family::Poisson => "the columns single out a group of rows whose counts are all 0: its log mean is -∞",
        _ => "the columns separate some rows whose loss keeps falling",
    };
    let advice = match problem.settings.factors {
        None => "add a penalty, such as `ridge(1e-4)`",
        Some(_) => "add a penalty, such as `ridge(1e-4)`, and give those columns a penalty factor above 0",
    };
    fault!(Unbounded, "{cause}, so the coefficients grow without end and no finite optimum exists; {advice}")
}

/// The intercept is not penalized, so it runs away if all rows pull it the same way.
pub(super) fn require_finite_intercept(problem: &Problem) -> Result<()> {
    let (target, is_constant) = (problem.targets.mean[0], problem.targets.deviation[0] == 0.0);
    let class = if problem.loss.family() == Family::Logistic { "there is only one class and " } else { "" };
    require!(
        !(problem.settings.has_intercept && is_constant && problem.loss.falls_towards(target) != 0.0),
        "every target is {target}, so {class}the intercept has no finite optimum; the data need other targets too"
    );
    Ok(())
}

/// Whether the loss can keep falling at all.
pub(super) fn can_fall(problem: &Problem) -> bool {
    !matches!(problem.loss.family(), Family::Squared | Family::Huber)
}

/// The search for a separation, in a problem that has no penalty.
pub(super) struct Separation<'a> {
    problem: &'a Problem<'a>,
    method: Method,
}

impl<'a> Separation<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, method: Method) -> Option<Self> {
        (can_fall(problem) && !problem.settings.is_penalized()).then_some(Self { problem, method })
    }

    /// Tries the entries `after` themselves, and the way that they have come from `before`.
    pub(super) fn has_moved_along(&self, before: &[f64], after: &[f64]) -> bool {
        let movement: Vec<f64> = after.iter().zip(before).map(|(after, before)| after - before).collect();
        [after, &movement].into_iter().any(|change| {
            let (gains, [gain, harm]) = self.gains(change);
            let pinned = || gains.iter().map(|&own| f64::from(own <= 10.0 * harm + ROUNDING * gain)).collect();
            gain > 0.0 && harm <= PROMISING * gain && self.separates(change.to_vec(), pinned(), gain)
        })
    }

    /// A long step can leave separated rows so far out that they pull no more, and the descent then looks finished.
    /// The rows have these IRLS `weights` at `entries`, and this `mean` curvature.
    pub(super) fn has_flat_separation(&self, entries: &[f64], weights: &[f64], mean: f64) -> bool {
        let weight = |i: usize| self.problem.samples.weights.map_or(1.0, |weights| weights[i]);
        let is_flat = |i: usize| weights[i] < FLAT * mean * weight(i);
        if self.problem.communicator.largest([f64::from((0..weights.len()).any(is_flat))]) == [0.0] {
            return false;
        }
        let (_, [gain, _]) = self.gains(entries);
        let pinned = (0..weights.len()).map(|i| f64::from(weight(i) > 0.0 && !is_flat(i))).collect();
        gain > 0.0 && self.separates(entries.to_vec(), pinned, gain)
    }

    /// Whether some part of `change` leaves the `pinned` rows alone, which have a weight of 1, and benefits the others.
    /// A row that it does not clearly benefit is pinned too.
    fn separates(&self, mut change: Vec<f64>, mut pinned: Vec<f64>, first_gain: f64) -> bool {
        let communicator = self.problem.communicator;
        for _ in 0..MOST_ATTEMPTS {
            if self.leave_alone(&mut change, &pinned).is_none() {
                return false;
            }
            let (gains, _) = self.gains(&change);
            let free = gains.iter().zip(&pinned).filter(|(_, pin)| **pin == 0.0);
            let moved = gains.iter().zip(&pinned).fold(0.0, |most, (own, pin)| (own * pin).abs().max(most));
            let [gain, moved] = communicator.largest([free.fold(0.0, |most, (gain, _)| gain.max(most)), moved]);
            if gain <= first_gain * SURVIVING[usize::from(moved <= STILL * gain)] {
                return false;
            }
            let mut newly_pinned = [0.0];
            for (pin, _) in pinned.iter_mut().zip(&gains).filter(|(pin, own)| **pin == 0.0 && **own <= ROUNDING * gain)
            {
                (*pin, newly_pinned[0]) = (1.0, 1.0);
            }
            if communicator.largest(newly_pinned) == [0.0] {
                return true;
            }
        }
        false
    }

    /// How far `change` moves each row's score the way that its loss falls, or NaN for a row without weight;
    /// and the greatest gain and the greatest harm.
    fn gains(&self, change: &[f64]) -> (Vec<f64>, [f64; 2]) {
        let (problem, loss) = (self.problem, self.problem.loss);
        let samples = Samples { offsets: None, ..problem.samples };
        let gains = samples.map(samples.scores(problem.affine(change)), &|scores, targets, weights| {
            for ((score, &target), &weight) in scores.iter_mut().zip(targets).zip(weights) {
                let side = loss.falls_towards(target);
                let gain = if side == 0.0 { -score.abs() } else { side * *score };
                *score = if weight > 0.0 { gain } else { f64::NAN };
            }
        });
        let extremes = gains.iter().fold([0.0; 2], |[most, harm], &gain| [gain.max(most), (-gain).max(harm)]);
        (gains, problem.communicator.largest(extremes))
    }

    /// Takes from `change` the least-squares fit of what it does to the pinned rows. `None` if that does not settle.
    fn leave_alone(&self, change: &mut [f64], pinned: &[f64]) -> Option<()> {
        let (problem, count) = (self.problem, self.problem.count());
        let Some(mut curvature) = Curvature::weighted(problem, pinned.to_vec()) else {
            return (problem.communicator.largest([vector::largest(pinned)]) == [0.0]).then_some(());
        };
        // A column that is constant on the pinned rows is free to keep its part.
        (0..count)
            .filter(|&j| problem.spread(&curvature.moments, j) == 0.0)
            .for_each(|j| curvature.scaling.scale[j] = 0.0);
        let (mut hessian, mut scratch) =
            (Hessian::new(self.method, problem, &curvature), Scratch::new(problem.samples.x));
        for _ in 0..PROJECTIONS {
            let (scaling, point) = (&curvature.scaling, &curvature.scaling.point(problem, change));
            let line = Affine { centre: &scaling.centre, coefficients: &change[..count], intercept: point[count] };
            let (gradient, squares) = curvature.product(problem, line, &mut scratch);
            let (residual, score_rounding) = (squares.sqrt(), f64::EPSILON * vector::norm(point));
            let request = Request {
                point,
                gradient: &gradient,
                gradient_rounding: 64.0 * f64::EPSILON * residual + 0.1 * score_rounding,
                score_rounding,
                residual,
                last_length: f64::INFINITY,
                accuracy: 0.0,
                care: 1.0,
            };
            let step = match hessian.factor() {
                Some(factor) => factor.solve(&gradient).iter().map(|entry| -entry).collect(),
                None => hessian.step(problem, &curvature, &request).ok()?.change,
            };
            vector::axpby(change, 1.0, 1.0, &scaling.entries(problem, &step));
        }
        Some(())
    }
}
