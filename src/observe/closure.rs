//! Observers from closures.

use super::Observer;
use crate::stop::Snapshot;
use core::{fmt, ops::ControlFlow};

/// An observer from a closure of the point and the figures.
/// It returns nothing, or a [`ControlFlow`] whose `Break` stops the run.
///
/// ```
/// # use downhill::prelude::*;
/// use std::ops::ControlFlow::{Break, Continue};
///
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let mut near_zero = observer(|x: &f64, _| if *x < 0.2 { Break(()) } else { Continue(()) });
/// let solution = GradientDescent::new().step(Fixed(0.5)).minimize_observed(&f, 1.0, &mut near_zero)?; // f = x²/2
/// assert_eq!((solution.x, solution.termination), (0.125, Termination::Requested));
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn observer<P, R: Reply, C: FnMut(&P, &Snapshot) -> R>(closure: C) -> FromClosure<C> {
    FromClosure(closure)
}

/// The observer that [`observer`] returns.
#[derive(Clone, Copy)]
pub struct FromClosure<C>(C);

/// What the closure of an [`observer`] may return: `()` or `ControlFlow<()>`.
#[diagnostic::on_unimplemented(
    message = "an observer's closure cannot return `{Self}`",
    note = "return nothing, or `ControlFlow::Break(())` to stop and `ControlFlow::Continue(())` to go on"
)]
pub trait Reply {
    /// Whether the run goes on.
    fn into_flow(self) -> ControlFlow<()>;
}

impl Reply for () {
    #[inline(always)]
    fn into_flow(self) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl Reply for ControlFlow<()> {
    #[inline(always)]
    fn into_flow(self) -> Self {
        self
    }
}

impl<P, R: Reply, C: FnMut(&P, &Snapshot) -> R> Observer<P> for FromClosure<C> {
    #[inline(always)]
    fn observe(&mut self, x: &P, snapshot: &Snapshot) -> ControlFlow<()> {
        (self.0)(x, snapshot).into_flow()
    }
}

impl<C> fmt::Debug for FromClosure<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromClosure").finish_non_exhaustive()
    }
}
