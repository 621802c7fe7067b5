//! A record of a run.

use super::Observer;
use crate::stop::{Needs, Snapshot};
use alloc::vec::Vec;
use core::ops::ControlFlow;

/// Records the start and every iteration of a run, whether or not it ends well. The next run replaces the record.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let mut history = History::new().with_points();
/// GradientDescent::new().step(Fixed(0.5)).stop(MaxIterations(2)).minimize_observed(&f, 1.0, &mut history)?; // f = x²/2
/// assert_eq!(history.points(), [1.0, 0.5, 0.25]);
/// assert_eq!(history.snapshots()[1].value, 0.125);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct History<P> {
    snapshots: Vec<Snapshot>,
    points: Option<Vec<P>>,
    by_epoch: bool,
}

impl<P> History<P> {
    /// Records the figures, but not the points.
    pub fn new() -> Self {
        Self { snapshots: Vec::new(), points: None, by_epoch: false }
    }

    /// Records a copy of each point too.
    #[must_use]
    pub fn with_points(self) -> Self {
        Self { snapshots: Vec::new(), points: Some(Vec::new()), ..self }
    }

    /// Under mini-batches, records the whole objective once an epoch, in place of each batch's noisy figures.
    #[must_use]
    pub fn by_epoch(self) -> Self {
        Self { by_epoch: true, ..self }
    }

    /// The figures, in order.
    pub fn snapshots(&self) -> &[Snapshot] {
        &self.snapshots
    }

    /// The point of each snapshot. Empty unless made [`with_points`](Self::with_points).
    pub fn points(&self) -> &[P] {
        self.points.as_deref().unwrap_or_default()
    }
}

impl<P> Default for History<P> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Clone> Observer<P> for History<P> {
    fn observe(&mut self, x: &P, snapshot: &Snapshot) -> ControlFlow<()> {
        if snapshot.full_data || !self.by_epoch {
            self.snapshots.push(*snapshot);
            self.points.iter_mut().for_each(|points| points.push(x.clone()));
        }
        ControlFlow::Continue(())
    }

    fn begin(&mut self, _: &Needs) {
        self.snapshots.clear();
        self.points.iter_mut().for_each(Vec::clear);
    }

    fn needs_full_data(&self) -> bool {
        self.by_epoch
    }
}
