//! Directions that can step on a few entries.

use super::{Direction, Steepest};
use crate::parameters::Parameters;
use core::{array::from_fn, ops::Range};
use num_traits::Zero;

/// A direction that leaves an entry and its state alone where the gradient is zero, so that
/// [`Updater::update_sparse`](crate::Updater::update_sparse) may skip it: [`Steepest`] and [`Adagrad`](super::Adagrad).
#[diagnostic::on_unimplemented(
    message = "`{Self}` moves entries whose gradient is zero, so it cannot take a sparse step",
    note = "use `GradientDescent::sgd` or `GradientDescent::adagrad`, or the dense `update`"
)]
pub trait SparseDirection<P: Parameters>: Direction<P> {
    /// Adds `size` times the direction to `x`, and zeroes `gradient`. Both hold only the given `entries` of the point.
    fn advance(
        &self,
        state: &mut Self::State,
        entries: Range<usize>,
        x: &mut [P::Scalar],
        gradient: &mut [P::Scalar],
        size: P::Scalar,
    );
}

impl<P: Parameters> SparseDirection<P> for Steepest {
    #[inline]
    fn advance(&self, _: &mut (), _: Range<usize>, x: &mut [P::Scalar], gradient: &mut [P::Scalar], size: P::Scalar) {
        // Reading a block before writing it lets the compiler vectorize, though the slices might overlap.
        let ((blocks, rest), (slopes, rest_slopes)) = (x.as_chunks_mut::<4>(), gradient.as_chunks_mut::<4>());
        for (x, g) in blocks.iter_mut().zip(slopes) {
            (*x, *g) = (from_fn(|k| x[k] - size * g[k]), [Zero::zero(); 4]);
        }
        rest.iter_mut().zip(rest_slopes).for_each(|(x, g)| (*x, *g) = (*x - size * *g, Zero::zero()));
    }
}
