//! The one loop.

use super::line::{GENERAL, Line, PLAIN};
use super::monitor::Monitor;
use super::{GradientDescent, Solution};
use crate::batch::{self, Batch};
use crate::direction::{self, Direction};
use crate::error::{Interrupt, Result, Termination};
use crate::kernel::vector;
use crate::objective::Differentiable;
use crate::observe::Observer;
use crate::parameters::{Parameters, Scalar, assign, require_length};
use crate::step::{self, Step};
use crate::stop::{Snapshot, Stop};

use core::fmt;
use core::mem::{ManuallyDrop, forget, needs_drop, swap};

/// Asking again for a direction that a wall blocks saves a third of dense BFGS's evaluations under a penalty.
/// With many variables some entry is always blocked, and L-BFGS gains too little to pay for it.
const MOST_REAIMS: usize = 3;
const MOST_REAIMED_VARIABLES: usize = 500;

/// A run that you advance yourself. [`GradientDescent::minimize`] is a loop over one.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let optimizer = GradientDescent::new().step(Fixed(0.5)).stop(MaxIterations(3));
/// let mut run = optimizer.start(&f, 1.0)?; // f = x²/2
/// let mut path = Vec::new();
/// while run.step() {
///     path.push(*run.x());
/// }
/// assert_eq!(path, [0.5, 0.25, 0.125]);
/// assert_eq!(run.finish()?.termination, Termination::MaxIterations);
/// # Ok::<(), downhill::Error>(())
/// ```
#[must_use = "call `finish` for the solution or the error"]
pub struct Run<'a, F: Differentiable + ?Sized, D: Direction<F::Point>, S: Step<F>, B: Batch<F>, R: Stop> {
    pub(super) settings: &'a GradientDescent<D, S, B, R>,
    pub(super) line: Line<'a, F, B>,
    pub(super) direction: D::State,
    pub(super) step: S::State,
    pub(super) stop: R::State,
    pub(super) monitor: Monitor,
    pub(super) tally: Tally,
    pub(super) scratch: F::Point,
    /// The best point, where the value can rise. It is stale while `tally.is_best` holds.
    pub(super) best: Option<F::Point>,
    /// The point of the last full-data snapshot, if the stopping rule measures how far `x` moves.
    pub(super) previous: Option<F::Point>,
    pub(super) wants_full_data: bool,
    pub(super) end: Option<Interrupt>,
}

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
    /// Takes one step. Returns false, having taken none, once the run has ended; [`finish`](Self::finish) says how.
    #[inline(always)]
    pub fn step(&mut self) -> bool {
        let iteration = self.line.iteration;
        if self.end.is_none()
            && let Err(end) = self.iterate::<GENERAL>()
        {
            self.end = Some(end);
        }
        self.line.iteration > iteration
    }

    #[inline(always)]
    fn iterate<const MODE: bool>(&mut self) -> Result<(), Interrupt> {
        let is_sampled = self.line.source.is_sampled();
        let mut ends_epoch = true;
        if MODE && self.line.source.is_whole() && self.monitor.needs_attention(self.line.here.norm) && self.attend()? {
            // A probe found the way on.
        } else if is_sampled {
            ends_epoch = self.next_batch()?;
            // Where no step helps one batch, the next may do better.
            let _ = self.descend::<MODE>()? || self.restart()?;
        } else if !self.descend::<MODE>()? {
            self.recover()?;
        }
        self.line.iteration += 1;
        if is_sampled {
            self.account_for_batch(ends_epoch)?;
        } else {
            self.tally.epochs += 1;
            self.account_for_step();
        }
        self.judge()
    }

    /// Finds a direction and a size, validates the new point, and moves there. Returns false if no size will do.
    #[inline(always)]
    pub(super) fn descend<const MODE: bool>(&mut self) -> Result<bool, Interrupt> {
        let GradientDescent { direction, step, .. } = self.settings;
        let line = &mut self.line;
        line.aim::<MODE>(
            #[inline(always)]
            |at, out| direction.direct(&mut self.direction, at, out),
        );
        if MODE
            && direction.kind() == direction::Kind::Curvature
            && line.here.x.entries().len() <= MOST_REAIMED_VARIABLES
        {
            // The other entries were counting on a move that the box forbids.
            for _ in 0..MOST_REAIMS {
                if !line
                    .region
                    .as_mut()
                    .is_some_and(|region| region.pin_blocked(line.here.x.entries(), line.direction.entries()))
                {
                    break;
                }
                line.aim::<MODE>(|at, out| direction.direct(&mut self.direction, at, out));
            }
        }
        require_length("the direction", &line.direction, line.here.x.entries().len())?;
        let is_blind = step.kind() == step::Kind::Blind;
        if !is_blind {
            line.scaled = direction.is_scaled(&self.direction);
            if line.scaled && line.is_negligible() {
                return Ok(false);
            }
        }
        let Some(size) = step.size(&mut self.step, line)? else { return Ok(false) };
        self.tally.step_size = size;
        if !is_blind && let Some(trial) = line.recall(size) {
            if !line.scaled {
                line.remember(&trial);
            }
        } else {
            let placed = line.place::<MODE>(size);
            let has_landed = line.landed(&placed);
            if has_landed && line.source.is_sampled() {
                // The next batch evaluates it.
                swap(&mut line.here.x, &mut line.there.x);
                return Ok(true);
            }
            if !(has_landed && line.arrive::<MODE>(&placed)?) {
                let accident = self.accident(&self.line.there, &self.line.here.x);
                return Err(accident.explain_step(self.line.direction.clone()).into());
            }
        }
        if !line.source.is_sampled() {
            direction.learn(&mut self.direction, line.secant());
        }
        line.commit::<MODE>();
        Ok(true)
    }

    /// Has the direction forget its past, and tries once more.
    #[cold]
    pub(super) fn restart(&mut self) -> Result<bool, Interrupt> {
        self.forget();
        self.descend::<GENERAL>()
    }

    pub(super) fn forget(&mut self) {
        self.settings.direction.reset(&mut self.direction);
        self.line.last_best = 0.0;
    }

    #[inline(always)]
    fn next_batch(&mut self) -> Result<bool, Interrupt> {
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
    #[inline(always)]
    pub(super) fn refresh(&mut self) -> Result<(), Interrupt> {
        if !self.line.refresh()? {
            return Err(self.accident(&self.line.here, &self.line.there.x).explain().into());
        }
        self.monitor.track_rise(self.line.here.value - self.line.start_value, self.line.iteration);
        Ok(())
    }

    #[inline(always)]
    fn account_for_step(&mut self) {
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
    fn account_for_batch(&mut self, ends_epoch: bool) -> Result<(), Interrupt> {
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

    #[inline(always)]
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

    /// Asks the stopping rule. A gradient of exactly zero needs no probe, and outranks a budget.
    #[inline(always)]
    pub(super) fn judge(&mut self) -> Result<(), Interrupt> {
        let snapshot = self.snapshot();
        let reason = self.settings.stop.check(&mut self.stop, &snapshot);
        if snapshot.full_data && snapshot.gradient_norm == 0.0 && !reason.is_some_and(Termination::converged) {
            return Err(self.reach_floor());
        }
        match reason {
            Some(reason) => Err(Interrupt::Stop(reason)),
            None => Ok(self.require_built_in_budget()?),
        }
    }

    /// The current point.
    #[inline(always)]
    pub fn x(&self) -> &F::Point {
        &self.line.here.x
    }

    /// The current figures.
    #[inline(always)]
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

    /// One iteration, shown to `observer`.
    #[inline(always)]
    fn step_observed<const MODE: bool>(
        &mut self,
        observer: &mut (impl Observer<F::Point> + ?Sized),
    ) -> Result<(), Interrupt> {
        let iteration = self.line.iteration;
        let result = self.iterate::<MODE>();
        let is_stopped = self.line.iteration > iteration && observer.observe(self.x(), &self.snapshot()).is_break();
        if is_stopped && result.is_ok() { Err(Interrupt::Stop(Termination::Requested)) } else { result }
    }

    /// The same iterations, for as long as they are known to make no calls, on a copy of the run whose address is never
    /// taken. A small point then stays in registers, which makes a fixed step four times as fast.
    #[inline(never)]
    fn cruise(self, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Self {
        // Dropping the run after a panic would take its address.
        let mut run = ManuallyDrop::new(self);
        // Already so; as a constant it costs nothing.
        run.line.source.maximizing = false;
        while !run.monitor.needs_attention(run.line.here.norm) {
            if let Err(end) = run.step_observed::<PLAIN>(observer) {
                let mut run = ManuallyDrop::into_inner(run);
                forget(run.end.replace(end));
                return run;
            }
        }
        ManuallyDrop::into_inner(run)
    }

    /// Steps to the end under the eyes of `observer`, which first sees the current point.
    #[inline(always)]
    pub fn complete(mut self, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Result<Solution<F::Point>> {
        self.wants_full_data |= observer.needs_full_data();
        observer.begin(&self.settings.stop.needs());
        if observer.observe(self.x(), &self.snapshot()).is_break() {
            self.end.get_or_insert(Interrupt::Stop(Termination::Requested));
        }
        let is_light = self.settings.step.kind() == step::Kind::Blind
            && !self.line.source.is_sampled()
            && !needs_drop::<F::Point>();
        while self.end.is_none() {
            let is_plain = self.line.region.is_none() && !self.line.source.maximizing;
            if is_light && is_plain && !self.monitor.needs_attention(self.line.here.norm) {
                self = self.cruise(observer);
            } else if let Err(end) = self.step_observed::<GENERAL>(observer) {
                self.end = Some(end);
            }
        }
        observer.end();
        self.finish()
    }
}

impl<F: Differentiable + ?Sized, D: Direction<F::Point>, S: Step<F>, B: Batch<F>, R: Stop> fmt::Debug
    for Run<'_, F, D, S, B, R>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("snapshot", &self.snapshot()).field("end", &self.end).finish_non_exhaustive()
    }
}
