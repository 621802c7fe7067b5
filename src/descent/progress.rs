//! What a run has done so far: its counters, its changes, its best point, and whether it stalls or diverges.

use super::failure::{self, NonFinitePoint};
use super::iterate::Iterate;
use super::line_function::{LineHints, rounding};
use super::stall::{Growth, Stall};
use crate::archive::Archive;
use crate::error::Error;
use crate::kernel::vector;
use crate::parameters::{Parameters, Scalar, assign, widened};
use crate::step::Trial;
use crate::stop::Snapshot;
use core::mem::{replace, take};

/// A mini-batch run ends above its start by noise alone, but not by this multiple of the starting value.
const SAMPLED_RISE: f64 = 30.0;

/// The value has settled while it stays within this share of itself and of its fall.
const SETTLED: f64 = 1e-2;
/// Curved valleys are of concern in models of no more variables than this, and larger runs save a vector.
const MOST_ANCHORED: usize = 1000;
/// A run of so many steps, in which an entry has since grown by this factor, may be crawling along such a valley.
const LONG_RUN: usize = 1024;
const CRAWLED: f64 = 2.0;

pub(super) struct Progress<P> {
    iterations: usize,
    epochs: usize,
    step_size: f64,
    /// Where slopes put the minimum of the last line; 0 if there is none to go by.
    best_size: f64,
    start: P,
    start_value: f64,
    /// Under a line search, the first point since which the value has settled, and its value there.
    anchor: Option<(P, f64)>,
    stall: Stall,
    growth: Growth,
    /// The value and, if the stopping rule measures how far x moves, the point of the last full-data snapshot.
    previous_value: f64,
    previous_x: Option<P>,
    /// Whether a step has moved x since then. One that has not says nothing of convergence.
    has_moved: bool,
    value_change: f64,
    point_change: f64,
    /// The best point, where the value can rise. It is stale while the current point is the best.
    best: Option<P>,
    is_current_best: bool,
    /// Under mini-batches: the sum and number of this epoch's values, and the best epoch's mean.
    epoch_sum: f64,
    epoch_steps: usize,
    best_mean: f64,
}

impl<P: Parameters> Progress<P> {
    pub(super) fn new(x: &P, can_rise: bool, measures_moves: bool) -> Self {
        Self {
            iterations: 0,
            epochs: 0,
            step_size: 0.0,
            best_size: 0.0,
            start: x.clone(),
            start_value: f64::NAN,
            anchor: (!can_rise && x.entries().len() <= MOST_ANCHORED).then(|| (x.clone(), f64::NAN)),
            stall: Stall::new(0.0, 0.0, 0.0),
            growth: Growth::new(0.0),
            previous_value: f64::NAN,
            previous_x: measures_moves.then(|| x.clone()),
            has_moved: false,
            value_change: f64::INFINITY,
            point_change: f64::INFINITY,
            best: can_rise.then(|| x.clone()),
            is_current_best: true,
            epoch_sum: 0.0,
            epoch_steps: 0,
            best_mean: f64::NAN,
        }
    }

    /// Makes `current` the start, and forgets all but the counters.
    pub(super) fn start_from(&mut self, current: &Iterate<P>, is_sampled: bool) {
        let Iterate { ref x, value, norm, .. } = *current;
        for point in [Some(&mut self.start), self.previous_x.as_mut(), self.best.as_mut()].into_iter().flatten() {
            assign(point, x);
        }
        (self.start_value, self.previous_value, self.best_mean, self.best_size) = (value, value, value, 0.0);
        if let Some((anchor, anchor_value)) = &mut self.anchor {
            assign(anchor, x);
            *anchor_value = value;
        }
        self.stall = Stall::new(value, norm, P::Scalar::PRECISION);
        self.growth = Growth::new(rounding::<P::Scalar>(value));
        (self.value_change, self.point_change, self.is_current_best) = (f64::INFINITY, f64::INFINITY, !is_sampled);
        (self.epoch_sum, self.epoch_steps) = (0.0, 0);
    }

    #[inline]
    pub(super) fn iterations(&self) -> usize {
        self.iterations
    }

    #[inline]
    pub(super) fn epochs(&self) -> usize {
        self.epochs
    }

    /// The start, and the value there.
    pub(super) fn start(&self) -> (&P, f64) {
        (&self.start, self.start_value)
    }

    /// Where x was when the value settled, and the value there.
    pub(super) fn anchor(&self) -> Option<&(P, f64)> {
        self.anchor.as_ref()
    }

    /// For a checkpoint that did not hold it.
    pub(super) fn set_start_value(&mut self, value: f64) {
        self.start_value = value;
    }

    #[inline]
    pub(super) fn stall(&mut self) -> &mut Stall {
        &mut self.stall
    }

    /// For the line from `current`, whose direction has the length of a Newton step if `is_scaled`.
    #[inline]
    pub(super) fn line_hints(&self, current: &Iterate<P>, is_scaled: bool, momentum: f64) -> LineHints {
        let suggestion = if is_scaled { 1.0 } else { self.best_size };
        LineHints {
            iteration: self.iterations,
            epoch: self.epochs,
            momentum,
            suggestion,
            fall: self.start_value - current.value,
        }
    }

    /// Whether the last step to `current` was as nothing beside the run's fall. Once the verification has had to move
    /// the run on, that is no longer a sign of the end.
    #[inline]
    pub(super) fn has_settled(&self, current: &Iterate<P>) -> bool {
        let scale = current.value.abs().max(self.start_value - current.value);
        self.value_change <= rounding::<P::Scalar>(scale) && !self.stall.was_rescued()
    }

    /// Whether the value has fallen by more than it had at the start, as one without a lower limit comes to.
    pub(super) fn has_outrun_start(&self, current: &Iterate<P>) -> bool {
        self.start_value - current.value > self.start_value.abs()
    }

    /// Whether some entry has gone on growing since the value settled, in a long run. Each doubling of the run says so
    /// once.
    pub(super) fn is_crawling_off(&self, current: &Iterate<P>) -> bool {
        let is_due = self.iterations + 1 >= LONG_RUN && (self.iterations + 1).is_power_of_two();
        let has_grown = |(x, anchor): (&P::Scalar, &P::Scalar)| x.widen().abs() > CRAWLED * anchor.widen().abs();
        is_due
            && self
                .anchor
                .as_ref()
                .is_some_and(|(anchor, _)| current.x.entries().iter().zip(anchor.entries()).any(has_grown))
    }

    /// Notes the size of a step, and whether it changed x.
    #[inline]
    pub(super) fn note_step(&mut self, size: f64, has_moved: bool) {
        self.step_size = size;
        self.has_moved |= has_moved;
    }

    /// Notes where the slopes of the accepted `trial` put the minimum of its line.
    #[inline]
    pub(super) fn note_slopes(&mut self, trial: &Trial) {
        let flattening = 1.0 - trial.slope / trial.start_slope;
        self.best_size = trial.size / if flattening > 0.0 { flattening.max(1e-3) } else { 0.5 };
    }

    pub(super) fn forget_slopes(&mut self) {
        self.best_size = 0.0;
    }

    /// Counts a full-batch step from `previous` to `current`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn count_step(&mut self, current: &Iterate<P>, previous: &P) {
        (self.iterations, self.epochs) = (self.iterations + 1, self.epochs + 1);
        self.track(current);
        if let Some(best) = &mut self.best {
            let is_best = current.value <= self.stall.lowest_value() + rounding::<P::Scalar>(current.value);
            if !is_best {
                self.growth.track(current.value - self.start_value, self.iterations);
                if self.is_current_best {
                    assign(best, previous);
                }
            }
            self.is_current_best = is_best;
        } else if let Some((anchor, value)) = &mut self.anchor
            && !(*value - current.value <= SETTLED * current.value.abs().min(self.start_value - current.value))
        {
            assign(anchor, &current.x);
            *value = current.value;
        }
    }

    /// Takes in the figures of the whole objective, between mini-batches.
    pub(super) fn track_whole(&mut self, current: &Iterate<P>) {
        self.growth.track(current.value - self.start_value, self.iterations);
        self.track(current);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn track(&mut self, current: &Iterate<P>) {
        self.stall.track(current.value, current.norm, rounding::<P::Scalar>(current.value), self.epochs);
        if take(&mut self.has_moved) {
            self.value_change = (current.value - replace(&mut self.previous_value, current.value)).abs();
            if let Some(previous) = &mut self.previous_x {
                self.point_change = vector::distance(current.x.entries(), previous.entries());
                assign(previous, &current.x);
            }
        }
    }

    /// Counts a step on a mini-batch that had this `value`.
    #[inline]
    pub(super) fn count_batch(&mut self, value: f64, ends_epoch: bool) {
        self.growth.track(value - self.start_value, self.iterations);
        (self.epoch_sum, self.epoch_steps) = (self.epoch_sum + value, self.epoch_steps + 1);
        (self.iterations, self.epochs) = (self.iterations + 1, self.epochs + usize::from(ends_epoch));
    }

    /// Ends an epoch of mini-batches at `current`, whose figures are of the whole objective if `is_whole`.
    pub(super) fn close_epoch(&mut self, current: &Iterate<P>, is_whole: bool) {
        let mut mean = take(&mut self.epoch_sum) / take(&mut self.epoch_steps) as f64;
        if is_whole {
            self.track_whole(current);
            mean = current.value;
        }
        if let Some(best) = self.best.as_mut().filter(|_| mean < self.best_mean) {
            assign(best, &current.x);
            self.best_mean = mean;
        }
    }

    /// The figures that are this record's to give. The evaluator's are left at their defaults.
    #[inline]
    pub(super) fn snapshot(&self) -> Snapshot {
        let Self { iterations, epochs, step_size, value_change, point_change, .. } = *self;
        Snapshot { iterations, epochs, step_size, value_change, point_change, ..Snapshot::default() }
    }

    /// An earlier point that is better than the current one, with its value. Mini-batches only estimate both.
    pub(super) fn earlier_best(&self, is_sampled: bool) -> Option<(&P, f64)> {
        let value = if is_sampled { self.best_mean } else { self.stall.lowest_value() };
        self.best.as_ref().filter(|_| !self.is_current_best).map(|best| (best, value))
    }

    /// The error for a run that ends at `value`, if that has been growing.
    pub(super) fn divergence(&self, value: f64, is_sampled: bool, sign: f64) -> Option<Error> {
        let margin = if is_sampled { SAMPLED_RISE * self.start_value.abs() } else { 0.0 };
        let is_diverging = value > self.start_value + margin && self.growth.is_diverging(self.iterations);
        is_diverging.then(|| failure::diverged(sign * self.start_value, sign * value, self.step_size))
    }

    /// The error for a point that is not finite, and was reached from `before` along `direction` in step number `step`.
    #[cold]
    pub(super) fn explain(&self, at: &Iterate<P>, before: &P, direction: Option<&P>, step: usize, sign: f64) -> Error {
        let point = NonFinitePoint {
            x: widened(&at.x),
            value: at.value,
            gradient: widened(&at.gradient),
            direction: direction.map(widened).unwrap_or_default(),
            has_leapt: vector::largest(at.x.entries()) * P::Scalar::PRECISION
                > vector::largest(before.entries()).max(1.0),
            sign,
            start_value: self.start_value,
            step,
            step_size: self.step_size,
            was_falling: self.is_current_best && self.iterations > 0,
            was_growing: self.growth.explains_overflow(self.iterations),
        };
        point.explain()
    }

    pub(super) fn record(&mut self, x: &P, archive: &mut Archive) {
        archive.counter("iterations", &mut self.iterations);
        archive.counter("epochs", &mut self.epochs);
        archive.counter("epoch_steps", &mut self.epoch_steps);
        archive.flag("is_best", &mut self.is_current_best);
        archive.flag("has_moved", &mut self.has_moved);
        archive.floats("start", self.start.entries_mut());
        for (name, figure) in [
            ("start_value", &mut self.start_value),
            ("best_size", &mut self.best_size),
            ("step_size", &mut self.step_size),
            ("previous_value", &mut self.previous_value),
            ("value_change", &mut self.value_change),
            ("point_change", &mut self.point_change),
            ("epoch_sum", &mut self.epoch_sum),
            ("best_mean", &mut self.best_mean),
        ] {
            archive.float(name, figure);
        }
        self.stall.record(archive);
        self.growth.record(self.iterations, archive);
        if let Some(best) = &mut self.best {
            archive.floats("best_x", best.entries_mut());
        }
        if let Some((anchor, value)) = &mut self.anchor {
            archive.optional("anchor", |archive| {
                archive.floats("x", anchor.entries_mut());
                archive.float("value", value);
            });
        }
        if let Some(previous) = &mut self.previous_x {
            if archive.is_loading() {
                // The saved run's rule may not have measured moves.
                assign(previous, x);
            }
            archive.rule_floats("point_change", previous.entries_mut());
        }
    }
}
