//! The fast path for fixed steps on a point without a heap.
//!
//! It takes the loop's own steps, on copies of the vectors whose addresses are never taken. A small point then stays in
//! registers, which makes a step several times as fast. Whatever is rare, it leaves to the loop.

use super::Run;
use crate::batch::Batch;
use crate::descent::line_function::{LineBuffers, LineFunction};
use crate::descent::settings::GradientDescent;
use crate::direction::{Direction, Position};
use crate::error::{Interrupt, Termination};
use crate::objective::Differentiable;
use crate::observe::Observer;
use crate::step::{self, Step};
use crate::stop::Stop;
use core::mem::needs_drop;

/// Why the fast path hands back.
enum Exit {
    Stall,
    NonFinite,
    /// The stopping rule or the built-in budget ends the run, at a point that the observer has yet to see.
    Rule(Termination),
    Unobserved(Interrupt),
    Observed(Interrupt),
}

impl<F, D, S, B, R> Run<'_, F, D, S, B, R>
where
    F: Differentiable + ?Sized,
    D: Direction<F::Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    /// Takes and shows as many steps as it can. Returns whether the last is left for the caller to show.
    #[inline]
    pub(super) fn step_in_registers(&mut self, observer: &mut (impl Observer<F::Point> + ?Sized)) -> bool {
        let is_fixed = self.settings.step.kind() == step::Kind::Blind && !self.evaluator.is_sampled();
        let is_fixed = is_fixed && !self.evaluator.hints().differenced;
        let is_plain = self.active.is_none() && !self.evaluator.is_maximizing() && self.end.is_none();
        if const { needs_drop::<F::Point>() } || !(is_fixed && is_plain) {
            return false;
        }
        let (end, is_unobserved) = match self.loop_in_registers(self.settings, observer) {
            Exit::Stall => return false,
            Exit::NonFinite => (self.explain_trial(), false),
            Exit::Rule(reason) => (self.end_by_rule(reason), true),
            Exit::Unobserved(end) => (end, true),
            Exit::Observed(end) => (end, false),
        };
        self.end = Some(end);
        is_unobserved
    }

    /// As an argument, `settings` is known to stay the same, so its checks leave the loop.
    #[inline(never)]
    fn loop_in_registers(
        &mut self,
        settings: &GradientDescent<D, S, B, R>,
        observer: &mut (impl Observer<F::Point> + ?Sized),
    ) -> Exit {
        let GradientDescent { direction, step, stop, .. } = settings;
        let (mut current, mut buffers) = (self.current.clone(), LineBuffers::new(&self.buffers.trial.x));
        let is_fused = direction.is_fused();
        let exit = loop {
            let stall = self.progress.stall();
            if stall.is_due() || stall.is_vanishing(current.norm) || self.evaluator.is_maximizing() {
                break Exit::Stall;
            }
            let at = || Position::reduced(&current.x, &current.gradient, current.norm, None);
            let updated = self.evaluator.consult(None, |objective, _, context| {
                direction.update_model(&mut self.direction, at(), &objective, context)
            });
            if let Err(end) = updated {
                break Exit::Observed(end);
            }
            if !is_fused {
                direction.direct(&mut self.direction, at(), &mut buffers.direction);
            }
            let hints = self.progress.line_hints(&current, false, direction.momentum());
            let mut line = LineFunction::new(&mut self.evaluator, None, &current, &mut buffers, hints);
            let size = match step.size(&mut self.step, &mut line) {
                Ok(Some(size)) => size,
                Ok(None) => break Exit::Stall,
                Err(end) => break Exit::Observed(end),
            };
            let has_moved = line.step_blindly(size, is_fused.then_some((direction, &mut self.direction)));
            self.progress.note_step(size, has_moved == Some(true));
            match has_moved.map(|_| self.evaluator.evaluate_inline(&mut buffers.trial, None)) {
                Some(Ok(())) if buffers.trial.is_finite() => {}
                Some(Err(end)) => break Exit::Observed(end),
                _ => break Exit::NonFinite,
            }
            direction.learn(&mut self.direction, current.secant(&buffers.trial));
            current.move_to(&mut buffers.trial);
            self.progress.count_step(&current, &buffers.trial.x);

            let snapshot = self.snapshot_of(&current);
            if let Some(reason) = stop.check(&mut self.stop, &snapshot) {
                break Exit::Rule(reason);
            }
            if let Err(end) = self.require_built_in_budget(current.norm) {
                break Exit::Unobserved(end);
            }
            if observer.observe(&current.x, &snapshot).is_break() {
                break Exit::Observed(Interrupt::Stop(Termination::Requested));
            }
        };
        (self.current, self.buffers) = (current, buffers);
        exit
    }
}
