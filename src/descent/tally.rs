//! The figures that a run keeps as it goes, for batches, epochs and snapshots.

use super::Run;
use super::line::Line;
use crate::batch::{self, Batch};
use crate::direction::Direction;
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::objective::Differentiable;
use crate::parameters::{Parameters, Scalar, assign};
use crate::step::Step;
use crate::stop::{Snapshot, Stop};

/// The running figures that are not the line's or the monitor's.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) epochs: usize,
    pub(super) step_size: f64,
    pub(super) full_value: f64,
    pub(super) value_change: f64,
    pub(super) point_change: f64,
    pub(super) start_reach: f64,
    pub(super) is_best: bool,
    /// Under mini-batches: the sum and number of this epoch's values, and the best epoch's mean.
    pub(super) epoch_sum: f64,
    pub(super) epoch_steps: usize,
    pub(super) best_mean: f64,
}

impl<F, D, S, B, R> Run<'_, F, D, S, B, R>
where
    F: Differentiable + ?Sized,
    D: Direction<F::Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    /// The current point.
    #[inline(always)]
    pub fn x(&self) -> &F::Point {
        &self.line.here.x
    }

    /// The current figures.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn snapshot(&self) -> Snapshot {
        let (source, here) = (&self.line.source, &self.line.here);
        Snapshot {
            iterations: self.line.iteration,
            epochs: self.tally.epochs,
            evaluations: source.evaluations,
            value: source.signed(here.value),
            gradient_norm: here.norm,
            full_data: source.is_whole(),
            step_size: self.tally.step_size,
            value_change: self.tally.value_change,
            point_change: self.tally.point_change,
            sampled: source.is_sampled(),
            maximizing: source.maximizing,
        }
    }

    #[inline(always)]
    pub(super) fn next_batch(&mut self) -> Result<bool, Interrupt> {
        let was_whole = core::mem::take(&mut self.line.source.whole);
        if was_whole {
            self.anchor();
        }
        let source = &mut self.line.source;
        let ends_epoch = source.batch.advance(&mut source.state, source.objective);
        // An interruption leaves the figures as they were.
        self.refresh().inspect_err(|_| self.line.source.whole = was_whole)?;
        self.tally.epoch_sum += self.line.here.value;
        self.tally.epoch_steps += 1;
        Ok(ends_epoch)
    }

    /// Hands the batching the whole objective's figures, as the objective itself gave them.
    fn anchor(&mut self) {
        let Line { source, here, region, spare, .. } = &mut self.line;
        if source.batch.kind() == batch::Kind::Anchored {
            let penalty = region.as_ref().map_or(0.0, |region| region.value(here.x.entries()));
            let [value, sign] = [here.value - penalty, 1.0].map(|figure| Scalar::narrow(source.signed(figure)));
            vector::scaled(spare.entries_mut(), sign, here.gradient.entries());
            source.batch.anchor(&mut source.state, &here.x, value, spare);
        }
    }

    /// Evaluates the current point, on the batch or on the whole objective.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn refresh(&mut self) -> Result<(), Interrupt> {
        if !self.line.refresh()? {
            return Err(self.accident(&self.line.here, &self.line.there.x).explain().into());
        }
        self.monitor.track_rise(self.line.here.value - self.line.start_value, self.line.iteration);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn account_for_step(&mut self) {
        let value = self.line.here.value;
        self.account_for_full_data();
        if self.settings.can_rise::<F>() {
            let is_best = value <= self.monitor.record_value + self.line.rounding();
            if !is_best {
                self.monitor.track_rise(value - self.line.start_value, self.line.iteration);
                if let Some(best) = self.best.as_mut().filter(|_| self.tally.is_best) {
                    assign(best, &self.line.there.x);
                }
            }
            self.tally.is_best = is_best;
        }
    }

    #[inline(always)]
    pub(super) fn account_for_batch(&mut self, ends_epoch: bool) -> Result<(), Interrupt> {
        if !ends_epoch {
            return Ok(());
        }
        let tally = &mut self.tally;
        let mut mean = core::mem::take(&mut tally.epoch_sum) / core::mem::take(&mut tally.epoch_steps) as f64;
        tally.epochs += 1;
        if self.wants_full_data {
            self.look_at_full_data()?;
            mean = self.line.here.value;
        }
        if let Some(best) = self.best.as_mut().filter(|_| mean < self.tally.best_mean) {
            assign(best, &self.line.here.x);
            self.tally.best_mean = mean;
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn look_at_full_data(&mut self) -> Result<(), Interrupt> {
        self.line.source.whole = true;
        self.refresh().inspect_err(|_| self.line.source.whole = false)?;
        self.account_for_full_data();
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn account_for_full_data(&mut self) {
        let here = &self.line.here;
        self.monitor.track(here.value, here.norm, self.line.rounding());
        self.tally.value_change = (here.value - core::mem::replace(&mut self.tally.full_value, here.value)).abs();
        if self.settings.stop.needs().point_change
            && let Some(previous) = &mut self.previous
        {
            self.tally.point_change = vector::distance(here.x.entries(), previous.entries());
            assign(previous, &here.x);
        }
    }
}
