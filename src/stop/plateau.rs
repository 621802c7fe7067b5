//! Rules that wait for the value to stop improving.

use super::{Needs, Snapshot, Stop};
use crate::archive::Archive;
use crate::error::{Result, Termination, require, require_non_negative};
use crate::record::Record;

/// The default rule waits this many epochs for progress. If they are short it waits this many steps, since among few
/// noisy figures a lucky one stands for long.
const PATIENCE: usize = 10;
const PATIENCE_IN_STEPS: usize = 300;
/// Progress is a fall in the value by this share of its fall so far, or in the gradient norm by this share of itself.
const VALUE_PROGRESS: f64 = 1e-4;
const NORM_PROGRESS: f64 = 0.01;
/// A norm below this share of the first has lost all its digits. It falls further only on the way to infinity.
const VANISHED_NORM: f64 = 1e-18;

/// Saves or loads a record that a run may resume without.
fn save(record: &mut Record, name: &str, archive: &mut Archive) {
    let mut figures = record.figures();
    archive.rule_floats(name, &mut figures);
    *record = Record::from_figures(figures);
}

/// Ends, not converged, when the best value has not improved by more than `min_change` for `patience` epochs.
/// Under full batch each step is an epoch.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// // On x²/2 this step flips the sign of x for ever.
/// let solution = GradientDescent::new().step(Fixed(2.0)).stop(Plateau::new(5)).minimize(&f, 1.0)?;
/// assert_eq!((solution.iterations, solution.converged()), (5, false));
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct Plateau {
    patience: usize,
    #[cfg_attr(feature = "serde", serde(default))]
    min_change: f64,
}

impl Plateau {
    /// Any improvement counts.
    pub fn new(patience: usize) -> Self {
        Self { patience, min_change: 0.0 }
    }

    /// Only an improvement above this, in your units, counts.
    #[must_use]
    pub fn min_change(self, min_change: f64) -> Self {
        Self { min_change, ..self }
    }
}

impl Stop for Plateau {
    type State = Record;

    fn start(&self) -> Result<Record> {
        require!(self.patience > 0, "a plateau's patience must be at least 1");
        require_non_negative("a plateau's least change", self.min_change)?;
        Ok(Record::NONE)
    }

    fn check(&self, best: &mut Record, snapshot: &Snapshot) -> Option<Termination> {
        let is_flat =
            snapshot.full_data && best.age(snapshot.loss(), self.min_change, snapshot.epochs) >= self.patience;
        is_flat.then_some(Termination::Plateau)
    }

    fn needs(&self) -> Needs {
        Needs { full_data: true, ..Needs::default() }
    }

    fn record(&self, best: &mut Record, archive: &mut Archive) {
        save(best, &alloc::format!("plateau.{}.{:x}", self.patience, self.min_change.to_bits()), archive);
    }
}

/// The default rule, which has no units: run until `x` is a local minimum, as exactly as the arithmetic allows.
///
/// Noise keeps most mini-batch runs from getting there. Those end on a [`Termination::Plateau`], after ten epochs and
/// 300 steps in which the gradient norm fell by less than 1%, and the value by less than 0.01% of its fall since the
/// first epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UntilStationary;

impl Stop for UntilStationary {
    /// The records of the value, of the gradient norm, and of each in the first epoch.
    type State = [Record; 4];

    fn start(&self) -> Result<Self::State> {
        Ok([Record::NONE; 4])
    }

    #[inline(always)]
    fn check(&self, [value, norm, first, first_norm]: &mut Self::State, snapshot: &Snapshot) -> Option<Termination> {
        if !(snapshot.sampled && snapshot.full_data) {
            return None;
        }
        let (loss, epoch) = (snapshot.loss(), snapshot.epochs);
        // A warm start begins at a later epoch.
        for (first, figure) in [(&mut *first, loss), (&mut *first_norm, snapshot.gradient_norm)] {
            if epoch <= 1 || first.lowest() == f64::INFINITY {
                *first = Record::at(figure, 0);
            }
        }
        let value_age = value.age(loss, VALUE_PROGRESS * (first.lowest() - loss).abs(), epoch);
        let telling_norm = snapshot.gradient_norm.max(VANISHED_NORM * first_norm.lowest());
        let norm_age = norm.age(telling_norm, NORM_PROGRESS * telling_norm, epoch);
        let (age, steps_in_epoch) = (value_age.min(norm_age), snapshot.iterations / epoch.max(1));
        (age >= PATIENCE && age * steps_in_epoch >= PATIENCE_IN_STEPS).then_some(Termination::Plateau)
    }

    #[inline(always)]
    fn needs(&self) -> Needs {
        Needs { full_data: true, ..Needs::default() }
    }

    fn record(&self, records: &mut Self::State, archive: &mut Archive) {
        for (record, name) in
            records.iter_mut().zip(["default.value", "default.norm", "default.first", "default.first_norm"])
        {
            save(record, name, archive);
        }
    }
}
