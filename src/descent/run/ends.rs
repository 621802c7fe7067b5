//! How a run begins, is driven to its end, and gives its result.

use super::Run;
use super::resume::Origin;
use crate::batch::{self, Batch};
use crate::descent::checkpoint::Checkpoint;
use crate::descent::evaluator::Evaluator;
use crate::descent::fixed_steps::{Exit, take_fixed_steps};
use crate::descent::iterate::Iterate;
use crate::descent::line_function::LineBuffers;
use crate::descent::progress::Progress;
use crate::descent::settings::{GradientDescent, require_pairing};
use crate::descent::solution::Solution;
use crate::direction::Direction;
use crate::error::{Best, Error, Interrupt, Result, Termination, fault};
use crate::kernel::vector;
use crate::objective::Differentiable;
use crate::observe::Observer;
use crate::parameters::{Parameters, Scalar, require_usable_start, widened};
use crate::step::{self, Step};
use crate::stop::{Snapshot, Stop};
use core::fmt;

/// How often [`Run::complete_saving`] saves a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Every {
    /// After this many steps.
    Iterations(usize),
    /// After this many passes over the samples.
    Epochs(usize),
    /// At the first step after this much time.
    #[cfg(feature = "std")]
    Time(core::time::Duration),
}

impl Every {
    /// A function that tells whether a period has passed since `first`, or since it last said so.
    fn timer(self, first: Snapshot) -> impl FnMut(&Snapshot) -> bool {
        let mut last = first;
        #[cfg(feature = "std")]
        let mut clock = matches!(self, Self::Time(_)).then(std::time::Instant::now);
        move |now| {
            let is_due = match self {
                Self::Iterations(period) => now.iterations - last.iterations >= period.max(1),
                Self::Epochs(period) => now.epochs - last.epochs >= period.max(1),
                #[cfg(feature = "std")]
                Self::Time(period) => {
                    let is_due = clock.is_some_and(|clock| clock.elapsed() >= period);
                    clock = if is_due { Some(std::time::Instant::now()) } else { clock };
                    is_due
                }
            };
            last = if is_due { *now } else { last };
            is_due
        }
    }
}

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
            origin: Origin::default(),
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
        run.mark_start();
        run.end = run.check_termination().err();
        Ok(run)
    }

    pub(in crate::descent) fn resume(
        settings: &'a GradientDescent<D, S, B, R>,
        objective: &'a F,
        shape: F::Point,
        checkpoint: &Checkpoint,
    ) -> Result<Self> {
        let load = || {
            let mut run = Self::prepare(settings, objective, shape, false)?;
            run.load(checkpoint).map(|()| run)
        };
        load().map_err(|reason| objective.conclude(reason).into())
    }

    /// Steps to the end under the eyes of `observer`, which first sees the current point.
    pub fn complete(mut self, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Result<Solution<F::Point>> {
        self.drive(observer, |run, observer| run.take_fixed_steps(observer) || run.step());
        self.finish()
    }

    /// Takes and shows as many steps as the fast path can. Returns whether the last is left for the caller to show.
    #[inline]
    fn take_fixed_steps(&mut self, observer: &mut (impl Observer<F::Point> + ?Sized)) -> bool {
        let Self { settings, evaluator, active, current, buffers, progress, direction, step, stop, end, .. } = self;
        let is_fixed = settings.step.kind() == step::Kind::Blind && !evaluator.is_sampled();
        if !is_fixed || evaluator.hints().differenced || evaluator.is_maximizing() || active.is_some() || end.is_some()
        {
            return false;
        }
        let exit =
            take_fixed_steps(settings, evaluator, progress, (current, buffers), direction, (step, stop), observer);
        let (end, is_unobserved) = match exit {
            Exit::Stall => return false,
            Exit::NonFinite => (self.explain_trial(), false),
            Exit::Rule(reason) => (self.end_by_rule(reason), true),
            Exit::Unobserved(end) => (end, true),
            Exit::Observed(end) => (end, false),
        };
        self.end = Some(end);
        is_unobserved
    }

    /// [`complete`](Self::complete), handing `save` a checkpoint of the run and the observer `every` so often, and once
    /// more at the end. If `save` fails, so does the run, with an error that keeps its best point.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// # let training = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
    /// let optimizer = GradientDescent::new().step(Fixed(0.5)); // halves x
    /// let early_stopping = || EarlyStopping::new(4, |x: &f64| (x - 0.25).powi(2));
    /// let mut saved = Vec::new();
    /// optimizer.start(&training, 1.0)?.complete_saving(&mut early_stopping(), Every::Epochs(3), |checkpoint| {
    ///     saved.push(checkpoint);
    ///     std::io::Result::Ok(())
    /// })?;
    ///
    /// // The first checkpoint comes after the best epoch, which a new observer learns from it.
    /// let mut early = early_stopping();
    /// optimizer.start_or_resume(&training, 1.0, saved.first())?.complete(&mut early)?;
    /// assert_eq!(early.best(), Some(&0.25));
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn complete_saving<E: fmt::Display>(
        mut self,
        observer: &mut (impl Observer<F::Point> + ?Sized),
        every: Every,
        mut save: impl FnMut(Checkpoint) -> Result<(), E>,
    ) -> Result<Solution<F::Point>> {
        let mut is_due = every.timer(self.snapshot());
        self.drive(observer, |run, observer| {
            if run.end.is_none() && is_due(&run.snapshot()) {
                run.save_with(observer, &mut save);
            }
            run.step()
        });
        self.save_with(observer, &mut save);
        self.finish()
    }

    /// Saves a run that has not failed. It fails if that does.
    fn save_with<E: fmt::Display>(
        &mut self,
        observer: &mut (impl Observer<F::Point> + ?Sized),
        save: impl FnOnce(Checkpoint) -> Result<(), E>,
    ) {
        let unsaved = |error: E| fault!(InvalidInput, "the checkpoint could not be saved: {error}");
        if !matches!(self.end, Some(Interrupt::Fail(_)))
            && let Err(error) = self.checkpoint_with(observer).and_then(|checkpoint| save(checkpoint).map_err(unsaved))
        {
            self.end = Some(error.into());
        }
    }

    /// Shows `observer` the current point, for as long as `advance` says that there is a new one.
    #[inline]
    fn drive<O: Observer<F::Point> + ?Sized>(
        &mut self,
        observer: &mut O,
        mut advance: impl FnMut(&mut Self, &mut O) -> bool,
    ) {
        self.wants_full_data |= observer.needs_full_data();
        if let Err(error) = self.introduce(observer) {
            self.end = Some(error.into());
        }
        let mut has_stepped = true;
        while has_stepped {
            if observer.observe(self.x(), &self.snapshot()).is_break() {
                self.end.get_or_insert(Interrupt::Stop(Termination::Requested));
            }
            has_stepped = advance(self, observer);
        }
        observer.end();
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
}

impl<F: Differentiable + ?Sized, D: Direction<F::Point>, S: Step<F>, B: Batch<F>, R: Stop> fmt::Debug
    for Run<'_, F, D, S, B, R>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("snapshot", &self.snapshot()).field("end", &self.end).finish_non_exhaustive()
    }
}
