//! The one loop.

use super::GradientDescent;
use super::line::{GENERAL, Line, PLAIN};
use super::monitor::Monitor;
use super::tally::Tally;
use crate::batch::Batch;
use crate::direction::{self, Direction};
use crate::error::{Interrupt, Result, Termination};
use crate::objective::Differentiable;
use crate::parameters::{Parameters, require_length};
use crate::step::{self, Step};
use crate::stop::Stop;

use core::fmt;
use core::mem::swap;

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

impl<F, D, S, B, R> Run<'_, F, D, S, B, R>
where
    F: Differentiable + ?Sized,
    D: Direction<F::Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    /// Takes one step. Returns false, having taken none, once the run has ended; [`finish`](Self::finish) says how.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn step(&mut self) -> bool {
        let iteration = self.line.iteration;
        if self.end.is_none()
            && let Err(end) = self.iterate::<GENERAL>()
        {
            self.end = Some(end);
        }
        self.line.iteration > iteration
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn iterate<const MODE: bool>(&mut self) -> Result<(), Interrupt> {
        let is_sampled = self.line.source.is_sampled();
        let mut ends_epoch = true;
        let is_stalling =
            MODE == GENERAL && self.line.source.is_whole() && self.monitor.needs_attention(self.line.here.norm);
        if is_stalling && self.attend()? {
            // A probe found the way on.
        } else if is_sampled {
            ends_epoch = self.next_batch()?;
            // Where no step helps one batch, the next may do better.
            let _ = self.descend::<MODE>()? || self.restart()?;
        } else {
            while !self.descend::<MODE>()? {
                if !self.settings.direction.reject(&mut self.direction) {
                    self.recover()?;
                    break;
                }
            }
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
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn descend<const MODE: bool>(&mut self) -> Result<bool, Interrupt> {
        let GradientDescent { direction, step, .. } = self.settings;
        let is_blind = step.kind() == step::Kind::Blind;
        let is_bare =
            is_blind && direction.kind() == direction::Kind::Steepest && (MODE == PLAIN || self.line.region.is_none());
        if !is_bare {
            self.aim::<MODE>()?;
        }
        let line = &mut self.line;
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
            let placed = if is_bare { line.place_downhill(size) } else { line.place::<MODE>(size) };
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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn aim<const MODE: bool>(&mut self) -> Result<(), Interrupt> {
        let (direction, line) = (&self.settings.direction, &mut self.line);
        let region = line.region.as_ref().filter(|_| MODE == GENERAL);
        let at = direction::Position::new(&line.here.x, &line.here.gradient, line.here.norm, region);
        line.source.spending(region.map(|region| region.bounds()), |source, context| {
            direction.update_model(&mut self.direction, at, &source.objective, context)
        })?;
        let length = line.here.x.entries().len();
        let may_reaim =
            MODE == GENERAL && direction.kind() == direction::Kind::Curvature && length <= MOST_REAIMED_VARIABLES;
        let mut reaims = if may_reaim { MOST_REAIMS } else { 0 };
        loop {
            line.aim::<MODE>(
                #[inline(always)]
                |at, out| direction.direct(&mut self.direction, at, out),
            );
            require_length("the direction", &line.direction, length)?;
            // The other entries were counting on a move that the box forbids.
            let (x, heading) = (line.here.x.entries(), line.direction.entries());
            if reaims == 0 || !line.region.as_mut().is_some_and(|region| region.pin_blocked(x, heading)) {
                return Ok(());
            }
            reaims -= 1;
        }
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

    /// Asks the stopping rule. A gradient of exactly zero needs no probe, and outranks a budget.
    #[cfg_attr(not(debug_assertions), inline(always))]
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
}

impl<F: Differentiable + ?Sized, D: Direction<F::Point>, S: Step<F>, B: Batch<F>, R: Stop> fmt::Debug
    for Run<'_, F, D, S, B, R>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("snapshot", &self.snapshot()).field("end", &self.end).finish_non_exhaustive()
    }
}
