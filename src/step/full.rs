//! The step for a direction that controls its own length.

use super::{Kind, Path, Step};
use crate::archive::Archive;
use crate::error::{Interrupt, Result};

/// The share of the predicted fall that a step must deliver.
const DECREASE: f64 = 1e-4;

/// Takes α = 1 if φ(1) ≤ φ(0) + 10⁻⁴φ′(0), and otherwise has the direction offer another.
/// That makes a trust-region method of a direction such as [`GaussNewton`](crate::direction::GaussNewton).
///
/// ```
/// # use downhill::{direction::GaussNewton, prelude::*, step::FullStep};
/// assert_eq!(GradientDescent::new().direction(GaussNewton).step(FullStep), GradientDescent::least_squares());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct FullStep;

impl<F: ?Sized> Step<F> for FullStep {
    type State = ();

    fn size(&self, _: &mut (), path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
        Ok(path.trial(1.0)?.filter(|trial| trial.decreases(DECREASE)).map(|trial| trial.size))
    }

    fn kind(&self) -> Kind {
        Kind::FullBatchSearch
    }

    fn record(&self, _: &mut (), archive: &mut Archive) {
        archive.tag("full_step");
    }
}
