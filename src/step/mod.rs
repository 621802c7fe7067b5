//! Step rules: how far to go along a direction.

mod annealing;
mod backtracking;
mod candidates;
mod full;
mod path;
mod schedule;
mod wolfe;

pub use backtracking::{Backtracking, BarzilaiBorwein, Exact};
pub use candidates::Candidates;
pub use full::FullStep;
pub use path::{Path, Trial};
pub(crate) use schedule::checked_rate;
pub use schedule::{Cosine, Exponential, Fixed, InverseTime, Schedule, Scheduled};
pub use wolfe::Wolfe;

use crate::archive::Archive;
use crate::error::{Interrupt, Result};

/// Chooses α in x + αd, seeing only a one-dimensional [`Path`]. `F` is the objective.
///
/// For a size that depends only on the iteration, implement [`Schedule`] instead.
///
/// ```
/// use downhill::{Interrupt, prelude::*, step::Path};
///
/// /// Halves the step from 1 until the value falls.
/// struct Halving;
///
/// impl<F: ?Sized> Step<F> for Halving {
///     type State = ();
///     fn size(&self, _: &mut (), path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
///         let mut size = 1.0;
///         while let Some(trial) = path.trial(size)? {
///             if trial.decreases(1e-4) {
///                 return Ok(Some(size));
///             }
///             size /= 2.0;
///         }
///         Ok(None)
///     }
/// }
///
/// let f = from_fn(|x: &f64, g: &mut f64| { *g = 6.0 * (x - 1.0); 3.0 * (x - 1.0).powi(2) });
/// assert!((GradientDescent::new().step(Halving).minimize(&f, 0.0)?.x - 1.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
///
/// A rule that makes no trial says that it is a schedule, by its [`kind`](Self::kind). Its steps are then taken as they
/// are, and it suits weight decay.
///
/// ```
/// use downhill::step::{Kind, Path};
/// use downhill::{Interrupt, prelude::*};
///
/// /// Halves a rate whenever the value has failed to fall.
/// struct ReduceOnRise(f64);
///
/// impl<F: ?Sized> Step<F> for ReduceOnRise {
///     /// The last rate and value.
///     type State = Option<(f64, f64)>;
///     fn size(&self, last: &mut Self::State, path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
///         let rate = last.map_or(self.0, |(rate, value)| if path.value() < value { rate } else { rate / 2.0 });
///         *last = Some((rate, path.value()));
///         Ok(Some(rate))
///     }
///     fn kind(&self) -> Kind { Kind::Blind }
/// }
///
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let optimizer = GradientDescent::new().step(ReduceOnRise(3.0)).stop(MaxIterations(2));
/// assert_eq!(optimizer.minimize(&f, 1.0)?.x, 1.0); // f = x²/2: from 1 to -2, and back
/// # Ok::<(), downhill::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a step rule",
    note = "for a constant learning rate use `Fixed(0.1)`, and for a closure `Scheduled::new(|k| ..)`"
)]
pub trait Step<F: ?Sized> {
    /// What a run remembers between iterations.
    type State: Default;

    /// The size to take, or `None` if no size lowers the value. It must end after a bounded number of trials.
    fn size(&self, state: &mut Self::State, path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt>;

    /// Checks the settings.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// What the rule promises and needs.
    #[inline(always)]
    fn kind(&self) -> Kind {
        Kind::Search
    }

    /// Saves or loads the state. Without it, a run whose step rule has a state cannot be saved.
    fn record(&self, _state: &mut Self::State, archive: &mut Archive) {
        archive.refuse_state::<Self::State>();
    }
}

/// What a step rule promises and needs; see [`Step::kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A schedule: it makes no trial, so the value may rise.
    Blind,
    /// Never raises the value beyond rounding.
    Search,
    /// A search that needs the full batch.
    FullBatchSearch,
    /// A search that needs the full batch, and lets the value rise for a while.
    NonMonotone,
}
