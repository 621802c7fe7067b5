//! How a run begins, is saved and resumed, and gives its result.

use super::Run;
use crate::archive::Archive;
use crate::batch::{self, Batch};
use crate::descent::checkpoint::Checkpoint;
use crate::descent::evaluator::Evaluator;
use crate::descent::iterate::Iterate;
use crate::descent::line_function::LineBuffers;
use crate::descent::progress::Progress;
use crate::descent::settings::{GradientDescent, require_pairing};
use crate::descent::solution::Solution;
use crate::direction::Direction;
use crate::error::{Best, Error, Interrupt, Result, Termination, fault};
use crate::kernel::vector;
use crate::objective::{Differentiable, Value};
use crate::observe::Observer;
use crate::parameters::{Parameters, Scalar, assign, require_usable_start, widened};
use crate::step::{self, Step};
use crate::stop::Stop;
use core::fmt;
use num_traits::Float;

impl<'a, F, D, S, B, R> Run<'a, F, D, S, B, R>
where
    F: Differentiable + ?Sized,
    D: Direction<F::Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    /// Validates everything and allocates all that the steps will need, without evaluating.
    #[inline]
    fn prepare(
        settings: &'a GradientDescent<D, S, B, R>,
        objective: &'a F,
        mut x: F::Point,
        maximizing: bool,
    ) -> Result<Self> {
        let GradientDescent { direction, step, batch, stop, penalty } = settings;
        let (needs, is_sampled) = (stop.needs(), batch.kind() != batch::Kind::Full);
        step.validate()?;
        require_pairing(direction.kind(), step.kind(), is_sampled)?;
        require_usable_start(&x)?;
        objective.check_start(&x)?;
        let active = penalty.start(&mut x)?;
        let budget = needs.max_evaluations.unwrap_or(usize::MAX);
        let can_rise = is_sampled || matches!(step.kind(), step::Kind::Blind | step::Kind::NonMonotone);
        Ok(Self {
            settings,
            evaluator: Evaluator::new(objective, batch, batch.start(objective, &x)?, maximizing, budget),
            active,
            direction: direction.start(&x)?,
            step: S::State::default(),
            stop: stop.start()?,
            buffers: LineBuffers::new(&x),
            progress: Progress::new(&x, can_rise, needs.point_change),
            current: Iterate::unevaluated(x),
            wants_full_data: needs.full_data || batch.kind() == batch::Kind::Anchored,
            end: None,
        })
    }

    pub(in crate::descent) fn begin(
        settings: &'a GradientDescent<D, S, B, R>,
        objective: &'a F,
        x: F::Point,
        maximizing: bool,
    ) -> Result<Self> {
        let refuse = |reason: Interrupt| Error::from(objective.conclude(reason));
        let mut run = Self::prepare(settings, objective, x, maximizing).map_err(|error| refuse(error.into()))?;
        run.evaluate_whole().map_err(refuse)?;
        run.progress.start_from(&run.current, run.evaluator.is_sampled());
        run.end = run.check_termination().err();
        Ok(run)
    }

    /// Steps to the end under the eyes of `observer`, which first sees the current point.
    pub fn complete(mut self, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Result<Solution<F::Point>> {
        self.wants_full_data |= observer.needs_full_data();
        observer.begin(&self.settings.stop.needs());
        let mut has_stepped = true;
        while has_stepped {
            if observer.observe(self.x(), &self.snapshot()).is_break() {
                self.end.get_or_insert(Interrupt::Stop(Termination::Requested));
            }
            has_stepped = self.step_in_registers(observer) || self.step();
        }
        observer.end();
        self.finish()
    }

    /// Ends the run where it is. If nothing has ended it yet, the termination is [`Termination::Requested`].
    pub fn finish(mut self) -> Result<Solution<F::Point>> {
        let reason = self.end.take().unwrap_or(Interrupt::Stop(Termination::Requested));
        let termination =
            self.wind_up(self.evaluator.conclude(reason)).map_err(|error| error.with_best(self.best()))?;
        let snapshot = self.snapshot();
        Ok(Solution {
            x: self.current.x,
            value: Scalar::narrow(snapshot.value),
            gradient_norm: Scalar::narrow(snapshot.gradient_norm),
            iterations: snapshot.iterations,
            evaluations: snapshot.evaluations,
            termination,
        })
    }

    #[inline]
    fn wind_up(&mut self, reason: Interrupt) -> Result<Termination> {
        let divergence = |run: &Self| {
            run.progress.divergence(run.current.value, run.evaluator.is_sampled(), run.evaluator.signed(1.0))
        };
        let mut termination = match reason {
            Interrupt::Stop(termination) => termination,
            Interrupt::Fail(error @ Error::NotConverged(_)) => return Err(divergence(self).unwrap_or(error)),
            Interrupt::Fail(error) => return Err(error),
        };
        if !self.evaluator.is_whole() {
            self.evaluate_whole()?;
            self.progress.track_whole(&self.current);
            if let Err(Interrupt::Stop(better)) = self.check_termination() {
                termination = termination.min(better);
            }
        }
        divergence(self).map_or(Ok(termination), Err)
    }

    /// The best point seen. Mini-batches only estimate which that is, so both candidates are evaluated.
    #[cold]
    fn best(&mut self) -> Best {
        let is_sampled = self.evaluator.is_sampled();
        let mut best = Best { x: widened(&self.current.x), value: self.current.value };
        if let Some((earlier, value)) = self.progress.earlier_best(is_sampled) {
            let last = core::mem::replace(&mut best, Best { x: widened(earlier), value });
            if is_sampled {
                let last_value = self.whole_value(&last.x);
                best.value = self.whole_value(&best.x).unwrap_or(value);
                if let Some(value) = last_value.filter(|&value| value < best.value) {
                    best = Best { value, ..last };
                }
            }
        }
        Best { value: self.evaluator.signed(best.value), ..best }
    }

    fn whole_value(&mut self, x: &[f64]) -> Option<f64> {
        let mut at = Iterate::unevaluated(self.progress.start().0.clone());
        vector::convert(at.x.entries_mut(), x);
        let is_finite = self.evaluator.evaluate_whole(&mut at, self.active.as_ref()).is_ok() && at.is_finite();
        is_finite.then_some(at.value)
    }

    /// Saves the run as it stands, for [`GradientDescent::resume`]. The run is unchanged.
    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        if let Some(Interrupt::Fail(error)) = &self.end {
            return Err(fault!(InvalidInput, "a run that has failed cannot be saved ({error})"));
        }
        Checkpoint::save(|archive| {
            self.record(archive);
        })
    }

    pub(in crate::descent) fn resume(
        settings: &'a GradientDescent<D, S, B, R>,
        objective: &'a F,
        shape: F::Point,
        checkpoint: &Checkpoint,
    ) -> Result<Self> {
        let load = || {
            let mut run = Self::prepare(settings, objective, shape, false)?;
            let is_same_penalty = checkpoint.load(|archive| run.record(archive))?;
            require_usable_start(&run.current.x)?;
            if !(is_same_penalty && run.is_same_objective()?) {
                run.start_afresh()?;
            }
            run.end = run.check_termination().err().or(run.end);
            Ok(run)
        };
        load().map_err(|reason: Interrupt| objective.conclude(reason).into())
    }

    /// Whether the objective gives the figures that the saved run had from it.
    fn is_same_objective(&mut self) -> Result<bool, Interrupt> {
        let (active, (start, start_value)) = (self.active.as_ref(), self.progress.start());
        if active.is_some_and(|active| !active.contains(self.current.x.entries())) {
            return Ok(false);
        }
        // Within an epoch the figures are a batch's, and a differenced gradient depends on those before it.
        let is_comparable = self.evaluator.is_whole() && !self.evaluator.hints().differenced;
        let mut fresh = Iterate::unevaluated(if is_comparable { &self.current.x } else { start }.clone());
        self.evaluator.uncounted(|evaluator| evaluator.evaluate(&mut fresh, active))?;
        if start_value.is_nan() {
            self.progress.set_start_value(fresh.value);
        }
        // Another processor may round otherwise, which is no reason to drop what the direction has learned.
        let tolerance = Float::sqrt(Value::<F>::PRECISION);
        let is_close = |a: f64, b: f64| (a - b).abs() <= tolerance * a.abs();
        if !is_comparable {
            return Ok(start_value.is_nan() || is_close(fresh.value, start_value));
        }
        let change = vector::distance(fresh.gradient.entries(), self.current.gradient.entries());
        if change > 0.0 || fresh.value != self.current.value {
            self.end = None;
        }
        Ok(is_close(fresh.value, self.current.value) && change <= tolerance * fresh.norm)
    }

    /// Goes on from the current point as from a start, but with the counters.
    fn start_afresh(&mut self) -> Result<(), Interrupt> {
        if let Some(active) = &self.active {
            active.confine(self.current.x.entries_mut());
        }
        self.evaluator.uncounted(|evaluator| evaluator.evaluate(&mut self.current, self.active.as_ref()))?;
        self.require_finite()?;
        self.evaluator.start_afresh(&mut self.current, self.active.as_ref());
        self.restart();
        assign(&mut self.buffers.trial.x, &self.current.x);
        self.progress.start_from(&self.current, self.evaluator.is_sampled());
        (self.step, self.stop, self.end) = (S::State::default(), self.settings.stop.start()?, None);
        Ok(())
    }

    /// Returns whether the penalty is the one that was saved.
    fn record(&mut self, archive: &mut Archive) -> bool {
        let Self { settings, current, .. } = self;
        archive.tag(core::any::type_name::<Value<F>>());
        archive.floats("x", current.x.entries_mut());
        archive.floats("gradient", current.gradient.entries_mut());
        archive.float("value", &mut current.value);
        archive.float("gradient_norm", &mut current.norm);
        archive.floats("previous_x", self.buffers.trial.x.entries_mut());
        let endings = [Termination::PrecisionFloor, Termination::Asymptote];
        let mut is_ending = endings.map(|ending| matches!(self.end, Some(Interrupt::Stop(end)) if end == ending));
        archive.flags("verified", &mut is_ending);
        if let Some((ending, _)) = endings.into_iter().zip(is_ending).find(|&(_, holds)| holds) {
            self.end = Some(Interrupt::Stop(ending));
        }
        self.progress.record(&current.x, archive);
        settings.direction.record(&mut self.direction, archive);
        settings.step.record(&mut self.step, archive);
        self.evaluator.record(archive);
        settings.stop.record(&mut self.stop, archive);
        let (x, gradient) = (current.x.entries(), current.gradient.entries());
        self.active.as_mut().is_none_or(|active| active.record(x, gradient, archive))
    }
}

impl<F: Differentiable + ?Sized, D: Direction<F::Point>, S: Step<F>, B: Batch<F>, R: Stop> fmt::Debug
    for Run<'_, F, D, S, B, R>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("snapshot", &self.snapshot()).field("end", &self.end).finish_non_exhaustive()
    }
}
