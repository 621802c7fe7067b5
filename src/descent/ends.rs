//! How a run begins and ends.

use super::line::{Line, Site};
use super::monitor::Monitor;
use super::run::Tally;
use super::source::Source;
use super::{GradientDescent, Run, Solution, trouble};
use crate::batch::{self, Batch};
use crate::direction::{self, Direction};
use crate::error::{Best, Error, Interrupt, Result, Termination, fault, require};
use crate::kernel::vector;
use crate::objective::Differentiable;
use crate::parameters::{Parameters, Scalar, assign, first_non_finite, widened};
use crate::step::{self, Step};
use crate::stop::Stop;

/// A mini-batch run ends above its start by noise alone, but not by this multiple of the starting value.
const SAMPLED_RISE: f64 = 30.0;

/// Refuses strategies that cannot work together.
#[inline(always)]
pub(super) fn require_pairing(direction: direction::Kind, step: step::Kind, is_sampled: bool) -> Result<()> {
    use {direction::Kind as D, step::Kind as S};
    require!(
        !(is_sampled
            && (matches!(direction, D::Conjugate | D::Curvature)
                || matches!(step, S::FullBatchSearch | S::NonMonotone))),
        "BFGS, L-BFGS, conjugate gradient and the exact and Barzilai-Borwein steps need the whole objective at each step, \
         because differences across mini-batches are noise; use the full batch, or momentum or Adam with a fixed step"
    );
    require!(
        !(direction == D::Conjugate && step == S::Blind),
        "conjugate gradient needs a line search, not a fixed step or a schedule; use `Wolfe::new(1e-4, 0.1)`"
    );
    require!(
        !(direction == D::Biased && step != S::Blind),
        "weight decay is no part of the objective, so a line search would undo it; use a fixed step or a schedule"
    );
    Ok(())
}

#[inline(always)]
pub(super) fn require_usable_start<P: Parameters>(x: &P) -> Result<()> {
    x.check_layout()?;
    require!(!x.entries().is_empty(), "the start has no entries");
    match first_non_finite(x.entries()) {
        Some((i, entry)) => Err(fault!(NonFinite, "entry {i} of the start is {entry}; start from a finite point")),
        None => Ok(()),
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
    /// Validates everything and allocates all that the run will need, without evaluating.
    #[inline(always)]
    pub(super) fn prepare(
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
        let region = penalty.start(&mut x)?;
        let (state, cap) = (batch.start(objective, &x)?, needs.max_evaluations.unwrap_or(usize::MAX));
        let unknown = f64::INFINITY;
        Ok(Self {
            settings,
            direction: direction.start(&x)?,
            step: S::State::default(),
            stop: stop.start()?,
            monitor: Monitor::new(0.0, 0.0, 0.0),
            tally: Tally { value_change: unknown, point_change: unknown, is_best: !is_sampled, ..Tally::default() },
            scratch: x.clone(),
            best: (is_sampled || settings.can_rise::<F>()).then(|| x.clone()),
            previous: needs.point_change.then(|| x.clone()),
            wants_full_data: needs.full_data || batch.kind() == batch::Kind::Anchored,
            end: None,
            line: Line::new(
                Source { objective, batch, state, maximizing, whole: true, evaluations: 0, cap },
                region,
                x,
            ),
        })
    }

    #[inline(always)]
    pub(super) fn begin(
        settings: &'a GradientDescent<D, S, B, R>,
        objective: &'a F,
        x: F::Point,
        maximizing: bool,
    ) -> Result<Self> {
        let refuse = |reason: Interrupt| Error::from(objective.conclude(reason));
        let mut run = Self::prepare(settings, objective, x, maximizing).map_err(|error| refuse(error.into()))?;
        if !run.line.refresh().map_err(refuse)? {
            return Err(refuse(run.explain_here().into()));
        }
        let Site { value, norm, ref x, .. } = run.line.here;
        run.monitor = Monitor::new(value, norm, Line::<F, B>::EPSILON);
        run.tally =
            Tally { full_value: value, best_mean: value, start_reach: vector::largest(x.entries()), ..run.tally };
        run.line.start_value = value;
        run.end = run.judge().err();
        Ok(run)
    }

    /// Ends the run where it is. If nothing has ended it yet, the termination is [`Termination::Requested`].
    #[inline(always)]
    pub fn finish(mut self) -> Result<Solution<F::Point>> {
        let reason = self.end.take().unwrap_or(Interrupt::Stop(Termination::Requested));
        match self.wind_up(self.line.source.objective.conclude(reason)) {
            Ok(termination) => {
                let snapshot = self.snapshot();
                Ok(Solution {
                    x: self.line.here.x,
                    value: Scalar::narrow(snapshot.value),
                    gradient_norm: Scalar::narrow(snapshot.gradient_norm),
                    iterations: snapshot.iterations,
                    evaluations: snapshot.evaluations,
                    termination,
                })
            }
            Err(error) => Err(error.with_best(self.best())),
        }
    }

    #[inline(always)]
    fn wind_up(&mut self, reason: Interrupt) -> Result<Termination> {
        let mut termination = match reason {
            Interrupt::Stop(termination) => termination,
            Interrupt::Fail(error @ Error::NotConverged(_)) => return Err(self.divergence().unwrap_or(error)),
            Interrupt::Fail(error) => return Err(error),
        };
        if !self.line.source.is_whole() {
            self.look_at_full_data()?;
            if let Err(Interrupt::Stop(better)) = self.judge() {
                termination = termination.min(better);
            }
        }
        self.divergence().map_or(Ok(termination), Err)
    }

    #[inline(always)]
    fn divergence(&self) -> Option<Error> {
        let (start, value) = (self.line.start_value, self.line.here.value);
        let margin = if self.line.source.is_sampled() { SAMPLED_RISE * start.abs() } else { 0.0 };
        (value > start + margin && self.monitor.is_diverging(self.line.iteration)).then(|| self.diverged(value))
    }

    fn diverged(&self, value: f64) -> Error {
        let source = &self.line.source;
        trouble::diverged(source.signed(self.line.start_value), source.signed(value), self.tally.step_size)
    }

    /// Why the current point, just evaluated, is not finite.
    #[cold]
    pub(super) fn explain_here(&self) -> Error {
        self.explain(&self.line.here, &self.line.there)
    }

    /// Why a step without a search did not arrive at a finite point.
    #[cold]
    pub(super) fn explain_landing(&self) -> Error {
        let line = &self.line;
        if let Some((i, entry)) =
            first_non_finite(line.direction.entries()).filter(|_| !self.monitor.was_growing(line.iteration))
        {
            return fault!(
                NonFinite,
                "entry {i} of the direction is {entry}; clip the gradient, rescale the objective, or use `f64`"
            );
        }
        self.explain(&line.there, &line.here)
    }

    fn explain(&self, site: &Site<F::Point>, before: &Site<F::Point>) -> Error {
        let (line, has_overflowed) = (&self.line, first_non_finite(site.x.entries()).is_some());
        let what = trouble::describe(site, line.source.signed(site.value));
        let [after, before] = [site, before].map(|site| vector::largest(site.x.entries()));
        let has_leapt = site.value == f64::INFINITY && after > before.max(1.0) / Line::<F, B>::EPSILON;
        if site.value == f64::NEG_INFINITY && !has_overflowed {
            trouble::infinite_value(line.source.maximizing)
        } else if line.start_value.is_nan() {
            fault!(NonFinite, "at the start, {what}; check the objective, or start inside its domain")
        } else if has_overflowed && self.tally.is_best && line.iteration > 0 {
            trouble::runaway_point()
        } else if has_overflowed || has_leapt || self.monitor.was_growing(line.iteration) {
            self.diverged(f64::INFINITY)
        } else {
            let step = line.iteration + usize::from(line.source.is_whole());
            fault!(
                NonFinite,
                "at step {step}, {what}; use a smaller step or a line search, or set `bounds` to the objective's domain"
            )
        }
    }

    /// The best point seen. Mini-batches only estimate which that is, so both candidates are evaluated.
    #[cold]
    fn best(&mut self) -> Best {
        let line = &mut self.line;
        let mut best = Best { x: widened(&line.here.x), value: line.here.value };
        if let Some(saved) = self.best.as_ref().filter(|_| !self.tally.is_best) {
            let is_sampled = line.source.is_sampled();
            best = Best {
                x: widened(saved),
                value: if is_sampled { self.tally.best_mean } else { self.monitor.record_value },
            };
            if is_sampled {
                (line.source.whole, line.here.gradient) = (true, saved.clone());
                let last = line
                    .refresh()
                    .is_ok_and(|is_finite| is_finite)
                    .then(|| Best { x: widened(&line.here.x), value: line.here.value });
                assign(&mut line.here.x, saved);
                line.here.gradient = saved.clone();
                if line.refresh().is_ok_and(|is_finite| is_finite) {
                    best.value = line.here.value;
                }
                best = last.filter(|last| last.value < best.value).unwrap_or(best);
            }
        } else if let Some(lowest) = line.lowest() {
            line.place(lowest.size);
            best = Best { x: widened(&line.there.x), value: line.here.value + lowest.change };
        }
        Best { value: line.source.signed(best.value), ..best }
    }
}
