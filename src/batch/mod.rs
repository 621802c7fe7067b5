//! Batching: which samples each step sees.

mod mini;
mod svrg;

pub use mini::MiniBatch;
pub use svrg::Svrg;

use crate::archive::Archive;
use crate::error::{Interrupt, Result};
use crate::objective::{Context, Differentiable, Value};
use crate::parameters::Parameters;
use num_traits::Float;

/// Estimates the objective `F` for one step. The estimate stays the same function until the next
/// [`advance`](Self::advance), so a line search sees one batch.
///
/// Mini-batches of an objective that is no [`FiniteSum`](crate::FiniteSum) do not compile:
///
/// ```compile_fail,E0277
/// # use downhill::prelude::*;
/// let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// GradientDescent::sgd(0.1).minimize(&f, 1.0);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a way of batching",
    note = "use `MiniBatch::new(32)`, `Svrg::new(MiniBatch::new(32))` or `FullBatch`"
)]
pub trait Batch<F: Differentiable + ?Sized> {
    /// What a run remembers between iterations.
    type State;

    /// Checks the settings and allocates the state. No later call should allocate.
    fn start(&self, objective: &F, x: &F::Point) -> Result<Self::State>;

    /// Moves to the next batch. Returns whether it is the last of its epoch.
    fn advance(&self, state: &mut Self::State, objective: &F) -> bool;

    /// The value and gradient on the current batch.
    fn evaluate(
        &self,
        state: &mut Self::State,
        objective: &F,
        x: &F::Point,
        gradient: &mut F::Point,
        context: &mut Context<'_, Value<F>>,
    ) -> Result<Value<F>, Interrupt>;

    /// The current batch's size, as a share of a full one's. A step rule that searches weights the batch by it.
    #[inline]
    fn weight(&self, _state: &Self::State) -> f64 {
        1.0
    }

    /// How the run should treat the estimates.
    #[inline(always)]
    fn kind(&self) -> Kind {
        Kind::Sampled
    }

    /// Receives the whole objective's value and gradient at `x`, whenever the run has them between epochs.
    #[inline(always)]
    fn anchor(&self, _state: &mut Self::State, _x: &F::Point, _value: Value<F>, _gradient: &F::Point) {}

    /// Saves or loads the state. Without it, a run whose batching has a state cannot be saved.
    fn record(&self, _state: &mut Self::State, archive: &mut Archive) {
        archive.refuse_state::<Self::State>();
    }
}

/// How a run treats a batch's estimates; see [`Batch::kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Every step sees the whole objective.
    Full,
    /// Each step sees another estimate.
    Sampled,
    /// Likewise, and [`Batch::anchor`] must be called before every epoch.
    Anchored,
}

/// Every step sees the whole objective. The default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FullBatch;

impl<F: Differentiable + ?Sized> Batch<F> for FullBatch {
    type State = ();

    fn start(&self, _: &F, _: &F::Point) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn advance(&self, _: &mut (), _: &F) -> bool {
        true
    }

    #[inline(always)]
    fn evaluate(
        &self,
        _: &mut (),
        objective: &F,
        x: &F::Point,
        gradient: &mut F::Point,
        context: &mut Context<'_, Value<F>>,
    ) -> Result<Value<F>, Interrupt> {
        // An entry that the loss forgets stays NaN, and is reported.
        crate::kernel::vector::fill(gradient.entries_mut(), Float::nan());
        objective.try_value_and_gradient(x, gradient, context)
    }

    #[inline(always)]
    fn kind(&self) -> Kind {
        Kind::Full
    }

    fn record(&self, _: &mut (), archive: &mut Archive) {
        archive.tag("full_batch");
    }
}
