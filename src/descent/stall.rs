//! What a run does when it stops making progress.

use super::Run;
use super::floor::{Demand, Probe, Settling};
use super::line::{GENERAL, Line};
use crate::batch::Batch;
use crate::direction::Direction;
use crate::error::{Interrupt, Result, Termination, fault};
use crate::objective::Differentiable;
use crate::step::{self, Step};
use crate::stop::Stop;

/// Slopes may be noise too, so they alone move `x` only this often without a record.
const MOST_BLIND_MOVES: usize = 3;
/// A model that fails this late may be in a valley too narrow for its matrix, where restarts only crawl.
const LONG_RUN: usize = 100;
/// The built-in budget in epochs, and in epochs without a record: under full batch, and under mini-batches.
const MOST_EPOCHS: [usize; 2] = [1_000_000, 100_000];
const MOST_IDLE: [usize; 2] = [10_000, 1_000];

impl<'a, F, D, S, B, R> Run<'a, F, D, S, B, R>
where
    F: Differentiable + ?Sized,
    D: Direction<F::Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    /// Whether a probe may move `x`. A fixed step, or a mini-batch, takes exactly the steps that were asked for.
    #[inline(always)]
    fn is_steered(&self) -> bool {
        self.settings.step.kind() != step::Kind::Blind && !self.line.source.is_sampled()
    }

    /// Whether the stall is too long to be the uneven progress of a slow method.
    fn is_exhausted(&self) -> bool {
        self.monitor.idle >= 20 + self.tally.epochs / 8
    }

    fn probe(&mut self) -> Probe<'_, 'a, F, B> {
        let demand = match self.is_steered() {
            true if self.monitor.blind_moves < MOST_BLIND_MOVES => Demand::Distance,
            true => Demand::Value,
            false if self.is_exhausted() => Demand::Digits,
            false => Demand::Distance,
        };
        Probe::new(&mut self.line, &mut self.scratch, self.tally.start_reach, demand)
    }

    /// Moves to the point that a probe left.
    fn follow_probe(&mut self) {
        self.forget();
        self.line.commit::<GENERAL>();
        self.monitor.blind_moves += 1;
    }

    /// Answers the monitor's call. Returns whether a probe moved `x`.
    #[cold]
    #[inline(never)]
    pub(super) fn attend(&mut self) -> Result<bool, Interrupt> {
        let (epsilon, is_steered) = (Line::<F, B>::EPSILON, self.is_steered());
        if !self.monitor.is_stalled() {
            self.monitor.vanishing = self.line.here.norm * epsilon;
            let may_snap = is_steered || !self.settings.stop.needs().is_budget;
            let snapped = may_snap && self.probe().snap_to_zero()?;
            if snapped {
                self.follow_probe();
            }
            return Ok(snapped);
        }
        // A cycle or an oscillation is not worth an evaluation.
        let is_still = is_steered || !self.probe().is_far();
        self.monitor.postpone(is_still);
        if is_still {
            let settling = self.probe().settle()?;
            if (settling != Settling::Unsettled || self.is_exhausted()) && self.confirm(settling, false)? && is_steered
            {
                self.follow_probe();
                return Ok(true);
            }
        }
        let most_idle = MOST_IDLE[usize::from(self.line.source.is_sampled())].max(self.tally.epochs / 2);
        if self.monitor.idle >= most_idle && !self.settings.stop.needs().is_budget {
            let what = if is_still {
                "the steps are too small to move x; use a larger step"
            } else {
                "x keeps moving, as in a cycle; use a smaller or decaying step"
            };
            let (idle, norm) = (self.monitor.idle, self.line.here.norm);
            let error = fault!(
                NotConverged,
                "{idle} passes made no progress at a gradient norm of {norm:.3e}: {what}, a line search, or a budget"
            );
            return Err(error.into());
        }
        Ok(false)
    }

    /// After a failed step: ends the run, or moves `x` somehow.
    #[cold]
    #[inline(never)]
    pub(super) fn recover(&mut self) -> Result<(), Interrupt> {
        let has_model = self.line.scaled;
        self.line.reduce();
        let settling = self.probe().settle()?;
        if settling == Settling::Unsettled
            && has_model
            && self.line.iteration >= LONG_RUN
            && self.probe().follow_valley()?
        {
            self.follow_probe();
        } else if settling != Settling::Unsettled || !self.restart()? {
            self.line.reduce();
            self.confirm(settling, has_model)?;
            self.follow_probe();
        }
        Ok(())
    }

    /// Ends the run at the floor, unless a probe refutes it and leaves a better point in `there`.
    /// A direction that models the curvature, and found no step, has looked along the valleys already.
    fn confirm(&mut self, settling: Settling, has_model: bool) -> Result<bool, Interrupt> {
        let mut probe = self.probe();
        let is_refuted = (settling == Settling::Unsettled && probe.follow_entries()?)
            || (!(settling == Settling::Fine && has_model) && (probe.follow_valley()? || probe.follow_kink()?));
        if is_refuted { Ok(true) } else { Err(self.reach_floor()) }
    }

    /// The end of a run whose gradient has vanished.
    #[inline(always)]
    pub(super) fn reach_floor(&mut self) -> Interrupt {
        match self.is_steered().then(|| self.probe().audit()) {
            // A budget that leaves nothing for the audit does not undo the convergence.
            None | Some(Ok(()) | Err(Interrupt::Stop(Termination::MaxEvaluations))) => {
                Interrupt::Stop(Termination::PrecisionFloor)
            }
            Some(Err(interrupt)) => interrupt,
        }
    }

    #[inline(always)]
    pub(super) fn require_built_in_budget(&self) -> Result<()> {
        let (most, norm) = (MOST_EPOCHS[usize::from(self.line.source.is_sampled())], self.line.here.norm);
        if self.settings.stop.needs().is_budget || self.tally.epochs < most {
            return Ok(());
        }
        Err(fault!(
            NotConverged,
            "the gradient norm is still {norm:.3e} after the built-in budget of {most} passes; \
             centre and scale the variables, use a quasi-Newton method with an exact gradient, or set a budget with `stop`"
        ))
    }
}
