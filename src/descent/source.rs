//! Evaluations as the loop wants them: counted, within budget, and always to be minimized.

use crate::batch::{Batch, FullBatch, Kind};
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::objective::{Context, Differentiable, Value};
use crate::parameters::{Parameters, Scalar, require_length};

pub(super) type Bounds<'a, F> = Option<(&'a [Value<F>], &'a [Value<F>])>;

pub(super) struct Source<'a, F: Differentiable + ?Sized, B: Batch<F>> {
    pub(super) objective: &'a F,
    pub(super) batch: &'a B,
    pub(super) state: B::State,
    pub(super) maximizing: bool,
    /// Whether a mini-batch run is looking at the whole objective for now.
    pub(super) whole: bool,
    pub(super) evaluations: usize,
    pub(super) cap: usize,
}

impl<F: Differentiable + ?Sized, B: Batch<F>> Source<'_, F, B> {
    #[inline(always)]
    pub(super) fn is_sampled(&self) -> bool {
        self.batch.kind() != Kind::Full
    }

    /// Whether evaluations are of the whole objective.
    #[inline(always)]
    pub(super) fn is_whole(&self) -> bool {
        !self.is_sampled() || self.whole
    }

    /// Converts a value between the caller's sign and the loop's.
    #[inline(always)]
    pub(super) fn signed(&self, value: f64) -> f64 {
        if self.maximizing { -value } else { value }
    }

    /// Runs `call` with a context, and counts what it spends.
    #[inline(always)]
    pub(super) fn spending<R>(
        &mut self,
        bounds: Bounds<'_, F>,
        call: impl FnOnce(&mut Self, &mut Context<'_, Value<F>>) -> R,
    ) -> R {
        // A mini-batch run keeps one evaluation back, for the value that it reports.
        let allowed = self.cap.saturating_sub(self.evaluations + usize::from(!self.is_whole()));
        let mut context = Context { bounds, remaining: allowed };
        let result = call(self, &mut context);
        self.evaluations += allowed - context.remaining;
        result
    }

    #[inline(always)]
    pub(super) fn value(&mut self, x: &F::Point, bounds: Bounds<'_, F>) -> Result<f64, Interrupt> {
        let value = self.spending(bounds, |this, context| this.objective.try_value(x, context))?;
        Ok(self.signed(value.widen()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn evaluate(
        &mut self,
        x: &F::Point,
        gradient: &mut F::Point,
        bounds: Bounds<'_, F>,
    ) -> Result<f64, Interrupt> {
        let value = self.spending(
            bounds,
            #[inline(always)]
            |this, context| {
                if this.is_sampled() && this.whole {
                    FullBatch.evaluate(&mut (), this.objective, x, gradient, context)
                } else {
                    this.batch.evaluate(&mut this.state, this.objective, x, gradient, context)
                }
            },
        )?;
        require_length("the gradient", gradient, x.entries().len())?;
        if self.maximizing {
            vector::scale(gradient.entries_mut(), Scalar::narrow(-1.0));
        }
        Ok(self.signed(value.widen()))
    }
}
