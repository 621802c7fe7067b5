//! Stopping before a model overfits.

use super::{History, Observer};
use crate::archive::Archive;
use crate::parameters::{Parameters, Scalar};
use crate::stop::{Needs, Snapshot};
use core::{fmt, ops::ControlFlow};

/// Stops once a validation loss has not fallen for `patience` epochs, and keeps the point at which it was lowest.
///
/// The loss is computed at the start and after each epoch; under full batch each step is an epoch. Lower is better,
/// also when the run maximizes, and NaN is never an improvement. The run's solution is still its last iterate.
/// A resumed run keeps the best point, whether you pass it the same observer or saved the observer in the checkpoint.
///
/// ```
/// # use downhill::prelude::*;
/// # let training = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// // Training halves x at each step, but held-out data would rather have 0.25.
/// let mut early = EarlyStopping::new(2, |x: &f64| (x - 0.25).powi(2));
/// let last = GradientDescent::new().step(Fixed(0.5)).minimize_observed(&training, 1.0, &mut early)?;
/// assert_eq!((early.best(), early.best_epoch(), last.x), (Some(&0.25), Some(2), 0.0625));
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone)]
pub struct EarlyStopping<P: Parameters, V> {
    validation_loss: V,
    patience: usize,
    /// The last epoch that was validated, and the last that improved or else the first.
    epochs: Option<(usize, usize)>,
    best: Option<(P, P::Scalar)>,
    history: History<P>,
}

impl<P: Parameters, V: FnMut(&P) -> P::Scalar> EarlyStopping<P, V> {
    /// A `patience` of 0 or 1 stops at the first epoch that does not improve. `usize::MAX` never stops, and only records.
    pub fn new(patience: usize, validation_loss: V) -> Self {
        Self { validation_loss, patience: patience.max(1), epochs: None, best: None, history: History::new() }
    }
}

impl<P: Parameters, V> EarlyStopping<P, V> {
    /// The point of the last run with the lowest validation loss. `None` if the loss was never below +∞.
    pub fn best(&self) -> Option<&P> {
        self.best.as_ref().map(|(x, _)| x)
    }

    /// The validation loss at [`best`](Self::best).
    pub fn best_loss(&self) -> Option<P::Scalar> {
        self.best.as_ref().map(|&(_, loss)| loss)
    }

    /// How many epochs led to [`best`](Self::best).
    pub fn best_epoch(&self) -> Option<usize> {
        self.best.as_ref().and(self.epochs).map(|(_, improved)| improved)
    }

    /// The last run's validation losses, for a plot beside its training loss. Each is the `value` of a snapshot with the
    /// counters of its epoch. The gradient norm and the change in value are not measured, and are NaN.
    pub fn history(&self) -> &History<P> {
        &self.history
    }

    fn flow(&self, epoch: usize, improved: usize) -> ControlFlow<()> {
        if epoch.saturating_sub(improved) >= self.patience { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl<P: Parameters, V: FnMut(&P) -> P::Scalar> Observer<P> for EarlyStopping<P, V> {
    fn observe(&mut self, x: &P, snapshot: &Snapshot) -> ControlFlow<()> {
        let epoch = snapshot.epochs;
        let mut improved = match self.epochs {
            Some((validated, improved)) if validated == epoch => return self.flow(epoch, improved),
            // The observer has seen further than the checkpoint, and the run is catching up.
            Some((validated, _)) if validated > epoch => return ControlFlow::Continue(()),
            Some((_, improved)) => improved,
            None => epoch,
        };
        let loss = (self.validation_loss)(x);
        let (value, gradient_norm, value_change) = (loss.widen(), f64::NAN, f64::NAN);
        let validated =
            Snapshot { value, gradient_norm, value_change, full_data: true, maximizing: false, ..*snapshot };
        self.history.observe(x, &validated)?;
        if value < self.best_loss().map_or(f64::INFINITY, Scalar::widen) {
            (self.best, improved) = (Some((x.clone(), loss)), epoch);
        }
        self.epochs = Some((epoch, improved));
        self.flow(epoch, improved)
    }

    fn begin(&mut self, limits: &Needs) {
        self.history.begin(limits);
        (self.epochs, self.best) = (None, None);
    }

    fn resume(&mut self, _: &Needs) {}

    fn record(&mut self, x: &P, archive: &mut Archive) {
        let is_loading = archive.is_loading();
        if is_loading || self.epochs.is_some() {
            archive.optional("early_stopping", |archive| {
                let (validated, improved) = self.epochs.get_or_insert_default();
                archive.counter("validated", validated);
                archive.counter("improved", improved);
                self.history.record_fields(x, archive);
                let mut has_best = self.best.is_some();
                archive.flag("has_best", &mut has_best);
                self.best = has_best.then(|| self.best.take().unwrap_or_else(|| (x.clone(), Scalar::narrow(0.0))));
                if let Some((best, loss)) = &mut self.best {
                    archive.floats("best", best.entries_mut());
                    if is_loading {
                        // The validation data may have changed, and later losses are compared with this one.
                        *loss = (self.validation_loss)(best);
                    }
                }
            });
        }
    }
}

impl<P: Parameters, V> fmt::Debug for EarlyStopping<P, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EarlyStopping")
            .field("patience", &self.patience)
            .field("best_epoch", &self.best_epoch())
            .field("best_loss", &self.best_loss())
            .finish_non_exhaustive()
    }
}
