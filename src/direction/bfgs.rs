//! Dense BFGS.

mod inverse;

pub(super) use inverse::{Inverse, record_matrix};

use super::{Direction, Kind, Position, Secant};
use crate::archive::Archive;
use crate::error::{Result, require, require_positive};
use crate::parameters::Parameters;

/// A larger matrix takes gigabytes, and L-BFGS is faster long before.
const MOST_VARIABLES: usize = 16_384;

/// The update is quick to shrink a matrix that is too large, and slow to grow one that is too small. So the first matrix
/// gets a margin, since the first step sees mostly the stiffest direction, and a matrix that proves too small is scaled up.
/// Together they save about a tenth of the evaluations on the Moré–Garbow–Hillstrom functions and on NIST's regressions.
const FIRST_MARGIN: f64 = 10.0;
const MOST_GROWTH: f64 = 1.5;

/// Dense BFGS: d = -Hg, where each step s with gradient change y updates the inverse Hessian estimate by
/// H ← (I - ρsyᵀ) H (I - ρysᵀ) + ρssᵀ, with ρ = 1 / s·y. It holds n²/2 numbers.
///
/// The first H is diagonal: it follows the squared size of each variable, where those differ widely,
/// and takes its scale from the first step. Before an update, H is scaled up a little if y·Hy < s·y.
///
/// Nocedal and Wright, *Numerical Optimization*, 2nd edition, section 6.1.
///
/// ```
/// # use downhill::prelude::*;
/// let rosenbrock = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
///     *g = [2.0 * (x - 1.0) - 400.0 * x * (y - x * x), 200.0 * (y - x * x)];
///     (x - 1.0).powi(2) + 100.0 * (y - x * x).powi(2)
/// });
/// let solution = GradientDescent::bfgs().minimize(&rosenbrock, [-1.2, 1.0])?;
/// assert!((solution.x[0] - 1.0).abs() < 1e-10);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Bfgs {
    first_matrix: Option<f64>,
}

impl Bfgs {
    /// Starts from H = `scale`·I and never rescales it, as textbooks do.
    #[must_use]
    pub fn first_matrix(self, scale: f64) -> Self {
        Self { first_matrix: Some(scale) }
    }
}

impl<P: Parameters> Direction<P> for Bfgs {
    type State = Inverse<P>;

    fn start(&self, x: &P) -> Result<Inverse<P>> {
        let n = x.entries().len();
        require!(n <= MOST_VARIABLES, "dense BFGS takes at most {MOST_VARIABLES} variables, not {n}; use L-BFGS");
        require_positive("the first matrix's scale", self.first_matrix.unwrap_or(1.0))?;
        Ok(Inverse::new(x))
    }

    #[inline(always)]
    fn direct(&self, inverse: &mut Inverse<P>, at: Position<'_, P>, direction: &mut P) {
        inverse.direct(at, self.first_matrix, direction);
    }

    #[inline(always)]
    fn learn(&self, inverse: &mut Inverse<P>, secant: Secant<'_, P>) {
        let most = if self.first_matrix.is_none() { MOST_GROWTH } else { 1.0 };
        inverse.learn(
            &secant,
            FIRST_MARGIN,
            #[inline(always)]
            |matrix, mut update| {
                let (curvature, sy) = (update.measure(matrix), update.sy());
                // Branches keep the division out of most steps.
                let growth = if curvature >= sy {
                    1.0
                } else if most * curvature <= sy {
                    most
                } else {
                    sy / curvature
                };
                update.bfgs(matrix, growth, curvature, 1.0);
            },
        );
    }

    fn reset(&self, inverse: &mut Inverse<P>) {
        inverse.forget();
    }

    #[inline(always)]
    fn is_scaled(&self, inverse: &Inverse<P>) -> bool {
        inverse.is_scaled()
    }

    fn kind(&self) -> Kind {
        Kind::Curvature
    }

    fn record(&self, inverse: &mut Inverse<P>, archive: &mut Archive) {
        inverse.record(archive);
    }
}
