//! The best of a list of sizes.

use super::{Path, Step, Trial};
use crate::archive::Archive;
use crate::error::{Interrupt, Result, require, require_positive};
use alloc::vec::Vec;

/// Tries every size in a list and takes the one with the lowest value: α = argminₐ φ(a).
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let best_of = GradientDescent::new().step(Candidates::new([10.0, 0.75, 0.1]));
/// assert_eq!(best_of.stop(MaxIterations(1)).minimize(&f, 1.0)?.x, 0.25); // f = x²/2
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct Candidates {
    sizes: Vec<f64>,
}

impl Candidates {
    /// The sizes to try, in any order.
    pub fn new(sizes: impl IntoIterator<Item = f64>) -> Self {
        Self { sizes: sizes.into_iter().collect() }
    }
}

impl<F: ?Sized> Step<F> for Candidates {
    type State = ();

    fn size(&self, _: &mut (), path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
        let mut best: Option<Trial> = None;
        for &size in &self.sizes {
            let better = |trial: &Trial| trial.decreases(0.0) && best.is_none_or(|best| trial.gain() > best.gain());
            best = path.trial(size)?.filter(better).or(best);
        }
        Ok(best.map(|best| best.size))
    }

    fn validate(&self) -> Result<()> {
        require!(!self.sizes.is_empty(), "the list of candidate steps is empty");
        self.sizes.iter().try_for_each(|&size| require_positive("a candidate step", size))
    }

    fn record(&self, _: &mut (), archive: &mut Archive) {
        archive.tag("candidates");
    }
}
