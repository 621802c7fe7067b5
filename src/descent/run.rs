//! The one loop.

mod ends;
mod registers;
mod resume;

pub use ends::Every;

use super::evaluator::{Evaluator, OnSlices};
use super::failure;
use super::iterate::Iterate;
use super::line_function::{LineBuffers, LineFunction, rounding};
use super::progress::Progress;
use super::settings::GradientDescent;
use super::stall::{Movement, require_built_in_budget, snap_to_zero};
use crate::batch::Batch;
use crate::direction::{self, Direction, Position, Secant};
use crate::error::{Interrupt, Termination};
use crate::kernel::vector;
use crate::objective::{Differentiable, Value};
use crate::parameters::{Parameters, Scalar, exchange, require_length, widened};
use crate::penalty::ActiveSet;
use crate::step::{self, Step};
use crate::stop::{Snapshot, Stop};
use crate::verify::{Candidate, Format, Verdict, verify};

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
        self.snapshot_of(&self.current)
    }

    #[inline]
    fn snapshot_of(&self, at: &Iterate<F::Point>) -> Snapshot {
        Snapshot {
            evaluations: self.evaluator.evaluations(),
            value: self.evaluator.signed(at.value),
            gradient_norm: at.norm,
            full_data: self.evaluator.is_whole(),
            sampled: self.evaluator.is_sampled(),
            maximizing: self.evaluator.is_maximizing(),
            ..self.progress.snapshot()
        }
    }

    #[inline]
    fn iterate(&mut self) -> Result<(), Interrupt> {
        let stall = self.progress.stall();
        let is_stalling = stall.is_due() || stall.is_vanishing(self.current.norm);
        let has_moved = is_stalling && self.evaluator.is_whole() && self.is_verified() && self.handle_stall()?;
        if self.evaluator.is_sampled() {
            self.step_on_batch()?;
        } else {
            if !has_moved {
                self.step_on_whole()?;
            }
            self.progress.count_step(&self.current, &self.buffers.trial.x);
        }
        self.check_termination()
    }

    /// Moves `x` by the strategies or, failing those, by the verification. Otherwise it ends the run.
    #[inline]
    fn step_on_whole(&mut self) -> Result<(), Interrupt> {
        let mut may_restart = true;
        loop {
            let attempt = self.attempt_step()?;
            if attempt == Attempt::Moved {
                return Ok(());
            }
            self.reduce();
            if (attempt == Attempt::Failed && self.settings.direction.reject(&mut self.direction))
                || self.refine_gradient()?
            {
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
        let is_steepest = is_blind && direction.kind() == direction::Kind::Steepest && self.active.is_none();
        if !is_steepest {
            self.compute_direction()?;
        }
        let is_scaled = !is_blind && direction.is_scaled(&self.direction);
        if is_scaled && vector::is_negligible(self.buffers.direction.entries(), self.current.x.entries()) {
            return Ok(Attempt::Exhausted);
        }

        let hints = self.progress.line_hints(&self.current, is_scaled, direction.momentum());
        let mut line =
            LineFunction::new(&mut self.evaluator, self.active.as_ref(), &self.current, &mut self.buffers, hints);
        let size = match step.size(&mut self.step, &mut line) {
            Ok(Some(size)) => size,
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
        if !is_blind && let Some(trial) = line.recall(size) {
            self.progress.note_step(size, true);
            if !is_scaled {
                self.progress.note_slopes(&trial);
            }
        } else {
            let has_moved = line.step_blindly(size, is_steepest);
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
            direction.learn(&mut self.direction, secant(&self.current, &self.buffers.trial, free));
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

    /// Gives the current point a more exact gradient, if there is one to be had.
    #[cold]
    fn refine_gradient(&mut self) -> Result<bool, Interrupt> {
        let x = widened(&self.current.x);
        if !(self.evaluator.refine_gradient() && self.evaluate_trial(&x)?) {
            return Ok(false);
        }
        self.current.move_to(&mut self.buffers.trial);
        self.reduce();
        Ok(true)
    }

    /// Evaluates `x` as the trial. Returns whether all is finite.
    #[inline(never)]
    fn evaluate_trial(&mut self, x: &[f64]) -> Result<bool, Interrupt> {
        vector::convert(self.buffers.trial.x.entries_mut(), x);
        self.evaluator.evaluate(&mut self.buffers.trial, self.active.as_ref())?;
        Ok(self.buffers.trial.is_finite())
    }

    /// Moves to a trial that the strategies did not choose.
    #[inline(never)]
    fn jump(&mut self) {
        self.restart();
        self.current.move_to(&mut self.buffers.trial);
        self.reduce();
        self.progress.note_step(0.0, false);
    }

    /// Whether the verification decides how the run ends.
    #[inline]
    fn is_verified(&self) -> bool {
        self.settings.direction.kind() != direction::Kind::SelfTerminating
    }

    /// Whether the verification may move `x`. A fixed step, or a mini-batch, takes exactly the steps that were asked for.
    fn is_searched(&self) -> bool {
        self.settings.step.kind() != step::Kind::Blind && !self.evaluator.is_sampled()
    }

    /// Looks into a run that sets no records, or whose gradient has lost all its digits. Returns whether `x` moved.
    #[cold]
    fn handle_stall(&mut self) -> Result<bool, Interrupt> {
        let (is_searched, is_budget) = (self.is_searched(), self.settings.stop.needs().is_budget);
        let (&Iterate { ref x, norm, .. }, is_sampled) = (&self.current, self.evaluator.is_sampled());
        if norm == 0.0 {
            // Under full batch the direction has its say first.
            return if is_sampled { self.settle(Movement::Rounding) } else { Ok(false) };
        }
        let reach = vector::largest(x.entries()).max(vector::largest(self.progress.start().0.entries()));
        let (epochs, stall) = (self.progress.epochs(), self.progress.stall());
        if !stall.is_due() {
            stall.postpone_vanishing(norm, Value::<F>::PRECISION);
            return if is_searched || !is_budget { self.try_zeros(reach) } else { Ok(false) };
        }
        let movement = Movement::between(self.buffers.trial.x.entries(), x.entries(), reach);
        let is_long = stall.is_long(epochs, is_sampled);
        let is_stuck = match movement {
            Movement::Rounding => true,
            Movement::Slight => is_long || (is_searched && stall.is_telling(epochs)),
            Movement::Clear => is_long && is_searched,
        };
        stall.postpone(is_stuck && !is_searched);
        if is_stuck
            && !self.refine_gradient()?
            && self.settle(if is_long { Movement::Slight } else { Movement::Rounding })?
        {
            return Ok(true);
        }
        if !is_budget {
            self.progress.stall().require_progress(epochs, is_sampled, movement != Movement::Clear, norm)?;
        }
        Ok(false)
    }

    /// Tries exactly zero for the entries that have all but reached it, which would otherwise shrink through three
    /// hundred more decades. Returns whether that moved `x`.
    fn try_zeros(&mut self, reach: f64) -> Result<bool, Interrupt> {
        let bounds = self.active.as_ref().map(ActiveSet::bounds);
        let Some(x) = snap_to_zero(self.current.x.entries(), reach, bounds) else { return Ok(false) };
        let (is_finite, value, norm) = (self.evaluate_trial(&x)?, self.current.value, self.current.norm);
        let trial = &mut self.buffers.trial;
        if !is_finite && trial.value < value && trial.value.is_finite() {
            // A gradient is often 0/0 at the very minimum, which values alone can verify.
            vector::fill(trial.gradient.entries_mut(), Scalar::narrow(0.0));
            trial.norm = 0.0;
        }
        let is_lower = trial.is_finite() && trial.value <= value + rounding::<Value<F>>(value);
        let is_better = is_lower && (self.active.is_some() || trial.norm < norm);
        if is_better {
            self.jump();
        }
        Ok(is_better)
    }

    /// Verifies the current point, and ends the run or moves on from it. Returns whether `x` moved.
    /// A run that may not be overruled ends only if the minimum is within `tolerance` of it.
    #[cold]
    fn settle(&mut self, tolerance: Movement) -> Result<bool, Interrupt> {
        let (is_searched, is_stationary) = (self.is_searched(), self.current.norm == 0.0);
        let floor = Interrupt::Stop(Termination::PrecisionFloor);
        let before = self.evaluator.evaluations();
        match self.verify()? {
            Verdict::Unbounded => Err(failure::runaway_point().into()),
            Verdict::Asymptote => Err(Interrupt::Stop(Termination::Asymptote)),
            Verdict::Minimum(None) => Err(floor),
            Verdict::Minimum(Some(x)) if is_searched => {
                if !matches!(self.evaluate_trial(&x), Ok(true)) {
                    return Err(floor);
                }
                self.jump();
                self.end = Some(floor);
                Ok(true)
            }
            Verdict::Slope(x) | Verdict::Stationary(x) if is_searched => {
                let cost = self.evaluator.hints().calls_per_gradient(x.len());
                self.progress.stall().count_rescue((self.evaluator.evaluations() - before) / cost)?;
                if !self.evaluate_trial(&x)? {
                    return Err(self.explain_trial());
                }
                self.jump();
                Ok(true)
            }
            Verdict::Minimum(Some(x)) => {
                let (current, start) = (widened(&self.current.x), self.progress.start().0.entries());
                let reach = vector::largest(&current).max(vector::largest(start));
                let is_near = is_stationary || Movement::to_minimum::<Value<F>>(&current, &x, reach) <= tolerance;
                if is_near { Err(floor) } else { Ok(false) }
            }
            Verdict::Slope(_) if !is_stationary => Ok(false),
            Verdict::Stationary(_) if !is_stationary && tolerance != Movement::Rounding => Ok(false),
            _ => Err(failure::stationary_point(self.evaluator.is_maximizing()).into()),
        }
    }

    #[inline(never)]
    fn verify(&mut self) -> Result<Verdict, Interrupt> {
        let (Iterate { x, gradient, value, .. }, (start, start_value)) = (&self.current, self.progress.start());
        let (x, mut gradient) = (widened(x), widened(gradient));
        let ([lower, upper], slopes) = ActiveSet::linear_box(self.active.as_ref(), &x, &mut gradient);
        let (evaluations, hints) = (self.evaluator.evaluations(), self.evaluator.hints());
        let (start, format) = (widened(start), Format::of::<Value<F>>());
        let candidate =
            Candidate { x, value: *value, gradient, lower, upper, start, start_value, evaluations, format, hints };
        let (evaluator, active, scratch) = (&mut self.evaluator, self.active.as_ref(), self.current.clone());
        verify(&mut OnSlices { evaluator, active, slopes: &slopes, scratch }, &candidate)
    }

    /// Asks the stopping rule.
    #[inline]
    fn check_termination(&mut self) -> Result<(), Interrupt> {
        let snapshot = self.snapshot();
        match self.settings.stop.check(&mut self.stop, &snapshot) {
            Some(reason) => Err(self.end_by_rule(reason)),
            None => self.require_built_in_budget(snapshot.gradient_norm),
        }
    }

    #[inline]
    fn require_built_in_budget(&self, norm: f64) -> Result<(), Interrupt> {
        if self.settings.stop.needs().is_budget {
            return Ok(());
        }
        Ok(require_built_in_budget(self.progress.epochs(), self.evaluator.is_sampled(), norm)?)
    }

    /// A verified minimum outranks a budget. A gradient of exactly zero is worth verifying for that.
    #[cold]
    fn end_by_rule(&mut self, reason: Termination) -> Interrupt {
        let is_verified = matches!(self.end, Some(Interrupt::Stop(Termination::PrecisionFloor)));
        let is_promising = !is_verified && !reason.converged() && self.evaluator.is_whole() && self.current.norm == 0.0;
        let is_minimum = match is_promising.then(|| self.verify()) {
            Some(Err(Interrupt::Fail(error))) => return error.into(),
            Some(verdict) => matches!(verdict, Ok(Verdict::Minimum(_))),
            None => is_verified,
        };
        Interrupt::Stop(if is_minimum { reason.min(Termination::PrecisionFloor) } else { reason })
    }
}

#[inline]
fn secant<'a, P>(from: &'a Iterate<P>, to: &'a Iterate<P>, free: Option<&'a [bool]>) -> Secant<'a, P> {
    let change = to.value - from.value;
    let change = if change.abs() > 1e-10 * from.value.abs() { change } else { f64::NAN };
    Secant { change, free, ..Secant::new(&from.x, &to.x, &from.gradient, &to.gradient) }
}
