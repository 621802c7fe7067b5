//! The ways in which a number can leave the evaluation that it belongs to, and lose its derivative.

use crate::error::{Interrupt, fault};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Misuse {
    /// A loss that was evaluated inside this one used this one's numbers.
    Captured,
    /// This loss used numbers of an earlier call, or of another thread.
    Foreign,
}

impl From<Misuse> for Interrupt {
    #[cold]
    fn from(misuse: Misuse) -> Self {
        Self::Fail(match misuse {
            Misuse::Captured => fault!(
                InvalidInput,
                "an autodiff loss nested in another captures a variable of the outer one, whose derivative is lost; \
                 use `finite_diff` for the outer loss, or capture `.value()` if no derivative should flow"
            ),
            Misuse::Foreign => fault!(
                InvalidInput,
                "an autodiff loss uses a `Var` that was computed in another call or on another thread; \
                 compute it in this call and on this thread, or keep only its `.value()`"
            ),
        })
    }
}
