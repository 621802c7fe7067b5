//! The default step under mini-batches.
//!
//! A line search fits each batch, and so undoes the others. Here the batches only vote on a common size, at which a
//! step takes half of their slope away. The step is a share of that size, which falls whenever noise hides the progress.

use super::{Path, Trial};
use crate::archive::Archive;
use crate::error::Interrupt;
use num_traits::Float;

/// The trials on one batch. Doubling this often spans 24 decades, and later steps go on from there.
const MOST_TRIALS: usize = 80;
/// The share of the batches' slope that a step of the common size takes away. At 1 it would fit them exactly.
const FLATTENING: f64 = 0.5;
/// Armijo's constant. It is large, since a loss that levels off lets a step of any length pass a small one.
const DECREASE: f64 = 0.2;
/// The votes are averaged over a quarter of the steps so far, but over no more than this many.
const LONGEST_MEMORY: f64 = 50.0;
/// The most that the common size grows in a step. A batch that is already fitted shows no curvature.
const MOST_GROWTH: f64 = 1.5;
/// What a window without progress does to the share, and one with progress. Under pure noise the share thus falls.
const COOLING: f64 = 0.5;
const WARMING: f64 = 1.2;
/// Progress is a fall in a window's mean value by this share of the fall that one step predicts, which is about what
/// the noise of the steps adds to the value.
const LEAST_PROGRESS: f64 = 0.1;
/// The share stays above this over the root of the epochs. A faster fall would stop the run short of the minimum.
const LEAST_SHARE: f64 = 0.3;
/// There, a longer epoch counts once for each so many steps. With fewer, a factorization froze on its first saddle.
const LONG_EPOCH: usize = 2000;
/// The first epoch, which may be all there is, has windows of this many steps, or of a quarter of the steps so far.
const FIRST_WINDOW: usize = 32;
/// Later windows are whole epochs. Short ones are joined, until they have this many steps or a tenth of those so far.
const LATER_WINDOW: usize = 24;

/// What [`Backtracking`](super::Backtracking) and [`Wolfe`](super::Wolfe) remember under mini-batches.
#[derive(Clone, Copy, Debug, Default)]
pub struct Annealing {
    /// The common size; 0 until a batch has had a slope.
    size: f64,
    /// The decaying sum of the batches' slopes, and the mean of φ″/|φ′| that has them as its weights.
    votes: f64,
    curvature: f64,
    /// The share of the common size that a step takes.
    share: f64,
    steps: usize,
    /// The epochs of the first step and of the last.
    first_epoch: usize,
    epoch: usize,
    window: Window,
    /// The mean value in the window before.
    last_mean: f64,
}

/// The sums of the batches' weights, and with those of their values and of the falls that their slopes predicted.
#[derive(Clone, Copy, Debug, Default)]
struct Window {
    weights: f64,
    values: f64,
    falls: f64,
    steps: usize,
}

impl Annealing {
    /// The size of a step in this `epoch`, at most `longest`.
    pub(super) fn size<F: ?Sized>(
        &mut self,
        path: &mut impl Path<F>,
        epoch: usize,
        longest: f64,
    ) -> Result<f64, Interrupt> {
        // Momentum β repeats each gradient 1/(1 - β) times, of which a batch's own line shows one.
        let (first_share, weight) = (1.0 - path.momentum(), path.batch_weight());
        if self.steps == 0 {
            (self.share, self.first_epoch, self.epoch, self.last_mean) = (first_share, epoch, epoch, f64::INFINITY);
        }
        if self.size == 0.0 {
            self.size = first_size(path)?;
        }
        if self.is_window_over(epoch) {
            let epochs = (epoch.saturating_sub(self.first_epoch) + 1).max(self.steps / LONG_EPOCH) as f64;
            self.close_window(first_share * LEAST_SHARE / Float::sqrt(epochs));
        }
        self.epoch = epoch;
        let common = self.size.min(longest);
        let mut size = self.share * common;
        // Momentum may lead uphill on this batch, which then has no vote.
        if let Some(trial) = backtrack(path, common)? {
            // Only the rare step is cut short, and none once the share is small, so the minimum stays where it is.
            size = size.min(trial.size);
            self.vote(&trial, weight, common);
            self.window.falls -= if trial.tie { 0.0 } else { weight * size * trial.start_slope };
        }
        self.window.weights += weight;
        self.window.values += weight * path.value();
        (self.steps, self.window.steps) = (self.steps + 1, self.window.steps + 1);
        Ok(size)
    }

    fn vote(&mut self, trial: &Trial, weight: f64, common: f64) {
        let (memory, vote) = ((1.0 + self.steps as f64 / 4.0).min(LONGEST_MEMORY), -weight * trial.start_slope);
        let (votes, curvature) = ((1.0 - 1.0 / memory) * self.votes + vote, flattening(trial) / trial.size);
        if votes > 0.0 && votes.is_finite() && curvature.is_finite() {
            self.votes = votes;
            self.curvature += (curvature - self.curvature) * (vote / votes);
            self.size = (FLATTENING / self.curvature).min(MOST_GROWTH * common).min(f64::MAX);
        }
    }

    /// Whether the window has ended before a step in this `epoch`.
    fn is_window_over(&self, epoch: usize) -> bool {
        let (is_new_epoch, steps) = (epoch != self.epoch, self.window.steps);
        if self.epoch == self.first_epoch {
            is_new_epoch || steps >= FIRST_WINDOW.max(self.steps / 4)
        } else {
            is_new_epoch && steps >= LATER_WINDOW.min(self.steps.div_ceil(10))
        }
    }

    /// Adjusts the share, but not to below `least`.
    fn close_window(&mut self, least: f64) {
        let Window { weights, values, falls, steps } = core::mem::take(&mut self.window);
        // The last few steps of the first epoch say too little.
        if self.epoch == self.first_epoch && steps < self.steps / 8 {
            return;
        }
        let (mean, fall) = (values / weights, falls / weights);
        // Where all falls are lost in rounding, as at the end of SVRG, there is no noise to take out.
        let is_noisy = fall > 0.0 && mean >= self.last_mean - LEAST_PROGRESS * fall;
        self.share = (self.share * if is_noisy { COOLING } else { WARMING }).max(least.min(self.share)).min(1.0);
        self.last_mean = mean;
    }

    pub(super) fn record(&mut self, archive: &mut Archive) {
        if self.steps == 0 && !archive.is_loading() {
            return;
        }
        archive.optional("annealing", |archive| {
            archive.float("size", &mut self.size);
            archive.float("votes", &mut self.votes);
            archive.float("curvature", &mut self.curvature);
            archive.float("share", &mut self.share);
            archive.counter("steps", &mut self.steps);
            archive.counter("first_epoch", &mut self.first_epoch);
            archive.counter("epoch", &mut self.epoch);
            archive.float("last_mean", &mut self.last_mean);
            archive.float("window.weights", &mut self.window.weights);
            archive.float("window.values", &mut self.window.values);
            archive.float("window.falls", &mut self.window.falls);
            archive.counter("window.steps", &mut self.window.steps);
        });
    }
}

/// The share of the slope that a trial has taken away, or added.
fn flattening(trial: &Trial) -> f64 {
    (1.0 - trial.slope / trial.start_slope).abs()
}

/// The first trial from `size` down that lowers the value enough, or else the shortest. `None` if the line leads uphill.
fn backtrack<F: ?Sized>(path: &mut impl Path<F>, size: f64) -> Result<Option<Trial>, Interrupt> {
    let Some(mut trial) = path.trial(size)? else { return Ok(None) };
    for _ in 0..MOST_TRIALS {
        if trial.decreases(DECREASE) {
            break;
        }
        // The minimum of the parabola through the two values and the first slope.
        let parabola = 0.5 / (1.0 - trial.change / (trial.size * trial.start_slope));
        let Some(shorter) = path.trial(trial.size * if parabola > 0.1 { parabola.min(0.5) } else { 0.1 })? else {
            break;
        };
        trial = shorter;
    }
    Ok(Some(trial))
}

/// A size that takes some of this batch's slope away, but less than half, whatever the units. 0 if it has no slope.
fn first_size<F: ?Sized>(path: &mut impl Path<F>) -> Result<f64, Interrupt> {
    let Some(first) = backtrack(path, path.suggestion())? else { return Ok(0.0) };
    let (is_short, mut trial) = (flattening(&first) < FLATTENING / 2.0, first);
    for _ in 0..MOST_TRIALS {
        let Some(next) = path.trial(trial.size * if is_short { 2.0 } else { 0.5 })? else { break };
        let is_next_short = next.decreases(DECREASE) && flattening(&next) < FLATTENING / 2.0;
        if is_short != is_next_short {
            return Ok(trial.size.min(next.size));
        }
        trial = next;
    }
    // The line is straight, or ends on a bound.
    Ok(first.size)
}
