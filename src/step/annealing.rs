//! The default step under mini-batches.
//!
//! A line search fits each batch, and so undoes the others. Here the batches only vote on a common size, at which a
//! step takes half of their slope away. The step is a share of that size, which falls whenever noise hides the progress.

use super::wolfe::MOST_TRIALS;
use super::{Path, Trial};
use crate::archive::Archive;
use crate::error::Interrupt;

/// The share of the batches' slope that a step of the common size takes away. At 1 it would fit them exactly.
const FLATTENING: f64 = 0.5;
/// Armijo's constant. It is large, since a loss that levels off lets a step of any length pass a small one.
const DECREASE: f64 = 0.2;
/// The votes are averaged over a quarter of the steps so far, but over no more than this many.
const LONGEST_MEMORY: f64 = 50.0;
/// The most that the common size grows in a step. A batch that is already fitted shows no curvature.
const MOST_GROWTH: f64 = 1.5;
/// Momentum β repeats each gradient 1/(1 - β) times, of which a batch's own line shows one. This many are safe.
const SAFE_REPEATS: f64 = 4.0;
/// What a window without progress does to the share, and one with progress. Under pure noise the share thus falls.
const COOLING: f64 = 0.5;
const WARMING: f64 = 1.2;
/// Progress is a fall in a window's mean value by this share of the fall that one step predicts, which is about what
/// the noise of the steps adds to the value.
const LEAST_PROGRESS: f64 = 0.1;
/// A window is an epoch. The first epoch, which may be all there is, has windows of this many steps or more.
const SHORTEST_WINDOW: usize = 32;

/// What [`Backtracking`](super::Backtracking) remembers under mini-batches.
#[derive(Clone, Copy, Debug, Default)]
pub struct Annealing {
    /// The common size; 0 until a batch has had a slope.
    size: f64,
    /// The decaying sum of the batches' slopes, and the mean of φ″/|φ′| that has them as its weights.
    weight: f64,
    curvature: f64,
    /// The share of the common size that a step takes.
    share: f64,
    steps: usize,
    first_epoch: usize,
    window: Window,
    /// The mean value in the window before.
    last_mean: f64,
}

/// The sums of the batches' values, and of the falls that their slopes predicted.
#[derive(Clone, Copy, Debug, Default)]
struct Window {
    values: f64,
    falls: f64,
    steps: usize,
    epoch: usize,
}

impl Annealing {
    /// The size of a step in this `epoch`, at most `longest`.
    pub(super) fn size<F: ?Sized>(
        &mut self,
        path: &mut impl Path<F>,
        epoch: usize,
        longest: f64,
    ) -> Result<f64, Interrupt> {
        if self.steps == 0 {
            self.share = (SAFE_REPEATS * (1.0 - path.momentum())).min(1.0);
            (self.first_epoch, self.window.epoch, self.last_mean) = (epoch, epoch, f64::INFINITY);
        }
        if self.size == 0.0 {
            self.size = first_size(path)?;
        }
        self.close_window(epoch);
        let common = self.size.min(longest);
        let mut size = self.share * common;
        // Momentum may lead uphill on this batch, which then has no vote.
        if let Some(trial) = backtrack(path, common)? {
            // Only the rare step is cut short, and none once the share is small, so the minimum stays where it is.
            size = size.min(trial.size);
            self.vote(&trial, common);
            self.window.falls -= if trial.tie { 0.0 } else { size * trial.start_slope };
        }
        self.window.values += path.value();
        (self.steps, self.window.steps) = (self.steps + 1, self.window.steps + 1);
        Ok(size)
    }

    fn vote(&mut self, trial: &Trial, common: f64) {
        let memory = (1.0 + self.steps as f64 / 4.0).min(LONGEST_MEMORY);
        let (weight, curvature) =
            ((1.0 - 1.0 / memory) * self.weight - trial.start_slope, flattening(trial) / trial.size);
        if weight.is_finite() && curvature.is_finite() {
            self.weight = weight;
            self.curvature += (curvature - self.curvature) * (-trial.start_slope / weight);
            self.size = (FLATTENING / self.curvature).min(MOST_GROWTH * common).min(f64::MAX);
        }
    }

    /// Adjusts the share, if a window has ended.
    fn close_window(&mut self, epoch: usize) {
        let Window { values, falls, steps, epoch: begun } = self.window;
        let is_long = begun == self.first_epoch && steps >= SHORTEST_WINDOW.max(self.steps / 4);
        if !is_long && epoch == begun {
            return;
        }
        // The last few steps of the first epoch say too little.
        if begun != self.first_epoch || steps >= self.steps / 8 {
            let (mean, fall) = (values / steps as f64, falls / steps as f64);
            // Where all falls are lost in rounding, as at the end of SVRG, there is no noise to take out.
            let is_noisy = fall > 0.0 && mean >= self.last_mean - LEAST_PROGRESS * fall;
            self.share = (self.share * if is_noisy { COOLING } else { WARMING }).clamp(f64::EPSILON, 1.0);
            self.last_mean = mean;
        }
        self.window = Window { epoch, ..Window::default() };
    }

    pub(super) fn record(&mut self, archive: &mut Archive) {
        if self.steps == 0 && !archive.is_loading() {
            return;
        }
        archive.optional("annealing", |archive| {
            archive.float("size", &mut self.size);
            archive.float("weight", &mut self.weight);
            archive.float("curvature", &mut self.curvature);
            archive.float("share", &mut self.share);
            archive.counter("steps", &mut self.steps);
            archive.counter("first_epoch", &mut self.first_epoch);
            archive.float("last_mean", &mut self.last_mean);
            archive.float("window.values", &mut self.window.values);
            archive.float("window.falls", &mut self.window.falls);
            archive.counter("window.steps", &mut self.window.steps);
            archive.counter("window.epoch", &mut self.window.epoch);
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
