//! A record of a run.

use super::Observer;
use crate::archive::Archive;
use crate::parameters::Parameters;
use crate::stop::{Needs, Snapshot};
use alloc::vec::Vec;
use core::ops::ControlFlow;

/// Records the start and every iteration of a run, whether or not it ends well. The next run replaces the record,
/// and a resumed run continues it.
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
    is_resuming: bool,
}

impl<P> History<P> {
    /// Records the figures, but not the points.
    pub fn new() -> Self {
        Self { snapshots: Vec::new(), points: None, by_epoch: false, is_resuming: false }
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

impl<P: Parameters> History<P> {
    /// Saves or loads the record. `x` is a point to clone.
    pub(super) fn record_fields(&mut self, x: &P, archive: &mut Archive) {
        let mut figures: Vec<f64> = self.snapshots.iter().flat_map(to_figures).collect();
        let mut entries: Vec<P::Scalar> = self.points().iter().flat_map(|point| point.entries()).copied().collect();
        archive.list("snapshots", &mut figures);
        archive.list("points", &mut entries);
        if !archive.is_loading() {
            return;
        }
        self.snapshots = figures.as_chunks().0.iter().map(from_figures).collect();
        if let Some(points) = &mut self.points {
            let point = |entries| {
                let mut point = x.clone();
                point.entries_mut().copy_from_slice(entries);
                point
            };
            *points = entries.chunks_exact(x.entries().len()).map(point).collect();
            // A record that was saved without its points is of no use here.
            self.snapshots.truncate(points.len());
        }
    }
}

fn to_figures(s: &Snapshot) -> [f64; 11] {
    let [a, b, c] = [s.iterations, s.epochs, s.evaluations].map(|count| count as f64);
    let [d, e, f] = [s.full_data, s.sampled, s.maximizing].map(f64::from);
    [a, b, c, d, e, f, s.value, s.gradient_norm, s.step_size, s.value_change, s.point_change]
}

fn from_figures(
    &[a, b, c, d, e, f, value, gradient_norm, step_size, value_change, point_change]: &[f64; 11],
) -> Snapshot {
    let [iterations, epochs, evaluations] = [a, b, c].map(|count| count as usize);
    let [full_data, sampled, maximizing] = [d, e, f].map(|flag| flag != 0.0);
    Snapshot {
        iterations,
        epochs,
        evaluations,
        value,
        gradient_norm,
        full_data,
        step_size,
        value_change,
        point_change,
        sampled,
        maximizing,
    }
}

impl<P> Default for History<P> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Clone> Observer<P> for History<P> {
    fn observe(&mut self, x: &P, snapshot: &Snapshot) -> ControlFlow<()> {
        if core::mem::take(&mut self.is_resuming) {
            // The run goes over what came after its checkpoint again.
            self.snapshots.retain(|earlier| earlier.iterations < snapshot.iterations);
            self.points.iter_mut().for_each(|points| points.truncate(self.snapshots.len()));
        }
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

    fn resume(&mut self, _: &Needs) {
        self.is_resuming = true;
    }

    fn record(&mut self, x: &P, archive: &mut Archive)
    where
        P: Parameters,
    {
        archive.optional("history", |archive| self.record_fields(x, archive));
    }

    fn needs_full_data(&self) -> bool {
        self.by_epoch
    }
}
