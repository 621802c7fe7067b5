//! Stopping rules.
//!
//! Whatever the rule, a run also ends at a local minimum, found as exactly as the arithmetic allows.

mod combine;
mod dynamic;
mod plateau;
mod rules;

pub use combine::{And, Or};
pub use dynamic::BoxedStop;
pub use plateau::{Plateau, UntilStationary};
#[cfg(feature = "std")]
pub use rules::MaxTime;
pub use rules::{GradientNorm, MaxEpochs, MaxEvaluations, MaxIterations, PointChange, TargetValue, ValueChange, When};

use crate::archive::Archive;
use crate::error::{Result, Termination};
use core::time::Duration;

/// Decides when a run ends. It is asked at the start and after each iteration.
///
/// Rules combine with [`or`](Self::or) and [`and`](Self::and), and [`When`] makes one from a closure. For a choice
/// at run time, an `Option` of a rule is a rule, and [`boxed`](Self::boxed) gives all rules one type.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let optimizer = GradientDescent::new().step(Fixed(0.5)).stop(GradientNorm(0.1).or(MaxIterations(100)));
/// let solution = optimizer.minimize(&f, 1.0)?; // f = x²/2
/// assert_eq!((solution.iterations, solution.termination), (4, Termination::GradientNorm));
/// # Ok::<(), downhill::Error>(())
/// ```
///
/// A rule with a memory implements the trait:
///
/// ```
/// use downhill::prelude::*;
///
/// /// Converged once the gradient norm is this share of the first.
/// struct RelativeNorm(f64);
///
/// impl Stop for RelativeNorm {
///     type State = Option<f64>;
///     fn start(&self) -> downhill::Result<Option<f64>> { Ok(None) }
///     fn check(&self, first: &mut Option<f64>, now: &Snapshot) -> Option<Termination> {
///         let limit = self.0 * *first.get_or_insert(now.gradient_norm);
///         (now.full_data && now.gradient_norm <= limit).then_some(Termination::GradientNorm)
///     }
/// }
///
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let optimizer = GradientDescent::new().step(Fixed(0.5)).stop(RelativeNorm(0.25));
/// assert_eq!(optimizer.minimize(&f, 8.0)?.x, 2.0); // f = x²/2
/// # Ok::<(), downhill::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a stopping rule",
    note = "use a rule such as `MaxIterations(100)` or `GradientNorm(1e-8)`, or `When::new(|snapshot| ..)`"
)]
pub trait Stop {
    /// What a run remembers between checks.
    type State;

    /// Checks the settings and makes the state.
    fn start(&self) -> Result<Self::State>;

    /// The reason to end now, if any. A resumed run asks again about the snapshot that it was saved at.
    fn check(&self, state: &mut Self::State, snapshot: &Snapshot) -> Option<Termination>;

    /// What the rule needs from the run. By default that is every figure of the [`Snapshot`].
    #[inline]
    fn needs(&self) -> Needs {
        Needs { full_data: true, point_change: true, ..Needs::default() }
    }

    /// Saves or loads the state, if it matters to a resumed run.
    fn record(&self, _state: &mut Self::State, _archive: &mut Archive) {}

    /// Whether this is a `None`, which [`or`](Self::or) and [`and`](Self::and) leave out.
    #[inline(always)]
    fn is_absent(&self) -> bool {
        false
    }

    /// The same rule as a [`BoxedStop`].
    fn boxed(self) -> BoxedStop
    where
        Self: Sized + Send + Sync + 'static,
        Self::State: Send,
    {
        dynamic::boxed(self)
    }

    /// Ends when either rule holds.
    fn or<R: Stop>(self, other: R) -> Or<Self, R>
    where
        Self: Sized,
    {
        Or(self, other)
    }

    /// Ends when both rules hold at once.
    fn and<R: Stop>(self, other: R) -> And<Self, R>
    where
        Self: Sized,
    {
        And(self, other)
    }
}

/// What a stopping rule needs from a run; see [`Stop::needs`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Needs {
    /// Under mini-batches, evaluate the whole objective at the end of each epoch.
    pub full_data: bool,
    /// Measure [`Snapshot::point_change`].
    pub point_change: bool,
    /// The rule is sure to end every run. Otherwise a built-in budget applies, which ends in `NotConverged`.
    pub is_budget: bool,
    /// The rule ends the run at this many evaluations. A line search is cut short to keep to it.
    pub max_evaluations: Option<usize>,
    /// The rule ends the run at this many iterations.
    pub max_iterations: Option<usize>,
    /// The rule ends the run at this many epochs.
    pub max_epochs: Option<usize>,
    /// The rule ends the run after this time.
    pub max_time: Option<Duration>,
}

/// The figures of a run, as stopping rules and observers see them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// Steps taken.
    pub iterations: usize,
    /// Whole passes over the samples. Under full batch, the same as `iterations`.
    pub epochs: usize,
    /// Calls of the loss.
    pub evaluations: usize,
    /// The objective, penalty included, in the caller's sign.
    pub value: f64,
    /// ‖∇f‖₂; under bounds or L1, of the smallest subgradient.
    pub gradient_norm: f64,
    /// Whether `value` and `gradient_norm` are of the whole objective at `x`. If not, they are of the last mini-batch.
    pub full_data: bool,
    /// The size α of the last step.
    pub step_size: f64,
    /// The absolute change in value between the last two full-data snapshots; ∞ before there are two.
    /// Steps that leave `x` where it is, as at a rate of 0, do not count.
    pub value_change: f64,
    /// ‖Δx‖₂ between the same two; ∞ also unless the stopping rule needs it.
    pub point_change: f64,
    /// Whether the run uses mini-batches.
    pub sampled: bool,
    /// Whether higher values are better.
    pub maximizing: bool,
}

impl Snapshot {
    /// `value`, negated when maximizing, so that lower is better.
    #[inline(always)]
    pub fn loss(&self) -> f64 {
        if self.maximizing { -self.value } else { self.value }
    }
}
