//! Stepping a run to its end.

use super::line::{GENERAL, PLAIN};
use super::{GradientDescent, Run, Solution};
use crate::batch::Batch;
use crate::direction::Direction;
use crate::error::{Interrupt, Result, Termination};
use crate::objective::Differentiable;
use crate::observe::Observer;
use crate::step::{self, Step};
use crate::stop::Stop;
use core::mem::{ManuallyDrop, forget, needs_drop};

impl<'a, F, D, S, B, R> Run<'a, F, D, S, B, R>
where
    F: Differentiable + ?Sized,
    D: Direction<F::Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    /// A whole run. Minimizing and maximizing share its code.
    #[inline(never)]
    pub(super) fn solve(
        settings: &'a GradientDescent<D, S, B, R>,
        objective: &'a F,
        start: F::Point,
        maximizing: bool,
        observer: &mut (impl Observer<F::Point> + ?Sized),
    ) -> Result<Solution<F::Point>> {
        Self::begin(settings, objective, start, maximizing)?.complete(observer)
    }

    /// One iteration, shown to `observer`.
    #[cfg_attr(not(debug_assertions), inline(always))]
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
                // It was `None`; dropping it would be a call.
                forget(run.end.replace(end));
                return run;
            }
        }
        ManuallyDrop::into_inner(run)
    }

    /// Steps to the end under the eyes of `observer`, which first sees the current point.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn complete(mut self, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Result<Solution<F::Point>> {
        self.wants_full_data |= observer.needs_full_data();
        observer.begin(&self.settings.stop.needs());
        if observer.observe(self.x(), &self.snapshot()).is_break() {
            self.end.get_or_insert(Interrupt::Stop(Termination::Requested));
        }
        let is_fixed = self.settings.step.kind() == step::Kind::Blind && !self.line.source.is_sampled();
        while self.end.is_none() {
            let is_plain = self.line.region.is_none() && !self.line.source.maximizing;
            if const { !needs_drop::<F::Point>() }
                && is_fixed
                && is_plain
                && !self.monitor.needs_attention(self.line.here.norm)
            {
                self = self.cruise(observer);
            } else if let Err(end) = self.step_observed::<GENERAL>(observer) {
                self.end = Some(end);
            }
        }
        observer.end();
        self.finish()
    }
}
