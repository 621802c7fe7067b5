//! Observers: watch a run, and stop it.

use crate::stop::{Needs, Snapshot};
use core::ops::ControlFlow;

/// Sees the start and every iteration of a run, and may stop it.
/// Pass one to [`minimize_observed`](crate::GradientDescent::minimize_observed).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an observer of points of type `{P}`",
    note = "wrap a closure in `observer(|x, snapshot| ..)`"
)]
pub trait Observer<P> {
    /// Sees one iterate. `Break` ends the run with [`Termination::Requested`](crate::Termination::Requested).
    fn observe(&mut self, x: &P, snapshot: &Snapshot) -> ControlFlow<()>;

    /// Called before anything else, with the limits of the run's stopping rule.
    fn begin(&mut self, _limits: &Needs) {}

    /// Called last, however the run ended.
    fn end(&mut self) {}

    /// Whether a mini-batch run should evaluate the whole objective at the end of each epoch.
    fn needs_full_data(&self) -> bool {
        false
    }
}

/// No observer.
impl<P> Observer<P> for () {
    #[inline(always)]
    fn observe(&mut self, _: &P, _: &Snapshot) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

pub(crate) mod prelude {}
