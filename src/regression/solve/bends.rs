//! How sharply the loss of each row curves.

use super::Problem;
use super::frame::Line;
use alloc::vec::Vec;

/// Each row's weight times the curvature of its loss. Least squares needs none.
pub(super) struct Bends {
    pub(super) now: Vec<f64>,
    /// What the present factor goes by; if empty, `first_mean` times the samples' weights.
    kept: Vec<f64>,
    pub(super) mean: f64,
    first_mean: f64,
}

impl Bends {
    pub(super) fn new(problem: &Problem, line: &Line) -> Self {
        let mut bends = Self { now: Vec::new(), kept: Vec::new(), mean: 2.0, first_mean: 0.0 };
        bends.update(problem, line);
        Self { first_mean: bends.mean, ..bends }
    }

    /// Measures them at `line`. Returns the greatest factor by which one has fallen below what the factor goes by.
    pub(super) fn update(&mut self, problem: &Problem, line: &Line) -> f64 {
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

    /// Notes that a factor has been made from them.
    pub(super) fn keep(&mut self) {
        core::mem::swap(&mut self.now, &mut self.kept);
    }
}
