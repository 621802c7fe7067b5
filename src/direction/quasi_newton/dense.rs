//! The dense matrix of [`QuasiNewton`](super::QuasiNewton).

use crate::archive::Archive;
use crate::direction::bfgs::{Inverse, record_matrix};
use crate::direction::{Position, Secant};
use crate::kernel::{symmetric::Symmetric, vector};
use crate::parameters::{Parameters, Scalar};
use num_traits::{Float, Zero};

/// H, with the part of it that is still the first guess.
#[derive(Debug)]
pub struct Dense<P: Parameters> {
    inverse: Inverse<P>,
    /// The first matrix's diagonal, at the largest scale that any step has suggested.
    first: P,
    /// What BFGS's updates have left of that matrix.
    unexplored: Symmetric,
}

impl<P: Parameters> Dense<P> {
    pub(super) fn new(x: &P) -> Self {
        let (mut first, unexplored) = (x.clone(), Symmetric::zeros(x.entries().len()));
        first.entries_mut().fill(Zero::zero());
        Self { inverse: Inverse::new(x), first, unexplored }
    }

    #[inline(always)]
    pub(super) fn direct(&mut self, at: Position<'_, P>, direction: &mut P) {
        self.inverse.direct(at, None, direction);
    }

    /// Learns from the step as if its y were multiplied by `stiffness`. That comes last in each formula, since it
    /// is the last figure to be ready.
    #[inline(always)]
    pub(super) fn learn(&mut self, secant: &Secant<'_, P>, stiffness: f64) {
        let (is_first, first, unexplored) = (!self.inverse.is_scaled(), self.first.entries_mut(), &mut self.unexplored);
        self.inverse.learn(
            secant,
            1.0 / stiffness,
            #[inline(always)]
            |matrix, mut update| {
                if is_first {
                    unexplored.storage().copy_from_slice(matrix.storage());
                    first.iter_mut().enumerate().for_each(|(i, d)| *d = Scalar::narrow(matrix.get(i, i)));
                }
                let (sy, guessed) = (update.sy(), stiffness * update.measure_diagonal(first));
                let mut growth = 1.0;
                if guessed < sy && Float::is_finite(P::Scalar::narrow(sy / guessed)) {
                    growth = sy / guessed;
                    vector::axpby(matrix.storage(), 1.0, growth - 1.0, unexplored.storage());
                    vector::scale(first, Scalar::narrow(growth));
                }
                let curvature = update.measure(unexplored);
                update.bfgs(unexplored, growth, curvature, 0.0);

                // The rank-one update divides by the difference, which must keep half its digits.
                let curvature = update.measure(matrix);
                if stiffness * curvature < (1.0 - Float::sqrt(P::Scalar::PRECISION)) * sy {
                    update.rank_one(matrix, curvature, stiffness);
                } else {
                    update.bfgs(matrix, 1.0, curvature, 1.0 / stiffness);
                }
            },
        );
    }

    pub(super) fn forget(&mut self) {
        self.inverse.forget();
    }

    #[inline(always)]
    pub(super) fn is_scaled(&self) -> bool {
        self.inverse.is_scaled()
    }

    pub(super) fn record(&mut self, archive: &mut Archive) {
        self.inverse.record(archive);
        archive.optional("first_matrix", |archive| {
            archive.floats("diagonal", self.first.entries_mut());
            record_matrix(archive, "unexplored", &mut self.unexplored, self.first.entries().len());
        });
    }
}
