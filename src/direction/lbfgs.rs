//! Limited-memory BFGS.

mod diagonal;
mod pairs;

use super::{Direction, Kind, Position, Secant};
use crate::archive::Archive;
use crate::error::{Result, require, require_positive};
use crate::parameters::Parameters;
pub(super) use pairs::{FirstMatrix, Pairs};

/// The products of every two pairs are kept, and far fewer pairs than this already match dense BFGS.
const MOST_PAIRS: usize = 1000;
/// A run that takes more steps than this is likely to be badly scaled.
const PLAIN_STEPS: usize = 64;

/// L-BFGS: the [`Bfgs`](super::Bfgs) direction from only the last m steps, starting each time from H = γD,
/// with γ = s·y / y·Dy of the newest step. It holds 2m vectors; by default m is 10.
///
/// D is the identity, unless the variables differ widely in size. After 64 steps it learns their curvatures, as
/// [`QuasiNewton`](super::QuasiNewton)'s does from the first.
///
/// Liu and Nocedal, *On the limited memory BFGS method for large scale optimization*, 1989.
///
/// ```
/// # use downhill::prelude::*;
/// let f = from_fn(|x: &Vec<f64>, g: &mut Vec<f64>| {
///     (0..x.len()).map(|i| {
///         let weight = (i + 1) as f64;
///         g[i] = weight * (x[i] - 1.0);
///         g[i] * (x[i] - 1.0) / 2.0
///     }).sum()
/// });
/// let solution = GradientDescent::lbfgs().direction(Lbfgs::new(5)).minimize(&f, vec![0.0; 200])?;
/// assert!(solution.x.iter().all(|x| (x - 1.0).abs() < 1e-10));
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Lbfgs {
    memory: usize,
    first_matrix: Option<f64>,
}

impl Lbfgs {
    /// Remembers `memory` steps, from 1 to 1,000.
    pub fn new(memory: usize) -> Self {
        Self { memory, first_matrix: None }
    }

    /// Always starts from H = `scale`·I. While it forgets nothing, that is dense BFGS from the same matrix.
    #[must_use]
    pub fn first_matrix(self, scale: f64) -> Self {
        Self { first_matrix: Some(scale), ..self }
    }
}

impl Default for Lbfgs {
    fn default() -> Self {
        Self::new(10)
    }
}

impl<P: Parameters> Direction<P> for Lbfgs {
    type State = Pairs<P::Scalar>;

    fn start(&self, x: &P) -> Result<Self::State> {
        let memory = self.memory;
        require!((1..=MOST_PAIRS).contains(&memory), "L-BFGS's memory must be from 1 to {MOST_PAIRS}, but is {memory}");
        require_positive("the first matrix's scale", self.first_matrix.unwrap_or(1.0))?;
        let first_matrix = self.first_matrix.map_or(FirstMatrix::LearnedAfter(PLAIN_STEPS), FirstMatrix::Fixed);
        Pairs::new(memory, x.entries().len(), first_matrix)
    }

    fn direct(&self, pairs: &mut Self::State, at: Position<'_, P>, direction: &mut P) {
        pairs.direct(at, direction);
    }

    fn learn(&self, pairs: &mut Self::State, secant: Secant<'_, P>) {
        pairs.learn(&secant, 1.0);
    }

    fn reset(&self, pairs: &mut Self::State) {
        pairs.forget();
    }

    fn is_scaled(&self, pairs: &Self::State) -> bool {
        pairs.is_scaled()
    }

    fn kind(&self) -> Kind {
        Kind::Curvature
    }

    fn record(&self, pairs: &mut Self::State, archive: &mut Archive) {
        pairs.record(archive);
    }
}
