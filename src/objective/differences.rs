//! What finite differences remember from one gradient of a run to the next.

use crate::archive::Archive;

/// The state of a run's finite differences.
#[derive(Clone, Debug, Default)]
pub(crate) struct Differences {}

impl Differences {
    /// Makes later gradients more exact, if they can be. Returns whether it did.
    pub(crate) fn refine(&mut self) -> bool {
        false
    }

    /// Whether the last gradient was no larger than its own error.
    pub(crate) fn is_exhausted(&self) -> bool {
        false
    }

    /// A run whose objective takes no differences, or a checkpoint of format version 1, has none of these fields.
    pub(crate) fn record(&mut self, _archive: &mut Archive) {}
}
