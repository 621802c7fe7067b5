//! How a run begins and ends.

use super::line::{GENERAL, Line, Site};
use super::monitor::Monitor;
use super::source::Source;
use super::tally::Tally;
use super::trouble::{self, Accident};
use super::{GradientDescent, Run, Solution};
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
#[cfg_attr(not(debug_assertions), inline(always))]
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

#[cfg_attr(not(debug_assertions), inline(always))]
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
    #[cfg_attr(not(debug_assertions), inline(always))]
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

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn begin(
        settings: &'a GradientDescent<D, S, B, R>,
        objective: &'a F,
        x: F::Point,
        maximizing: bool,
    ) -> Result<Self> {
        let refuse = |reason: Interrupt| Error::from(objective.conclude(reason));
        let mut run = Self::prepare(settings, objective, x, maximizing).map_err(|error| refuse(error.into()))?;
        if !run.line.refresh().map_err(refuse)? {
            return Err(refuse(run.accident(&run.line.here, &run.line.here.x).explain().into()));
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
    #[cfg_attr(not(debug_assertions), inline(always))]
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

    #[cfg_attr(not(debug_assertions), inline(always))]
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
        let is_diverging = value > start + margin && self.monitor.is_diverging(self.line.iteration);
        is_diverging.then(|| {
            trouble::diverged(self.line.source.signed(start), self.line.source.signed(value), self.tally.step_size)
        })
    }

    /// What is known about `site`, which is not finite. Only copies leave the run, so that it can live in registers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn accident(&self, site: &Site<F::Point>, before: &F::Point) -> Accident<F::Point> {
        let line = &self.line;
        Accident {
            site: Site { x: site.x.clone(), gradient: site.gradient.clone(), ..*site },
            before: before.clone(),
            maximizing: line.source.maximizing,
            start_value: line.start_value,
            step: line.iteration + usize::from(line.source.is_whole()),
            step_size: self.tally.step_size,
            was_falling: self.tally.is_best && line.iteration > 0,
            was_growing: self.monitor.was_growing(line.iteration),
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
            line.place::<GENERAL>(lowest.size);
            best = Best { x: widened(&line.there.x), value: line.here.value + lowest.change };
        }
        Best { value: line.source.signed(best.value), ..best }
    }
}
