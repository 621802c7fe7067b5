//! Observers: watch a run, and stop it.
//!
//! A pair of observers is an observer, and so is a `&mut` to one or an `Option` of one.
//!
//! ```
//! # use downhill::prelude::*;
//! # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
//! let mut history = History::new();
//! let print = observer(|x, now| println!("step {}: {x}", now.iterations));
//! let optimizer = GradientDescent::new().step(Fixed(0.5)).stop(MaxIterations(2));
//! optimizer.minimize_observed(&f, 1.0, &mut (&mut history, print))?;
//! assert_eq!(history.snapshots().len(), 3);
//! # Ok::<(), downhill::Error>(())
//! ```

#[cfg(target_has_atomic = "ptr")]
mod cancel;
mod closure;
mod combine;
mod early_stopping;
mod history;
#[cfg(feature = "progress")]
mod progress;

#[cfg(target_has_atomic = "ptr")]
pub use cancel::Cancel;
pub use closure::{FromClosure, Reply, observer};
pub use early_stopping::EarlyStopping;
pub use history::History;
#[cfg(feature = "progress")]
pub use {indicatif, progress::Progress};

use crate::archive::Archive;
use crate::parameters::Parameters;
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

    /// Called in place of [`begin`](Self::begin) when a run resumes on an unchanged problem. An observer that keeps a
    /// record should keep it. The run then shows the iterate that it was saved at once more.
    fn resume(&mut self, limits: &Needs) {
        self.begin(limits);
    }

    /// Saves the observer's state into a checkpoint, or loads it after [`resume`](Self::resume). `x` is a point to clone.
    /// A run may resume with other observers, so put the fields in an [`Archive::optional`] group.
    fn record(&mut self, _x: &P, _archive: &mut Archive)
    where
        P: Parameters,
    {
    }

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
