//! Nonlinear conjugate gradient.

use super::{Direction, Kind, Position};
use crate::archive::Archive;
use crate::error::Result;
use crate::kernel::sweep;
use crate::parameters::{Parameters, Scalar, zeros_like};

/// Conjugate gradient: d ← -g + βd, with Polak and Ribière's β = max(0, g·(g - g₋) / g₋·g₋),
/// where g₋ is the previous gradient. It needs a line search, and restarts whenever d points uphill.
///
/// Gilbert and Nocedal, *Global convergence properties of conjugate gradient methods for optimization*, 1992.
///
/// ```
/// # use downhill::prelude::*;
/// let f = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
///     *g = [2.0 * (x - 3.0), 200.0 * (y + 1.0)];
///     (x - 3.0).powi(2) + 100.0 * (y + 1.0).powi(2)
/// });
/// let solution = GradientDescent::conjugate_gradient().minimize(&f, [0.0, 0.0])?;
/// assert!((solution.x[0] - 3.0).abs() < 1e-10);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConjugateGradient;

/// The previous gradient and direction.
#[derive(Debug)]
pub struct Previous<P> {
    gradient: P,
    direction: P,
    /// The norm of `gradient`; 0 asks for a restart.
    norm: f64,
}

impl<P: Parameters> Direction<P> for ConjugateGradient {
    type State = Previous<P>;

    fn start(&self, x: &P) -> Result<Previous<P>> {
        Ok(Previous { gradient: zeros_like(x), direction: zeros_like(x), norm: 0.0 })
    }

    #[inline(always)]
    fn direct(&self, previous: &mut Previous<P>, at: Position<'_, P>, direction: &mut P) {
        // Dividing first keeps the products in range at any scale of the objective.
        let inverse = P::Scalar::narrow(1.0 / previous.norm);
        let [beta] = sweep([previous.gradient.entries_mut()], [at.gradient.entries()], move |[old], [g]| {
            let change = g - core::mem::replace(old, g);
            [(g * inverse) * (change * inverse)]
        });
        let beta = P::Scalar::narrow(if beta > 0.0 && beta.is_finite() { beta } else { 0.0 });
        sweep(
            [previous.direction.entries_mut(), direction.entries_mut()],
            [at.gradient.entries()],
            move |[old, d], [g]| {
                *d = beta * *old - g;
                *old = *d;
                []
            },
        );
        previous.norm = at.gradient_norm;
    }

    fn reset(&self, previous: &mut Previous<P>) {
        previous.norm = 0.0;
    }

    fn kind(&self) -> Kind {
        Kind::Conjugate
    }

    fn record(&self, previous: &mut Previous<P>, archive: &mut Archive) {
        archive.floats("conjugate.gradient", previous.gradient.entries_mut());
        archive.floats("conjugate.direction", previous.direction.entries_mut());
        archive.float("conjugate.norm", &mut previous.norm);
    }
}
