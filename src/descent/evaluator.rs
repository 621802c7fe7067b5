//! The only caller of the objective: it sees to the sign, the batch, the budget and the penalty's value.

use super::iterate::Iterate;
use crate::archive::Archive;
use crate::batch::{Batch, FullBatch, Kind};
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::objective::{Context, Differences, Differentiable, Hints, Linearization, Value};
use crate::parameters::{Parameters, Scalar, require_length};
use crate::penalty::ActiveSet;
use crate::stop::Snapshot;
use crate::verify;

pub(super) struct Evaluator<'a, F: Differentiable + ?Sized, B: Batch<F>> {
    objective: &'a F,
    batch: &'a B,
    batch_state: B::State,
    differences: Differences,
    linearization: Linearization,
    maximizing: bool,
    /// Whether a mini-batch run is looking at the whole objective for now.
    is_between_epochs: bool,
    evaluations: usize,
    budget: usize,
}

impl<'a, F: Differentiable + ?Sized, B: Batch<F>> Evaluator<'a, F, B> {
    pub(super) fn new(objective: &'a F, batch: &'a B, batch_state: B::State, maximizing: bool, budget: usize) -> Self {
        let differences = Differences::default();
        Self {
            objective,
            batch,
            batch_state,
            differences,
            linearization: Linearization::default(),
            maximizing,
            is_between_epochs: true,
            evaluations: 0,
            budget,
        }
    }

    #[inline]
    pub(super) fn is_sampled(&self) -> bool {
        self.batch.kind() != Kind::Full
    }

    /// Whether evaluations are of the whole objective.
    #[inline]
    pub(super) fn is_whole(&self) -> bool {
        !self.is_sampled() || self.is_between_epochs
    }

    #[inline]
    pub(super) fn batch_weight(&self) -> f64 {
        self.batch.weight(&self.batch_state)
    }

    #[inline]
    pub(super) fn is_maximizing(&self) -> bool {
        self.maximizing
    }

    #[inline]
    pub(super) fn evaluations(&self) -> usize {
        self.evaluations
    }

    #[inline]
    pub(super) fn hints(&self) -> Hints {
        self.objective.hints()
    }

    /// Converts a value between the caller's sign and the loop's.
    #[inline]
    pub(super) fn signed(&self, value: f64) -> f64 {
        if self.maximizing { -value } else { value }
    }

    /// Completes the `counters` of a run with the figures `at` a point.
    #[inline]
    pub(super) fn snapshot(&self, at: &Iterate<F::Point>, counters: Snapshot) -> Snapshot {
        Snapshot {
            evaluations: self.evaluations,
            value: self.signed(at.value),
            gradient_norm: at.norm,
            full_data: self.is_whole(),
            sampled: self.is_sampled(),
            maximizing: self.maximizing,
            ..counters
        }
    }

    /// Lends the objective to `call`, and counts what that spends.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn consult<R>(
        &mut self,
        active: Option<&ActiveSet<F::Point>>,
        call: impl FnOnce(&'a F, &mut B::State, &mut Context<'_, Value<F>>) -> R,
    ) -> R {
        // A mini-batch run keeps one evaluation back, for the value that it reports.
        let allowed = self.budget.saturating_sub(self.evaluations + usize::from(!self.is_whole()));
        let (bounds, differences) = (active.map(ActiveSet::bounds), Some(&mut self.differences));
        let (linearization, is_maximizing) = (Some(&mut self.linearization), self.maximizing);
        let mut context = Context { bounds, remaining: allowed, differences, linearization, is_maximizing };
        let result = call(self.objective, &mut self.batch_state, &mut context);
        self.evaluations += allowed - context.remaining;
        result
    }

    /// Runs `call` as if it had not happened: outside the budget and the count, and to no effect on later gradients.
    /// It sees the whole objective if `is_whole`, and otherwise the last batch.
    pub(super) fn uncounted<R>(&mut self, is_whole: bool, call: impl FnOnce(&mut Self) -> R) -> R {
        let saved = (self.evaluations, self.budget, self.is_between_epochs, self.differences.clone());
        (self.evaluations, self.budget, self.is_between_epochs) = (0, usize::MAX, is_whole);
        let result = call(self);
        (self.evaluations, self.budget, self.is_between_epochs, self.differences) = saved;
        result
    }

    /// Adds the `penalty` to a value of the objective.
    #[inline]
    fn total(&self, value: Value<F>, active: Option<&ActiveSet<F::Point>>, penalty: f64) -> f64 {
        let value = self.signed(value.widen());
        if active.is_some() { Value::<F>::narrow(value + penalty).widen() } else { value }
    }

    /// The value of the whole objective at `x`, where the L1 term is `penalty`.
    pub(super) fn value(
        &mut self,
        x: &F::Point,
        active: Option<&ActiveSet<F::Point>>,
        penalty: f64,
    ) -> Result<f64, Interrupt> {
        let value = self.consult(active, |objective, _, context| objective.try_value(x, context))?;
        Ok(self.total(value, active, penalty))
    }

    /// Writes the value and the gradient at `at.x`, where the L1 term is `penalty`. The norm is left to the caller.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn value_and_gradient(
        &mut self,
        at: &mut Iterate<F::Point>,
        active: Option<&ActiveSet<F::Point>>,
        penalty: f64,
    ) -> Result<(), Interrupt> {
        let (batch, is_whole, Iterate { x, gradient, .. }) = (self.batch, self.is_whole(), &mut *at);
        let value = self.consult(active, |objective, state, context| {
            if batch.kind() != Kind::Full && is_whole {
                FullBatch.evaluate(&mut (), objective, x, gradient, context)
            } else {
                batch.evaluate(state, objective, x, gradient, context)
            }
        })?;
        require_length("the gradient", gradient, x.entries().len())?;
        if self.maximizing {
            vector::scale(gradient.entries_mut(), Scalar::narrow(-1.0));
        }
        at.value = self.total(value, active, penalty);
        Ok(())
    }

    /// Writes all figures at `at.x`.
    #[inline]
    pub(super) fn evaluate(
        &mut self,
        at: &mut Iterate<F::Point>,
        active: Option<&ActiveSet<F::Point>>,
    ) -> Result<(), Interrupt> {
        self.evaluate_inline(at, active)
    }

    /// [`evaluate`](Self::evaluate) without a call, which would take a small point out of its registers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn evaluate_inline(
        &mut self,
        at: &mut Iterate<F::Point>,
        active: Option<&ActiveSet<F::Point>>,
    ) -> Result<(), Interrupt> {
        self.value_and_gradient(at, active, active.map_or(0.0, |active| active.penalty(at.x.entries())))?;
        at.norm = vector::norm(at.gradient.entries());
        if let Some(active) = active.filter(|_| !(at.norm < f64::INFINITY)) {
            at.norm = active.mask_active_bounds(at.x.entries(), at.gradient.entries_mut());
        }
        Ok(())
    }

    /// Moves on to the next mini-batch, and evaluates `current` on it. Returns whether it is the last of its epoch.
    #[inline]
    pub(super) fn next_batch(
        &mut self,
        current: &mut Iterate<F::Point>,
        active: Option<&ActiveSet<F::Point>>,
    ) -> Result<bool, Interrupt> {
        let was_whole = core::mem::take(&mut self.is_between_epochs);
        if was_whole && self.batch.kind() == Kind::Anchored {
            self.anchor(current, active);
        }
        let ends_epoch = self.batch.advance(&mut self.batch_state, self.objective);
        // An interruption leaves the figures as they were.
        self.evaluate(current, active).inspect_err(|_| self.is_between_epochs = was_whole)?;
        Ok(ends_epoch)
    }

    /// Forgets what it knew of another objective. `current` has just been evaluated on the whole of this one.
    pub(super) fn start_afresh(&mut self, current: &mut Iterate<F::Point>, active: Option<&ActiveSet<F::Point>>) {
        self.differences = Differences::default();
        if self.batch.kind() == Kind::Anchored {
            self.anchor(current, active);
        }
    }

    /// Hands the batching the whole objective's figures, as the objective itself gave them.
    fn anchor(&mut self, at: &mut Iterate<F::Point>, active: Option<&ActiveSet<F::Point>>) {
        let penalty = active.map_or(0.0, |active| active.penalty(at.x.entries()));
        let [value, sign] = [at.value - penalty, 1.0].map(|figure| Scalar::narrow(self.signed(figure)));
        vector::scale(at.gradient.entries_mut(), sign);
        self.batch.anchor(&mut self.batch_state, &at.x, value, &at.gradient);
        vector::scale(at.gradient.entries_mut(), sign);
    }

    /// Evaluates `current` on the whole objective, as a mini-batch run does between epochs.
    pub(super) fn evaluate_whole(
        &mut self,
        current: &mut Iterate<F::Point>,
        active: Option<&ActiveSet<F::Point>>,
    ) -> Result<(), Interrupt> {
        let was_whole = core::mem::replace(&mut self.is_between_epochs, true);
        self.evaluate(current, active).inspect_err(|_| self.is_between_epochs = was_whole)
    }

    /// Whether the last gradient was differenced, and is no larger than its own error.
    /// It is asked before every step, with the `reduced` gradient, which decides how exact the next one is.
    #[inline]
    pub(super) fn is_gradient_exhausted(&mut self, reduced: &F::Point) -> bool {
        self.hints().differenced && self.differences.is_exhausted(reduced.entries())
    }

    /// Makes later gradients more exact, if they can be. Returns whether it did.
    pub(super) fn refine_gradient(&mut self) -> bool {
        self.differences.refine()
    }

    pub(super) fn conclude(&self, reason: Interrupt) -> Interrupt {
        self.objective.conclude(reason)
    }

    pub(super) fn record(&mut self, archive: &mut Archive) {
        archive.counter("evaluations", &mut self.evaluations);
        archive.flag("maximizing", &mut self.maximizing);
        archive.flag("full_data", &mut self.is_between_epochs);
        self.differences.record(archive);
        self.batch.record(&mut self.batch_state, archive);
    }
}

/// An evaluator as the verification calls it.
pub(super) struct OnSlices<'r, 'a, F: Differentiable + ?Sized, B: Batch<F>> {
    pub(super) evaluator: &'r mut Evaluator<'a, F, B>,
    pub(super) active: Option<&'r ActiveSet<F::Point>>,
    /// The slopes of the L1 term in the candidate's box, if there is one.
    pub(super) slopes: &'r [f64],
    /// Left as the last point that was evaluated with its gradient, or else not finite.
    pub(super) scratch: &'r mut Iterate<F::Point>,
}

impl<F: Differentiable + ?Sized, B: Batch<F>> verify::Function for OnSlices<'_, '_, F, B> {
    fn noise(&self) -> f64 {
        self.evaluator.differences.noise()
    }

    fn highest_stairs(&self) -> f64 {
        if self.evaluator.hints().differenced { self.evaluator.differences.highest_stairs() } else { f64::INFINITY }
    }

    fn evaluate(&mut self, x: &[f64], gradient: Option<&mut [f64]>) -> Result<f64, Interrupt> {
        let Self { evaluator, active, slopes, scratch } = self;
        vector::convert(scratch.x.entries_mut(), x);
        scratch.value = f64::NAN;
        let Some(gradient) = gradient else {
            let penalty = active.map_or(0.0, |active| active.penalty(scratch.x.entries()));
            return evaluator.value(&scratch.x, *active, penalty);
        };
        evaluator.evaluate(scratch, *active)?;
        vector::convert(gradient, scratch.gradient.entries());
        gradient.iter_mut().zip(*slopes).for_each(|(g, slope)| *g += slope);
        Ok(scratch.value)
    }
}
