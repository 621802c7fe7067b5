//! The one loop.

mod ends;
mod resume;
mod stalled;

pub use ends::Every;

use super::evaluator::Evaluator;
use super::failure;
use super::iterate::Iterate;
use super::line_function::{LineBuffers, LineFunction};
use super::progress::Progress;
use super::settings::GradientDescent;
use super::stall::{Movement, require_built_in_budget};
use crate::batch::Batch;
use crate::direction::{self, Direction, Position, Secant};
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::objective::Differentiable;
use crate::parameters::{Parameters, Scalar, exchange, require_length};
use crate::penalty::ActiveSet;
use crate::step::{self, Step};
use crate::stop::{Snapshot, Stop};

/// Asking again for a direction that a wall blocks saves a third of dense BFGS's evaluations under a penalty.
/// With many variables some entry is always blocked, and L-BFGS gains too little to pay for it.
const MOST_REAIMS: usize = 3;
const MOST_REAIMED_VARIABLES: usize = 500;
/// At one point, a gradient is made more exact no more often than this. At a kink it would never settle.
const MOST_REFINEMENTS: usize = 4;
/// Steps between two looks far ahead. A valley that falls for ever would take thousands to run out of digits.
const EXTRAPOLATION_PERIOD: usize = 128;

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
    settings: &'a GradientDescent<D, S, B, R>,
    evaluator: Evaluator<'a, F, B>,
    active: Option<ActiveSet<F::Point>>,
    current: Iterate<F::Point>,
    buffers: LineBuffers<F::Point>,
    progress: Progress<F::Point>,
    direction: D::State,
    step: S::State,
    stop: R::State,
    /// Whether a mini-batch run evaluates the whole objective after each epoch.
    wants_full_data: bool,
    end: Option<Interrupt>,
    origin: resume::Origin,
}

/// How an attempt at a step came out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    Moved,
    /// No size along the direction would do, but it has another to offer.
    Rejected,
    /// No size along the direction would do.
    Failed,
    /// The gradient is zero, or the direction's own model sees nothing left to gain.
    Exhausted,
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
    pub fn step(&mut self) -> bool {
        let iterations = self.progress.iterations();
        if self.end.is_none()
            && let Err(end) = self.iterate()
        {
            self.end = Some(end);
        }
        self.progress.iterations() > iterations
    }

    /// The current point.
    #[inline]
    pub fn x(&self) -> &F::Point {
        &self.current.x
    }

    /// The current figures.
    #[inline]
    pub fn snapshot(&self) -> Snapshot {
        self.evaluator.snapshot(&self.current, self.progress.snapshot())
    }

    #[inline]
    fn iterate(&mut self) -> Result<(), Interrupt> {
        let stall = self.progress.stall();
        let is_stalling = stall.is_due() || stall.is_vanishing(self.current.norm);
        let has_moved = is_stalling && self.evaluator.is_whole() && self.is_verified() && self.handle_stall()?;
        if self.evaluator.is_sampled() {
            self.step_on_batch()?;
        } else {
            if !(has_moved
                || (self.progress.iterations() % EXTRAPOLATION_PERIOD == EXTRAPOLATION_PERIOD - 1
                    && self.extrapolate()?))
            {
                self.step_on_whole()?;
            }
            self.progress.count_step(&self.current, &self.buffers.trial.x);
        }
        self.check_termination()
    }

    /// Moves `x` by the strategies or, failing those, by the verification. Otherwise it ends the run.
    #[inline]
    fn step_on_whole(&mut self) -> Result<(), Interrupt> {
        let (mut may_restart, mut refinements) = (true, 0..MOST_REFINEMENTS);
        loop {
            let attempt = self.attempt_step()?;
            if attempt == Attempt::Moved {
                return Ok(());
            }
            self.reduce();
            if attempt == Attempt::Rejected || (refinements.next().is_some() && self.refine_gradient()?) {
                continue;
            }
            if attempt == Attempt::Failed && core::mem::take(&mut may_restart) {
                self.restart();
            } else if self.settle(Movement::Rounding)? {
                return Ok(());
            } else {
                return Err(failure::stationary_point(self.evaluator.is_maximizing()).into());
            }
        }
    }

    #[inline]
    fn step_on_batch(&mut self) -> Result<(), Interrupt> {
        let ends_epoch = self.evaluator.next_batch(&mut self.current, self.active.as_ref())?;
        self.require_finite()?;
        let value = self.current.value;
        // Where no step helps one batch, the next may do better.
        if self.attempt_step()? == Attempt::Failed {
            self.restart();
            self.attempt_step()?;
        }
        self.progress.count_batch(value, ends_epoch);
        if ends_epoch {
            if self.wants_full_data {
                self.evaluate_whole()?;
            }
            self.progress.close_epoch(&self.current, self.wants_full_data);
        }
        Ok(())
    }

    /// Finds a direction and a size, validates the new point, and moves there.
    #[inline]
    fn attempt_step(&mut self) -> Result<Attempt, Interrupt> {
        let GradientDescent { direction, step, .. } = self.settings;
        let (is_blind, is_sampled) = (step.kind() == step::Kind::Blind, self.evaluator.is_sampled());
        let at = Position::reduced(&self.current.x, &self.current.gradient, self.current.norm, self.active.as_ref());
        let is_exhausted = self.evaluator.is_gradient_exhausted(at.gradient);
        self.evaluator.consult(self.active.as_ref(), |objective, _, context| {
            direction.update_model(&mut self.direction, at, &objective, context)
        })?;
        if !is_sampled && self.is_verified() && (self.current.norm == 0.0 || (!is_blind && is_exhausted)) {
            return Ok(Attempt::Exhausted);
        }
        let is_fused = is_blind && direction.is_fused() && self.active.is_none();
        if is_sampled && !is_blind {
            self.compute_weighted_direction()?;
        } else if !is_fused {
            self.compute_direction()?;
        }
        let is_scaled = !is_blind && direction.is_scaled(&self.direction);
        if is_scaled && self.is_direction_negligible() {
            let has_more = !is_sampled && direction.reject(&mut self.direction);
            return Ok(if has_more { Attempt::Rejected } else { Attempt::Exhausted });
        }

        let hints = self.progress.line_hints(&self.current, is_scaled, direction.momentum());
        let mut line =
            LineFunction::new(&mut self.evaluator, self.active.as_ref(), &self.current, &mut self.buffers, hints);
        let size = match step.size(&mut self.step, &mut line) {
            Ok(Some(size)) => size,
            Ok(None) if !is_sampled && direction.reject(&mut self.direction) => return Ok(Attempt::Rejected),
            Ok(None) if is_scaled && line.promises_only_noise() => return Ok(Attempt::Exhausted),
            Ok(None) => return Ok(Attempt::Failed),
            Err(interrupt) => {
                // An error keeps the best point that was seen.
                if matches!(interrupt, Interrupt::Fail(_)) && line.recall_lowest() {
                    self.current.move_to(&mut self.buffers.trial);
                    self.progress.count_step(&self.current, &self.buffers.trial.x);
                }
                return Err(interrupt);
            }
        };
        let mut end_curvature = 1.0;
        if !is_blind && let Some(&trial) = line.recall(size) {
            end_curvature = line.end_curvature();
            self.progress.note_step(size, true);
            if !is_scaled {
                self.progress.note_slopes(&trial);
            }
        } else {
            let has_moved = line.step_blindly(size, is_fused.then_some((direction, &mut self.direction)));
            self.progress.note_step(size, has_moved == Some(true));
            if has_moved.is_some() && is_sampled {
                // The next batch evaluates it.
                exchange(&mut self.current.x, &mut self.buffers.trial.x);
                return Ok(Attempt::Moved);
            }
            if has_moved.is_some() {
                self.evaluator.evaluate(&mut self.buffers.trial, self.active.as_ref())?;
            }
            if has_moved.is_none() || !self.buffers.trial.is_finite() {
                return Err(self.explain_trial());
            }
        }
        if !is_sampled {
            let free = self.active.as_ref().map(ActiveSet::free);
            let secant = self.current.secant(&self.buffers.trial);
            direction.learn(&mut self.direction, Secant { end_curvature, free, ..secant });
        }
        self.current.move_to(&mut self.buffers.trial);
        self.reduce();
        Ok(Attempt::Moved)
    }

    #[inline]
    fn compute_direction(&mut self) -> Result<(), Interrupt> {
        let (direction, Iterate { x, gradient, norm, .. }) = (&self.settings.direction, &self.current);
        let length = x.entries().len();
        let may_reaim = direction.kind() == direction::Kind::Curvature && length <= MOST_REAIMED_VARIABLES;
        for reaims in 0.. {
            let (at, heading) =
                (Position::reduced(x, gradient, *norm, self.active.as_ref()), &mut self.buffers.direction);
            direction.direct(&mut self.direction, at, heading);
            require_length("the direction", heading, length)?;
            // The other entries were counting on a move that the box forbids.
            let active = self.active.as_mut().filter(|_| may_reaim && reaims < MOST_REAIMS);
            if !active.is_some_and(|active| active.pin_blocked(x.entries(), heading.entries())) {
                break;
            }
        }
        Ok(())
    }

    /// Writes the direction on a mini-batch, such that each sample counts alike and in proportion to its slope.
    fn compute_weighted_direction(&mut self) -> Result<(), Interrupt> {
        let (current, heading, weight) = (&self.current, &mut self.buffers.direction, self.evaluator.batch_weight());
        let mut at = Position::reduced(&current.x, &current.gradient, current.norm, self.active.as_ref());
        if weight != 1.0 {
            // The few samples that end an epoch would otherwise leave their noise in the result.
            let weighted = &mut self.buffers.trial.gradient;
            vector::scaled(weighted.entries_mut(), Scalar::narrow(weight), at.gradient.entries());
            (at.gradient, at.gradient_norm) = (weighted, weight * at.gradient_norm);
        }
        let (direction, norm) = (&self.settings.direction, at.gradient_norm);
        direction.direct(&mut self.direction, at, heading);
        require_length("the direction", heading, current.x.entries().len())?;
        if direction.kind() == direction::Kind::Normalized {
            vector::scale(heading.entries_mut(), Scalar::narrow(norm));
        }
        Ok(())
    }

    /// Whether a direction of Newton's length leaves no more than the verification's own step can finish.
    #[inline]
    fn is_direction_negligible(&mut self) -> bool {
        vector::is_negligible(self.buffers.direction.entries(), self.current.x.entries())
            || (self.progress.has_settled(&self.current) && self.is_verified() && self.is_last_step())
    }

    /// Centres the active set on the current point.
    #[inline]
    fn reduce(&mut self) {
        if let Some(active) = &mut self.active {
            self.current.norm = active.reduce(self.current.x.entries(), self.current.gradient.entries());
        }
    }

    /// Has the direction and the step forget the past.
    fn restart(&mut self) {
        self.settings.direction.reset(&mut self.direction);
        self.progress.forget_slopes();
    }

    /// Accepts the figures that the current point was just given.
    #[inline]
    fn require_finite(&mut self) -> Result<(), Interrupt> {
        if !self.current.is_finite() {
            let (step, sign) =
                (self.progress.iterations() + usize::from(self.evaluator.is_whole()), self.evaluator.signed(1.0));
            return Err(self.progress.explain(&self.current, &self.buffers.trial.x, None, step, sign).into());
        }
        self.reduce();
        Ok(())
    }

    #[cold]
    fn explain_trial(&self) -> Interrupt {
        let (LineBuffers { trial, direction, .. }, sign) = (&self.buffers, self.evaluator.signed(1.0));
        let step = self.progress.iterations() + usize::from(self.evaluator.is_whole());
        self.progress.explain(trial, &self.current.x, Some(direction), step, sign).into()
    }

    #[inline(never)]
    fn evaluate_whole(&mut self) -> Result<(), Interrupt> {
        self.evaluator.evaluate_whole(&mut self.current, self.active.as_ref())?;
        self.require_finite()
    }

    /// Asks the stopping rule.
    #[inline]
    fn check_termination(&mut self) -> Result<(), Interrupt> {
        let snapshot = self.snapshot();
        match self.settings.stop.check(&mut self.stop, &snapshot) {
            Some(reason) => Err(self.end_by_rule(reason)),
            None if self.settings.stop.needs().is_budget => Ok(()),
            None => Ok(require_built_in_budget(snapshot.epochs, snapshot.sampled, snapshot.gradient_norm)?),
        }
    }
}
