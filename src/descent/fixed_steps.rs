//! The fast path for fixed steps on the whole objective, without a penalty.
//!
//! It takes the loop's own steps, and leaves to the loop whatever is rare. A point without a heap is copied, and the
//! address of the copy is never taken. It then stays in registers, which makes a step several times as fast.

use super::evaluator::Evaluator;
use super::iterate::Iterate;
use super::line_function::{LineBuffers, LineFunction};
use super::progress::Progress;
use super::settings::GradientDescent;
use super::stall::require_built_in_budget;
use crate::batch::Batch;
use crate::direction::{Direction, Position};
use crate::error::{Interrupt, Termination};
use crate::objective::Differentiable;
use crate::observe::Observer;
use crate::parameters::{Parameters, require_length};
use crate::step::Step;
use crate::stop::Stop;
use core::mem::needs_drop;

/// Why the fast path hands back.
pub(super) enum Exit {
    Stall,
    NonFinite,
    /// The stopping rule or the built-in budget ends the run, at a point that the observer has yet to see.
    Rule(Termination),
    Unobserved(Interrupt),
    Observed(Interrupt),
}

/// Takes and shows as many steps as it can. As an argument, `settings` is known to stay the same, so its checks leave
/// the loop.
#[inline(never)]
pub(super) fn take_fixed_steps<F: Differentiable + ?Sized, D: Direction<F::Point>, S: Step<F>, B: Batch<F>, R: Stop>(
    settings: &GradientDescent<D, S, B, R>,
    evaluator: &mut Evaluator<'_, F, B>,
    progress: &mut Progress<F::Point>,
    (current, buffers): (&mut Iterate<F::Point>, &mut LineBuffers<F::Point>),
    direction_state: &mut D::State,
    (step_state, stop_state): (&mut S::State, &mut R::State),
    observer: &mut (impl Observer<F::Point> + ?Sized),
) -> Exit {
    let GradientDescent { direction, step, stop, .. } = settings;
    let is_fused = direction.is_fused();
    let mut take_steps = |current: &mut Iterate<_>, buffers: &mut LineBuffers<_>| loop {
        let stall = progress.stall();
        if stall.is_due() || stall.is_vanishing(current.norm) || evaluator.is_maximizing() {
            break Exit::Stall;
        }
        let at = || Position::reduced(&current.x, &current.gradient, current.norm, None);
        let updated = evaluator
            .consult(None, |objective, _, context| direction.update_model(direction_state, at(), &objective, context));
        if let Err(end) = updated {
            break Exit::Observed(end);
        }
        if !is_fused {
            direction.direct(direction_state, at(), &mut buffers.direction);
            if let Err(error) = require_length("the direction", &buffers.direction, current.x.entries().len()) {
                break Exit::Observed(error.into());
            }
        }
        let hints = progress.line_hints(current, false, direction.momentum());
        let mut line = LineFunction::new(evaluator, None, current, buffers, hints);
        let size = match step.size(step_state, &mut line) {
            Ok(Some(size)) => size,
            Ok(None) => break Exit::Stall,
            Err(end) => break Exit::Observed(end),
        };
        let has_moved = line.step_blindly(size, is_fused.then_some((direction, &mut *direction_state)));
        progress.note_step(size, has_moved == Some(true));
        match has_moved.map(|_| evaluator.evaluate_inline(&mut buffers.trial, None)) {
            Some(Ok(())) if buffers.trial.is_finite() => {}
            Some(Err(end)) => break Exit::Observed(end),
            _ => break Exit::NonFinite,
        }
        direction.learn(direction_state, current.secant(&buffers.trial));
        current.move_to(&mut buffers.trial);
        progress.count_step(current, &buffers.trial.x);

        let snapshot = evaluator.snapshot(current, progress.snapshot());
        if let Some(reason) = stop.check(stop_state, &snapshot) {
            break Exit::Rule(reason);
        }
        if !stop.needs().is_budget
            && let Err(error) = require_built_in_budget(snapshot.epochs, false, current.norm)
        {
            break Exit::Unobserved(error.into());
        }
        if observer.observe(&current.x, &snapshot).is_break() {
            break Exit::Observed(Interrupt::Stop(Termination::Requested));
        }
    };
    if const { needs_drop::<F::Point>() } {
        return take_steps(current, buffers);
    }
    let (mut own_current, mut own_buffers) = (current.clone(), LineBuffers::new(&buffers.trial.x));
    let exit = take_steps(&mut own_current, &mut own_buffers);
    (*current, *buffers) = (own_current, own_buffers);
    exit
}
