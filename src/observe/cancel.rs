//! Stopping a run from elsewhere.

use super::Observer;
use crate::stop::Snapshot;
use alloc::sync::Arc;
use core::ops::ControlFlow;
use core::sync::atomic::{AtomicBool, Ordering};

/// Stops a run from another thread or a signal handler, after the iteration in progress. Clones share one flag.
///
/// The run returns `Ok`, with the point that it had reached and [`Termination::Requested`](crate::Termination::Requested).
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let mut cancel = Cancel::new();
/// let button = cancel.clone();
/// std::thread::spawn(move || button.cancel());
///
/// let endless = GradientDescent::new().step(Fixed(1e-12)).stop(MaxIterations(usize::MAX));
/// assert_eq!(endless.minimize_observed(&f, 1.0, &mut cancel)?.termination, Termination::Requested);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A flag that is not yet raised.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops every run that this or a clone observes, now or later.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl<P> Observer<P> for Cancel {
    #[inline(always)]
    fn observe(&mut self, _: &P, _: &Snapshot) -> ControlFlow<()> {
        if self.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
