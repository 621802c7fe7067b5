//! A fit whose rows are spread over the ranks of an MPI job.

use super::loss::Loss;
use super::solve::{Communicator, Problem, Settings, Solver};
use super::{fit::Fit, model::LinearModel};
use crate::distributed::{Peers, Sharded};
use crate::error::{Result, require};
use crate::kernel::data::{Dense, moments::Moments, pass::Samples};
use crate::parameters::Scalar;
use alloc::{borrow::Cow, vec, vec::Vec};

impl<P: Peers> Communicator for P {
    fn sum(&self, values: &mut [f64]) {
        Peers::sum(self, values);
    }

    fn gather(&self, values: &[f64]) -> Vec<Vec<f64>> {
        Peers::gather(self, values)
    }

    fn is_alone(&self) -> bool {
        self.place().1 == 1
    }
}

impl<T: Scalar, L: Loss> Sharded<LinearModel<'_, T, L>> {
    /// [`LinearModel::fit`] on the rows of all ranks. Every rank must call it, and all get the same result.
    ///
    /// With p columns, a rank sends O(p) numbers for each evaluation, and O(p²) each time the curvature is measured.
    /// On wide data, and for a lasso on more than 1,024 columns, it sends its rows of the columns in use instead.
    /// `examples/mpi_fit.rs` is a whole program.
    ///
    /// # Errors
    /// Those of [`LinearModel::fit`], and `InvalidInput` if the shards differ in their columns or settings.
    pub fn fit(&self) -> Result<Fit<T, L>>
    where
        L: Default + Clone,
    {
        self.fit_for(self.shard().map(|model| model.loss.clone()).unwrap_or_default())
    }

    /// [`fit`](Self::fit) for a loss without a default. Pass the shards' own `loss`: a rank without rows needs it too.
    pub fn fit_for(&self, loss: L) -> Result<Fit<T, L>> {
        let (peers, shard) = (self.peers(), self.shard());
        peers.agree(shard.map_or(Ok(()), LinearModel::validate_shard))?;
        let shapes = Peers::gather(&*peers, &shard.map(describe).unwrap_or_default());
        let shapes: Vec<&Vec<f64>> = shapes.iter().filter(|shape| !shape.is_empty()).collect();
        require!(
            shapes.iter().all(|shape| shape[1..] == shapes[0][1..]),
            "the shards differ in their columns, intercept or penalties; build them alike on every rank"
        );
        let solved = if let Some(model) = shard {
            // Each rank has scaled its weights by a unit of its own.
            let factor = describe(model)[0] / shapes.iter().fold(0.0, |largest, shape| shape[0].max(largest));
            let weights: Option<Vec<f64>> = match model.row_weights() {
                Some(weights) => Some(weights.iter().map(|weight| weight * factor).collect()),
                None => (factor != 1.0).then(|| vec![factor; model.targets.len()]),
            };
            Solver::fit(model.problem_in(&*peers, weights.as_deref())?)?
        } else {
            let (shape, y) = (shapes[0], Cow::<[T]>::Borrowed(&[]));
            let factors = (shape.len() > 5).then(|| shape[5..].into());
            let settings = Settings { has_intercept: shape[2] == 1.0, l1: shape[3], l2: shape[4], factors };
            let [x, targets] = [shape[1] as usize, 1].map(|columns| Dense::flat(0, columns, true, y.clone()));
            let samples = Samples { x: &x, y: &y, offsets: None, y_scale: 1.0, weights: None, loss: &loss };
            let moments = [Moments::of(&x, None), Moments::of(&targets, None)];
            Solver::fit(Problem::new(samples, &loss, settings, T::PRECISION, moments, &*peers)?)?
        };
        Fit::new(solved, loss)
    }
}

/// The unit of a shard's weights, and then what all shards must share.
fn describe<T: Scalar, L: Loss>(model: &LinearModel<T, L>) -> Vec<f64> {
    let Settings { has_intercept, l1, l2, ref factors } = model.settings;
    let shared = [model.weight_unit(), model.table.rows().columns() as f64, f64::from(has_intercept), l1, l2];
    [&shared, factors.as_deref().unwrap_or_default()].concat()
}
