//! Where a fit starts: at coefficients of zero, and an intercept that suits the targets.

use super::objective::flat_entries;
use super::problem::Problem;
use crate::kernel::data::Pick;
use crate::regression::loss::Family;
use alloc::{vec, vec::Vec};

/// A median of this many rows is close enough to start from.
const SAMPLED: usize = 1001;

/// The intercept to start from.
pub(crate) fn first_intercept(problem: &Problem) -> f64 {
    let (loss, family) = (problem.loss, problem.loss.family());
    if !problem.settings.has_intercept {
        return 0.0;
    }
    // The mean of what `figure` makes of each row's score and target.
    let mean = |intercept: f64, figure: &(dyn Fn(f64, f64) -> f64 + Sync)| {
        let scores = problem.samples.scores(problem.affine(&flat_entries(problem, intercept)));
        let terms = problem.samples.map(scores, &|scores, targets, weights| {
            for ((score, &target), &weight) in scores.iter_mut().zip(targets).zip(weights) {
                *score = if weight > 0.0 { weight * figure(*score, target) } else { 0.0 };
            }
        });
        let mut sum = [terms.iter().sum::<f64>()];
        problem.communicator.sum(&mut sum);
        sum[0] / problem.columns.weight
    };
    let finite = |score: f64| if score.is_finite() { score } else { 0.0 };
    let offset = if problem.offset_size > 0.0 { loss.link(mean(0.0, &|score, _| loss.response(score))) } else { 0.0 };
    let linked = |target: f64| finite(loss.link(target) - finite(offset));
    let from_mean = linked(problem.targets.mean[0] * problem.samples.y_scale);
    if !family.may_be_straight() {
        return from_mean;
    }
    // One outlier can drag the mean so far that no other row is told apart from there.
    let from_median = linked(median(problem, |target| target));
    if family == Family::Huber {
        return from_median;
    }
    let values = [from_median, from_mean, 0.0].map(|start| (start, mean(start, &|score, y| loss.value(score, y))));
    values.into_iter().fold((0.0, f64::INFINITY), |best, next| if next.1 < best.1 { next } else { best }).0
}

/// About the median of what `figure` makes of the targets that have any weight.
pub(super) fn median(problem: &Problem, figure: impl Fn(f64) -> f64) -> f64 {
    let samples = problem.samples;
    let counted: Vec<usize> = (0..samples.x.rows()).filter(|&i| samples.weights.is_none_or(|w| w[i] > 0.0)).collect();
    let picked: Vec<usize> = counted.iter().step_by((problem.rows as usize / SAMPLED) | 1).copied().collect();
    let mut targets = vec![0.0; picked.len()];
    samples.y.read(&Pick::Listed(&picked), samples.y_scale, &mut targets);
    let mut figures: Vec<f64> = problem.communicator.gather(&targets).concat().into_iter().map(figure).collect();
    let middle = figures.len() / 2;
    *figures.select_nth_unstable_by(middle, f64::total_cmp).1
}
