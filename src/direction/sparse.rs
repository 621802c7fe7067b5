//! Directions that can step on a few entries.

use super::{Direction, Steepest};
use crate::parameters::Parameters;
use core::ops::Range;

/// A direction that leaves an entry and its state alone where the gradient is zero, so that
/// [`Updater::update_sparse`](crate::Updater::update_sparse) may skip it: [`Steepest`] and [`Adagrad`](super::Adagrad).
#[diagnostic::on_unimplemented(
    message = "`{Self}` moves entries whose gradient is zero, so it cannot take a sparse step",
    note = "use `GradientDescent::sgd` or `GradientDescent::adagrad`, or the dense `update`"
)]
pub trait SparseDirection<P: Parameters>: Direction<P> {
    /// Adds `size` times the direction to `x`. It and `gradient` hold only the given `entries` of the point.
    fn advance(
        &self,
        state: &mut Self::State,
        entries: Range<usize>,
        x: &mut [P::Scalar],
        gradient: &[P::Scalar],
        size: P::Scalar,
    );
}

impl<P: Parameters> SparseDirection<P> for Steepest {
    #[inline]
    fn advance(&self, _: &mut (), _: Range<usize>, x: &mut [P::Scalar], gradient: &[P::Scalar], size: P::Scalar) {
        x.iter_mut().zip(gradient).for_each(|(x, &g)| *x -= size * g);
    }
}
