//! Tolerances and budgets.

use super::{Needs, Snapshot, Stop};
use crate::error::{Result, Termination, require};
use core::fmt;

/// A rule with one number and no state, which ends with the termination of its own name.
macro_rules! rule {
    ($(#[$doc:meta])* $name:ident($limit:ident: $type:ty), $valid:expr, $problem:literal, |$snapshot:ident| $holds:expr, $needs:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name(pub $type);

        impl Stop for $name {
            type State = ();

            fn start(&self) -> Result<()> {
                let $limit = self.0;
                require!($valid, "{}({:?}) {}", stringify!($name), $limit, $problem);
                Ok(())
            }

            #[inline(always)]
            fn check(&self, _: &mut (), $snapshot: &Snapshot) -> Option<Termination> {
                let $limit = self.0;
                $holds.then_some(Termination::$name)
            }

            #[inline(always)]
            fn needs(&self) -> Needs {
                ($needs)(self.0)
            }
        }
    };
}

macro_rules! tolerance {
    ($(#[$doc:meta])* $name:ident, $figure:ident, $point_change:literal) => {
        rule!(
            $(#[$doc])* $name(limit: f64), limit >= 0.0 && limit.is_finite(), "must be finite and at least 0",
            |snapshot| snapshot.full_data && snapshot.$figure <= limit,
            |_| Needs { full_data: true, point_change: $point_change, ..Needs::default() }
        );
    };
}

macro_rules! budget {
    ($(#[$doc:meta])* $name:ident, $figure:ident, $cap:ident, $least:literal) => {
        rule!(
            $(#[$doc])* $name(limit: usize), ($least..).contains(&limit), "leaves nothing for the start",
            |snapshot| snapshot.$figure >= limit,
            |limit| Needs { is_budget: true, $cap: Some(limit), ..Needs::default() }
        );
    };
}

tolerance! {
    /// Converged when ‖∇f‖₂ ≤ ε, in your units. Under bounds or L1 it is the norm of the smallest subgradient.
    GradientNorm, gradient_norm, false
}
tolerance! {
    /// Converged when |fₖ - fₖ₋₁| ≤ ε, in your units. Under mini-batches k counts epochs.
    ValueChange, value_change, false
}
tolerance! {
    /// Converged when ‖xₖ - xₖ₋₁‖₂ ≤ ε, in your units. Under mini-batches k counts epochs.
    PointChange, point_change, true
}
rule! {
    /// Converged when the value is at or below the target; when maximizing, at or above it.
    TargetValue(target: f64), !target.is_nan(), "must be a number",
    |snapshot| snapshot.full_data && if snapshot.maximizing { snapshot.value >= target } else { snapshot.value <= target },
    |_| Needs { full_data: true, ..Needs::default() }
}
budget! {
    /// Ends, not converged, after this many steps.
    MaxIterations, iterations, max_iterations, 0
}
budget! {
    /// Ends, not converged, after this many passes over the samples. Under full batch each step is a pass.
    MaxEpochs, epochs, max_epochs, 0
}
budget! {
    /// Ends, not converged, so that the loss is called at most this many times, even in the middle of a line search.
    MaxEvaluations, evaluations, max_evaluations, 1
}

/// Ends, not converged, at the first iteration after this much time. A resumed run starts its clock again.
#[cfg(feature = "std")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MaxTime(pub core::time::Duration);

#[cfg(feature = "std")]
impl Stop for MaxTime {
    type State = std::time::Instant;

    fn start(&self) -> Result<Self::State> {
        Ok(std::time::Instant::now())
    }

    fn check(&self, started: &mut Self::State, _: &Snapshot) -> Option<Termination> {
        (started.elapsed() >= self.0).then_some(Termination::MaxTime)
    }

    fn needs(&self) -> Needs {
        Needs { is_budget: true, max_time: Some(self.0), ..Needs::default() }
    }
}

/// Ends, not converged, when a closure says so. Under mini-batches it sees every step, and full-data figures at the
/// end of each epoch.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let rule = When::new(|snapshot| snapshot.value < 0.01);
/// let solution = GradientDescent::new().step(Fixed(0.5)).stop(rule).minimize(&f, 1.0)?; // f = x²/2
/// assert_eq!((solution.x, solution.termination), (0.125, Termination::Requested));
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct When<C>(C);

impl<C: Fn(&Snapshot) -> bool> When<C> {
    /// `is_done` returns true to end the run.
    pub fn new(is_done: C) -> Self {
        Self(is_done)
    }
}

impl<C> fmt::Debug for When<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("When").finish_non_exhaustive()
    }
}

impl<C: Fn(&Snapshot) -> bool> Stop for When<C> {
    type State = ();

    fn start(&self) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn check(&self, _: &mut (), snapshot: &Snapshot) -> Option<Termination> {
        (self.0)(snapshot).then_some(Termination::Requested)
    }
}
