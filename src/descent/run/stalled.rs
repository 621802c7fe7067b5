//! What a run does when its strategies get no further: it has the point verified, and ends or moves on.

use super::Run;
use crate::batch::Batch;
use crate::descent::evaluator::OnSlices;
use crate::descent::failure;
use crate::descent::iterate::Iterate;
use crate::descent::line_function::rounding;
use crate::descent::stall::{Movement, is_last_step, snap_to_zero};
use crate::direction::{self, Direction};
use crate::error::{Interrupt, Termination};
use crate::kernel::vector;
use crate::objective::{Differentiable, Value};
use crate::parameters::{Parameters, Scalar, widened};
use crate::penalty::ActiveSet;
use crate::step::{self, Step};
use crate::stop::Stop;
use crate::verify::{Candidate, Format, Function, Verdict, extrapolate, verify};
use num_traits::Float;

impl<F, D, S, B, R> Run<'_, F, D, S, B, R>
where
    F: Differentiable + ?Sized,
    D: Direction<F::Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    /// Whether the direction would change only the last digits of `x`.
    #[cold]
    pub(super) fn is_last_step(&mut self) -> bool {
        let (Iterate { x, gradient, value, .. }, direction) = (&self.current, self.buffers.direction.entries_mut());
        if let Some(active) = &self.active {
            active.restrict(x.entries(), direction);
        }
        let gradient = self.active.as_ref().map_or(gradient, ActiveSet::reduced_gradient);
        let share_of_fall = vector::dot(gradient.entries(), direction) / (*value - self.progress.start().1);
        is_last_step(direction, x.entries(), share_of_fall)
    }

    /// Gives the current point a more exact gradient, if there is one to be had.
    #[cold]
    pub(super) fn refine_gradient(&mut self) -> Result<bool, Interrupt> {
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
    pub(super) fn is_verified(&self) -> bool {
        self.settings.direction.kind() != direction::Kind::SelfTerminating
    }

    /// Whether the verification may move `x`. A fixed step, or a mini-batch, takes exactly the steps that were asked for.
    fn is_searched(&self) -> bool {
        self.settings.step.kind() != step::Kind::Blind && !self.evaluator.is_sampled()
    }

    /// Looks into a run that sets no records, or whose gradient has lost all its digits. Returns whether `x` moved.
    #[cold]
    pub(super) fn handle_stall(&mut self) -> Result<bool, Interrupt> {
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
            // Where the minimum is flat, entries are still long when the gradient has gone.
            let near = Float::sqrt(Value::<F>::PRECISION);
            let may_move = is_searched || !is_budget;
            return Ok(may_move
                && (self.try_zeros(near * reach)? || (is_searched && self.try_zeros(Float::sqrt(near) * reach)?)));
        }
        let movement = Movement::between(self.buffers.trial.x.entries(), x.entries(), reach);
        let is_long = stall.is_long(epochs, is_sampled);
        let is_stuck = match movement {
            Movement::Rounding => true,
            Movement::Slight => is_long || (is_searched && stall.is_telling(epochs)),
            Movement::Clear => is_long && is_searched,
        };
        let tolerance = if stall.is_cycle(epochs, is_sampled) { Movement::Slight } else { Movement::Rounding };
        stall.postpone(is_stuck && !is_searched, norm);
        if is_stuck && !self.refine_gradient()? && self.settle(tolerance)? {
            return Ok(true);
        }
        if !is_budget {
            self.progress.stall().require_progress(epochs, is_sampled, movement != Movement::Clear, norm)?;
        }
        Ok(false)
    }

    /// Tries exactly zero for the entries that have all but reached it, which would otherwise shrink through three
    /// hundred more decades. Returns whether that moved `x`.
    fn try_zeros(&mut self, within: f64) -> Result<bool, Interrupt> {
        let bounds = self.active.as_ref().map(ActiveSet::bounds);
        let Some(x) = snap_to_zero(self.current.x.entries(), within, bounds) else { return Ok(false) };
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
    pub(super) fn settle(&mut self, tolerance: Movement) -> Result<bool, Interrupt> {
        let (is_searched, is_stationary) = (self.is_searched(), self.current.norm == 0.0);
        let floor = Interrupt::Stop(Termination::PrecisionFloor);
        let before = self.evaluator.evaluations();
        match self.verify()? {
            Verdict::Minimum(_) | Verdict::Unbounded if self.settings.direction.has_run_off(&self.direction) => {
                Err(Interrupt::Stop(Termination::Asymptote))
            }
            Verdict::Unbounded => Err(failure::runaway_point().into()),
            Verdict::Asymptote => Err(Interrupt::Stop(Termination::Asymptote)),
            Verdict::Minimum(None) => Err(floor),
            Verdict::Minimum(Some(x)) if is_searched => {
                let is_at_hand = self.buffers.trial.is_finite() && widened(&self.buffers.trial.x) == x;
                if !(is_at_hand || matches!(self.evaluate_trial(&x), Ok(true))) {
                    return Err(floor);
                }
                self.jump();
                self.end = Some(floor);
                Ok(true)
            }
            Verdict::Slope(x) | Verdict::Stationary(x) if is_searched => {
                let cost = self.evaluator.hints().calls_per_gradient(x.len());
                let fall = self.progress.start().1 - self.current.value;
                self.progress.stall().count_rescue((self.evaluator.evaluations() - before) / cost, fall)?;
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

    /// Hastens a run that may be falling for ever. Returns whether `x` moved.
    #[cold]
    pub(super) fn extrapolate(&mut self) -> Result<bool, Interrupt> {
        let is_crawling = self.progress.is_crawling_off(&self.current);
        if !(self.is_searched() && self.is_verified() && (is_crawling || self.progress.has_outrun_start(&self.current)))
        {
            return Ok(false);
        }
        let x = match self.with_candidate(&|function, candidate| extrapolate(function, candidate, is_crawling))? {
            Some(Verdict::Slope(x)) => x,
            Some(_) => return Err(failure::runaway_point().into()),
            None => return Ok(false),
        };
        let has_moved = self.evaluate_trial(&x)?;
        if has_moved {
            self.jump();
        }
        Ok(has_moved)
    }

    fn verify(&mut self) -> Result<Verdict, Interrupt> {
        self.with_candidate(&verify)
    }

    #[inline(never)]
    fn with_candidate<T>(&mut self, call: &dyn Fn(&mut dyn Function, &Candidate) -> T) -> T {
        let (Iterate { x, gradient, value, .. }, (start, start_value)) = (&self.current, self.progress.start());
        let (x, mut gradient) = (widened(x), widened(gradient));
        let ([lower, upper], slopes) = ActiveSet::linear_box(self.active.as_ref(), &x, &mut gradient);
        let (evaluations, hints) = (self.evaluator.evaluations(), self.evaluator.hints());
        let (start, format) = (widened(start), Format::of::<Value<F>>());
        let anchor = self.progress.anchor().map(|(x, value)| (widened(x), *value));
        let candidate = Candidate {
            x,
            value: *value,
            gradient,
            lower,
            upper,
            start,
            start_value,
            anchor,
            evaluations,
            format,
            hints,
        };
        let (evaluator, active, scratch) = (&mut self.evaluator, self.active.as_ref(), &mut self.buffers.trial);
        call(&mut OnSlices { evaluator, active, slopes: &slopes, scratch }, &candidate)
    }

    /// A verified minimum outranks a budget. A gradient of exactly zero is worth verifying for that.
    #[cold]
    pub(super) fn end_by_rule(&mut self, reason: Termination) -> Interrupt {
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
